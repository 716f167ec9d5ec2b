/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Create the best QP between minimum and preferred capabilities, on any device,
 * whether or not it keeps the promises of its attributes.
 */
#ifndef IB_QP_RANGE_H
#define IB_QP_RANGE_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

/* For the two calls below alone. */
struct ib_qp *__ib_create_qp_range(struct ib_pd *pd,
				   struct ib_qp_init_attr *attr,
				   const struct ib_qp_cap *min,
				   const char *caller);
int __rdma_create_qp_range(struct rdma_cm_id *id, struct ib_pd *pd,
			   struct ib_qp_init_attr *attr,
			   const struct ib_qp_cap *min,
			   int (*create)(struct rdma_cm_id *id, struct ib_pd *pd,
					 struct ib_qp_init_attr *attr),
			   void (*destroy)(struct rdma_cm_id *id));

/**
 * DOC: Example
 *
 * Say what you need in the minimum, and what you would like in ``cap``::
 *
 *	const struct ib_qp_cap min = {
 *		.max_send_wr = 32, .max_recv_wr = 32,
 *		.max_send_sge = 2, .max_recv_sge = 1,
 *	};
 *
 *	attr.cap = (struct ib_qp_cap){
 *		.max_send_wr = 512, .max_recv_wr = 256,
 *		.max_send_sge = U32_MAX, .max_recv_sge = 1,
 *	};
 *	qp = ib_create_qp_range(pd, &attr, &min);
 *
 * Size the CQs for the preferred depths, and post no more than they can take:
 * rxe and mlx5 round a depth up. An RDMA READ takes ``qp->max_read_sge`` SGEs,
 * which on some devices is less than ``max_send_sge``.
 *
 * On mlx5, depth and SGEs share one size. The search favours depth, so a ULP
 * that needs wide requests says so in the minimum. If a field cannot be met, a
 * dynamic debug message of ``rdma_rsig`` names it.
 */

/**
 * ib_create_qp_range() - create the best QP that the device really can
 * @pd: The protection domain that the QP belongs to.
 * @attr: As for ib_create_qp(), with the preferred capabilities in ``cap``.
 *	%U32_MAX asks for as much as possible. On success ``cap`` holds what the
 *	QP has, and on failure @attr is unchanged.
 * @min: The least that will do. With an SRQ, the receive fields of both are
 *	ignored.
 *
 * Where capabilities compete, the earlier field of &struct ib_qp_cap gets all
 * that it can while the later ones keep their minimum.
 *
 * As with ib_create_qp(), a device may round a capability up, even beyond the
 * preferred value, and the resulting ``max_send_wr`` includes the requests of
 * ``max_rdma_ctxs``. Unlike there, those are never cut short silently.
 *
 * A device that gives its exact limits through &struct ib_ext_ops, as rsig does,
 * is asked once. Another is asked again if it refuses with -EINVAL, -ENOMEM,
 * -E2BIG or -ENOSPC, or grants less than @min: at most 208 times in all, and for
 * one QP at a time. Destroy the result with ib_destroy_qp().
 *
 * Context: May sleep.
 * Return:
 * * the QP - on success; a failure is an ERR_PTR() of one of the following
 * * -EINVAL - @min is above the preferred value or the device's limit in some
 *   field, or ``max_rdma_ctxs`` is set and ``port_num`` is not a port
 * * any error of ib_create_qp() - the device's last answer. rsig's is for the
 *   size that it chose, so a smaller range may work after -ENOMEM, or if its
 *   MR pool exceeded ``max_mr``
 */
static inline struct ib_qp *ib_create_qp_range(struct ib_pd *pd,
					       struct ib_qp_init_attr *attr,
					       const struct ib_qp_cap *min)
{
	return __ib_create_qp_range(pd, attr, min, KBUILD_MODNAME);
}

/**
 * rdma_create_qp_range() - ib_create_qp_range() for an rdma_cm identifier
 * @id: An identifier that is bound to the device of @pd, and has no QP.
 * @pd: The protection domain that the QP belongs to.
 * @attr: As for ib_create_qp_range(). ``port_num`` is taken from @id.
 * @min: As for ib_create_qp_range().
 *
 * The QP is ``id->qp``, just as after rdma_create_qp(), and that stays NULL on
 * failure. Destroy it with rdma_destroy_qp().
 *
 * Context: May sleep. Nothing else may use @id meanwhile.
 * Return: 0, an error of ib_create_qp_range(), or -EINVAL if @id is unsuitable.
 */
static inline int rdma_create_qp_range(struct rdma_cm_id *id, struct ib_pd *pd,
				       struct ib_qp_init_attr *attr,
				       const struct ib_qp_cap *min)
{
	/* This way the caller depends on rdma_cm, and rdma_rsig does not. */
	return __rdma_create_qp_range(id, pd, attr, min, rdma_create_qp,
				      rdma_destroy_qp);
}

/**
 * DOC: How the QP is chosen
 *
 * 1. The preferred values are cut to the device's attributes. The send queue
 *    must also hold the requests of ``max_rdma_ctxs``: one for each, or three
 *    with signatures or on a device that registers memory for a READ. Inline
 *    data is cut to the exact limit (0 on rsig), or else to 4096 bytes or the
 *    minimum, whichever is more.
 * 2. That QP is asked for. With exact limits the answer is final, even -ENOMEM.
 * 3. If another device finds it too large, the minimum is asked for. If that
 *    fails too, its error is the result.
 * 4. Each field is raised in turn: ``max_send_wr``, ``max_recv_wr``,
 *    ``max_send_sge``, ``max_recv_sge``, ``max_inline_data``,
 *    ``max_rdma_ctxs``. It is tried at its highest, then at one less, and then
 *    bisected.
 * 5. If the last attempt failed, the best QP is created again. Should memory
 *    have run short meanwhile, the minimum is.
 *
 * So no single field of the result could be higher, provided that a device
 * which creates a QP would create a smaller one too. There are at most four
 * attempts, and for each field two more and one per bit of the difference
 * between its ends. A device that overstates both of its SGE limits by one
 * takes eight at most.
 */

#endif /* IB_QP_RANGE_H */
