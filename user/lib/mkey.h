/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RSIG_MKEY_H
#define RSIG_MKEY_H

#include "rsig.h"

/* A plain list is a pattern that is repeated once. */
struct rsig_layout {
	uint16_t num_data;
	uint16_t num_pi;
	uint32_t repeats;
};

struct rsig_mkey {
	struct rsigdv_mkey dv;
	/* The device's key, unless this one takes the software path. */
	struct verbs_mr mr;
	struct rsig_software *software;
	uint32_t max_size;
	uint16_t max_entries;
	bool has_signature;

	/* The device takes only whole configurations, so these are kept for a partial one. */
	uint32_t access;
	struct rsig_ib_signature signature;
	struct rsig_layout layout;
	/* The layout's: those of the data, then those of the PI. */
	struct rsigdv_mr_interleaved entries[];
};

/* Says which path keys with these @create_flags take, or why there can be none. */
int rsig_choose_path(struct ibv_context *context, uint32_t create_flags, bool *is_software);

/* Each known type has this many guards, CRCs or formats. Any other @kind gives no format. */
#define RSIG_KINDS_OF_TYPE	3
enum rsig_ib_format rsig_format_of(enum rsigdv_sig_type type, unsigned int kind);

int rsig_encode_signature(struct rsig_ib_signature *signature,
			  const struct rsigdv_sig_block_attr *attr);
/* Returns 0 for a domain without tuples. */
uint32_t rsig_meta_size(const struct rsig_ib_domain_ex *domain);

/* Writes the data list and then the PI list to @sges, which has room for both at their longest. */
int rsig_encode_layout(const struct rsig_mkey *mkey, struct rsig_ib_sge *sges,
		       uint16_t *num_data, uint16_t *num_pi);

static inline struct rsig_mkey *to_rsig_mkey(struct rsigdv_mkey *mkey)
{
	return container_of(mkey, struct rsig_mkey, dv);
}

#endif /* RSIG_MKEY_H */
