// SPDX-License-Identifier: GPL-2.0
/* Sets a scenario's memory up, and compares the outcome with the reference. */
#include <linux/lcm.h>
#include <linux/unaligned.h>

#include "rig.h"

/* More than one packet at any MTU. */
#define MIN_DATA	5000
#define SMALL_DATA	SZ_32K
/* Twice the least common multiple of 4096 and 4160. */
#define LARGE_DATA	(2 * 65 * 4096)
#define WIRE_GUARD	256

static struct pair *pair_for(struct rig *rig, enum ib_mtu mtu)
{
	struct pair_options options = {
		.pd = rig->pair ? rig->pair->pd : NULL,
		.far_pd = rig->pair ? rig->pair->far.qp->pd : NULL,
		.mtu = mtu ?: subject.max_mtu,
		.integrity = true,
	};

	if (!rig->pairs[options.mtu])
		rig->pairs[options.mtu] = new_pair(&options);
	return rig->pairs[options.mtu];
}

static struct rig *new_rig_for(size_t max_data)
{
	size_t max_prot = max_data / 512 * TUPLE_SIZE;
	size_t max_stream = max_data + max_prot;
	size_t max_wire = RIG_MAX_HEADER + max_stream + WIRE_GUARD;
	struct rig *rig = case_zalloc(sizeof(*rig));

	rig->pair = pair_for(rig, 0);
	rig->payload.data = case_zalloc(max_data);
	rig->in_memory.tuples = case_zalloc(max_prot);
	rig->on_wire.tuples = case_zalloc(max_prot);
	rig->want_data = case_zalloc(max_stream);
	rig->want_prot = case_zalloc(max_prot);
	rig->want_wire = case_zalloc(max_wire);

	rig->data = new_list(max_stream);
	rig->prot = new_list(max_prot);
	rig->header = new_poisoned_buffer(rig->pair->pd, RIG_MAX_HEADER);
	rig->wire = new_poisoned_buffer(rig->pair->far.qp->pd, max_wire);
	rig->wire_mr = expose(&rig->pair->far, rig->wire);
	rig->mr = new_region(rig->pair->pd, IB_MR_SIGNATURE_EN, RIG_DESCRIPTORS)->mr;
	return rig;
}

struct rig *new_rig(void)
{
	return new_rig_for(SMALL_DATA);
}

struct rig *new_large_rig(void)
{
	return new_rig_for(LARGE_DATA);
}

static const struct ib_t10_dif_domain *dif_of(const struct ib_sig_domain *domain)
{
	return domain->sig_type == IB_SIG_TYPE_NONE ? NULL : &domain->sig.dif;
}

static size_t interval_of(const struct protection *domain)
{
	return domain->dif ? domain->dif->pi_interval : 512;
}

static const struct protection *input_of(const struct rig *rig)
{
	return rig->scenario.path->outbound ? &rig->in_memory : &rig->on_wire;
}

static const struct protection *output_of(const struct rig *rig)
{
	return rig->scenario.path->outbound ? &rig->on_wire : &rig->in_memory;
}

u32 rig_inside_first_tuple(const struct rig *rig)
{
	return interval_of(&rig->on_wire) + 3;
}

u32 rig_mtu_bytes(const struct rig *rig)
{
	return ib_mtu_enum_to_int(rig->pair->options.mtu);
}

static void make_payload(struct rig *rig)
{
	size_t mem = interval_of(rig->in_memory.dif ? &rig->in_memory : &rig->on_wire);
	size_t wire = rig->on_wire.dif ? interval_of(&rig->on_wire) : mem;
	size_t largest = max(mem, wire);
	struct payload *payload = &rig->payload;

	rig->unit = lcm(mem, wire);
	payload->start = rig->scenario.framing == FROM_A_LATER_BLOCK ? rig->unit : 0;
	payload->length = payload->start + roundup(max(MIN_DATA, 4 * largest), rig->unit);
	if (rig->scenario.framing == CUT_BETWEEN_BLOCKS)
		payload->length = max(payload->length, 2 * rig->unit);

	fill_random(payload->data, payload->length);
	/* Only on a block of zeroes does the seed of a checksum show. */
	memset(payload->data + payload->start + largest, 0, largest);
}

static void damage_input(struct rig *rig)
{
	const struct protection *in = input_of(rig);
	size_t interval = interval_of(in);
	size_t first = rig->payload.start / interval, end = rig->payload.length / interval;

	rig->damaged_block[FIRST_BLOCK] = first;
	rig->damaged_block[MIDDLE_BLOCK] = (first + end) / 2;
	rig->damaged_block[LAST_BLOCK] = end - 1;
	for (int position = 0; in->dif && position < POSITIONS; position++) {
		const struct damage *damage = &rig->scenario.damage[position];
		size_t block = rig->damaged_block[position];

		if (damage->flip_data)
			rig->payload.data[block * interval + random_below(interval)] ^= 0x10;
		in->tuples[block] = (in->tuples[block] ^ damage->flip_tuple) | damage->set_tuple;
	}
}

/* A list is filled if it is the source. Otherwise its skipped part stays poison. */
static void stage_list(struct rig *rig, struct list *list, u8 *want, size_t start,
		       size_t length, size_t period)
{
	list_shape(list, length, rig->scenario.split, period, RIG_DESCRIPTORS);
	if (rig->scenario.path->outbound)
		list_store(list, want);
	else
		memset(want, POISON, start);
	list_map(list);
}

static void stage_memory(struct rig *rig)
{
	const struct protection *mem = &rig->in_memory;
	const struct protection plain = {};
	const struct protection *in_data = rig->scenario.interleaved ? mem : &plain;
	size_t start = rig->payload.start, length = rig->payload.length;
	size_t prot_start = woven_length(mem, start) - woven_length(in_data, start);
	size_t prot_length = woven_length(mem, length) - woven_length(in_data, length);

	weave(rig->want_data, &rig->payload, in_data);
	stage_list(rig, rig->data, rig->want_data, woven_length(in_data, start),
		   woven_length(in_data, length), woven_length(in_data, interval_of(mem)));

	for (size_t block = 0; block < prot_length / TUPLE_SIZE; block++)
		put_unaligned_be64(mem->tuples[block], rig->want_prot + block * TUPLE_SIZE);
	stage_list(rig, rig->prot, rig->want_prot, prot_start, prot_length, TUPLE_SIZE);
}

static size_t far_length(const struct rig *rig)
{
	return rig->header_length + woven_length(&rig->on_wire, rig->payload.length) + WIRE_GUARD;
}

/* The far side holds the header, the wire stream and a guard. */
static void stage_wire(struct rig *rig)
{
	bool outbound = rig->scenario.path->outbound;
	u32 mtu = rig_mtu_bytes(rig);
	u8 *stream;

	rig->header_length = 0;
	if (rig->scenario.framing == BEHIND_A_HEADER)
		rig->header_length = mtu - rig_inside_first_tuple(rig) % mtu;
	stream = rig->want_wire + rig->header_length;

	memset(rig->want_wire, POISON, far_length(rig));
	fill_random(rig->want_wire, rig->header_length);
	weave(stream, &rig->payload, &rig->on_wire);
	memset(stream, POISON, woven_length(&rig->on_wire, rig->payload.start));

	memset(buffer_to_cpu(rig->header), POISON, RIG_MAX_HEADER);
	memset(buffer_to_cpu(rig->wire), POISON, far_length(rig));
	if (outbound)
		memcpy(rig->header->bytes, rig->want_wire, rig->header_length);
	else
		memcpy(rig->wire->bytes, rig->want_wire, far_length(rig));
	buffer_to_device(rig->header);
	buffer_to_device(rig->wire);
}

void rig_stage(struct rig *rig, const struct scenario *scenario)
{
	rig->scenario = *scenario;
	rig->pair = pair_for(rig, scenario->mtu);
	rig->in_memory.dif = dif_of(&rig->scenario.attrs.mem);
	rig->on_wire.dif = dif_of(&rig->scenario.attrs.wire);

	make_payload(rig);
	reference_protect(&rig->payload, input_of(rig));
	damage_input(rig);
	rig->verdict = reference_check(&rig->payload, input_of(rig), scenario->attrs.check_mask);
	reference_convert(&rig->payload, input_of(rig), output_of(rig));
	if (rig->verdict.bad)
		reference_spoil(&rig->payload, input_of(rig), output_of(rig),
				scenario->attrs.check_mask);

	stage_memory(rig);
	stage_wire(rig);
}

/* Expects of the tuple of an output block whatever the device made of it. */
static void accept_tuple(struct rig *rig, size_t block)
{
	size_t interval = interval_of(output_of(rig));
	size_t at = block * (interval + TUPLE_SIZE) + interval;

	if (rig->scenario.path->outbound) {
		at += rig->header_length;
		memcpy(rig->want_wire + at, buffer_to_cpu(rig->wire) + at, TUPLE_SIZE);
		buffer_to_device(rig->wire);
	} else if (rig->scenario.interleaved) {
		list_load(rig->data, at, rig->want_data + at, TUPLE_SIZE);
	} else {
		at = block * TUPLE_SIZE;
		list_load(rig->prot, at, rig->want_prot + at, TUPLE_SIZE);
	}
}

/* A card may give a bad block a valid tuple, where rsig spoils it. */
static void accept_tuples_of_bad_blocks(struct rig *rig)
{
	const struct protection *in = input_of(rig), *out = output_of(rig);
	u8 check_mask = rig->scenario.attrs.check_mask;

	for (size_t block = 0; block < rig->payload.length / interval_of(out); block++)
		if (reference_spoils(&rig->payload, in, out, check_mask, block))
			accept_tuple(rig, block);
}

void rig_expect_bytes(struct rig *rig)
{
	if (rig->verdict.bad && !subject.pin_rsig)
		accept_tuples_of_bad_blocks(rig);
	list_expect(rig->data, "data", rig->want_data);
	list_expect(rig->prot, "protection", rig->want_prot);
	check_bytes("the wire", buffer_to_cpu(rig->wire), rig->want_wire, far_length(rig));
	buffer_to_device(rig->wire);
	expect_only(rig->header, 0, rig->want_wire, rig->header_length);
}

struct ib_mr_status read_status(struct ib_mr *mr)
{
	struct ib_mr_status status;

	/* ULPs pass it uninitialised. */
	memset(&status, POISON, sizeof(status));
	check_ok(ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &status));
	return status;
}

void expect_clean(struct ib_mr *mr)
{
	check_equal(read_status(mr).fail_status, 0);
}

void rig_judge_status(struct rig *rig, const struct ib_mr_status *status)
{
	const struct ib_sig_err *want = &rig->verdict.error;
	struct ib_sig_err got = status->sig_err;

	check_equal(status->fail_status, rig->verdict.bad ? IB_MR_CHECK_SIG_STATUS : 0);
	if (!rig->verdict.bad)
		return;

	/* The two points on which mlx5's manual and its tests disagree. */
	if (!subject.pin_rsig) {
		u32 stride = interval_of(input_of(rig)) + TUPLE_SIZE;

		got.sig_err_offset = div_u64(got.sig_err_offset, stride) * stride;
		if (got.expected == want->actual)
			swap(got.expected, got.actual);
	}
	check_equal(got.err_type, want->err_type);
	check_equal(got.sig_err_offset, want->sig_err_offset);
	check_equal(got.expected, want->expected);
	check_equal(got.actual, want->actual);
	check_equal(got.key, rig->handover.reg.key);
}

void rig_expect_status(struct rig *rig)
{
	struct ib_mr_status status = read_status(rig->mr);

	rig_judge_status(rig, &status);
}

void rig_transfer(struct rig *rig, const struct scenario *scenario)
{
	rig_stage(rig, scenario);
	rig_prepare(rig);
	rig_move(rig);
}

void rig_run(struct rig *rig, const struct scenario *scenario)
{
	rig_transfer(rig, scenario);
	rig_invalidate(rig);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

void rig_run_expecting(struct rig *rig, const struct scenario *scenario, enum position position,
		       int type)
{
	rig_run(rig, scenario);
	check_equal(rig->verdict.bad ? (int)rig->verdict.error.err_type : CLEAN, type);
	if (rig->verdict.bad)
		check_equal(rig->verdict.block, rig->damaged_block[position]);
}
