// SPDX-License-Identifier: GPL-2.0
/* What a device's keys can do. */

#include "software.h"

static_assert((int)RSIGDV_BLOCK_SIZE_CAP_512 == (int)RSIG_IB_BLOCK_512 &&
	      (int)RSIGDV_BLOCK_SIZE_CAP_520 == (int)RSIG_IB_BLOCK_520 &&
	      (int)RSIGDV_BLOCK_SIZE_CAP_4048 == (int)RSIG_IB_BLOCK_4048 &&
	      (int)RSIGDV_BLOCK_SIZE_CAP_4096 == (int)RSIG_IB_BLOCK_4096 &&
	      (int)RSIGDV_BLOCK_SIZE_CAP_4160 == (int)RSIG_IB_BLOCK_4160);
static_assert((int)RSIGDV_SIG_CAP_STORAGE_TAG == (int)RSIG_IB_CAP_STORAGE_TAG &&
	      (int)RSIGDV_SIG_CAP_COPY_MASK == (int)RSIG_IB_CAP_COPY_MASK &&
	      (int)RSIGDV_SIG_CAP_BIT_MASKS == (int)RSIG_IB_CAP_BIT_MASKS &&
	      (int)RSIGDV_SIG_CAP_PIPELINING == (int)RSIG_IB_CAP_PIPELINING);

/* A later device may have more than this library can ask for. */
#define KNOWN_BLOCK_SIZES	(2 * RSIG_IB_BLOCK_4160 - 1)
#define KNOWN_FEATURES		(2 * RSIG_IB_CAP_PIPELINING - 1)

static uint16_t kinds_of(const struct rsig_ib_sig_caps *caps, enum rsigdv_sig_type type)
{
	uint16_t kinds = 0;

	for (unsigned int kind = 0; kind < RSIG_KINDS_OF_TYPE; kind++)
		if (caps->formats & 1 << rsig_format_of(type, kind))
			kinds |= 1 << kind;
	return kinds;
}

static struct rsigdv_sig_caps decode(const struct rsig_ib_sig_caps *caps)
{
	struct rsigdv_sig_caps decoded = {
		.block_size = caps->block_sizes & KNOWN_BLOCK_SIZES,
		.t10dif_bg = kinds_of(caps, RSIGDV_SIG_TYPE_T10DIF),
		.crc_type = kinds_of(caps, RSIGDV_SIG_TYPE_CRC),
	};

	for (enum rsigdv_sig_type type = 0; type <= RSIGDV_SIG_TYPE_NVMEDIF; type++)
		if (kinds_of(caps, type))
			decoded.block_prot |= 1 << type;
	return decoded;
}

/* Callers may set every bit of comp_mask, so struct rsigdv_context can never grow. */
int rsigdv_query_device(struct ibv_context *context, struct rsigdv_context *attrs)
{
	const struct rsig_ib_context_resp *limits;

	if (!rsigdv_is_supported(context->device))
		return EOPNOTSUPP;
	limits = &to_rsig_context(context)->limits;

	attrs->comp_mask &= RSIGDV_CONTEXT_MASK_SIGNATURE_OFFLOAD | RSIGDV_CONTEXT_MASK_LIMITS;
	if (attrs->comp_mask & RSIGDV_CONTEXT_MASK_SIGNATURE_OFFLOAD)
		attrs->sig_caps = decode(&limits->sig_caps);
	if (attrs->comp_mask & RSIGDV_CONTEXT_MASK_LIMITS) {
		attrs->limits = (struct rsigdv_limits){
			.max_inline_data = limits->max_inline_data,
			.max_mkey_entries = limits->max_key_entries,
			.max_mkey_size = limits->max_key_size,
		};
	}
	return 0;
}

int rsigdv_query_sig_caps(struct ibv_context *context, uint32_t create_flags,
			  struct rsigdv_sig_caps_ex *caps)
{
	struct rsig_ib_context_resp limits = {
		.max_key_entries = RSIG_SOFTWARE_MAX_ENTRIES,
		.max_key_size = RSIG_SOFTWARE_MAX_SIZE,
	};
	bool is_software;
	int err = rsig_choose_path(context, create_flags, &is_software);

	if (err || caps->comp_mask)
		return err ?: EOPNOTSUPP;
	if (is_software)
		rsig_staged_caps(&limits.sig_caps);
	else
		limits = to_rsig_context(context)->limits;

	*caps = (struct rsigdv_sig_caps_ex){
		.sig_caps = decode(&limits.sig_caps),
		.nvmedif_format = kinds_of(&limits.sig_caps, RSIGDV_SIG_TYPE_NVMEDIF),
		.features = (limits.sig_caps.features & KNOWN_FEATURES) |
			    (is_software ? RSIGDV_SIG_CAP_SOFTWARE : 0),
		.max_meta_size = limits.sig_caps.max_meta_size,
		.max_mkey_entries = limits.max_key_entries,
		.max_mkey_size = limits.max_key_size,
	};
	return 0;
}
