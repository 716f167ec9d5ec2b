// SPDX-License-Identifier: GPL-2.0
#include <linux/seq_buf.h>

#include "scenario.h"

const struct data_path paths[PATHS] = {
	[SEND] = { "SEND requester", IB_WR_SEND, .requester = true, .outbound = true },
	[RECV] = { "RECV responder", IB_WR_SEND, .access = IB_ACCESS_LOCAL_WRITE },
	[WRITE_REQUESTER] = { "WRITE requester", IB_WR_RDMA_WRITE, .requester = true,
			      .outbound = true },
	[WRITE_RESPONDER] = { "WRITE responder", IB_WR_RDMA_WRITE,
			      .access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE },
	[READ_REQUESTER] = { "READ requester", IB_WR_RDMA_READ, .requester = true,
			     .access = IB_ACCESS_LOCAL_WRITE },
	[READ_RESPONDER] = { "READ responder", IB_WR_RDMA_READ, .outbound = true,
			     .access = IB_ACCESS_REMOTE_READ },
};

const struct layout layouts[LAYOUTS] = {
	[WIRE_ONLY] = { "plain memory, protected wire", .on_wire = true },
	[SEPARATE_ONLY] = { "separate tuples, plain wire", .in_memory = true },
	[INTERLEAVED_ONLY] = { "interleaved tuples, plain wire", .in_memory = true,
			       .interleaved = true },
	[SEPARATE_AND_WIRE] = { "separate tuples, protected wire", .in_memory = true,
				.on_wire = true },
	[INTERLEAVED_AND_WIRE] = { "interleaved tuples, protected wire", .in_memory = true,
				   .interleaved = true, .on_wire = true },
};

const char *const position_names[POSITIONS] = { "first", "middle", "last" };

struct scenario basic_scenario(int path, int layout)
{
	static const struct ib_sig_domain type1 = {
		.sig_type = IB_SIG_TYPE_T10_DIF,
		.sig.dif = {
			.bg_type = IB_T10DIF_CRC,
			.pi_interval = 512,
			.app_tag = SOME_APP_TAG,
			.apptag_check_mask = U16_MAX,
			.ref_tag = SOME_LBA,
			.ref_remap = true,
		},
	};
	struct scenario scenario = {
		.path = &paths[path],
		.attrs.check_mask = CHECK_ALL,
		.interleaved = layouts[layout].interleaved,
	};

	if (layouts[layout].in_memory)
		scenario.attrs.mem = type1;
	if (layouts[layout].on_wire)
		scenario.attrs.wire = type1;
	return scenario;
}

struct ib_t10_dif_domain *input_dif(struct scenario *scenario)
{
	return &(scenario->path->outbound ? &scenario->attrs.mem : &scenario->attrs.wire)->sig.dif;
}

struct ib_t10_dif_domain *output_dif(struct scenario *scenario)
{
	return &(scenario->path->outbound ? &scenario->attrs.wire : &scenario->attrs.mem)->sig.dif;
}

u8 max_storage_bits(int format)
{
	bool is_t10 = formats[format].guard_bits == 16;

	if (is_t10 && !(subject.caps.features & IB_SIG_CAP_STORAGE_TAG))
		return 0;
	return formats[format].max_storage_bits;
}

struct ib_sig_domain_ex basic_domain(int format)
{
	return (struct ib_sig_domain_ex){
		.format = format,
		.flags = IB_SIG_REF_REMAP,
		.block_size = 512,
		.app_tag = SOME_APP_TAG,
		/* The two tags share a byte. */
		.storage_tag_bits = max_storage_bits(format) ?
				    formats[format].min_storage_bits + 11 : 0,
		.storage_tag = WIDE_STORAGE_TAG,
		.ref_tag = WIDE_LBA,
		.check = IB_SIG_CHECK_ALL,
	};
}

struct scenario format_scenario(int path, int layout, int format)
{
	const struct layout *tuples = &layouts[layout];

	return (struct scenario){
		.path = &paths[path],
		.extended = true,
		.formats.mem = basic_domain(tuples->in_memory ? format : IB_SIG_FORMAT_NONE),
		.formats.wire = basic_domain(tuples->on_wire ? format : IB_SIG_FORMAT_NONE),
		.interleaved = tuples->interleaved,
	};
}

struct ib_sig_domain_ex *input_domain(struct scenario *scenario)
{
	return scenario->path->outbound ? &scenario->formats.mem : &scenario->formats.wire;
}

struct ib_sig_domain_ex *output_domain(struct scenario *scenario)
{
	return scenario->path->outbound ? &scenario->formats.wire : &scenario->formats.mem;
}

u8 zeros(size_t offset)
{
	return 0;
}

int random_path(bool outbound)
{
	int path;

	do {
		path = random_below(PATHS);
	} while (paths[path].outbound != outbound);
	return path;
}

int scenario_access(const struct scenario *scenario)
{
	const struct data_path *path = scenario->path;
	bool is_implied = path->outbound || path->access & IB_ACCESS_REMOTE_WRITE;

	return path->access | (subject.software && !is_implied ? direction_of(path) : 0);
}

static void describe_domain(struct seq_buf *text, const char *name,
			    const struct ib_sig_domain_ex *domain)
{
	const struct ib_sig_masks *check = &domain->check;

	if (!has_tuples(domain))
		return;
	seq_buf_printf(text, "; %s: %s %u+%zu flags %#x guard /%#llx app %#x/%#x", name,
		       formats[domain->format].name, domain->block_size, meta_size(domain),
		       domain->flags, check->guard, domain->app_tag, check->app_tag);
	if (domain->storage_tag_bits)
		seq_buf_printf(text, " storage:%u %#llx/%#llx", domain->storage_tag_bits,
			       domain->storage_tag, check->storage_tag);
	seq_buf_printf(text, " ref %#llx/%#llx", domain->ref_tag, check->ref_tag);
}

static void describe_damage(struct seq_buf *text, const char *name, const struct damage *damage)
{
	u128 flip = damage->flip_tuple, set = damage->set_tuple;

	if (damage->flip_data || damage->flip_extra || flip || set)
		seq_buf_printf(text, "; %s block: %s%stuple ^ %llx:%llx | %llx:%llx", name,
			       damage->flip_data ? "bad data, " : "",
			       damage->flip_extra ? "bad metadata, " : "",
			       (u64)(flip >> 64), (u64)flip, (u64)(set >> 64), (u64)set);
}

void doing_scenario(const struct scenario *scenario)
{
	static const char *const splits[] = {
		[ONE_ENTRY] = "one entry",
		[ENTRY_PER_BLOCK] = "an entry per block",
		[RAGGED_ENTRIES] = "ragged entries",
		[RANDOM_ENTRIES] = "random entries",
	};
	static const char *const framings[] = {
		[ONE_MESSAGE] = "one message",
		[CUT_BETWEEN_BLOCKS] = "cut between blocks",
		[BEHIND_A_HEADER] = "behind a header",
		[CUT_INSIDE_A_TUPLE] = "cut inside a tuple",
		[FROM_A_LATER_BLOCK] = "from a later block",
		[CUT_ANYWHERE] = "cut anywhere",
	};
	struct ib_sig_attrs_ex attrs = scenario->extended ? scenario->formats :
							    widen(&scenario->attrs);
	const char *verb = scenario->extended ? "ib_prep_sig_handover_ex" : "ib_prep_sig_handover";
	DECLARE_SEQ_BUF(text, 640);

	describe_domain(&text, scenario->interleaved ? "interleaved mem" : "mem", &attrs.mem);
	describe_domain(&text, "wire", &attrs.wire);
	if (attrs.flags & IB_SIG_COPY_MASK)
		seq_buf_printf(&text, "; copy_mask %#x", attrs.copy_mask);
	for (int position = 0; position < POSITIONS; position++)
		describe_damage(&text, position_names[position], &scenario->damage[position]);
	doing("%s, %s(), %s, %s, MTU %d%s", scenario->path->name,
	      scenario->direct ? "ib_map_mr_sg_pi" : verb, splits[scenario->split],
	      framings[scenario->framing], ib_mtu_enum_to_int(scenario->mtu ?: subject.max_mtu),
	      seq_buf_str(&text));
}
