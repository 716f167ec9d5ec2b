// SPDX-License-Identifier: GPL-2.0
/* Creating, modifying and destroying QPs. */

#include "qp.h"

#define UD_OPS	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPS	(UD_OPS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
		 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#define RC_OPS	(UC_OPS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
		 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE | \
		 IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_SEND_WITH_INV)

/* Returns none for a type that the device lacks. */
static uint64_t send_ops_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return RC_OPS;
	case IBV_QPT_UC:
		return UC_OPS;
	case IBV_QPT_UD:
		return UD_OPS;
	default:
		return 0;
	}
}

static int init_qp(struct rsig_qp *qp, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ib_uverbs_create_qp_resp resp = {};
	struct ibv_create_qp cmd = {};
	int err;

	if (!send_ops_of(attr->qp_type))
		return EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq)
		return EINVAL;
	err = ibv_cmd_create_qp(pd, &qp->verbs.qp, attr, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return err;
	err = rsig_batch_init(&qp->batch, &qp->verbs.qp, &attr->cap);
	if (err) {
		ibv_cmd_destroy_qp(&qp->verbs.qp);
		return err;
	}
	pthread_mutex_init(&qp->send_lock, NULL);
	return 0;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct rsig_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	return rsig_created(qp, init_qp(qp, pd, attr));
}

static int check_attr_ex(const struct ibv_qp_init_attr_ex *attr)
{
	uint64_t ops = send_ops_of(attr->qp_type);
	uint32_t mask = attr->comp_mask;

	if (!ops ||
	    !check_comp_mask(mask, IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
				   IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
	    (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags) ||
	    (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && !check_comp_mask(attr->send_ops_flags, ops)))
		return EOPNOTSUPP;
	return mask & IBV_QP_INIT_ATTR_PD && attr->pd ? 0 : EINVAL;
}

static void extend(struct ibv_qp *ibqp)
{
	struct verbs_qp *qp = &to_rsig_qp(ibqp)->verbs;

	qp->comp_mask |= VERBS_QP_EX;
	rsig_set_wr_ops(&qp->qp_ex);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr basic = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
	};
	int err = check_attr_ex(attr);
	struct ibv_qp *qp;

	if (err)
		return rsig_refuse(err);
	if (attr->pd->context != context)
		return rsig_refuse(EINVAL);
	qp = create_qp(attr->pd, &basic);
	if (!qp)
		return NULL;
	attr->cap = basic.cap;
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		extend(qp);
	return qp;
}

static int enable_pipelining(struct ibv_qp *qp)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, RSIG_IB_METHOD_ENABLE_PIPELINING, 1);

	fill_attr_in_obj(cmd, RSIG_IB_ATTR_PIPELINING_HANDLE, qp->handle);
	return execute_ioctl(qp->context, cmd);
}

/* libibverbs would not always come to our checks. */
static struct ibv_qp *create_on_any(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	return rsigdv_is_supported(context->device) ? create_qp_ex(context, attr) :
						      ibv_create_qp_ex(context, attr);
}

/* The QP is extended even if @attr asks for no operation of libibverbs'. */
static struct ibv_qp *create_for_keys(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr_ex extended = *attr;
	struct ibv_qp *qp;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		extended.send_ops_flags = 0;
	extended.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	qp = create_on_any(context, &extended);
	attr->cap = extended.cap;
	return qp;
}

struct ibv_qp *rsigdv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				const struct rsigdv_qp_init_attr *dv_attr)
{
	uint64_t mask = dv_attr ? dv_attr->comp_mask : 0;
	uint64_t ops = mask & RSIGDV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS ? dv_attr->send_ops_flags : 0;
	uint32_t flags = 0;
	struct ibv_qp *qp;
	int err;

	if (mask & RSIGDV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS)
		flags = dv_attr->create_flags;
	if (!check_comp_mask(mask, RSIGDV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS |
				   RSIGDV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) ||
	    !check_comp_mask(ops, RSIGDV_QP_EX_WITH_MKEY_CONFIGURE) ||
	    !check_comp_mask(flags, RSIGDV_QP_CREATE_SIG_PIPELINING) ||
	    ((ops || flags) && attr->qp_type != IBV_QPT_RC) ||
	    (flags && !rsigdv_is_supported(context->device)))
		return rsig_refuse(EOPNOTSUPP);

	qp = ops || flags ? create_for_keys(context, attr) : create_on_any(context, attr);
	err = qp && flags ? enable_pipelining(qp) : 0;
	if (!err)
		return qp;
	ibv_destroy_qp(qp);
	return rsig_refuse(err);
}

struct rsigdv_qp_ex *rsigdv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex *qp)
{
	if (!qp || qp->qp_base.qp_type != IBV_QPT_RC)
		return rsig_refuse(EOPNOTSUPP);
	return rsig_handle_of(qp);
}

int rsigdv_qp_cancel_posted_send_wrs(struct rsigdv_qp_ex *dv, uint64_t wr_id)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, RSIG_IB_METHOD_CANCEL_SENDS, 3);
	struct ibv_qp *qp = &rsig_qp_of_handle(dv)->qp_base;
	uint32_t cancelled = 0;
	int err;

	if (!rsigdv_is_supported(qp->context->device))
		return -EOPNOTSUPP;
	fill_attr_in_obj(cmd, RSIG_IB_ATTR_PIPELINING_HANDLE, qp->handle);
	fill_attr_in_uint64(cmd, RSIG_IB_ATTR_PIPELINING_WR_ID, wr_id);
	fill_attr_out_ptr(cmd, RSIG_IB_ATTR_PIPELINING_CANCELLED, &cancelled);
	err = execute_ioctl(qp->context, cmd);
	return err ? -err : (int)cancelled;
}

static int query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd = {};

	return ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};

	return ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd));
}

static int destroy_qp(struct ibv_qp *ibqp)
{
	struct rsig_qp *qp = to_rsig_qp(ibqp);
	int err = ibv_cmd_destroy_qp(ibqp);

	if (err)
		return err;
	rsig_batch_free(&qp->batch);
	pthread_mutex_destroy(&qp->send_lock);
	free(qp);
	return 0;
}

const struct verbs_context_ops rsig_qp_ops = {
	.attach_mcast	= ibv_cmd_attach_mcast,
	.create_qp	= create_qp,
	.create_qp_ex	= create_qp_ex,
	.destroy_qp	= destroy_qp,
	.detach_mcast	= ibv_cmd_detach_mcast,
	.modify_qp	= modify_qp,
	.query_qp	= query_qp,
};
