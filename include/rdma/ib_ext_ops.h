/* SPDX-License-Identifier: GPL-2.0 */
/* For providers: the hooks that &struct ib_device_ops lacks. */
#ifndef IB_EXT_OPS_H
#define IB_EXT_OPS_H

#include <rdma/ib_mr_counter.h>
#include <rdma/ib_verbs.h>

/**
 * struct ib_mr_counter - the start of a provider's MR counter
 * @device: Its device.
 * @cq: Where its thresholds complete.
 * @ops: The hooks of @device.
 *
 * The midlayer fills it in. Consumers only ever point at it.
 */
struct ib_mr_counter {
	struct ib_device	*device;
	struct ib_cq		*cq;
	const struct ib_ext_ops	*ops;
};

/**
 * struct ib_ext_ops - a provider's hooks for the verbs that Linux lacks
 * @query_qp_cap: Corrects ``most``, which holds the device's attributes, to the
 *	largest QP of the type and flags in ``attr`` that can really be had. The
 *	pointers in ``attr`` are only to be compared with NULL. With this hook,
 *	ib_create_qp_range() asks for one QP and does not search.
 * @create_mr_counter: Allocates a counter, or returns an ERR_PTR(). The CQ is
 *	the device's and outlives it. The flags are known ones, and not none.
 * @destroy_mr_counter: As ib_destroy_mr_counter().
 * @bind_mr_counter: As ib_bind_mr_counter(), for an MR of the device.
 * @unbind_mr_counter: As ib_unbind_mr_counter(), for an MR of the device.
 * @read_mr_counter: As ib_read_mr_counter().
 * @arm_mr_counter: As ib_arm_mr_counter().
 *
 * Any hook may be NULL, but those for counters come all together. Each is called
 * in the context that its verb allows.
 */
struct ib_ext_ops {
	void (*query_qp_cap)(struct ib_device *device,
			     const struct ib_qp_init_attr *attr,
			     struct ib_qp_cap *most);

	struct ib_mr_counter *(*create_mr_counter)(struct ib_cq *cq, u32 flags);
	void (*destroy_mr_counter)(struct ib_mr_counter *counter);
	int (*bind_mr_counter)(struct ib_mr_counter *counter, struct ib_mr *mr);
	int (*unbind_mr_counter)(struct ib_mr_counter *counter, struct ib_mr *mr);
	void (*read_mr_counter)(struct ib_mr_counter *counter,
				struct ib_mr_counts *counts);
	int (*arm_mr_counter)(struct ib_mr_counter *counter,
			      const struct ib_mr_counts *threshold,
			      struct ib_cqe *cqe);
};

/**
 * ib_set_device_ext_ops() - give a device its hooks
 * @device: A device from ib_alloc_device() that is not yet registered.
 * @ops: The hooks, which must outlive the device. Nothing needs undoing.
 *
 * Context: May sleep.
 * Return:
 * * 0 - on success
 * * -EINVAL - @ops is NULL, or has only some of the hooks for counters
 * * -EBUSY - the device has its hooks already
 * * -ENOMEM - there is no memory
 */
int ib_set_device_ext_ops(struct ib_device *device,
			  const struct ib_ext_ops *ops);

#endif /* IB_EXT_OPS_H */
