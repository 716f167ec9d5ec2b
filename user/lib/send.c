// SPDX-License-Identifier: GPL-2.0
/* ibv_post_send() and ibv_bind_mw(). */

#include "qp.h"

static const void *inline_address(const struct ibv_sge *sge)
{
	return (const void *)(uintptr_t)sge->addr;
}

static void set_payload(struct rsig_batch *batch, const struct ibv_send_wr *wr)
{
	if (wr->num_sge < 0) {
		rsig_batch_refuse_last(batch, EINVAL);
	} else if (wr->send_flags & IBV_SEND_INLINE && rsig_can_be_inline(wr->opcode)) {
		for (int i = 0; i < wr->num_sge; i++)
			rsig_batch_append_inline(batch, inline_address(&wr->sg_list[i]),
						 wr->sg_list[i].length);
	} else {
		rsig_batch_set_sges(batch, wr->sg_list, wr->num_sge);
	}
}

/* The value travels in the request, and only an inline SGE is sure to hold a pointer to it. */
static bool gather_atomic_write(const struct ibv_send_wr *wr, __u64 *value)
{
	size_t filled = 0;

	if (!(wr->send_flags & IBV_SEND_INLINE))
		return false;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (sge->length > sizeof(*value) - filled)
			return false;
		if (sge->length)
			memcpy((void *)value + filled, inline_address(sge), sge->length);
		filled += sge->length;
	}
	return filled == sizeof(*value);
}

/* The device's opcodes have the values of libibverbs'. */
static void encode(struct rsig_batch *batch, const struct ibv_send_wr *wr)
{
	struct rsig_ib_send *request;

	request = rsig_batch_add(batch, wr->wr_id, (enum rsig_ib_opcode)wr->opcode, wr->send_flags);
	switch (wr->opcode) {
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_SEND_WITH_INV:
		request->message.imm_data = wr->imm_data;
		/* fall through */
	case IBV_WR_SEND:
		if (batch->qp_type == IBV_QPT_UD)
			rsig_batch_set_address(batch, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					       wr->wr.ud.remote_qkey);
		set_payload(batch, wr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		request->message.imm_data = wr->imm_data;
		/* fall through */
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_READ:
		request->message.remote_addr = wr->wr.rdma.remote_addr;
		request->message.rkey = wr->wr.rdma.rkey;
		set_payload(batch, wr);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		request->atomic.swap = wr->wr.atomic.swap;
		/* fall through */
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		request->atomic.remote_addr = wr->wr.atomic.remote_addr;
		request->atomic.rkey = wr->wr.atomic.rkey;
		request->atomic.compare_add = wr->wr.atomic.compare_add;
		set_payload(batch, wr);
		break;
	case IBV_WR_ATOMIC_WRITE:
		request->atomic.remote_addr = wr->wr.rdma.remote_addr;
		request->atomic.rkey = wr->wr.rdma.rkey;
		if (!gather_atomic_write(wr, &request->atomic.compare_add))
			rsig_batch_refuse_last(batch, EINVAL);
		break;
	case IBV_WR_LOCAL_INV:
		request->message.invalidate_rkey = wr->invalidate_rkey;
		break;
	case IBV_WR_BIND_MW:
		rsig_batch_set_bind(batch, wr->bind_mw.mw, wr->bind_mw.rkey,
				    &wr->bind_mw.bind_info);
		break;
	default:
		/* Also IBV_WR_FLUSH, for whose arguments struct ibv_send_wr has no place. */
		rsig_batch_refuse_last(batch, EINVAL);
	}
}

static int post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct rsig_qp *qp = to_rsig_qp(ibqp);
	struct rsig_batch *batch = &qp->batch;
	uint32_t queued;
	int err;

	pthread_mutex_lock(&qp->send_lock);
	rsig_batch_clear(batch);
	for (const struct ibv_send_wr *each = wr; each && !batch->err; each = each->next)
		encode(batch, each);
	/* The device's refusal is of an earlier request than ours. */
	err = rsig_batch_post(batch, false, &queued) ?: batch->err;
	pthread_mutex_unlock(&qp->send_lock);

	if (err && bad_wr) {
		while (queued--)
			wr = wr->next;
		*bad_wr = wr;
	}
	return err;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int err;

	/* Only a window of type 2 can be. */
	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return EINVAL;
	err = post_send(qp, &wr, NULL);
	if (!err)
		mw->rkey = wr.bind_mw.rkey;
	return err;
}

const struct verbs_context_ops rsig_send_ops = {
	.bind_mw	= bind_mw,
	.post_send	= post_send,
};
