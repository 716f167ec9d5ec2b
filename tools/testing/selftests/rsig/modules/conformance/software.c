// SPDX-License-Identifier: GPL-2.0
/* Where the software path differs from a device's own signatures. */
#include "groups.h"
#include "rig.h"

#define BLOCK		512
/* A shorter one may pass for data. */
#define SURE_GAP	15
#define BOTH_WAYS	(IB_SIG_OUTGOING | IB_SIG_INCOMING)
#define WRITE_RIGHTS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

static struct scenario incoming(int layout)
{
	struct scenario scenario = format_scenario(random_path(false), layout,
						   IB_SIG_FORMAT_NVME_64);

	scenario.split = RANDOM_ENTRIES;
	return scenario;
}

static size_t blocks_of(const struct rig *rig)
{
	return rig->payload.length / BLOCK;
}

static u32 wire_offset(const struct rig *rig, size_t block)
{
	return woven_length(&rig->on_wire, block * BLOCK);
}

/* Expects memory to keep its poison in the blocks from @first up to @end. */
static void leave_alone(struct rig *rig, size_t first, size_t end)
{
	size_t meta = meta_size(&rig->in_memory.domain);
	size_t stride = BLOCK + (rig->scenario.interleaved ? meta : 0);

	memset(rig->want_data + first * stride, POISON, (end - first) * stride);
	memset(rig->want_prot + first * meta, POISON, (end - first) * meta);
}

static void expect_untouched(struct rig *rig)
{
	for (int i = 0; i < 2; i++) {
		const struct list *list = i ? rig->prot : rig->data;

		check_filled("memory", list->memory, POISON, list->span);
	}
}

static void it_has_every_format(const void *unused)
{
	check_equal(subject.caps.formats, GENMASK(FORMATS - 1, 1));
	check_equal(subject.caps.block_sizes, GENMASK(BLOCK_SIZES - 1, 0));
	check_equal(subject.caps.features, IB_SIG_CAP_STORAGE_TAG | IB_SIG_CAP_COPY_MASK |
					   IB_SIG_CAP_BIT_MASKS | IB_SIG_CAP_SOFTWARE);
}

static void handover_has_one_direction(const void *unused)
{
	static const struct {
		int	access;
		/* Or 0, if it is refused. */
		int	direction;
		int	granted;
	} handovers[] = {
		{ 0, IB_SIG_OUTGOING, 0 },
		{ IB_ACCESS_REMOTE_READ, IB_SIG_OUTGOING, IB_ACCESS_REMOTE_READ },
		{ WRITE_RIGHTS, IB_SIG_INCOMING, WRITE_RIGHTS },
		{ IB_ACCESS_LOCAL_WRITE },
		{ IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ },
		{ FULL_ACCESS },
		{ FULL_ACCESS | BOTH_WAYS },
		{ IB_ACCESS_LOCAL_WRITE | IB_SIG_OUTGOING, IB_SIG_OUTGOING, 0 },
		{ IB_ACCESS_LOCAL_WRITE | IB_SIG_INCOMING, IB_SIG_INCOMING, IB_ACCESS_LOCAL_WRITE },
		{ FULL_ACCESS | IB_SIG_OUTGOING, IB_SIG_OUTGOING, IB_ACCESS_REMOTE_READ },
		{ FULL_ACCESS | IB_SIG_INCOMING, IB_SIG_INCOMING, WRITE_RIGHTS },
	};
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	/* Only an outgoing handover finds this. */
	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_stage(rig, &scenario);
	for (int i = 0; i < ARRAY_SIZE(handovers); i++) {
		int direction = handovers[i].direction;

		doing("access %#x", handovers[i].access);
		check_equal(rig_try_prepare(rig, handovers[i].access), direction ? 0 : -EINVAL);
		check_equal(read_status(rig->mr).bad, direction == IB_SIG_OUTGOING);
		if (direction)
			check_equal(rig->handover.reg.access, handovers[i].granted);
	}
}

/* The far end is the requester. */
static void expect_denied(struct rig *rig, enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	struct buffer *far = new_poisoned_buffer(rig->pair->far.qp->pd, length);
	struct ib_sge sge = buffer_sge(far, 0, length);
	struct ib_rdma_wr wr = request(opcode, &sge, rig->handover.iova + offset,
				       rig->handover.reg.key);

	post(&rig->pair->far, &wr.wr);
	expect_completion(&rig->pair->far.sends, IB_WC_REM_ACCESS_ERR);
	expect_only(far, 0, NULL, 0);
}

static void other_direction_is_denied(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct data_path generous = *scenario.path;
	struct rig *rig;

	generous.access = FULL_ACCESS | direction_of(&generous);
	scenario.path = &generous;
	rig = prepared_rig(&scenario);
	rig_move(rig);
	expect_denied(rig, generous.outbound ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ, 0, BLOCK);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

static void wire_length_is_bounded(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, WIRE_ONLY);
	struct rig *rig = new_rig();
	u32 length, key;

	rig_stage(rig, &scenario);
	length = woven_length(&rig->on_wire, rig->payload.length);
	rig->mr = new_signature_region(rig->pair->pd, 1, length - 1)->mr;
	key = rig->mr->rkey;
	memset(&rig->handover, POISON, sizeof(rig->handover));
	check_equal(rig_try_prepare(rig, scenario_access(&scenario)), -ENOMEM);
	check_filled("the request", (u8 *)&rig->handover, POISON, sizeof(rig->handover));
	check_equal(rig->mr->rkey, key);

	rig->mr = new_signature_region(rig->pair->pd, 1, length)->mr;
	rig_run(rig, &scenario);
}

static void longer_handover_is_out_of_reach(const void *unused)
{
	struct scenario scenario = basic_scenario(READ_RESPONDER, WIRE_ONLY);
	struct rig *rig = new_rig();

	scenario.attrs.wire.sig.dif.pi_interval = 4096;
	rig_run(rig, &scenario);
	scenario.attrs.wire.sig.dif.pi_interval = BLOCK;
	rig_transfer(rig, &scenario);
	expect_denied(rig, IB_WR_RDMA_READ, rig->handover.wire_length, 1);
}

static void outgoing_data_is_read_by_the_handover(const void *unused)
{
	struct scenario scenario = format_scenario(READ_RESPONDER, SEPARATE_AND_WIRE,
						   IB_SIG_FORMAT_NVME_64);
	struct rig *rig;

	scenario.damage[LAST_BLOCK].flip_data = true;
	rig = prepared_rig(&scenario);
	rig_expect_status(rig);

	memset(rig->data->memory, POISON, rig->data->span);
	memset(rig->prot->memory, POISON, rig->prot->span);
	rig_move(rig);
	expect_clean(rig->mr);
	expect_only(rig->wire, 0, rig->want_wire, rig->handover.wire_length);
	expect_untouched(rig);
}

static void only_the_first_check_delivers(const void *unused)
{
	struct scenario scenario = incoming(SEPARATE_AND_WIRE);
	struct rig *rig;

	scenario.damage[LAST_BLOCK].flip_data = true;
	rig = prepared_rig(&scenario);
	rig_move(rig);
	expect_untouched(rig);
	rig_expect_status(rig);
	rig_expect_bytes(rig);

	/* The buffers are free by now, although the key is still valid. */
	memset(rig->data->memory, POISON, rig->data->span);
	memset(rig->prot->memory, POISON, rig->prot->span);
	expect_clean(rig->mr);
	rig_move_more(rig, 0, rig->handover.wire_length);
	expect_clean(rig->mr);
	expect_untouched(rig);
}

static void missing_blocks_are_left_alone(const void *arg)
{
	struct scenario scenario = incoming((long)arg);
	struct rig *rig = prepared_rig(&scenario);

	rig_move_range(rig, wire_offset(rig, 6), wire_offset(rig, 8));
	rig_move_more(rig, wire_offset(rig, 1), wire_offset(rig, 4));
	rig_expect_status(rig);
	leave_alone(rig, 0, 1);
	leave_alone(rig, 4, 6);
	leave_alone(rig, 8, blocks_of(rig));
	rig_expect_bytes(rig);
}

static void order_of_arrival_does_not_matter(const void *unused)
{
	struct scenario scenario = incoming(INTERLEAVED_AND_WIRE);
	struct rig *rig;
	u32 end;

	scenario.damage[FIRST_BLOCK].flip_tuple = 1;
	scenario.damage[LAST_BLOCK].flip_data = true;
	rig = prepared_rig(&scenario);
	end = rig->handover.wire_length;
	rig_move_range(rig, end - 3, end);
	for (end -= 3; end;) {
		u32 length = 1 + random_below(min(end, 2 * BLOCK));

		rig_move_more(rig, end - length, end);
		end -= length;
	}
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

static void move_all_but(struct rig *rig, const struct scenario *scenario, u32 hole, u32 length)
{
	doing("a gap of %u bytes at %u", length, hole);
	rig_stage(rig, scenario);
	rig_prepare(rig);
	rig_move_range(rig, 0, hole);
	rig_move_more(rig, hole + length, rig->handover.wire_length);
}

/* At each alignment. It is no check of tuples that finds it. */
static void gap_tears_its_block(const void *arg)
{
	struct scenario scenario = incoming((long)arg);
	u32 stride = BLOCK + meta_size(&scenario.formats.wire);
	struct rig *rig = new_rig();

	for (int i = 0; i < 8; i++) {
		move_all_but(rig, &scenario, 3 * stride + 100 + i, SURE_GAP);
		rig_expect_torn(rig, 3);
	}
}

static void tuples_show_a_shorter_gap(const void *unused)
{
	struct scenario scenario = incoming(WIRE_ONLY);
	struct rig *rig = new_rig();
	struct verdict status;

	move_all_but(rig, &scenario, 101, 7);
	status = read_status(rig->mr);
	check_equal(status.bad, true);
	check_equal(status.error.field, IB_SIG_FIELD_GUARD);
	check_equal(status.error.offset, 0);
}

/* Its tuples would be right for the next handover too. */
static void earlier_handover_leaves_nothing(const void *arg)
{
	struct scenario earlier = format_scenario((long)arg, SEPARATE_AND_WIRE,
						  IB_SIG_FORMAT_NVME_64);
	struct scenario scenario = incoming(SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	rig_run(rig, &earlier);
	rig_stage(rig, &scenario);
	rig_prepare(rig);
	rig_hand_over(rig);
	expect_clean(rig->mr);
	expect_untouched(rig);

	doing("a handover whose blocks came after its check");
	rig_move_more(rig, 0, rig->handover.wire_length);
	rig_stage(rig, &scenario);
	rig_prepare(rig);
	rig_move_range(rig, 0, wire_offset(rig, 2));
	expect_clean(rig->mr);
	leave_alone(rig, 2, blocks_of(rig));
	rig_expect_bytes(rig);
}

static u8 constant;

static u8 only_the_constant(size_t offset)
{
	return constant;
}

/* Whatever stands for "nothing has arrived" must not be something that a peer may send. */
static void any_data_counts_as_arrived(const void *unused)
{
	static const u8 bytes[] = { 0, 0, U8_MAX, U8_MAX, 0x5a, 0x6b };
	struct rig *rig = new_rig();

	for (int i = 0; i < ARRAY_SIZE(bytes); i++) {
		struct scenario scenario = incoming(SEPARATE_ONLY);

		constant = bytes[i];
		scenario.pattern = only_the_constant;
		doing("blocks of %#x", constant);
		rig_run(rig, &scenario);
	}
}

static void unchecked_error_outlives_reuse(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();
	struct verdict first;
	u32 first_key;

	scenario.damage[LAST_BLOCK].flip_tuple = REF_TAG_BITS;
	rig_transfer(rig, &scenario);
	first = rig->verdict;
	first_key = rig->live_key;

	/* The error must not keep the check from delivering these. */
	scenario = incoming(SEPARATE_AND_WIRE);
	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_transfer(rig, &scenario);
	rig->verdict = first;
	rig->handover.reg.key = first_key;
	rig_expect_status(rig);
	rig_expect_bytes(rig);
	expect_clean(rig->mr);
}

static void old_key_reaches_the_new_bytes(const void *unused)
{
	struct scenario scenario = basic_scenario(READ_RESPONDER, WIRE_ONLY);
	struct rig *rig = new_rig();

	rig_transfer(rig, &scenario);
	rig_expect_status(rig);
	rig_stage(rig, &scenario);
	rig_prepare(rig);
	rig->handover.reg.key = rig->live_key;
	rig_move_more(rig, 0, rig->handover.wire_length);
	rig_expect_bytes(rig);
}

static void destroying_delivers_nothing(const void *unused)
{
	struct scenario scenario = basic_scenario(WRITE_RESPONDER, SEPARATE_AND_WIRE);
	struct rig *rig = prepared_rig(&scenario);

	rig_move(rig);
	destroy_region(rig->region);
	expect_denied(rig, IB_WR_RDMA_WRITE, 0, BLOCK);
	expect_untouched(rig);
}

void software_cases(void)
{
	if (!subject.software)
		return;
	run_case(it_has_every_format, NULL, "it has every format, and no pipelining");
	run_case(handover_has_one_direction, NULL, "a handover has one direction");
	for (long path = 0; path < PATHS; path++) {
		const char *name = paths[path].name;

		if (uses_lkey(&paths[path]))
			continue;
		run_case(other_direction_is_denied, (void *)path,
			 "%s: the other direction is denied", name);
		run_case(wire_length_is_bounded, (void *)path, "%s: the length is bounded", name);
		run_case(earlier_handover_leaves_nothing, (void *)path,
			 "%s: nothing is left for the next handover", name);
	}
	run_case(longer_handover_is_out_of_reach, NULL, "a longer handover is out of reach");
	run_case(outgoing_data_is_read_by_the_handover, NULL, "the handover reads outgoing data");
	run_case(only_the_first_check_delivers, NULL, "only the first check delivers");
	for (long layout = 0; layout < LAYOUTS; layout++)
		run_case(missing_blocks_are_left_alone, (void *)layout,
			 "%s: missing blocks are left alone", layouts[layout].name);
	run_case(order_of_arrival_does_not_matter, NULL, "the order of arrival does not matter");
	run_case(gap_tears_its_block, (void *)SEPARATE_AND_WIRE, "a gap tears its block");
	run_case(gap_tears_its_block, (void *)SEPARATE_ONLY, "a gap tears a block of a plain wire");
	run_case(tuples_show_a_shorter_gap, NULL, "tuples show a shorter gap");
	run_case(any_data_counts_as_arrived, NULL, "any data counts as arrived");
	run_case(unchecked_error_outlives_reuse, NULL, "an unchecked error outlives reuse");
	run_case(old_key_reaches_the_new_bytes, NULL, "the old key reaches the new bytes");
	run_case(destroying_delivers_nothing, NULL, "destroying a registered MR delivers nothing");
}
