/* SPDX-License-Identifier: GPL-2.0 */
/* Signature keys through librsigdv. On a device other than rsig they take the software path. */
#ifndef KEYED_H
#define KEYED_H

#include "ends.h"
#include "reference.h"

#define BLOCKS		4
#define VICTIM		2
#define MOST_WIRE	(32 << 10)
#define OUTGOING	RSIGDV_MKEY_CONF_FLAG_OUTGOING
#define INCOMING	RSIGDV_MKEY_CONF_FLAG_INCOMING
#define KEY_FLAGS	(RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE | \
			 RSIGDV_MKEY_INIT_ATTR_FLAGS_FALLBACK)

/* A QP and a key of one end. */
struct keyed {
	struct ibv_qp *qp;
	struct ibv_qp_ex *qpx;
	struct rsigdv_qp_ex *dv;
	struct rsigdv_mkey *key;
	bool is_software;
};

struct described {
	struct rsigdv_sig_block_domain domain;
	struct rsigdv_sig_t10dif dif;
	struct rsigdv_sig_crc crc;
	struct rsigdv_sig_nvmedif nvmedif;
};

/* A configuration, which a case may change before it is used. */
struct plan {
	struct described mem, wire;
	struct rsigdv_sig_block_attr signature;
	struct rsigdv_mkey_conf_attr conf;
	uint32_t access;
	struct ibv_sge data;
	/* If it is not empty, memory's metadata is here. */
	struct ibv_sge pi;
};

extern struct keyed near_keyed, far_keyed;
extern const struct format t10, nvme_64;

struct ibv_qp *try_keyed_qp(const struct end *end, enum ibv_qp_type type, uint32_t create_flags);
/* Connects the two. The flags are the near end's. */
void set_up_keyed(uint32_t qp_flags, uint32_t key_flags);

/* Either format may be NULL. It checks every field, and lasts until the next call. */
struct plan *make_plan(const struct format *mem, const struct format *wire, uint32_t direction,
		       struct ibv_sge data);
/* Within a batch. */
void add_configuration(const struct keyed *keyed, const struct plan *plan);
/* Waits until it has run. Returns the post's error. */
int configure(const struct keyed *keyed, const struct plan *plan);

/* Moves the near key's first bytes to or from the start of the far MR. */
void move(uint32_t direction, size_t length);
struct rsigdv_sig_err expect_check(const struct keyed *keyed, enum rsigdv_mkey_err_type type);

static inline struct ibv_sge start_of(const struct keyed *keyed, uint32_t length)
{
	return (struct ibv_sge){ 0, length, keyed->key->lkey };
}

#endif /* KEYED_H */
