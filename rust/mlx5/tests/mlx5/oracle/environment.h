/* SPDX-License-Identifier: GPL-2.0 */
/* Just enough of a kernel for mlx5_ib's signature code to run in a process. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/align.h>
#include <linux/kernel.h>
#include <linux/types.h>

#define struct_group(name, members...) union { struct { members }; struct { members } name; }
#define noinline_for_stack
#define PTR_ALIGN(p, a) ((void *)ALIGN((unsigned long)(p), (a)))
#define ilog2(n) __builtin_ctz(n)

#define WARN_ON(...)
#define pr_err(...)
#define mlx5_ib_warn(...)
#define ib_dma_sync_single_for_cpu(...)
#define ib_dma_sync_single_for_device(...)
#define xa_lock(...)
#define xa_unlock(...)

/* One MR exists, its send queue has room, and WQEs carry no checksum. */
#define xa_load(...) (&signature)
#define mlx5r_wq_overflow(...) false
#define mlx5r_umr_can_reconfig(...) true
#define MLX5_QP_FLAG_SIGNATURE 0
#define wq_sig(...) 0

#include "kernel_types.h"

enum {
	IB_ACCESS_LOCAL_WRITE	= 1,
	IB_ACCESS_REMOTE_WRITE	= 2,
	IB_ACCESS_REMOTE_READ	= 4,
	IB_ACCESS_REMOTE_ATOMIC	= 8,
};

enum {
	IB_WR_SEND_WITH_IMM,
	IB_WR_RDMA_WRITE_WITH_IMM,
	IB_WR_SEND_WITH_INV,
	IB_WR_LOCAL_INV,
	IB_WR_REG_MR_INTEGRITY,
};

struct scatterlist {
	u64 address;
	u32 length;
};

#define sg_dma_address(sg) ((sg)->address)
#define sg_dma_len(sg) ((sg)->length)
#define for_each_sg(list, sg, count, i) \
	for (i = 0, sg = (list); i < (count); i++, sg++)

struct ib_pd {
	void *device;
	u32 local_dma_lkey;
};

struct ib_mr {
	struct ib_pd *pd;
	struct ib_sig_attrs *sig_attrs;
	enum ib_mr_type type;
	u32 lkey, rkey, page_size;
	u64 iova, length;
};

struct ib_send_wr {
	u64 wr_id;
	int opcode, num_sge, send_flags;
	struct {
		u32 imm_data, invalidate_rkey;
	} ex;
};

struct ib_reg_wr {
	struct ib_send_wr wr;
	struct ib_mr *mr;
	u32 key;
	int access;
};

struct mlx5_ib_dev;

struct mlx5_ib_pd {
	struct ib_pd ibpd;
	u32 pdn;
};

struct mlx5_ib_mr {
	struct ib_mr ibmr;
	struct {
		int ndescs;
	} mmkey;
	struct mlx5_core_sig_ctx *sig;
	struct mlx5_ib_mr *pi_mr, *klm_mr, *mtt_mr;
	void *descs;
	u64 desc_map, data_iova, pi_iova;
	int access_mode, desc_size, max_descs, meta_ndescs;
	int data_length, meta_length;
};

#define QUEUE_BLOCKS 32

struct mlx5_ib_wq {
	u8 fbc[QUEUE_BLOCKS][MLX5_SEND_WQE_BB] __aligned(MLX5_SEND_WQE_BB);
	u64 wrid[QUEUE_BLOCKS];
	u32 wr_data[QUEUE_BLOCKS], wqe_head[QUEUE_BLOCKS];
	struct {
		u16 opcode, next;
	} w_list[QUEUE_BLOCKS];
	void *cur_edge;
	int wqe_cnt, head;
	u16 cur_post;
};

struct mlx5_ib_qp {
	struct {
		struct ib_pd *pd;
		bool integrity_en;
	} ibqp;
	struct {
		struct {
			struct {
				int qpn;
			} mqp;
		} base;
	} trans_qp;
	struct mlx5_ib_wq sq;
	u8 sq_signal_bits, next_fence, flags_en;
};

#define mlx5_frag_buf_get_wqe(buffer, index) ((void *)(*(buffer))[index])
#define mlx5_frag_buf_get_idx_last_contig_stride(...) (QUEUE_BLOCKS - 1)
#define to_mdev(device) ((struct mlx5_ib_dev *)(device))
#define to_mmr(mr) container_of(mr, struct mlx5_ib_mr, ibmr)
#define to_mpd(pd) container_of(pd, struct mlx5_ib_pd, ibpd)
#define reg_wr(request) ((const struct ib_reg_wr *)(request))
