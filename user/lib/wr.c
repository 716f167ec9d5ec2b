// SPDX-License-Identifier: GPL-2.0
/* The ibv_wr_*() interface. */

#include "qp.h"

static struct rsig_batch *batch_of(struct ibv_qp_ex *qp)
{
	return &to_rsig_qp(&qp->qp_base)->batch;
}

static void end_request(struct rsig_qp *qp)
{
	/* A configuration that lacks some of its setters. */
	if (qp->builder.mkey) {
		rsig_batch_refuse_last(&qp->batch, EINVAL);
		qp->builder.mkey = NULL;
	}
}

struct rsig_ib_send *rsig_wr_begin(struct ibv_qp_ex *ibqp, enum rsig_ib_opcode opcode)
{
	struct rsig_qp *qp = to_rsig_qp(&ibqp->qp_base);

	end_request(qp);
	return rsig_batch_add(&qp->batch, ibqp->wr_id, opcode, ibqp->wr_flags);
}

static void wr_start(struct ibv_qp_ex *ibqp)
{
	struct rsig_qp *qp = to_rsig_qp(&ibqp->qp_base);

	pthread_mutex_lock(&qp->send_lock);
	rsig_batch_clear(&qp->batch);
	qp->builder.mkey = NULL;
}

/* A batch that takes several system calls is all or nothing only within each of them. */
static int wr_complete(struct ibv_qp_ex *ibqp)
{
	struct rsig_qp *qp = to_rsig_qp(&ibqp->qp_base);
	uint32_t queued;
	int err;

	end_request(qp);
	err = qp->batch.err ?: rsig_batch_post(&qp->batch, true, &queued);
	pthread_mutex_unlock(&qp->send_lock);
	return err;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	pthread_mutex_unlock(&to_rsig_qp(&qp->qp_base)->send_lock);
}

static void wr_send(struct ibv_qp_ex *qp)
{
	rsig_wr_begin(qp, RSIG_IB_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm_data)
{
	rsig_wr_begin(qp, RSIG_IB_WR_SEND_WITH_IMM)->message.imm_data = imm_data;
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	rsig_wr_begin(qp, RSIG_IB_WR_SEND_WITH_INV)->message.invalidate_rkey = rkey;
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	rsig_wr_begin(qp, RSIG_IB_WR_LOCAL_INV)->message.invalidate_rkey = rkey;
}

static struct rsig_ib_message *begin_rdma(struct ibv_qp_ex *qp, enum rsig_ib_opcode opcode,
					  uint32_t rkey, uint64_t addr)
{
	struct rsig_ib_message *message = &rsig_wr_begin(qp, opcode)->message;

	message->remote_addr = addr;
	message->rkey = rkey;
	return message;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, RSIG_IB_WR_RDMA_READ, rkey, addr);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, RSIG_IB_WR_RDMA_WRITE, rkey, addr);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm_data)
{
	begin_rdma(qp, RSIG_IB_WR_RDMA_WRITE_WITH_IMM, rkey, addr)->imm_data = imm_data;
}

static struct rsig_ib_atomic *begin_atomic(struct ibv_qp_ex *qp, enum rsig_ib_opcode opcode,
					   uint32_t rkey, uint64_t addr, uint64_t operand)
{
	struct rsig_ib_atomic *atomic = &rsig_wr_begin(qp, opcode)->atomic;

	atomic->remote_addr = addr;
	atomic->rkey = rkey;
	atomic->compare_add = operand;
	return atomic;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
			      uint64_t compare, uint64_t swap)
{
	begin_atomic(qp, RSIG_IB_WR_ATOMIC_CMP_AND_SWP, rkey, addr, compare)->swap = swap;
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	begin_atomic(qp, RSIG_IB_WR_ATOMIC_FETCH_AND_ADD, rkey, addr, add);
}

static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, const void *data)
{
	uint64_t value;

	memcpy(&value, data, sizeof(value));
	begin_atomic(qp, RSIG_IB_WR_ATOMIC_WRITE, rkey, addr, value);
}

static void wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, size_t length,
		     uint8_t type, uint8_t level)
{
	rsig_wr_begin(qp, RSIG_IB_WR_FLUSH)->flush = (struct rsig_ib_flush){
		.remote_addr = addr,
		.rkey = rkey,
		.length = length,
		.placement = type,
		.selectivity = level,
	};
	if (length > UINT32_MAX && level != IBV_FLUSH_MR)
		rsig_batch_refuse_last(batch_of(qp), EINVAL);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	rsig_wr_begin(qp, RSIG_IB_WR_BIND_MW);
	rsig_batch_set_bind(batch_of(qp), mw, rkey, info);
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	rsig_batch_set_address(batch_of(qp), ah, qpn, qkey);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
	rsig_batch_set_sges(batch_of(qp), sges, count);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(qp, 1, &(struct ibv_sge){ addr, length, lkey });
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *buffers)
{
	rsig_batch_clear_payload(batch_of(qp));
	for (size_t i = 0; i < count; i++)
		rsig_batch_append_inline(batch_of(qp), buffers[i].addr, buffers[i].length);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	wr_set_inline_data_list(qp, 1, &(struct ibv_data_buf){ addr, length });
}

/* All of them, whichever the QP was created for: one that its type lacks fails the batch. */
void rsig_set_wr_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_send_inv = wr_send_inv;
	qp->wr_local_inv = wr_local_inv;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
	qp->wr_atomic_write = wr_atomic_write;
	qp->wr_flush = wr_flush;
	qp->wr_bind_mw = wr_bind_mw;
	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
}
