/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * What user space and an rsig device say to each other.
 *
 * This interface is stable. Later releases only add to it: methods, attributes,
 * opcodes, flags, uses of reserved fields, and fields at the end of driver data.
 * So reserved fields and unknown flags must be zero, and are refused otherwise.
 *
 * Objects are made and destroyed with the core's commands, with the driver data
 * below. Requests are posted with the methods below, CQs are armed with the
 * core's REQ_NOTIFY_CQ, and completions arrive in a ring.
 */
#ifndef RSIG_ABI_H
#define RSIG_ABI_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

#define RSIG_IB_ABI_VERSION	1
#define RSIG_IB_DRIVER_ID	0x17273

/* Driver data */

enum rsig_ib_block_sizes {
	RSIG_IB_BLOCK_512	= 1 << 0,
	RSIG_IB_BLOCK_520	= 1 << 1,
	RSIG_IB_BLOCK_4048	= 1 << 2,
	RSIG_IB_BLOCK_4096	= 1 << 3,
	RSIG_IB_BLOCK_4160	= 1 << 4,
};

enum rsig_ib_sig_features {
	RSIG_IB_CAP_STORAGE_TAG	= 1 << 0,
	RSIG_IB_CAP_COPY_MASK	= 1 << 1,
	RSIG_IB_CAP_BIT_MASKS	= 1 << 2,
	RSIG_IB_CAP_PIPELINING	= 1 << 3,
};

/* The fields mean what those of struct ib_sig_caps do. */
struct rsig_ib_sig_caps {
	/* 1 << each enum rsig_ib_format that has tuples. */
	__u32 formats;
	__u32 block_sizes;
	__u32 features;
	__u32 max_meta_size;
};

/* The response to a new context. */
struct rsig_ib_context_resp {
	__u32 max_inline_data;
	/* SGEs in each of the two lists of a signature key. */
	__u32 max_key_entries;
	/* Bytes in both lists together. */
	__u32 max_key_size;
	__u32 reserved;
	struct rsig_ib_sig_caps sig_caps;
};

/*
 * Creates or resizes a CQ. The device pins a &struct rsig_ib_ring that is
 * aligned to 64 bytes. Its @entries are a power of two, and at least the
 * command's cqe; they become the CQ's size.
 *
 * A new CQ's indices start at 0. To resize one, stop polling, and copy the
 * consumer index to the new ring. After the command the old ring no longer
 * changes, and the new one continues from its producer index: move the entries
 * that are not yet polled. The command fails with EINVAL if those do not fit.
 */
struct rsig_ib_cq {
	__aligned_u64 ring;
	__u32 entries;
	__u32 reserved;
};

/*
 * Makes REG_MR create a signature key, whose lists hold this many SGEs, each at
 * least 1. The command's addresses, length and access must be 0.
 */
struct rsig_ib_reg_key {
	__u32 max_data_entries;
	__u32 max_pi_entries;
};

/* Completions */

struct rsig_ib_cqe {
	__aligned_u64 wr_id;
	__u32 byte_len;
	union {
		__be32 imm_data;
		__u32 invalidated_rkey;
	};
	/* 0 for the threshold of a counter. */
	__u32 qp_num;
	__u32 src_qp;
	/* As enum ibv_wc_status. */
	__u8 status;
	/* As enum ibv_wc_opcode, or RSIG_IB_WC_CONFIGURE_KEY. */
	__u8 opcode;
	/* IBV_WC_GRH, IBV_WC_WITH_IMM and IBV_WC_WITH_INV. */
	__u16 wc_flags;
	__u32 reserved;
};

enum {
	/* The value of IBV_WC_DRIVER1. */
	RSIG_IB_WC_CONFIGURE_KEY = 135,
};

/*
 * Both indices count entries and wrap at 2^32. Store one with release ordering,
 * and load the other with acquire ordering. The CQ overflows when they are more
 * than its size apart.
 */
struct rsig_ib_ring {
	/* Written by the device. */
	__u32 producer;
	__u32 reserved1[15];
	/* Written by the program. */
	__u32 consumer;
	__u32 reserved2[15];
	struct rsig_ib_cqe cqes[];
};

/* Requests */

struct rsig_ib_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};

/* A receive. Its SGEs follow. */
struct rsig_ib_recv {
	__aligned_u64 wr_id;
	__u32 num_sge;
	__u32 reserved;
};

enum rsig_ib_opcode {
	RSIG_IB_WR_RDMA_WRITE		= 0,
	RSIG_IB_WR_RDMA_WRITE_WITH_IMM	= 1,
	RSIG_IB_WR_SEND			= 2,
	RSIG_IB_WR_SEND_WITH_IMM	= 3,
	RSIG_IB_WR_RDMA_READ		= 4,
	RSIG_IB_WR_ATOMIC_CMP_AND_SWP	= 5,
	RSIG_IB_WR_ATOMIC_FETCH_AND_ADD	= 6,
	RSIG_IB_WR_LOCAL_INV		= 7,
	RSIG_IB_WR_BIND_MW		= 8,
	RSIG_IB_WR_SEND_WITH_INV	= 9,
	RSIG_IB_WR_FLUSH		= 14,
	RSIG_IB_WR_ATOMIC_WRITE		= 15,
	RSIG_IB_WR_CONFIGURE_KEY	= 128,
	RSIG_IB_WR_CONFIGURE_KEY_EX	= 129,
};

enum rsig_ib_send_flags {
	RSIG_IB_SEND_FENCE	= 1 << 0,
	RSIG_IB_SEND_SIGNALED	= 1 << 1,
	RSIG_IB_SEND_SOLICITED	= 1 << 2,
};

/* SEND, WRITE, READ and LOCAL_INV. Each ignores the fields that it has no use for. */
struct rsig_ib_message {
	__aligned_u64 remote_addr;
	__u32 rkey;
	union {
		__be32 imm_data;
		__u32 invalidate_rkey;
	};
	/* A datagram's place in RSIG_IB_ATTR_POST_AHS. */
	__u32 ah_index;
	__u32 remote_qpn;
	__u32 remote_qkey;
	__u32 reserved;
};

/* The SGEs hold 8 bytes. ATOMIC_WRITE has none, and stores the bytes of @compare_add. */
struct rsig_ib_atomic {
	__aligned_u64 remote_addr;
	__u32 rkey;
	__u32 reserved;
	__aligned_u64 compare_add;
	__aligned_u64 swap;
};

struct rsig_ib_flush {
	__aligned_u64 remote_addr;
	__u32 rkey;
	__u32 length;
	/* As enum ibv_placement_type and enum ibv_selectivity_level. */
	__u8 placement;
	__u8 selectivity;
	__u8 reserved[14];
};

/* A length of 0 unbinds a window of type 1. */
struct rsig_ib_bind {
	__aligned_u64 addr;
	__aligned_u64 length;
	/* The window's next key. */
	__u32 rkey;
	__u32 mr_lkey;
	__u32 access;
	__u32 reserved;
};

/*
 * The first @num_data SGEs are the data list, and the rest the PI list. They
 * name user MRs of the QP's PD, and need not be within the QP's max_send_sge.
 * Two &struct rsig_ib_domain follow them: memory, then wire. The key's
 * addresses start at 0, and count bytes on the wire.
 *
 * CONFIGURE_KEY_EX has a &struct rsig_ib_signature in place of the domains, and
 * a @check_mask of 0. What the device lacks gets EOPNOTSUPP.
 */
struct rsig_ib_configure {
	__u32 key;
	__u32 access;
	__u16 num_data;
	/* A bit for each byte of the tuple, the first being 0x80. */
	__u8 check_mask;
	__u8 reserved[21];
};

enum rsig_ib_domain_type {
	/* All other fields are ignored. */
	RSIG_IB_DOMAIN_NONE,
	RSIG_IB_DOMAIN_T10DIF,
};

enum rsig_ib_guard {
	RSIG_IB_GUARD_CRC16,
	RSIG_IB_GUARD_IP_CHECKSUM,
};

enum rsig_ib_domain_flags {
	RSIG_IB_DOMAIN_REF_REMAP	= 1 << 0,
	RSIG_IB_DOMAIN_APP_ESCAPE	= 1 << 1,
	RSIG_IB_DOMAIN_REF_ESCAPE	= 1 << 2,
	/* These are only for struct rsig_ib_domain_ex. */
	RSIG_IB_DOMAIN_INVERT_SEED	= 1 << 3,
	RSIG_IB_DOMAIN_TUPLE_FIRST	= 1 << 4,
};

/* The fields mean what those of struct ib_t10_dif_domain do, and must fit them. */
struct rsig_ib_domain {
	__u8 type;
	__u8 guard;
	__u16 flags;
	__u32 block_size;
	__aligned_u64 guard_seed;
	__aligned_u64 ref_tag;
	__u16 app_tag;
	__u16 app_tag_check_mask;
	__u32 reserved;
};

/* As enum ib_sig_format. */
enum rsig_ib_format {
	/* All other fields are ignored. */
	RSIG_IB_FORMAT_NONE,
	RSIG_IB_FORMAT_T10_CRC,
	RSIG_IB_FORMAT_T10_CSUM,
	RSIG_IB_FORMAT_T10_XOR,
	RSIG_IB_FORMAT_NVME_32,
	RSIG_IB_FORMAT_NVME_64,
	RSIG_IB_FORMAT_CRC32,
	RSIG_IB_FORMAT_CRC32C,
	RSIG_IB_FORMAT_CRC64,
};

/* The fields mean what those of struct ib_sig_domain_ex do. */
struct rsig_ib_domain_ex {
	__u8 format;
	__u8 storage_tag_bits;
	__u16 flags;
	__u16 block_size;
	__u16 meta_size;
	__u16 app_tag;
	__u16 app_tag_mask;
	__u32 reserved;
	__aligned_u64 storage_tag;
	__aligned_u64 ref_tag;
	__aligned_u64 guard_mask;
	__aligned_u64 storage_tag_mask;
	__aligned_u64 ref_tag_mask;
};

enum rsig_ib_signature_flags {
	RSIG_IB_SIGNATURE_COPY_MASK = 1 << 0,
};

/* The fields mean what those of struct ib_sig_attrs_ex do. */
struct rsig_ib_signature {
	struct rsig_ib_domain_ex mem;
	struct rsig_ib_domain_ex wire;
	__u16 flags;
	__u16 copy_mask;
	__u32 reserved;
};

/*
 * A request for the send queue. Either its SGEs follow, or for a SEND or WRITE
 * its inline data, padded to a multiple of 8 bytes.
 */
struct rsig_ib_send {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 num_sge;
	__u16 inline_len;
	__u16 reserved;
	union {
		struct rsig_ib_message message;
		struct rsig_ib_atomic atomic;
		struct rsig_ib_flush flush;
		struct rsig_ib_bind bind;
		struct rsig_ib_configure configure;
	};
};

/* Methods */

enum rsig_ib_objects {
	RSIG_IB_OBJECT_COUNTER = (1U << UVERBS_ID_NS_SHIFT),
};

enum rsig_ib_qp_methods {
	RSIG_IB_METHOD_POST_SEND = (1U << UVERBS_ID_NS_SHIFT),
	RSIG_IB_METHOD_POST_RECV,
	/* These do what the verbs in <rdma/ib_sig_pipeline.h> do, on any RC QP. */
	RSIG_IB_METHOD_ENABLE_PIPELINING,
	RSIG_IB_METHOD_CANCEL_SENDS,
};

enum rsig_ib_pipelining_attrs {
	/* Both methods: the QP. */
	RSIG_IB_ATTR_PIPELINING_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	/* CANCEL_SENDS: a __u64. */
	RSIG_IB_ATTR_PIPELINING_WR_ID,
	/* Out of CANCEL_SENDS: a __u32 that says how many it has cancelled. */
	RSIG_IB_ATTR_PIPELINING_CANCELLED,
};

enum rsig_ib_srq_methods {
	RSIG_IB_METHOD_POST_SRQ_RECV = (1U << UVERBS_ID_NS_SHIFT),
};

/*
 * A post queues its requests in order, up to the first that is refused: with
 * ENOMEM if the queue is full, and otherwise mostly with EINVAL.
 */
enum rsig_ib_post_attrs {
	/* The QP or SRQ. */
	RSIG_IB_ATTR_POST_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	/* The requests, one behind another, in at most 65535 bytes. */
	RSIG_IB_ATTR_POST_REQUESTS,
	/* Optional, out: a __u32 that says how many were queued, if not all. */
	RSIG_IB_ATTR_POST_QUEUED,
	/* Optional, POST_SEND: a __u32 of enum rsig_ib_post_flags. */
	RSIG_IB_ATTR_POST_FLAGS,
	/* Optional, POST_SEND: the handles of 1 to RSIG_IB_MAX_POST_AHS address handles. */
	RSIG_IB_ATTR_POST_AHS,
};

#define RSIG_IB_MAX_POST_AHS	512

enum rsig_ib_post_flags {
	/* Queue nothing if any request is refused. */
	RSIG_IB_POST_WHOLE = 1 << 0,
};

enum rsig_ib_mr_methods {
	/* Returns and forgets the first bad block of a signature key. */
	RSIG_IB_METHOD_CHECK_KEY = (1U << UVERBS_ID_NS_SHIFT),
};

enum rsig_ib_check_key_attrs {
	RSIG_IB_ATTR_CHECK_KEY_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	/* Out: struct rsig_ib_key_error. */
	RSIG_IB_ATTR_CHECK_KEY_ERROR,
};

enum rsig_ib_key_error_type {
	RSIG_IB_KEY_NO_ERROR,
	RSIG_IB_KEY_BAD_GUARD,
	RSIG_IB_KEY_BAD_REFTAG,
	RSIG_IB_KEY_BAD_APPTAG,
	RSIG_IB_KEY_BAD_STORAGETAG,
};

/* The fields mean what those of struct ib_sig_bad_block do. */
struct rsig_ib_key_error {
	__u32 type;
	__u32 reserved;
	__aligned_u64 expected;
	__aligned_u64 actual;
	__aligned_u64 offset;
};

/* Each does what its namesake in <rdma/ib_mr_counter.h> does. */
enum rsig_ib_counter_methods {
	RSIG_IB_METHOD_COUNTER_CREATE = (1U << UVERBS_ID_NS_SHIFT),
	RSIG_IB_METHOD_COUNTER_DESTROY,
	RSIG_IB_METHOD_COUNTER_BIND,
	RSIG_IB_METHOD_COUNTER_UNBIND,
	RSIG_IB_METHOD_COUNTER_READ,
	RSIG_IB_METHOD_COUNTER_ARM,
};

enum rsig_ib_counter_attrs {
	/* All methods. */
	RSIG_IB_ATTR_COUNTER_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	/* CREATE. */
	RSIG_IB_ATTR_COUNTER_CQ,
	/* CREATE: a __u32 of enum rsig_ib_counter_flags. */
	RSIG_IB_ATTR_COUNTER_FLAGS,
	/* BIND, UNBIND: a user MR or a signature key. */
	RSIG_IB_ATTR_COUNTER_MR,
	/* Out of READ, into ARM: struct rsig_ib_counts. */
	RSIG_IB_ATTR_COUNTER_COUNTS,
	/* ARM: a __u64. */
	RSIG_IB_ATTR_COUNTER_WR_ID,
};

enum rsig_ib_counter_flags {
	RSIG_IB_COUNT_READS	= 1 << 0,
	RSIG_IB_COUNT_WRITES	= 1 << 1,
};

struct rsig_ib_counts {
	__aligned_u64 operations;
	__aligned_u64 bytes;
	__aligned_u64 errors;
};

#endif /* RSIG_ABI_H */
