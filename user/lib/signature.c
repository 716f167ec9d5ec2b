// SPDX-License-Identifier: GPL-2.0
/* Turns a key's signature attributes into the device's. */

#include "mkey.h"

#define DIF_FLAGS	(RSIGDV_SIG_T10DIF_FLAG_REF_REMAP | RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE | \
			 RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE)
#define DOMAIN_MASKS	(RSIGDV_SIG_BLOCK_DOMAIN_MASK_META | RSIGDV_SIG_BLOCK_DOMAIN_MASK_CHECK)

static_assert((int)RSIGDV_SIG_NVMEDIF_FLAG_REF_REMAP == (int)RSIGDV_SIG_T10DIF_FLAG_REF_REMAP &&
	      (int)RSIGDV_SIG_NVMEDIF_FLAG_APP_ESCAPE == (int)RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE &&
	      (int)RSIGDV_SIG_NVMEDIF_FLAG_APP_REF_ESCAPE ==
	      (int)RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE);

enum rsig_ib_format rsig_format_of(enum rsigdv_sig_type type, unsigned int kind)
{
	static const uint8_t formats[][RSIG_KINDS_OF_TYPE] = {
		[RSIGDV_SIG_TYPE_T10DIF] = {
			[RSIGDV_SIG_T10DIF_CRC] = RSIG_IB_FORMAT_T10_CRC,
			[RSIGDV_SIG_T10DIF_CSUM] = RSIG_IB_FORMAT_T10_CSUM,
			[RSIGDV_SIG_T10DIF_XOR] = RSIG_IB_FORMAT_T10_XOR,
		},
		[RSIGDV_SIG_TYPE_CRC] = {
			[RSIGDV_SIG_CRC_TYPE_CRC32] = RSIG_IB_FORMAT_CRC32,
			[RSIGDV_SIG_CRC_TYPE_CRC32C] = RSIG_IB_FORMAT_CRC32C,
			[RSIGDV_SIG_CRC_TYPE_CRC64_XP10] = RSIG_IB_FORMAT_CRC64,
		},
		[RSIGDV_SIG_TYPE_NVMEDIF] = {
			[RSIGDV_SIG_NVMEDIF_FORMAT_16] = RSIG_IB_FORMAT_T10_CRC,
			[RSIGDV_SIG_NVMEDIF_FORMAT_32] = RSIG_IB_FORMAT_NVME_32,
			[RSIGDV_SIG_NVMEDIF_FORMAT_64] = RSIG_IB_FORMAT_NVME_64,
		},
	};

	return kind < RSIG_KINDS_OF_TYPE ? formats[type][kind] : RSIG_IB_FORMAT_NONE;
}

static uint32_t tuple_size(enum rsig_ib_format format)
{
	switch (format) {
	case RSIG_IB_FORMAT_NONE:
		return 0;
	case RSIG_IB_FORMAT_CRC32:
	case RSIG_IB_FORMAT_CRC32C:
		return 4;
	case RSIG_IB_FORMAT_NVME_32:
	case RSIG_IB_FORMAT_NVME_64:
		return 16;
	default:
		return 8;
	}
}

uint32_t rsig_meta_size(const struct rsig_ib_domain_ex *domain)
{
	return domain->meta_size ?: tuple_size(domain->format);
}

/* Returns 0 for an unknown one. */
static uint32_t block_size_in_bytes(enum rsigdv_block_size size)
{
	switch (size) {
	case RSIGDV_BLOCK_SIZE_512:
		return 512;
	case RSIGDV_BLOCK_SIZE_520:
		return 520;
	case RSIGDV_BLOCK_SIZE_4048:
		return 4048;
	case RSIGDV_BLOCK_SIZE_4096:
		return 4096;
	case RSIGDV_BLOCK_SIZE_4160:
		return 4160;
	default:
		return 0;
	}
}

static uint16_t encode_flags(uint16_t flags)
{
	uint16_t encoded = 0;

	if (flags & RSIGDV_SIG_T10DIF_FLAG_REF_REMAP)
		encoded |= RSIG_IB_DOMAIN_REF_REMAP;
	if (flags & RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE)
		encoded |= RSIG_IB_DOMAIN_APP_ESCAPE;
	/* The device's second escape only narrows its first. */
	if (flags & RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE)
		encoded |= RSIG_IB_DOMAIN_APP_ESCAPE | RSIG_IB_DOMAIN_REF_ESCAPE;
	return encoded;
}

/* Returns the bits to compare of the @size bytes at @offset in the tuple. */
static uint64_t checked_bits(uint8_t check_mask, unsigned int offset, unsigned int size)
{
	uint64_t bits = 0;

	for (unsigned int i = offset; i < offset + size; i++)
		bits = bits << 8 | (check_mask & 0x80 >> i ? 0xff : 0);
	return bits;
}

static int encode_t10dif(struct rsig_ib_domain_ex *encoded, const struct rsigdv_sig_t10dif *dif,
			 uint8_t check_mask)
{
	if (!dif || (dif->bg && dif->bg != UINT16_MAX))
		return EINVAL;
	*encoded = (struct rsig_ib_domain_ex){
		.format = rsig_format_of(RSIGDV_SIG_TYPE_T10DIF, dif->bg_type),
		.flags = encode_flags(dif->flags) | (dif->bg ? RSIG_IB_DOMAIN_INVERT_SEED : 0),
		.app_tag = dif->app_tag,
		.ref_tag = dif->ref_tag,
		.guard_mask = checked_bits(check_mask, 0, 2),
		.app_tag_mask = checked_bits(check_mask, 2, 2),
		.ref_tag_mask = checked_bits(check_mask, 4, 4),
	};
	return encoded->format && check_comp_mask(dif->flags, DIF_FLAGS) ? 0 : EOPNOTSUPP;
}

static int encode_crc(struct rsig_ib_domain_ex *encoded, const struct rsigdv_sig_crc *crc,
		      uint8_t check_mask)
{
	enum rsig_ib_format format;
	uint64_t ones, seed;

	if (!crc)
		return EINVAL;
	format = rsig_format_of(RSIGDV_SIG_TYPE_CRC, crc->type);
	if (!format)
		return EOPNOTSUPP;
	ones = checked_bits(UINT8_MAX, 0, tuple_size(format));
	seed = crc->seed & ones;
	*encoded = (struct rsig_ib_domain_ex){
		.format = format,
		.flags = seed ? 0 : RSIG_IB_DOMAIN_INVERT_SEED,
		.guard_mask = checked_bits(check_mask, 0, tuple_size(format)),
	};
	return !seed || seed == ones ? 0 : EINVAL;
}

static int encode_nvmedif(struct rsig_ib_domain_ex *encoded, const struct rsigdv_sig_nvmedif *dif,
			  uint8_t check_mask)
{
	const uint16_t known = DIF_FLAGS | RSIGDV_SIG_NVMEDIF_FLAG_INVERT_SEED;
	uint64_t tags = check_mask & RSIGDV_SIG_MASK_T10DIF_REFTAG ? UINT64_MAX : 0;

	if (!dif)
		return EINVAL;
	*encoded = (struct rsig_ib_domain_ex){
		.format = rsig_format_of(RSIGDV_SIG_TYPE_NVMEDIF, dif->format),
		.storage_tag_bits = dif->sts,
		.flags = encode_flags(dif->flags),
		.app_tag = dif->app_tag,
		.storage_tag = dif->storage_tag,
		.ref_tag = dif->ref_tag,
		.guard_mask = check_mask & RSIGDV_SIG_MASK_T10DIF_GUARD ? UINT64_MAX : 0,
		.app_tag_mask = checked_bits(check_mask, 2, 2),
		.storage_tag_mask = tags,
		.ref_tag_mask = tags,
	};
	if (dif->flags & RSIGDV_SIG_NVMEDIF_FLAG_INVERT_SEED)
		encoded->flags |= RSIG_IB_DOMAIN_INVERT_SEED;
	return encoded->format && check_comp_mask(dif->flags, known) ? 0 : EOPNOTSUPP;
}

static int encode_tuple(struct rsig_ib_domain_ex *encoded,
			const struct rsigdv_sig_block_domain *domain, uint8_t check_mask)
{
	switch (domain->sig_type) {
	case RSIGDV_SIG_TYPE_T10DIF:
		return encode_t10dif(encoded, domain->sig.dif, check_mask);
	case RSIGDV_SIG_TYPE_CRC:
		return encode_crc(encoded, domain->sig.crc, check_mask);
	case RSIGDV_SIG_TYPE_NVMEDIF:
		return encode_nvmedif(encoded, domain->sig.nvmedif, check_mask);
	default:
		return EOPNOTSUPP;
	}
}

/* Whether the values suit each other and the device is for the device to say. */
static int encode_domain(struct rsig_ib_domain_ex *encoded,
			 const struct rsigdv_sig_block_domain *domain, uint8_t check_mask)
{
	int err;

	if (!domain)
		return 0;
	if (!check_comp_mask(domain->comp_mask, DOMAIN_MASKS) ||
	    !block_size_in_bytes(domain->block_size))
		return EOPNOTSUPP;
	err = encode_tuple(encoded, domain, check_mask);
	if (err)
		return err;
	encoded->block_size = block_size_in_bytes(domain->block_size);

	if (domain->comp_mask & RSIGDV_SIG_BLOCK_DOMAIN_MASK_META) {
		if (!check_comp_mask(domain->meta_flags, RSIGDV_SIG_META_FLAG_TUPLE_FIRST))
			return EOPNOTSUPP;
		encoded->meta_size = domain->meta_size;
		if (domain->meta_flags & RSIGDV_SIG_META_FLAG_TUPLE_FIRST)
			encoded->flags |= RSIG_IB_DOMAIN_TUPLE_FIRST;
	}
	if (domain->comp_mask & RSIGDV_SIG_BLOCK_DOMAIN_MASK_CHECK) {
		encoded->guard_mask = domain->check.guard;
		encoded->app_tag_mask = domain->check.app_tag;
		encoded->storage_tag_mask = domain->check.storage_tag;
		encoded->ref_tag_mask = domain->check.ref_tag;
	}
	return 0;
}

int rsig_encode_signature(struct rsig_ib_signature *signature,
			  const struct rsigdv_sig_block_attr *attr)
{
	struct rsig_ib_signature encoded = {};
	int err;

	if (!check_comp_mask(attr->comp_mask, RSIGDV_SIG_BLOCK_ATTR_MASK_COPY_MASK_TAIL) ||
	    !check_comp_mask(attr->flags, RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK))
		return EOPNOTSUPP;
	if (attr->flags & RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK) {
		encoded.flags = RSIG_IB_SIGNATURE_COPY_MASK;
		encoded.copy_mask = attr->copy_mask << 8;
		if (attr->comp_mask & RSIGDV_SIG_BLOCK_ATTR_MASK_COPY_MASK_TAIL)
			encoded.copy_mask |= attr->copy_mask_tail;
	}
	err = encode_domain(&encoded.mem, attr->mem, attr->check_mask) ?:
	      encode_domain(&encoded.wire, attr->wire, attr->check_mask);
	if (!err)
		*signature = encoded;
	return err;
}
