// SPDX-License-Identifier: GPL-2.0
/* Turns a key's signature attributes into the device's. */

#include "mkey.h"

#define DIF_FLAGS (RSIGDV_SIG_T10DIF_FLAG_REF_REMAP | RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE | \
		   RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE)

/* Returns 0 for one that the device lacks. */
static uint32_t block_size_in_bytes(enum rsigdv_block_size size)
{
	switch (size) {
	case RSIGDV_BLOCK_SIZE_512:
		return 512;
	case RSIGDV_BLOCK_SIZE_520:
		return 520;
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

static int encode_domain(struct rsig_ib_domain *encoded,
			 const struct rsigdv_sig_block_domain *domain)
{
	const struct rsigdv_sig_t10dif *dif;

	if (!domain) {
		*encoded = (struct rsig_ib_domain){ .type = RSIG_IB_DOMAIN_NONE };
		return 0;
	}
	if (domain->comp_mask || domain->sig_type != RSIGDV_SIG_TYPE_T10DIF ||
	    !block_size_in_bytes(domain->block_size))
		return EOPNOTSUPP;

	dif = domain->sig.dif;
	if (!dif || (dif->bg && dif->bg != UINT16_MAX))
		return EINVAL;
	if (dif->bg_type > RSIGDV_SIG_T10DIF_CSUM || !check_comp_mask(dif->flags, DIF_FLAGS))
		return EOPNOTSUPP;

	*encoded = (struct rsig_ib_domain){
		.type = RSIG_IB_DOMAIN_T10DIF,
		.guard = dif->bg_type == RSIGDV_SIG_T10DIF_CRC ? RSIG_IB_GUARD_CRC16 :
								 RSIG_IB_GUARD_IP_CHECKSUM,
		.flags = encode_flags(dif->flags),
		.block_size = block_size_in_bytes(domain->block_size),
		.guard_seed = dif->bg,
		.ref_tag = dif->ref_tag,
		.app_tag = dif->app_tag,
		/* check_mask alone says what is compared. */
		.app_tag_check_mask = UINT16_MAX,
	};
	return 0;
}

int rsig_encode_signature(struct rsig_signature *signature,
			  const struct rsigdv_sig_block_attr *attr)
{
	struct rsig_signature encoded = { .check_mask = attr->check_mask };
	int err;

	if (attr->comp_mask || attr->flags)
		return EOPNOTSUPP;
	err = encode_domain(&encoded.mem, attr->mem) ?: encode_domain(&encoded.wire, attr->wire);
	if (!err)
		*signature = encoded;
	return err;
}
