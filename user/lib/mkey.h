/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RSIG_MKEY_H
#define RSIG_MKEY_H

#include "rsig.h"

struct rsig_signature {
	struct rsig_ib_domain mem;
	struct rsig_ib_domain wire;
	uint8_t check_mask;
};

/* A plain list is a pattern that is repeated once. */
struct rsig_layout {
	uint16_t num_data;
	uint16_t num_pi;
	uint32_t repeats;
};

struct rsig_mkey {
	struct rsigdv_mkey dv;
	struct verbs_mr mr;
	uint16_t max_entries;
	bool has_signature;

	/* The device takes only whole configurations, so these are kept for a partial one. */
	uint32_t access;
	struct rsig_signature signature;
	struct rsig_layout layout;
	/* The layout's: those of the data, then those of the PI. */
	struct rsigdv_mr_interleaved entries[];
};

int rsig_encode_signature(struct rsig_signature *signature,
			  const struct rsigdv_sig_block_attr *attr);

/* Writes the data list and then the PI list to @sges, which has room for both at their longest. */
int rsig_encode_layout(const struct rsig_mkey *mkey, struct rsig_ib_sge *sges,
		       uint16_t *num_data, uint16_t *num_pi);

static inline struct rsig_mkey *to_rsig_mkey(struct rsigdv_mkey *mkey)
{
	return container_of(mkey, struct rsig_mkey, dv);
}

#endif /* RSIG_MKEY_H */
