/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Direct verbs of rsig devices: signature keys, MR counters and QPs from a
 * range. See rsigdv(7), and build with "pkg-config --cflags --libs librsigdv".
 *
 * A function that returns int gives 0 or a positive errno value. One that
 * returns a pointer gives NULL and sets errno. Unknown bits in a comp_mask or
 * in flags get EOPNOTSUPP, and so does an object of another kind of device,
 * except on the software path: see rsigdv_software(7).
 */
#ifndef RSIGDV_H
#define RSIGDV_H

#include <stdbool.h>
#include <stdint.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The device */

enum rsigdv_sig_type {
	RSIGDV_SIG_TYPE_T10DIF,
	RSIGDV_SIG_TYPE_CRC,
	RSIGDV_SIG_TYPE_NVMEDIF,
};

enum rsigdv_sig_prot_caps {
	RSIGDV_SIG_PROT_CAP_T10DIF	= 1 << RSIGDV_SIG_TYPE_T10DIF,
	RSIGDV_SIG_PROT_CAP_CRC		= 1 << RSIGDV_SIG_TYPE_CRC,
	RSIGDV_SIG_PROT_CAP_NVMEDIF	= 1 << RSIGDV_SIG_TYPE_NVMEDIF,
};

enum rsigdv_sig_t10dif_bg_type {
	RSIGDV_SIG_T10DIF_CRC,
	RSIGDV_SIG_T10DIF_CSUM,
	/* Of the block's big-endian 16-bit words. No standard has this. */
	RSIGDV_SIG_T10DIF_XOR,
};

enum rsigdv_sig_t10dif_bg_caps {
	RSIGDV_SIG_T10DIF_BG_CAP_CRC	= 1 << RSIGDV_SIG_T10DIF_CRC,
	RSIGDV_SIG_T10DIF_BG_CAP_CSUM	= 1 << RSIGDV_SIG_T10DIF_CSUM,
	RSIGDV_SIG_T10DIF_BG_CAP_XOR	= 1 << RSIGDV_SIG_T10DIF_XOR,
};

enum rsigdv_sig_crc_type {
	RSIGDV_SIG_CRC_TYPE_CRC32,
	RSIGDV_SIG_CRC_TYPE_CRC32C,
	/* It is also NVMe's. */
	RSIGDV_SIG_CRC_TYPE_CRC64_XP10,
};

enum rsigdv_sig_crc_type_caps {
	RSIGDV_SIG_CRC_TYPE_CAP_CRC32		= 1 << RSIGDV_SIG_CRC_TYPE_CRC32,
	RSIGDV_SIG_CRC_TYPE_CAP_CRC32C		= 1 << RSIGDV_SIG_CRC_TYPE_CRC32C,
	RSIGDV_SIG_CRC_TYPE_CAP_CRC64_XP10	= 1 << RSIGDV_SIG_CRC_TYPE_CRC64_XP10,
};

/* By the bits of the guard. */
enum rsigdv_sig_nvmedif_format {
	RSIGDV_SIG_NVMEDIF_FORMAT_16,
	RSIGDV_SIG_NVMEDIF_FORMAT_32,
	RSIGDV_SIG_NVMEDIF_FORMAT_64,
};

enum rsigdv_sig_nvmedif_format_caps {
	RSIGDV_SIG_NVMEDIF_FORMAT_CAP_16 = 1 << RSIGDV_SIG_NVMEDIF_FORMAT_16,
	RSIGDV_SIG_NVMEDIF_FORMAT_CAP_32 = 1 << RSIGDV_SIG_NVMEDIF_FORMAT_32,
	RSIGDV_SIG_NVMEDIF_FORMAT_CAP_64 = 1 << RSIGDV_SIG_NVMEDIF_FORMAT_64,
};

enum rsigdv_block_size {
	RSIGDV_BLOCK_SIZE_512,
	RSIGDV_BLOCK_SIZE_520,
	RSIGDV_BLOCK_SIZE_4048,
	RSIGDV_BLOCK_SIZE_4096,
	RSIGDV_BLOCK_SIZE_4160,
};

enum rsigdv_block_size_caps {
	RSIGDV_BLOCK_SIZE_CAP_512	= 1 << RSIGDV_BLOCK_SIZE_512,
	RSIGDV_BLOCK_SIZE_CAP_520	= 1 << RSIGDV_BLOCK_SIZE_520,
	RSIGDV_BLOCK_SIZE_CAP_4048	= 1 << RSIGDV_BLOCK_SIZE_4048,
	RSIGDV_BLOCK_SIZE_CAP_4096	= 1 << RSIGDV_BLOCK_SIZE_4096,
	RSIGDV_BLOCK_SIZE_CAP_4160	= 1 << RSIGDV_BLOCK_SIZE_4160,
};

struct rsigdv_sig_caps {
	uint64_t block_size;	/* enum rsigdv_block_size_caps */
	uint32_t block_prot;	/* enum rsigdv_sig_prot_caps */
	uint16_t t10dif_bg;	/* enum rsigdv_sig_t10dif_bg_caps */
	uint16_t crc_type;	/* enum rsigdv_sig_crc_type_caps */
};

struct rsigdv_limits {
	uint32_t max_inline_data;
	/* Entries in each of a key's two lists. */
	uint32_t max_mkey_entries;
	/* Bytes in both lists together. */
	uint64_t max_mkey_size;
};

enum rsigdv_context_comp_mask {
	RSIGDV_CONTEXT_MASK_SIGNATURE_OFFLOAD	= 1 << 0,	/* sig_caps */
	RSIGDV_CONTEXT_MASK_LIMITS		= 1 << 1,	/* limits */
};

struct rsigdv_context {
	/* In: the fields to fill, where unknown bits are allowed. Out: those filled. */
	uint64_t comp_mask;
	struct rsigdv_sig_caps sig_caps;
	struct rsigdv_limits limits;
};

bool rsigdv_is_supported(struct ibv_device *device);
int rsigdv_query_device(struct ibv_context *context, struct rsigdv_context *attrs);

enum rsigdv_sig_features {
	/* In the 16-bit format. The wider ones always have theirs. */
	RSIGDV_SIG_CAP_STORAGE_TAG	= 1 << 0,
	RSIGDV_SIG_CAP_COPY_MASK	= 1 << 1,
	/* Any struct rsigdv_sig_masks, and not only those that check_mask can say. */
	RSIGDV_SIG_CAP_BIT_MASKS	= 1 << 2,
	RSIGDV_SIG_CAP_PIPELINING	= 1 << 3,
	/* Such keys take the software path. */
	RSIGDV_SIG_CAP_SOFTWARE		= 1 << 4,
};

struct rsigdv_sig_caps_ex {
	/* In: 0. */
	uint64_t comp_mask;
	struct rsigdv_sig_caps sig_caps;
	uint32_t nvmedif_format;	/* enum rsigdv_sig_nvmedif_format_caps */
	uint32_t features;		/* enum rsigdv_sig_features */
	/* 0 if the metadata must be only the tuple. */
	uint32_t max_meta_size;
	/* As in struct rsigdv_limits. */
	uint32_t max_mkey_entries;
	uint64_t max_mkey_size;
};

/* Says what keys can do that are created with these @create_flags, on any device. */
int rsigdv_query_sig_caps(struct ibv_context *context, uint32_t create_flags,
			  struct rsigdv_sig_caps_ex *caps);

/* QPs */

enum rsigdv_qp_init_attr_mask {
	RSIGDV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS		= 1 << 0,
	RSIGDV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS	= 1 << 1,
};

enum rsigdv_qp_create_flags {
	/* After a bad block, the QP stops in SQD before its next fenced request. */
	RSIGDV_QP_CREATE_SIG_PIPELINING = 1 << 0,
};

enum rsigdv_qp_create_send_ops_flags {
	RSIGDV_QP_EX_WITH_MKEY_CONFIGURE = 1 << 0,
};

struct rsigdv_qp_init_attr {
	uint64_t comp_mask;		/* enum rsigdv_qp_init_attr_mask */
	uint64_t send_ops_flags;	/* enum rsigdv_qp_create_send_ops_flags */
	uint32_t create_flags;		/* enum rsigdv_qp_create_flags */
};

struct rsigdv_qp_ex;

/* As ibv_create_qp_ex(). @dv_attr may be NULL. Without create_flags, it takes any device. */
struct ibv_qp *rsigdv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				const struct rsigdv_qp_init_attr *dv_attr);

/*
 * Creates the best QP between @min and attr->cap, in which UINT32_MAX asks for
 * as much as possible. On success attr->cap holds what the QP has. If @dv_attr
 * is NULL, this works on any device.
 */
struct ibv_qp *rsigdv_create_qp_range(struct ibv_context *context,
				      struct ibv_qp_init_attr_ex *attr,
				      const struct rsigdv_qp_init_attr *dv_attr,
				      const struct ibv_qp_cap *min);

/* Takes any extended RC QP, also one from rdma_create_qp_ex(). */
struct rsigdv_qp_ex *rsigdv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex *qp);

/*
 * On a QP with pipelining that has drained in SQD, turns the requests with
 * @wr_id into nothing. Returns how many, or as in mlx5dv a negative errno value.
 */
int rsigdv_qp_cancel_posted_send_wrs(struct rsigdv_qp_ex *qp, uint64_t wr_id);

/* Keys */

enum rsigdv_mkey_init_attr_flags {
	/* Every key is. */
	RSIGDV_MKEY_INIT_ATTR_FLAGS_INDIRECT		= 1 << 0,
	/* Allows rsigdv_wr_set_mkey_sig_block() and rsigdv_mkey_check(). */
	RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE	= 1 << 1,
	/* Every key allows it, except on the software path. */
	RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE	= 1 << 2,
	/* With BLOCK_SIGNATURE: take the software path unless the device is rsig. */
	RSIGDV_MKEY_INIT_ATTR_FLAGS_FALLBACK		= 1 << 3,
	/* With BLOCK_SIGNATURE: take it on any device. */
	RSIGDV_MKEY_INIT_ATTR_FLAGS_SOFTWARE		= 1 << 4,
};

struct rsigdv_mkey_init_attr {
	struct ibv_pd *pd;
	uint32_t create_flags;	/* enum rsigdv_mkey_init_attr_flags */
	/* Of the data list, and again of the PI list; at least 1. */
	uint16_t max_entries;

	/* The rest is read only on the software path. The size of the key's buffer. */
	uint32_t max_wire_length;
	/* IBV_ACCESS_REMOTE_READ and _WRITE: what peers may do to that buffer, at any time. */
	uint32_t remote_access;
};

/* The values never change. A key's addresses start at 0, and count bytes on the wire. */
struct rsigdv_mkey {
	uint32_t lkey;
	uint32_t rkey;
};

struct rsigdv_mkey *rsigdv_create_mkey(struct rsigdv_mkey_init_attr *attr);
int rsigdv_destroy_mkey(struct rsigdv_mkey *mkey);

enum rsigdv_mkey_err_type {
	RSIGDV_MKEY_NO_ERR,
	RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD,
	RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG,
	RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG,
	RSIGDV_MKEY_SIG_BLOCK_BAD_STORAGETAG,
};

struct rsigdv_sig_err {
	/* The guard computed from the data, or the tag in the tuple. */
	uint64_t actual_value;
	/* The guard in the tuple, or the configured tag. */
	uint64_t expected_value;
	/* k * (block size + metadata size) for block k of the domain that the bytes came from. */
	uint64_t offset;
};

struct rsigdv_mkey_err {
	enum rsigdv_mkey_err_type err_type;
	union {
		struct rsigdv_sig_err sig;
	} err;
};

/* Returns and forgets the first bad block. A bad block fails no work request. */
int rsigdv_mkey_check(struct rsigdv_mkey *mkey, struct rsigdv_mkey_err *err_info);

/* Configuring a key, between ibv_wr_start() and ibv_wr_complete() */

enum rsigdv_mkey_conf_flags {
	RSIGDV_MKEY_CONF_FLAG_RESET_SIG_ATTR	= 1 << 0,
	/* From memory to the wire, or the reverse. Only the software path heeds these. */
	RSIGDV_MKEY_CONF_FLAG_OUTGOING		= 1 << 1,
	RSIGDV_MKEY_CONF_FLAG_INCOMING		= 1 << 2,
};

struct rsigdv_mkey_conf_attr {
	uint32_t conf_flags;	/* enum rsigdv_mkey_conf_flags */
	uint64_t comp_mask;
};

enum rsigdv_wc_opcode {
	/* The completion of rsigdv_wr_mkey_configure(). */
	RSIGDV_WC_UMR = IBV_WC_DRIVER1,
};

struct rsigdv_mr_interleaved {
	uint64_t addr;
	uint32_t bytes_count;
	uint32_t bytes_skip;
	uint32_t lkey;
};

enum rsigdv_sig_t10dif_flags {
	/* The reference tag grows by one for each block. */
	RSIGDV_SIG_T10DIF_FLAG_REF_REMAP	= 1 << 0,
	/* A block whose application tag is all ones is not checked. */
	RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE	= 1 << 1,
	/* The same if both tags are all ones. It overrides APP_ESCAPE. */
	RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE	= 1 << 2,
};

struct rsigdv_sig_t10dif {
	enum rsigdv_sig_t10dif_bg_type bg_type;
	/* The guard's seed: 0 or 0xffff. */
	uint16_t bg;
	uint16_t app_tag;
	uint32_t ref_tag;
	uint16_t flags;		/* enum rsigdv_sig_t10dif_flags */
};

struct rsigdv_sig_crc {
	enum rsigdv_sig_crc_type type;
	/* All ones, as the standards have it, or 0. Bits beyond the CRC's are ignored. */
	uint64_t seed;
};

enum rsigdv_sig_nvmedif_flags {
	/* As for T10-DIF. The last asks all ones of the storage tag too. */
	RSIGDV_SIG_NVMEDIF_FLAG_REF_REMAP	= 1 << 0,
	RSIGDV_SIG_NVMEDIF_FLAG_APP_ESCAPE	= 1 << 1,
	RSIGDV_SIG_NVMEDIF_FLAG_APP_REF_ESCAPE	= 1 << 2,
	/* The guard starts from the complement of NVMe's seed. */
	RSIGDV_SIG_NVMEDIF_FLAG_INVERT_SEED	= 1 << 3,
};

/* A tag's bits beyond its width are ignored. */
struct rsigdv_sig_nvmedif {
	enum rsigdv_sig_nvmedif_format format;
	uint16_t flags;		/* enum rsigdv_sig_nvmedif_flags */
	uint16_t app_tag;
	uint64_t storage_tag;
	uint64_t ref_tag;
	/* The storage tag's width: 0 to 32, 16 to 64, or 0 to 48 bits, by the format. */
	uint8_t sts;
};

/* The bits of each field to compare. */
struct rsigdv_sig_masks {
	uint64_t guard;
	uint64_t storage_tag;
	uint64_t ref_tag;
	uint16_t app_tag;
};

enum rsigdv_sig_meta_flags {
	/* The guard covers only the block. Otherwise the tuple is last, and covers the rest too. */
	RSIGDV_SIG_META_FLAG_TUPLE_FIRST = 1 << 0,
};

enum rsigdv_sig_block_domain_mask {
	RSIGDV_SIG_BLOCK_DOMAIN_MASK_META	= 1 << 0,	/* meta_size, meta_flags */
	RSIGDV_SIG_BLOCK_DOMAIN_MASK_CHECK	= 1 << 1,	/* check */
};

struct rsigdv_sig_block_domain {
	enum rsigdv_sig_type sig_type;
	union {
		const struct rsigdv_sig_t10dif *dif;
		const struct rsigdv_sig_crc *crc;
		const struct rsigdv_sig_nvmedif *nvmedif;
	} sig;
	enum rsigdv_block_size block_size;
	uint64_t comp_mask;	/* enum rsigdv_sig_block_domain_mask */
	/* Metadata bytes for each block, the tuple included. */
	uint16_t meta_size;
	uint16_t meta_flags;	/* enum rsigdv_sig_meta_flags */
	/* In place of check_mask, when this is the input domain. */
	struct rsigdv_sig_masks check;
};

/*
 * A bit for each byte of the tuple, the first being 0x80. NVMe's formats take
 * T10-DIF's masks: any bit of the guard's checks all of it, and any bit of the
 * reference tag's checks that and the storage tag.
 */
enum rsigdv_sig_mask {
	RSIGDV_SIG_MASK_T10DIF_GUARD	= 0xc0,
	RSIGDV_SIG_MASK_T10DIF_APPTAG	= 0x30,
	RSIGDV_SIG_MASK_T10DIF_REFTAG	= 0x0f,
	RSIGDV_SIG_MASK_CRC32		= 0xf0,
	RSIGDV_SIG_MASK_CRC32C		= 0xf0,
	RSIGDV_SIG_MASK_CRC64_XP10	= 0xff,
};

enum rsigdv_sig_block_attr_flags {
	/* The bytes in copy_mask are copied, and the others generated. */
	RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK = 1 << 0,
};

enum rsigdv_sig_block_attr_mask {
	RSIGDV_SIG_BLOCK_ATTR_MASK_COPY_MASK_TAIL = 1 << 0,
};

struct rsigdv_sig_block_attr {
	/* NULL for a domain without tuples. */
	const struct rsigdv_sig_block_domain *mem;
	const struct rsigdv_sig_block_domain *wire;
	uint32_t flags;		/* enum rsigdv_sig_block_attr_flags */
	uint8_t check_mask;	/* enum rsigdv_sig_mask */
	uint8_t copy_mask;
	uint64_t comp_mask;	/* enum rsigdv_sig_block_attr_mask */
	/* Continues copy_mask over the second half of a 16-byte tuple. */
	uint8_t copy_mask_tail;
};

/*
 * Begins a work request with the QP's wr_id and wr_flags. Exactly @num_setters
 * setters follow: at most one each for the rights, the layout and the signature.
 * What has no setter stays as it was last set. ibv_wr_complete() reports errors.
 *
 * Later requests on the QP may use the key at once. Its next configuration may
 * be posted once this one has run. The key holds the MRs of its layout until it
 * is invalidated, configured again or destroyed.
 */
void rsigdv_wr_mkey_configure(struct rsigdv_qp_ex *qp, struct rsigdv_mkey *mkey,
			      uint8_t num_setters, const struct rsigdv_mkey_conf_attr *attr);

/* IBV_ACCESS_LOCAL_WRITE, _REMOTE_READ and _REMOTE_WRITE, which implies the first. */
void rsigdv_wr_set_mkey_access_flags(struct rsigdv_qp_ex *qp, uint32_t access_flags);

/* If the memory domain has metadata, each block's follows it in the list. */
void rsigdv_wr_set_mkey_layout_list(struct rsigdv_qp_ex *qp, uint16_t num_sges,
				    const struct ibv_sge *sge);

/* The blocks are in @data, and their metadata in @pi. With @num_pi 0, it is the above. */
void rsigdv_wr_set_mkey_layout_separate(struct rsigdv_qp_ex *qp, uint16_t num_data,
					const struct ibv_sge *data, uint16_t num_pi,
					const struct ibv_sge *pi);

/*
 * A pattern of one memory block and its metadata, with no skips, takes one entry
 * of each list. Otherwise each contiguous piece takes an entry.
 */
void rsigdv_wr_set_mkey_layout_interleaved(struct rsigdv_qp_ex *qp, uint32_t repeat_count,
					   uint16_t num_interleaved,
					   const struct rsigdv_mr_interleaved *data);

void rsigdv_wr_set_mkey_sig_block(struct rsigdv_qp_ex *qp,
				  const struct rsigdv_sig_block_attr *attr);

/* MR counters: completion at the target of an RDMA READ or WRITE */

enum rsigdv_mr_counter_flags {
	RSIGDV_MR_COUNT_READS	= 1 << 0,
	RSIGDV_MR_COUNT_WRITES	= 1 << 1,
};

struct rsigdv_mr_counter_init_attr {
	/* Where thresholds complete. */
	struct ibv_cq *cq;
	uint32_t flags;		/* enum rsigdv_mr_counter_flags; at least one */
	uint64_t comp_mask;
};

/* Totals since the counter's creation, or a threshold. */
struct rsigdv_mr_counts {
	uint64_t operations;
	uint64_t bytes;
	uint64_t errors;
};

struct rsigdv_mr_counter;

struct rsigdv_mr_counter *rsigdv_create_mr_counter(struct ibv_context *context,
						   const struct rsigdv_mr_counter_init_attr *attr);
int rsigdv_destroy_mr_counter(struct rsigdv_mr_counter *counter);

int rsigdv_bind_mr_counter(struct rsigdv_mr_counter *counter, struct ibv_mr *mr);
int rsigdv_unbind_mr_counter(struct rsigdv_mr_counter *counter, struct ibv_mr *mr);
int rsigdv_bind_mkey_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mkey *mkey);
int rsigdv_unbind_mkey_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mkey *mkey);

int rsigdv_read_mr_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mr_counts *counts);

/*
 * Yields one completion with @wr_id and a qp_num of 0. Its status is
 * IBV_WC_SUCCESS when both operations and bytes are reached, IBV_WC_REM_ACCESS_ERR
 * when errors is reached and is not 0, or IBV_WC_WR_FLUSH_ERR when the counter is
 * destroyed. Until then, arming again gives EBUSY.
 */
int rsigdv_arm_mr_counter(struct rsigdv_mr_counter *counter,
			  const struct rsigdv_mr_counts *threshold, uint64_t wr_id);

#ifdef __cplusplus
}
#endif

#endif /* RSIGDV_H */
