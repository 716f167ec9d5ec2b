// SPDX-License-Identifier: GPL-2.0
#include <linux/bitops.h>
#include <linux/crc-t10dif.h>
#include <linux/unaligned.h>
#include <net/checksum.h>

#include "reference.h"

#define SPOILER	0xbaad

/* In the order in which a block is checked. */
static const struct field {
	enum ib_sig_err_type	type;
	u64			bits;
} fields[] = {
	{ IB_SIG_BAD_GUARD, GUARD_BITS },
	{ IB_SIG_BAD_APPTAG, APP_TAG_BITS },
	{ IB_SIG_BAD_REFTAG, REF_TAG_BITS },
};

struct tally tally;

static u16 guard_of(const struct ib_t10_dif_domain *dif, const u8 *block)
{
	__sum16 sum;

	if (dif->bg_type == IB_T10DIF_CRC)
		return crc_t10dif_update(dif->bg, block, dif->pi_interval);

	/* The checksum is stored as it is, which is in network order. */
	sum = csum_fold(csum_partial(block, dif->pi_interval, (__force __wsum)dif->bg));
	return get_unaligned_be16(&sum);
}

u64 reference_tuple(const struct payload *payload, const struct ib_t10_dif_domain *dif,
		    size_t block)
{
	u32 ref_tag = dif->ref_tag + (dif->ref_remap ? block : 0);

	return FIELD_PREP(GUARD_BITS, guard_of(dif, payload->data + block * dif->pi_interval)) |
	       FIELD_PREP(APP_TAG_BITS, dif->app_tag) | ref_tag;
}

void reference_protect(const struct payload *payload, const struct protection *domain)
{
	if (!domain->dif)
		return;
	for (size_t block = 0; block < payload->length / domain->dif->pi_interval; block++)
		domain->tuples[block] = reference_tuple(payload, domain->dif, block);
}

static u64 compared_bits(const struct ib_t10_dif_domain *dif, u8 check_mask, u64 tuple)
{
	u64 escape = APP_TAG_BITS | (dif->ref_escape ? REF_TAG_BITS : 0);
	u64 bits = 0;

	if (dif->app_escape && (tuple & escape) == escape)
		return 0;
	for (int byte = 0; byte < TUPLE_SIZE; byte++)
		if (check_mask & BIT(byte))
			bits |= 0xffULL << (byte * BITS_PER_BYTE);
	return bits & (~APP_TAG_BITS | FIELD_PREP(APP_TAG_BITS, dif->apptag_check_mask));
}

static struct verdict check_block(const struct payload *payload, const struct protection *in,
				  u8 check_mask, size_t block)
{
	u64 actual = in->tuples[block], expected = reference_tuple(payload, in->dif, block);
	u64 compared = compared_bits(in->dif, check_mask, actual);

	tally.checked += !!compared;
	for (int i = 0; i < ARRAY_SIZE(fields); i++) {
		u64 bits = fields[i].bits;

		if (!((actual ^ expected) & compared & bits))
			continue;
		tally.errors[fields[i].type]++;
		return (struct verdict){
			.bad = true,
			.block = block,
			.error.err_type = fields[i].type,
			.error.expected = (expected & bits) >> __ffs64(bits),
			.error.actual = (actual & bits) >> __ffs64(bits),
			.error.sig_err_offset = block * (in->dif->pi_interval + TUPLE_SIZE),
		};
	}
	return (struct verdict){};
}

struct verdict reference_check(const struct payload *payload, const struct protection *in,
			       u8 check_mask)
{
	struct verdict first = {};

	if (!in->dif)
		return first;
	for (size_t at = payload->start; at < payload->length; at += in->dif->pi_interval) {
		struct verdict verdict;

		verdict = check_block(payload, in, check_mask, at / in->dif->pi_interval);
		if (!first.bad)
			first = verdict;
	}
	return first;
}

/* A field on which both domains agree passes unchanged, even if it is wrong. */
static u64 copied_bits(const struct ib_t10_dif_domain *in, const struct ib_t10_dif_domain *out)
{
	if (!in || in->pi_interval != out->pi_interval)
		return 0;
	return (in->bg_type == out->bg_type ? GUARD_BITS : 0) |
	       (in->app_tag == out->app_tag ? APP_TAG_BITS : 0) |
	       (in->ref_tag == out->ref_tag ? REF_TAG_BITS : 0);
}

void reference_convert(const struct payload *payload, const struct protection *in,
		       const struct protection *out)
{
	size_t interval;
	u64 copied;

	if (!out->dif)
		return;
	interval = out->dif->pi_interval;
	copied = copied_bits(in->dif, out->dif);

	reference_protect(payload, out);
	for (size_t block = 0; copied && block < payload->length / interval; block++)
		out->tuples[block] = (in->tuples[block] & copied) | (out->tuples[block] & ~copied);
	if (copied != U64_MAX)
		tally.generated += (payload->length - payload->start) / interval;
}

bool reference_spoils(const struct payload *payload, const struct protection *in,
		      const struct protection *out, u8 check_mask, size_t block)
{
	size_t start, end;

	if (!in->dif || !out->dif || copied_bits(in->dif, out->dif) == U64_MAX)
		return false;
	start = block * out->dif->pi_interval;
	end = start + out->dif->pi_interval;

	for (size_t i = start / in->dif->pi_interval; i * in->dif->pi_interval < end; i++) {
		u64 wrong = in->tuples[i] ^ reference_tuple(payload, in->dif, i);

		if (wrong & compared_bits(in->dif, check_mask, in->tuples[i]))
			return true;
	}
	return false;
}

void reference_spoil(const struct payload *payload, const struct protection *in,
		     const struct protection *out, u8 check_mask)
{
	u64 flipped = FIELD_PREP(GUARD_BITS, SPOILER) | APP_TAG_BITS | REF_TAG_BITS;
	u64 app_spoiler = FIELD_PREP(APP_TAG_BITS, SPOILER);

	if (!out->dif)
		return;
	/* Inverting this tag would make an escape. */
	if (!out->dif->app_tag)
		flipped ^= compared_bits(out->dif, check_mask, 0) & app_spoiler ?
			   APP_TAG_BITS ^ app_spoiler : app_spoiler;

	for (size_t block = 0; block < payload->length / out->dif->pi_interval; block++)
		if (reference_spoils(payload, in, out, check_mask, block))
			out->tuples[block] = reference_tuple(payload, out->dif, block) ^ flipped;
}

size_t woven_length(const struct protection *domain, size_t length)
{
	return length + (domain->dif ? length / domain->dif->pi_interval * TUPLE_SIZE : 0);
}

void weave(u8 *to, const struct payload *payload, const struct protection *domain)
{
	size_t interval;

	if (!domain->dif) {
		memcpy(to, payload->data, payload->length);
		return;
	}
	interval = domain->dif->pi_interval;
	for (size_t block = 0; block < payload->length / interval; block++) {
		memcpy(to, payload->data + block * interval, interval);
		put_unaligned_be64(domain->tuples[block], to + interval);
		to += interval + TUPLE_SIZE;
	}
}
