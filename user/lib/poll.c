// SPDX-License-Identifier: GPL-2.0
/* Polling a CQ, with either interface. */

#include "cq.h"

static_assert((int)RSIG_IB_WC_CONFIGURE_KEY == (int)RSIGDV_WC_UMR);

int rsig_poll_cq(struct ibv_cq *ibcq, int num_entries, struct ibv_wc *wc)
{
	struct rsig_cq *cq = to_rsig_cq(ibcq);
	uint32_t count;

	if (num_entries <= 0)
		return 0;

	rsig_cq_lock(cq);
	count = rsig_ring_unpolled(&cq->ring);
	count = MIN(count, (uint32_t)num_entries);
	for (uint32_t i = 0; i < count; i++) {
		const struct rsig_ib_cqe *entry = rsig_ring_entry(&cq->ring, i);

		wc[i] = (struct ibv_wc){
			.wr_id = entry->wr_id,
			.status = entry->status,
			.opcode = entry->opcode,
			.byte_len = entry->byte_len,
			.imm_data = entry->imm_data,
			.qp_num = entry->qp_num,
			.src_qp = entry->src_qp,
			.wc_flags = entry->wc_flags,
		};
	}
	/* An idle poller leaves the device's copy of that cache line valid. */
	if (count)
		rsig_ring_consume(&cq->ring, count);
	rsig_cq_unlock(cq);
	return count;
}

static struct rsig_cq *from_ex(struct ibv_cq_ex *cq)
{
	return to_rsig_cq(ibv_cq_ex_to_cq(cq));
}

static int next_poll(struct ibv_cq_ex *ibcq)
{
	struct rsig_cq *cq = from_ex(ibcq);

	if (!rsig_ring_unpolled(&cq->ring))
		return ENOENT;
	/* The caller may post more before it ends the poll, so make room now. */
	cq->entry = *rsig_ring_entry(&cq->ring, 0);
	rsig_ring_consume(&cq->ring, 1);
	ibcq->wr_id = cq->entry.wr_id;
	ibcq->status = cq->entry.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	rsig_cq_unlock(from_ex(cq));
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr && attr->comp_mask)
		return EINVAL;
	rsig_cq_lock(from_ex(cq));
	err = next_poll(cq);
	if (err)
		end_poll(cq);
	return err;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.opcode;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.byte_len;
}

/* Also reads the invalidated key. */
static __be32 read_imm_data(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.imm_data;
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.src_qp;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.wc_flags;
}

static uint32_t read_zero32(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint8_t read_zero8(struct ibv_cq_ex *cq)
{
	return 0;
}

void rsig_set_poll_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_vendor_err = read_zero32;
	cq->read_slid = read_zero32;
	cq->read_sl = read_zero8;
	cq->read_dlid_path_bits = read_zero8;
}
