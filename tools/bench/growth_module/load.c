// SPDX-License-Identifier: GPL-2.0
/*
 * Protected transfers within one device: WRITEs that insert tuples, and READs
 * that check and strip them. Each has its own handover, as in a storage ULP.
 * They all carry the same bytes, so they can share their buffers.
 */
#include <linux/random.h>

#include "loopback.c"
#include "load.h"

#define PORT		1
#define DEPTH		8
#define BLOCK		512
#define WIRE_PAGE	(PAGE_SIZE / BLOCK * (BLOCK + 8))

struct transfer {
	struct waiter	waiter;
	struct ib_mr	*mr;	/* NULL unless it is in flight */
};

struct load {
	struct load_shape	shape;
	struct loopback		loop;
	struct ib_cq		*cq;
	struct ib_qp		**qps;	/* each, then its peer */
	struct ib_mr		**mrs;
	void			*memory;
	void			*wire;
	struct scatterlist	*sg;
	int			nents;
	u32			started;
	struct transfer		transfers[DEPTH];
};

static const struct ib_sig_attrs sig_attrs = {
	.check_mask = IB_SIG_CHECK_GUARD | IB_SIG_CHECK_REFTAG,
	.mem.sig_type = IB_SIG_TYPE_NONE,
	.wire = {
		.sig_type = IB_SIG_TYPE_T10_DIF,
		.sig.dif = { .bg_type = IB_T10DIF_CRC, .pi_interval = BLOCK, .ref_remap = true },
	},
};

static int start(struct load *load, struct transfer *transfer, enum ib_wr_opcode opcode)
{
	struct ib_qp *qp = load->qps[2 * (load->started % load->shape.qps)];
	struct ib_mr *mr = load->mrs[load->started % load->shape.mrs];
	struct ib_sig_handover_wr handover;
	struct ib_send_wr invalidate = {
		.next = &handover.reg.wr,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->rkey,
	};
	struct ib_sge sge;
	struct ib_rdma_wr rdma = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1,
			.wr_cqe = &transfer->waiter.cqe, .send_flags = IB_SEND_SIGNALED },
		.remote_addr = load->loop.peer_mr->iova,
		.rkey = load->loop.peer_mr->rkey,
	};
	int err;

	err = ib_prep_sig_handover(&handover, mr, &sig_attrs, load->sg, load->nents, NULL, 0,
				   IB_ACCESS_LOCAL_WRITE);
	if (err)
		return err;
	sge = (struct ib_sge){ handover.iova, handover.wire_length, handover.reg.key };
	handover.reg.wr.next = &rdma.wr;
	err = ib_post_send(qp, &invalidate, NULL);
	if (err)
		return err;
	transfer->mr = mr;
	load->started++;
	return 0;
}

static int finish(struct transfer *transfer)
{
	struct ib_mr *mr = transfer->mr;
	struct ib_mr_status status;

	if (!mr)
		return 0;
	wait_for_completion(&transfer->waiter.done);
	transfer->mr = NULL;
	if (transfer->waiter.status != IB_WC_SUCCESS)
		return -EIO;
	return ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &status) ?:
	       status.fail_status ? -EILSEQ : 0;
}

int load_run(struct load *load, unsigned int msecs, unsigned int *kib_per_second)
{
	const ktime_t begin = ktime_get();
	u64 count;
	int err = 0;

	for (count = 0; !err && ktime_ms_delta(ktime_get(), begin) < msecs; count++) {
		struct transfer *transfer = &load->transfers[count % DEPTH];

		/* At random, so that each QP and MR sees both. */
		err = finish(transfer) ?:
		      start(load, transfer, get_random_u8() & 1 ? IB_WR_RDMA_READ :
								  IB_WR_RDMA_WRITE);
	}
	for (int i = 0; i < DEPTH; i++)
		err = finish(&load->transfers[i]) ?: err;

	*kib_per_second = div64_u64(count * load->shape.pages * (PAGE_SIZE / SZ_1K) * USEC_PER_SEC,
				    ktime_us_delta(ktime_get(), begin));
	return err;
}

static int create_qps(struct load *load)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.create_flags = IB_QP_CREATE_INTEGRITY_EN,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { .max_send_wr = SEND_SLOTS, .max_send_sge = 1,
			 .max_recv_wr = 1, .max_recv_sge = 1 },
	};
	struct ib_cq *cq;
	int err = 0;

	cq = ib_alloc_cq_any(load->loop.pd->device, NULL, DEPTH * SEND_SLOTS, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	load->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;

	for (u32 i = 0; !err && i < 2 * load->shape.qps; i++) {
		struct ib_qp *qp = ib_create_qp(load->loop.pd, &attr);

		if (IS_ERR(qp))
			return PTR_ERR(qp);
		load->qps[i] = qp;
		if (i % 2)
			err = loopback_connect(qp, load->qps[i - 1], PORT, 16) ?:
			      loopback_connect(load->qps[i - 1], qp, PORT, 16);
	}
	return err;
}

static int create_mrs(struct load *load)
{
	const struct ib_mr_init_attr attr = {
		.max_reg_descriptors = load->shape.pages,
		.flags = IB_MR_SIGNATURE_EN,
	};

	for (u32 i = 0; i < load->shape.mrs; i++) {
		struct ib_mr *mr = ib_create_mr(load->loop.pd, &attr);

		if (IS_ERR(mr))
			return PTR_ERR(mr);
		load->mrs[i] = mr;
	}
	return 0;
}

static int map_memory(struct load *load)
{
	const u32 pages = load->shape.pages;

	get_random_bytes(load->memory, pages * PAGE_SIZE);
	sg_init_table(load->sg, pages);
	for (u32 i = 0; i < pages; i++)
		sg_set_buf(&load->sg[i], load->memory + (pages - 1 - i) * PAGE_SIZE, PAGE_SIZE);
	load->nents = ib_dma_map_sg(load->loop.pd->device, load->sg, pages, DMA_BIDIRECTIONAL);
	return load->nents ? 0 : -ENOMEM;
}

static void free_load(struct load *load)
{
	kvfree(load->qps);
	kvfree(load->mrs);
	kfree(load->memory);
	kfree(load->wire);
	kfree(load->sg);
	kfree(load);
}

struct load *load_create(struct ib_device *device, const struct load_shape *shape)
{
	struct load *load;
	int err = -ENOMEM;

	/* No QP or MR may have two transfers in flight. */
	if (shape->qps < DEPTH || shape->mrs < DEPTH || !shape->pages)
		return ERR_PTR(-EINVAL);
	load = kzalloc_obj(*load);
	if (!load)
		return ERR_PTR(-ENOMEM);
	load->shape = *shape;
	for (int i = 0; i < DEPTH; i++) {
		load->transfers[i].waiter.cqe.done = wake_waiter;
		init_completion(&load->transfers[i].waiter.done);
	}

	load->qps = kvcalloc(shape->qps, 2 * sizeof(*load->qps), GFP_KERNEL);
	load->mrs = kvzalloc_objs(*load->mrs, shape->mrs);
	load->memory = kcalloc(shape->pages, PAGE_SIZE, GFP_KERNEL);
	load->wire = kcalloc(shape->pages, WIRE_PAGE, GFP_KERNEL);
	load->sg = kzalloc_objs(*load->sg, shape->pages);
	if (load->qps && load->mrs && load->memory && load->wire && load->sg)
		err = loopback_open(&load->loop, device, PORT, load->wire,
				    shape->pages * WIRE_PAGE);
	if (err) {
		free_load(load);
		return ERR_PTR(err);
	}

	/* The first WRITE gives the READs something valid. */
	err = map_memory(load) ?: create_qps(load) ?: create_mrs(load) ?:
	      start(load, load->transfers, IB_WR_RDMA_WRITE) ?: finish(load->transfers);
	if (err) {
		load_destroy(load);
		return ERR_PTR(err);
	}
	return load;
}

void load_destroy(struct load *load)
{
	for (u32 i = 0; i < 2 * load->shape.qps && load->qps[i]; i++)
		ib_destroy_qp(load->qps[i]);
	for (u32 i = 0; i < load->shape.mrs && load->mrs[i]; i++)
		ib_destroy_mr(load->mrs[i]);
	if (load->cq)
		ib_free_cq(load->cq);
	if (load->nents)
		ib_dma_unmap_sg(load->loop.pd->device, load->sg, load->shape.pages,
				DMA_BIDIRECTIONAL);
	loopback_close(&load->loop);
	free_load(load);
}
