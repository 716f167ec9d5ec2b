// SPDX-License-Identifier: GPL-2.0
/*
 * Handovers that must be refused. Each case is named "call" or "post", then the
 * words that rdma_rsig's debug message must contain, in quotes.
 */
#include "groups.h"
#include "rig.h"

#define BLOCKS		8
#define DATA_LENGTH	(BLOCKS * 512)
#define PROT_LENGTH	(BLOCKS * TUPLE_SIZE)

/* Who must refuse: ib_prep_sig_handover(), or the provider if that is bypassed. */
#define CALL		BIT(0)
#define POST		BIT(1)
/* The same, for what mlx5 accepts. */
#define RSIG_CALL	BIT(2)
#define RSIG_POST	BIT(3)
/* ib_prep_sig_handover_ex(), where everything is offered. */
#define FORMAT_CALL	BIT(4)

/* A valid handover with separate tuples and a protected wire, until spoilt. */
struct attempt {
	struct ib_sig_attrs	attrs;
	struct ib_sig_attrs_ex	formats;
	u32			data_length;
	u32			prot_length;
	u32			data_entries;
	u32			prot_entries;
	u32			access;
	u32			negative_data_nents;
	u32			negative_prot_nents;
	u32			plain_mr;
	u32			plain_qp;
	u32			foreign_pd;
	u32			num_sge;
	u32			key_flip;
};

struct change {
	size_t	offset;
	size_t	size;
	u32	value;
};

#define SET(member, to) \
	{ offsetof(struct attempt, member), sizeof_field(struct attempt, member), to }

static const struct refusal {
	const char	*fault;
	int		refusers;
	int		error;
	const char	*cause;
	struct change	changes[3];
} refusals[] = {
	{ "unknown", CALL | POST, -EINVAL, "mem.sig_type",
	  { SET(attrs.mem.sig_type, 2) } },
	{ "unknown", CALL | POST, -EINVAL, "wire.sig_type",
	  { SET(attrs.wire.sig_type, 2) } },
	{ "unknown", CALL | RSIG_POST, -EINVAL, "mem.sig.dif.bg_type",
	  { SET(attrs.mem.sig.dif.bg_type, 2) } },
	{ "unknown", CALL | RSIG_POST, -EINVAL, "wire.sig.dif.bg_type",
	  { SET(attrs.wire.sig.dif.bg_type, 2) } },
	{ "0", CALL | RSIG_POST, -EINVAL, "mem.sig.dif.pi_interval",
	  { SET(attrs.mem.sig.dif.pi_interval, 0) } },
	{ "0", CALL | RSIG_POST, -EINVAL, "wire.sig.dif.pi_interval",
	  { SET(attrs.wire.sig.dif.pi_interval, 0) } },
	{ "1024", CALL | RSIG_POST, -EOPNOTSUPP, "mem.sig.dif.pi_interval",
	  { SET(attrs.mem.sig.dif.pi_interval, 1024) } },
	{ "2048", CALL | RSIG_POST, -EOPNOTSUPP, "wire.sig.dif.pi_interval",
	  { SET(attrs.wire.sig.dif.pi_interval, 2048) } },
	{ "1", CALL | RSIG_POST, -EOPNOTSUPP, "mem.sig.dif.bg",
	  { SET(attrs.mem.sig.dif.bg, 1) } },
	{ "0xfffe", CALL | RSIG_POST, -EOPNOTSUPP, "wire.sig.dif.bg",
	  { SET(attrs.wire.sig.dif.bg, 0xfffe) } },

	{ "empty", CALL, -EINVAL, "data list", { SET(data_length, 0) } },
	{ "ends inside a mem block", CALL | RSIG_POST, -EINVAL, "data list",
	  { SET(data_length, DATA_LENGTH - 1) } },
	{ "ends inside a wire block", CALL | RSIG_POST, -EINVAL, "data list",
	  { SET(attrs.wire.sig.dif.pi_interval, 520) } },
	{ "no room for interleaved tuples", CALL | RSIG_POST, -EINVAL, "data list",
	  { SET(prot_length, 0) } },
	{ "a tuple short", CALL | RSIG_POST, -EINVAL, "protection list",
	  { SET(prot_length, PROT_LENGTH - TUPLE_SIZE) } },
	{ "a byte over", CALL | RSIG_POST, -EINVAL, "protection list",
	  { SET(prot_length, PROT_LENGTH + 1) } },
	{ "beside plain memory", CALL, -EINVAL, "protection list",
	  { SET(attrs.mem.sig_type, IB_SIG_TYPE_NONE) } },
	{ "negative", CALL, -EINVAL, "data_nents", { SET(negative_data_nents, true) } },
	{ "negative", CALL, -EINVAL, "prot_nents", { SET(negative_prot_nents, true) } },

	/* mlx5 pools the descriptors of the two lists. */
	{ "both too long", CALL, -ENOMEM, "data_sg or prot_sg",
	  { SET(data_entries, 2 * RIG_DESCRIPTORS), SET(prot_entries, RIG_DESCRIPTORS) } },
	{ "data too long", RSIG_CALL, -ENOMEM, "data_sg",
	  { SET(data_entries, RIG_DESCRIPTORS + 1) } },
	{ "tuples too long", RSIG_CALL, -ENOMEM, "prot_sg",
	  { SET(prot_entries, RIG_DESCRIPTORS + 1) } },

	{ "atomic", CALL | POST, -EINVAL, "access",
	  { SET(access, FULL_ACCESS | IB_ACCESS_REMOTE_ATOMIC) } },
	{ "remote write alone", CALL | RSIG_POST, -EINVAL, "access",
	  { SET(access, IB_ACCESS_REMOTE_WRITE) } },
	{ "a plain MR", CALL, -EINVAL, "mr is not", { SET(plain_mr, true) } },
	{ "a plain MR", POST, -EINVAL, "MR's type", { SET(plain_mr, true) } },
	{ "missing", POST, -EINVAL, "IB_QP_CREATE_INTEGRITY_EN", { SET(plain_qp, true) } },
	{ "1", POST, -EINVAL, "num_sge", { SET(num_sge, 1) } },
	{ "another PD", RSIG_POST, -EINVAL, "QP's PD", { SET(foreign_pd, true) } },
	{ "another MR's", RSIG_POST, -EINVAL, "key", { SET(key_flip, BIT(8)) } },

	{ "unknown", FORMAT_CALL, -EINVAL, "mem.format", { SET(formats.mem.format, FORMATS) } },
	{ "huge", FORMAT_CALL, -EINVAL, "wire.format", { SET(formats.wire.format, U32_MAX) } },
	{ "unknown", FORMAT_CALL, -EINVAL, "mem.flags",
	  { SET(formats.mem.flags, IB_SIG_TUPLE_FIRST << 1) } },
	{ "unknown", FORMAT_CALL, -EINVAL, "flags", { SET(formats.flags, IB_SIG_COPY_MASK << 1) } },
	{ "0", FORMAT_CALL, -EINVAL, "wire.block_size", { SET(formats.wire.block_size, 0) } },
	{ "1024", FORMAT_CALL, -EOPNOTSUPP, "wire.block_size",
	  { SET(formats.wire.block_size, 1024) } },
	{ "512 and 64 KiB", FORMAT_CALL, -EOPNOTSUPP, "wire.block_size",
	  { SET(formats.wire.block_size, SZ_64K + 512) } },
	{ "shorter than the tuple", FORMAT_CALL, -EINVAL, "wire.meta_size",
	  { SET(formats.wire.format, IB_SIG_FORMAT_NVME_64), SET(formats.wire.meta_size, 15) } },
	{ "33 in T10_CRC", FORMAT_CALL, -EINVAL, "mem.storage_tag_bits",
	  { SET(formats.mem.storage_tag_bits, 33) } },
	{ "15 in NVME_32", FORMAT_CALL, -EINVAL, "wire.storage_tag_bits",
	  { SET(formats.wire.format, IB_SIG_FORMAT_NVME_32),
	    SET(formats.wire.storage_tag_bits, 15) } },
	{ "65 in NVME_32", FORMAT_CALL, -EINVAL, "wire.storage_tag_bits",
	  { SET(formats.wire.format, IB_SIG_FORMAT_NVME_32),
	    SET(formats.wire.storage_tag_bits, 65) } },
	{ "49 in NVME_64", FORMAT_CALL, -EINVAL, "wire.storage_tag_bits",
	  { SET(formats.wire.format, IB_SIG_FORMAT_NVME_64),
	    SET(formats.wire.storage_tag_bits, 49) } },
	{ "1 in CRC64", FORMAT_CALL, -EINVAL, "wire.storage_tag_bits",
	  { SET(formats.wire.format, IB_SIG_FORMAT_CRC64),
	    SET(formats.wire.storage_tag_bits, 1) } },
	{ "unlike shapes", FORMAT_CALL, -EINVAL, "copy_mask",
	  { SET(formats.flags, IB_SIG_COPY_MASK), SET(formats.copy_mask, BIT(15)),
	    SET(formats.wire.format, IB_SIG_FORMAT_CRC64) } },
	{ "unequal blocks", FORMAT_CALL, -EINVAL, "copy_mask",
	  { SET(formats.flags, IB_SIG_COPY_MASK), SET(formats.copy_mask, BIT(15)),
	    SET(formats.wire.block_size, 4096) } },
	{ "a plain wire", FORMAT_CALL, -EINVAL, "copy_mask",
	  { SET(formats.flags, IB_SIG_COPY_MASK), SET(formats.copy_mask, BIT(15)),
	    SET(formats.wire.format, IB_SIG_FORMAT_NONE) } },
	{ "too short for wide tuples", FORMAT_CALL, -EINVAL, "protection list",
	  { SET(formats.mem.format, IB_SIG_FORMAT_NVME_64) } },
	{ "too short for long metadata", FORMAT_CALL, -EINVAL, "protection list",
	  { SET(formats.mem.meta_size, TUPLE_SIZE + 1) } },
	{ "ends inside a block of 4048", FORMAT_CALL, -EINVAL, "data list",
	  { SET(formats.wire.block_size, 4048) } },
	{ "a plain MR", FORMAT_CALL, -EINVAL, "mr is not", { SET(plain_mr, true) } },
};

static struct attempt stage_attempt(struct rig *rig, const struct refusal *refusal)
{
	struct attempt attempt = {
		.attrs = basic_scenario(SEND, SEPARATE_AND_WIRE).attrs,
		.data_length = DATA_LENGTH,
		.prot_length = PROT_LENGTH,
		.data_entries = 1,
		.prot_entries = 1,
		.access = FULL_ACCESS,
	};

	attempt.formats = widen(&attempt.attrs);
	for (int i = 0; i < ARRAY_SIZE(refusal->changes); i++) {
		const struct change *change = &refusal->changes[i];
		void *member = (void *)&attempt + change->offset;

		if (change->size == sizeof(u8))
			*(u8 *)member = change->value;
		else if (change->size == sizeof(u16))
			*(u16 *)member = change->value;
		else if (change->size)
			*(u32 *)member = change->value;
	}

	/* Entries of one byte, and the rest in the last. */
	list_shape(rig->data, attempt.data_length, ENTRY_PER_BLOCK, 1, attempt.data_entries);
	list_shape(rig->prot, attempt.prot_length, ENTRY_PER_BLOCK, 1, attempt.prot_entries);
	list_map(rig->data);
	list_map(rig->prot);
	return attempt;
}

static void expect_still_usable(struct rig *rig)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);

	doing("a valid handover after the refused one");
	expect_clean(rig->mr);
	scenario.damage[LAST_BLOCK].flip_data = true;
	rig_run(rig, &scenario);
}

static void refused_at_call(const void *arg)
{
	const struct refusal *refusal = arg;
	struct rig *rig = new_rig();
	struct attempt attempt = stage_attempt(rig, refusal);
	struct ib_mr *mr = attempt.plain_mr ? rig->wire_mr : rig->mr;
	int data_nents = attempt.negative_data_nents ? -1 : rig->data->mapped;
	int prot_nents = attempt.negative_prot_nents ? -1 : rig->prot->mapped;
	int access = attempt.access | (subject.software ? IB_SIG_INCOMING : 0);
	struct ib_sig_handover_wr wr;
	u32 key = mr->rkey;
	int err;

	memset(&wr, POISON, sizeof(wr));
	if (refusal->refusers & FORMAT_CALL)
		err = ib_prep_sig_handover_ex(&wr, mr, &attempt.formats, rig->data->sg, data_nents,
					      rig->prot->sg, prot_nents, access);
	else
		err = ib_prep_sig_handover(&wr, mr, &attempt.attrs, rig->data->sg, data_nents,
					   rig->prot->sg, prot_nents, access);
	check_equal(err, refusal->error);
	check_filled("the request", (u8 *)&wr, POISON, sizeof(wr));
	check_equal(mr->rkey, key);
	expect_still_usable(rig);
}

static void refused_at_post(const void *arg)
{
	const struct refusal *refusal = arg;
	struct rig *rig = new_rig();
	struct attempt attempt = stage_attempt(rig, refusal);
	struct ib_sge sge = buffer_sge(rig->header, 0, 1);
	struct ib_reg_wr *reg = &rig->handover.reg;
	struct end *end = &rig->pair->near;
	const struct ib_send_wr *bad = NULL;

	check_ok(rig_prepare_directly(rig, &attempt.attrs, attempt.access));
	reg->wr.sg_list = &sge;
	reg->wr.num_sge = attempt.num_sge;
	reg->key ^= attempt.key_flip;
	if (attempt.plain_mr) {
		reg->mr = new_region(rig->pair->pd, 0, 1)->mr;
		reg->key = reg->mr->rkey;
	}
	if (attempt.plain_qp)
		end = &rig->pair->far;
	if (attempt.foreign_pd)
		end = &new_pair(&(struct pair_options){ .integrity = true })->near;

	check_equal(ib_post_send(end->qp, &reg->wr, &bad), refusal->error);
	check(bad == &reg->wr, "bad_wr is not the handover");
	expect_still_usable(rig);
}

static void huge_list_is_refused(const void *unused)
{
	struct ib_sig_attrs attrs = basic_scenario(SEND, WIRE_ONLY).attrs;
	struct rig *rig = new_rig();
	struct scatterlist entry;

	/* Neither call gets to touch memory, so there need be none. */
	sg_init_table(&entry, 1);
	entry.length = SZ_2G;
	sg_dma_len(&entry) = entry.length;
	check_equal(ib_prep_sig_handover(&rig->handover, rig->mr, &attrs, &entry, 1, NULL, 0, 0),
		    -EINVAL);
	entry.length -= 512;
	sg_dma_len(&entry) = entry.length;
	check_equal(ib_prep_sig_handover(&rig->handover, rig->mr, &attrs, &entry, 1, NULL, 0, 0),
		    subject.software ? -ENOMEM : 0);
}

static void run_refusals(int at_call, int at_post)
{
	for (int i = 0; i < ARRAY_SIZE(refusals); i++) {
		const struct refusal *refusal = &refusals[i];

		if (refusal->refusers & at_call)
			run_case(refused_at_call, refusal, "call \"%s\": %s",
				 refusal->cause, refusal->fault);
		/* The software path has no way around the call. */
		if (refusal->refusers & at_post && !subject.software)
			run_case(refused_at_post, refusal, "post \"%s\": %s",
				 refusal->cause, refusal->fault);
	}
}

void refusal_cases(void)
{
	run_refusals(CALL, POST);
	run_case(huge_list_is_refused, NULL, "call \"data_sg and prot_sg\": 2 GiB");
}

void rsig_refusal_cases(void)
{
	run_refusals(RSIG_CALL, RSIG_POST);
}

/* Elsewhere a handover could be refused for what the device lacks. */
void format_refusal_cases(void)
{
	if (offers_everything())
		run_refusals(FORMAT_CALL, 0);
}
