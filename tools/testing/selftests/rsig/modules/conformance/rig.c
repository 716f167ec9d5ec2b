// SPDX-License-Identifier: GPL-2.0
/* Sets a scenario's memory up, and compares the outcome with the reference. */
#include <linux/lcm.h>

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

static struct protection new_protection(const struct rig *rig)
{
	return (struct protection){
		.tuples = case_zalloc(rig->max_data / 512 * sizeof(u128)),
		.extra = case_zalloc(rig->max_metadata),
	};
}

struct rig *new_rig_for(size_t max_data, size_t max_metadata)
{
	size_t max_stream = max_data + max_metadata;
	size_t max_wire = RIG_MAX_HEADER + max_stream + WIRE_GUARD;
	struct rig *rig = case_zalloc(sizeof(*rig));

	rig->pair = pair_for(rig, 0);
	rig->max_data = max_data;
	rig->max_metadata = max_metadata;
	rig->payload.data = case_zalloc(max_data);
	rig->in_memory = new_protection(rig);
	rig->on_wire = new_protection(rig);
	rig->want_data = case_zalloc(max_stream);
	rig->want_prot = case_zalloc(max_metadata);
	rig->want_wire = case_zalloc(max_wire);

	rig->data = new_list(max_stream);
	rig->prot = new_list(max_metadata);
	rig->header = new_poisoned_buffer(rig->pair->pd, RIG_MAX_HEADER);
	rig->wire = new_poisoned_buffer(rig->pair->far.qp->pd, max_wire);
	rig->wire_mr = expose(&rig->pair->far, rig->wire);
	rig->region = new_signature_region(rig->pair->pd, RIG_DESCRIPTORS, max_stream);
	rig->mr = rig->region->mr;
	return rig;
}

struct rig *new_rig(void)
{
	return new_rig_for(SMALL_DATA, SMALL_DATA / 512 * MAX_METADATA);
}

struct rig *new_large_rig(void)
{
	return new_rig_for(LARGE_DATA, LARGE_DATA / 512 * TUPLE_SIZE);
}

static size_t interval_of(const struct protection *protection)
{
	return has_tuples(&protection->domain) ? protection->domain.block_size : 512;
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
	return interval_of(&rig->on_wire) + tuple_offset(&rig->on_wire.domain) + 3;
}

u32 rig_mtu_bytes(const struct rig *rig)
{
	return ib_mtu_enum_to_int(rig->pair->options.mtu);
}

static bool metadata_fits(const struct rig *rig, const struct protection *protection)
{
	size_t length = rig->payload.length;

	return woven_length(protection, length) - length <= rig->max_metadata;
}

static void make_payload(struct rig *rig)
{
	size_t mem = interval_of(has_tuples(&rig->in_memory.domain) ? &rig->in_memory :
								      &rig->on_wire);
	size_t wire = has_tuples(&rig->on_wire.domain) ? interval_of(&rig->on_wire) : mem;
	size_t largest = max(mem, wire);
	struct payload *payload = &rig->payload;

	rig->unit = lcm(mem, wire);
	payload->start = rig->scenario.framing == FROM_A_LATER_BLOCK ? rig->unit : 0;
	payload->length = payload->start + roundup(max(MIN_DATA, 4 * largest), rig->unit);
	if (rig->scenario.framing == CUT_BETWEEN_BLOCKS)
		payload->length = max(payload->length, 2 * rig->unit);
	check(payload->length <= rig->max_data && metadata_fits(rig, &rig->in_memory) &&
	      metadata_fits(rig, &rig->on_wire), "the rig is too small");

	if (rig->scenario.pattern) {
		for (size_t i = 0; i < payload->length; i++)
			payload->data[i] = rig->scenario.pattern(i);
		return;
	}
	fill_random(payload->data, payload->length);
	/* Only on a block of zeroes does the seed of a checksum show. */
	memset(payload->data + payload->start + largest, 0, largest);
}

static void make_input(struct rig *rig)
{
	const struct protection *in = input_of(rig);
	size_t interval = interval_of(in), extra = extra_size(&in->domain);
	size_t first = rig->payload.start / interval, end = rig->payload.length / interval;

	fill_random(in->extra, end * extra);
	reference_protect(&rig->payload, in);

	rig->damaged_block[FIRST_BLOCK] = first;
	rig->damaged_block[MIDDLE_BLOCK] = (first + end) / 2;
	rig->damaged_block[LAST_BLOCK] = end - 1;
	for (int position = 0; has_tuples(&in->domain) && position < POSITIONS; position++) {
		const struct damage *damage = &rig->scenario.damage[position];
		size_t block = rig->damaged_block[position];

		if (damage->flip_data)
			rig->payload.data[block * interval + random_below(interval)] ^= 0x10;
		if (damage->flip_extra && extra)
			in->extra[block * extra + random_below(extra)] ^= 0x10;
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
	size_t meta = meta_size(&mem->domain);

	weave(rig->want_data, &rig->payload, in_data);
	stage_list(rig, rig->data, rig->want_data, woven_length(in_data, start),
		   woven_length(in_data, length), woven_length(in_data, interval_of(mem)));

	for (size_t block = 0; block * meta < prot_length; block++)
		put_metadata(rig->want_prot + block * meta, mem, block);
	stage_list(rig, rig->prot, rig->want_prot, prot_start, prot_length, meta);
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
	struct ib_sig_attrs_ex *attrs = &rig->scenario.formats;
	struct payload handled;

	rig->scenario = *scenario;
	rig->pair = pair_for(rig, scenario->mtu);
	if (!scenario->extended)
		*attrs = widen(&scenario->attrs);
	rig->in_memory.domain = attrs->mem;
	rig->on_wire.domain = attrs->wire;
	rig->conversion = reference_plan(attrs, input_of(rig), output_of(rig));

	make_payload(rig);
	make_input(rig);
	handled = rig->payload;
	/* The software path also checks and converts what is never sent. */
	if (subject.software && scenario->path->outbound)
		handled.start = 0;
	rig->verdict = reference_check(&handled, input_of(rig));
	reference_convert(&handled, &rig->conversion);
	if (rig->verdict.bad)
		reference_spoil(&handled, &rig->conversion);

	stage_memory(rig);
	stage_wire(rig);
}

u128 rig_wrong_bits(const struct rig *rig, size_t block)
{
	const struct protection *out = output_of(rig);

	return out->tuples[block] ^ reference_tuple(&rig->payload, out, block);
}

void rig_expect_spoilt_overlap(const struct rig *rig)
{
	const struct protection *output = output_of(rig);
	u128 app_tag = field_bits(&output->domain, IB_SIG_FIELD_APP_TAG);
	size_t in = interval_of(input_of(rig)), out = interval_of(output);
	size_t start = rig->verdict.block * in;

	for (size_t block = 0; block < rig->payload.length / out; block++) {
		bool overlaps = block * out < start + in && start < (block + 1) * out;
		u128 wrong = rig_wrong_bits(rig, block);

		for (int byte = 0; byte < tuple_size(&output->domain); byte++)
			check_equal(!!(u8)(wrong >> byte * BITS_PER_BYTE), overlaps);
		check(!app_tag || ~output->tuples[block] & app_tag, "block %zu escapes", block);
	}
}

/* Expects of the tuple of an output block whatever the device made of it. */
static void accept_tuple(struct rig *rig, size_t block)
{
	const struct ib_sig_domain_ex *out = &output_of(rig)->domain;
	size_t size = tuple_size(out), in_metadata = block * meta_size(out) + tuple_offset(out);
	size_t at = (block + 1) * out->block_size + in_metadata;

	if (rig->scenario.path->outbound) {
		at += rig->header_length;
		memcpy(rig->want_wire + at, buffer_to_cpu(rig->wire) + at, size);
		buffer_to_device(rig->wire);
	} else if (rig->scenario.interleaved) {
		list_load(rig->data, at, rig->want_data + at, size);
	} else {
		list_load(rig->prot, in_metadata, rig->want_prot + in_metadata, size);
	}
}

/* A card may give a bad block a valid tuple, where rsig spoils it. */
static void accept_tuples_of_bad_blocks(struct rig *rig)
{
	for (size_t block = 0; block < rig->payload.length / interval_of(output_of(rig)); block++)
		if (reference_spoils(&rig->payload, &rig->conversion, block))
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

static int ask_core_for_status(struct ib_mr *mr, struct ib_sig_bad_block *bad)
{
	static const u32 fields[] = {
		[IB_SIG_BAD_GUARD] = IB_SIG_FIELD_GUARD,
		[IB_SIG_BAD_APPTAG] = IB_SIG_FIELD_APP_TAG,
		[IB_SIG_BAD_REFTAG] = IB_SIG_FIELD_REF_TAG,
	};
	struct ib_mr_status status;
	int err;

	/* ULPs pass it uninitialised. */
	memset(&status, POISON, sizeof(status));
	err = ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &status);
	if (err || !status.fail_status)
		return err;
	if (status.fail_status != IB_MR_CHECK_SIG_STATUS ||
	    status.sig_err.err_type >= ARRAY_SIZE(fields))
		return -EPROTO;

	*bad = (struct ib_sig_bad_block){
		.field = fields[status.sig_err.err_type],
		.key = status.sig_err.key,
		.expected = status.sig_err.expected,
		.actual = status.sig_err.actual,
		.offset = status.sig_err.sig_err_offset,
	};
	return -EILSEQ;
}

int ask_status(struct ib_mr *mr, bool whole, struct verdict *status)
{
	int err;

	memset(&status->error, POISON, sizeof(status->error));
	if (whole || subject.software)
		err = ib_check_sig_mr(mr, &status->error);
	else
		err = ask_core_for_status(mr, &status->error);
	status->bad = err == -EILSEQ;
	return status->bad ? 0 : err;
}

struct verdict read_status(struct ib_mr *mr)
{
	struct verdict status = {};

	check_ok(ask_status(mr, false, &status));
	return status;
}

void expect_clean(struct ib_mr *mr)
{
	check_equal(read_status(mr).bad, false);
}

void rig_judge_status(struct rig *rig, const struct verdict *status)
{
	const struct ib_sig_bad_block *want = &rig->verdict.error;
	struct ib_sig_bad_block got = status->error;

	check_equal(status->bad, rig->verdict.bad);
	if (!rig->verdict.bad)
		return;

	/* The two points on which mlx5's manual and its tests disagree. */
	if (!subject.pin_rsig) {
		u32 stride = woven_length(input_of(rig), interval_of(input_of(rig)));

		got.offset = div_u64(got.offset, stride) * stride;
		if (got.expected == want->actual)
			swap(got.expected, got.actual);
	}
	check_equal(got.field, want->field);
	check_equal(got.offset, want->offset);
	check_equal(got.expected, want->expected);
	check_equal(got.actual, want->actual);
	check_equal(got.key, rig->handover.reg.key);
}

void rig_expect_status(struct rig *rig)
{
	struct verdict status;

	check_ok(ask_status(rig->mr, rig->scenario.extended, &status));
	rig_judge_status(rig, &status);
}

void rig_expect_torn(struct rig *rig, size_t block)
{
	/* A plain wire has no blocks of its own. */
	const struct protection *blocks = has_tuples(&rig->on_wire.domain) ? &rig->on_wire :
									     &rig->in_memory;

	rig->verdict = (struct verdict){
		.bad = true,
		.error.field = IB_SIG_FIELD_GUARD,
		.error.offset = woven_length(blocks, block * interval_of(blocks)),
	};
	rig_expect_status(rig);
}

struct rig *prepared_rig(const struct scenario *scenario)
{
	struct rig *rig = new_rig();

	doing_scenario(scenario);
	rig_stage(rig, scenario);
	rig_prepare(rig);
	return rig;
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
	check_equal(rig->verdict.bad ? (int)rig->verdict.error.field : CLEAN, type);
	if (rig->verdict.bad)
		check_equal(rig->verdict.block, rig->damaged_block[position]);
}
