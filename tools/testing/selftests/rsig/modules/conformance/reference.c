// SPDX-License-Identifier: GPL-2.0
#include <linux/bitops.h>
#include <linux/crc-t10dif.h>
#include <linux/crc32.h>
#include <linux/crc64.h>
#include <linux/unaligned.h>
#include <net/checksum.h>

#include "reference.h"

#define SPOILER	0xbaadbaadbaadbaadULL

struct tally tally;

static u16 xor_words(u16 sum, const u8 *bytes, size_t size)
{
	for (size_t i = 0; i + 1 < size; i += 2)
		sum ^= get_unaligned_be16(bytes + i);
	return size % 2 ? sum ^ bytes[size - 1] << BITS_PER_BYTE : sum;
}

u64 reference_guard(const struct ib_sig_domain_ex *domain, const u8 *data, size_t size,
		    const u8 *extra, size_t extra_size)
{
	u64 invert = domain->flags & IB_SIG_INVERT_SEED ? U64_MAX : 0;
	__wsum partial = (__force __wsum)(u16)invert;
	__sum16 sum;

	switch (formats[domain->format].algorithm) {
	case CRC_16:
		return crc_t10dif_update(crc_t10dif_update(invert, data, size), extra, extra_size);
	case SUM_16:
		/* The checksum is stored as it is, which is in network order. */
		sum = csum_fold(csum_partial(extra, extra_size, csum_partial(data, size, partial)));
		return get_unaligned_be16(&sum);
	case XOR_16:
		return xor_words(xor_words(invert, data, size), extra, extra_size);
	case CRC_32:
		return ~crc32_le(crc32_le(~invert, data, size), extra, extra_size);
	case CRC_32C:
		return ~crc32c(crc32c(~invert, data, size), extra, extra_size);
	default:
		/* This one inverts both its seed and its result. */
		return crc64_nvme(crc64_nvme(invert, data, size), extra, extra_size);
	}
}

static size_t blocks_of(const struct payload *payload, const struct protection *protection)
{
	const struct ib_sig_domain_ex *domain = &protection->domain;

	return has_tuples(domain) ? payload->length / domain->block_size : 0;
}

static u8 *extra_of(const struct protection *protection, size_t block)
{
	return protection->extra + block * extra_size(&protection->domain);
}

static u128 tags_of(const struct ib_sig_domain_ex *domain, size_t block)
{
	u64 ref_tag = domain->ref_tag + (domain->flags & IB_SIG_REF_REMAP ? block : 0);

	return to_field(domain, IB_SIG_FIELD_APP_TAG, domain->app_tag) |
	       to_field(domain, IB_SIG_FIELD_STORAGE_TAG, domain->storage_tag) |
	       to_field(domain, IB_SIG_FIELD_REF_TAG, ref_tag);
}

u128 reference_tuple(const struct payload *payload, const struct protection *protection,
		     size_t block)
{
	const struct ib_sig_domain_ex *domain = &protection->domain;
	u64 guard = reference_guard(domain, payload->data + block * domain->block_size,
				    domain->block_size, extra_of(protection, block),
				    tuple_offset(domain));

	return to_field(domain, IB_SIG_FIELD_GUARD, guard) | tags_of(domain, block);
}

void reference_protect(const struct payload *payload, const struct protection *protection)
{
	for (size_t block = 0; block < blocks_of(payload, protection); block++)
		protection->tuples[block] = reference_tuple(payload, protection, block);
}

static bool escapes(const struct ib_sig_domain_ex *domain, u128 tuple)
{
	u128 ones = field_bits(domain, IB_SIG_FIELD_APP_TAG);

	if (!ones || !(domain->flags & IB_SIG_APP_ESCAPE))
		return false;
	if (domain->flags & IB_SIG_REF_ESCAPE)
		ones |= field_bits(domain, IB_SIG_FIELD_STORAGE_TAG) |
			field_bits(domain, IB_SIG_FIELD_REF_TAG);
	return (tuple & ones) == ones;
}

static u128 compared_bits(const struct ib_sig_domain_ex *domain, u128 tuple)
{
	if (escapes(domain, tuple))
		return 0;
	return to_field(domain, IB_SIG_FIELD_GUARD, domain->check.guard) |
	       to_field(domain, IB_SIG_FIELD_APP_TAG, domain->check.app_tag) |
	       to_field(domain, IB_SIG_FIELD_STORAGE_TAG, domain->check.storage_tag) |
	       to_field(domain, IB_SIG_FIELD_REF_TAG, domain->check.ref_tag);
}

static struct verdict check_block(const struct payload *payload, const struct protection *in,
				  size_t block)
{
	const struct ib_sig_domain_ex *domain = &in->domain;
	u128 actual = in->tuples[block], expected = reference_tuple(payload, in, block);
	u128 compared = compared_bits(domain, actual), wrong = (actual ^ expected) & compared;

	tally.checked += !!compared;
	for (int field = 0; wrong && field < FIELDS; field++) {
		if (!from_field(domain, field, wrong))
			continue;
		tally.errors[field]++;
		return (struct verdict){
			.bad = true,
			.block = block,
			.error.field = field,
			.error.expected = from_field(domain, field, expected),
			.error.actual = from_field(domain, field, actual),
			.error.offset = block * (domain->block_size + meta_size(domain)),
		};
	}
	return (struct verdict){};
}

struct verdict reference_check(const struct payload *payload, const struct protection *in)
{
	struct verdict first = {};

	if (!has_tuples(&in->domain))
		return first;
	for (size_t at = payload->start; at < payload->length; at += in->domain.block_size) {
		struct verdict verdict = check_block(payload, in, at / in->domain.block_size);

		if (!first.bad)
			first = verdict;
	}
	return first;
}

static bool blocks_coincide(const struct ib_sig_domain_ex *in, const struct ib_sig_domain_ex *out)
{
	return has_tuples(in) && has_tuples(out) && in->block_size == out->block_size;
}

static bool copies_extra(const struct ib_sig_domain_ex *in, const struct ib_sig_domain_ex *out)
{
	return blocks_coincide(in, out) && extra_size(in) == extra_size(out);
}

/* A field on which both domains agree passes unchanged, even if it is wrong. */
static bool agree_on(const struct ib_sig_domain_ex *in, const struct ib_sig_domain_ex *out,
		     int field)
{
	if (field_width(in, field) != field_width(out, field))
		return false;
	if (field != IB_SIG_FIELD_GUARD)
		return from_field(in, field, tags_of(in, 0)) ==
		       from_field(out, field, tags_of(out, 0));
	/* Where &struct ib_sig_attrs has the format, the seed has no say. */
	if ((in->flags ^ out->flags) & IB_SIG_INVERT_SEED && in->format > IB_SIG_FORMAT_T10_CSUM)
		return false;
	/* A guard covers the metadata that comes before its tuple. */
	return formats[in->format].algorithm == formats[out->format].algorithm &&
	       tuple_offset(in) == tuple_offset(out);
}

struct conversion reference_plan(const struct ib_sig_attrs_ex *attrs, const struct protection *in,
				 const struct protection *out)
{
	struct conversion conversion = { in, out };

	if (!blocks_coincide(&in->domain, &out->domain))
		return conversion;

	if (attrs->flags & IB_SIG_COPY_MASK) {
		for (int byte = 0; byte < tuple_size(&out->domain); byte++)
			conversion.copied = conversion.copied << BITS_PER_BYTE |
					    (attrs->copy_mask & BIT(15 - byte) ? U8_MAX : 0);
		return conversion;
	}
	for (int field = 0; field < FIELDS; field++)
		if (agree_on(&in->domain, &out->domain, field))
			conversion.copied |= field_bits(&out->domain, field);
	return conversion;
}

/* The fields of an input tuple, in their places in the output's. */
static u128 reshape(const struct conversion *conversion, size_t block)
{
	const struct protection *in = conversion->in;
	u128 tuple = 0;

	if (same_shape(&in->domain, &conversion->out->domain))
		return in->tuples[block];
	for (int field = 0; field < FIELDS; field++)
		tuple |= to_field(&conversion->out->domain, field,
				  from_field(&in->domain, field, in->tuples[block]));
	return tuple;
}

/* Whether the output has tuples, and they are not the input's, byte for byte. */
static bool generates(const struct conversion *conversion)
{
	const struct ib_sig_domain_ex *out = &conversion->out->domain;

	return has_tuples(out) &&
	       (conversion->copied != tuple_bits(out) || !same_shape(&conversion->in->domain, out));
}

void reference_convert(const struct payload *payload, const struct conversion *conversion)
{
	const struct protection *in = conversion->in, *out = conversion->out;
	size_t blocks = blocks_of(payload, out);
	u128 copied = conversion->copied;

	if (copies_extra(&in->domain, &out->domain))
		memcpy(out->extra, in->extra, blocks * extra_size(&out->domain));
	else
		memset(out->extra, 0, blocks * extra_size(&out->domain));

	reference_protect(payload, out);
	for (size_t block = 0; copied && block < blocks; block++)
		out->tuples[block] = (reshape(conversion, block) & copied) |
				     (out->tuples[block] & ~copied);
	if (generates(conversion))
		tally.generated += (payload->length - payload->start) / out->domain.block_size;
}

bool reference_spoils(const struct payload *payload, const struct conversion *conversion,
		      size_t block)
{
	const struct protection *in = conversion->in;
	const struct ib_sig_domain_ex *out = &conversion->out->domain;
	size_t start, end;

	if (!has_tuples(&in->domain) || !generates(conversion))
		return false;
	start = block * out->block_size;
	end = start + out->block_size;

	for (size_t i = start / in->domain.block_size; i * in->domain.block_size < end; i++) {
		u128 wrong = in->tuples[i] ^ reference_tuple(payload, in, i);

		if (wrong && wrong & compared_bits(&in->domain, in->tuples[i]))
			return true;
	}
	return false;
}

void reference_spoil(const struct payload *payload, const struct conversion *conversion)
{
	const struct protection *out = conversion->out;
	const struct ib_sig_domain_ex *domain = &out->domain;
	u16 app_spoiler = U16_MAX;
	u128 flipped;

	/* Inverting this tag would make an escape. */
	if (!domain->app_tag)
		app_spoiler = domain->check.app_tag & (u16)SPOILER ? (u16)SPOILER : (u16)~SPOILER;
	flipped = to_field(domain, IB_SIG_FIELD_GUARD, SPOILER) |
		  to_field(domain, IB_SIG_FIELD_APP_TAG, app_spoiler) |
		  field_bits(domain, IB_SIG_FIELD_STORAGE_TAG) |
		  field_bits(domain, IB_SIG_FIELD_REF_TAG);

	for (size_t block = 0; block < blocks_of(payload, out); block++)
		if (reference_spoils(payload, conversion, block))
			out->tuples[block] = reference_tuple(payload, out, block) ^ flipped;
}

size_t woven_length(const struct protection *protection, size_t length)
{
	const struct ib_sig_domain_ex *domain = &protection->domain;

	return length + (has_tuples(domain) ? length / domain->block_size * meta_size(domain) : 0);
}

void put_metadata(u8 *to, const struct protection *protection, size_t block)
{
	const struct ib_sig_domain_ex *domain = &protection->domain;
	size_t at = tuple_offset(domain), size = tuple_size(domain);
	u128 tuple = protection->tuples[block];

	memcpy(to + (at ? 0 : size), extra_of(protection, block), extra_size(domain));
	for (; size; tuple >>= BITS_PER_BYTE)
		to[at + --size] = tuple;
}

void weave(u8 *to, const struct payload *payload, const struct protection *protection)
{
	const struct ib_sig_domain_ex *domain = &protection->domain;

	if (!has_tuples(domain))
		memcpy(to, payload->data, payload->length);
	for (size_t block = 0; block < blocks_of(payload, protection); block++) {
		memcpy(to, payload->data + block * domain->block_size, domain->block_size);
		put_metadata(to + domain->block_size, protection, block);
		to += domain->block_size + meta_size(domain);
	}
}
