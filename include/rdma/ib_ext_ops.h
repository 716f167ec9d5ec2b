/* SPDX-License-Identifier: GPL-2.0 */
/* For providers: the hooks that &struct ib_device_ops lacks. */
#ifndef IB_EXT_OPS_H
#define IB_EXT_OPS_H

#include <rdma/ib_mr_counter.h>
#include <rdma/ib_sig_format.h>
#include <rdma/ib_sig_pipeline.h>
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
 * @query_sig_caps: Corrects the formats, block sizes, features and metadata size
 *	in ``caps``, which holds what &struct ib_sig_attrs can ask of mlx5.
 * @set_sig_attrs: Gives the formats for an integrity MR's next handover, in place
 *	of ``sig_attrs``, until the MR is mapped again. They are within the
 *	device's capabilities, and are not used after the call.
 * @check_sig_mr: As ib_check_sig_mr(), for an integrity MR of the device.
 * @enable_sig_pipelining: As ib_enable_sig_pipelining().
 * @cancel_posted_send_wrs: As ib_cancel_posted_send_wrs().
 *
 * Any hook may be NULL, but those for counters come all together, as do the three
 * for formats and the two for pipelining. Each is called in the context that its
 * verb allows.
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

	void (*query_sig_caps)(struct ib_device *device, struct ib_sig_caps *caps);
	int (*set_sig_attrs)(struct ib_mr *mr, const struct ib_sig_attrs_ex *attrs);
	int (*check_sig_mr)(struct ib_mr *mr, struct ib_sig_bad_block *bad);

	int (*enable_sig_pipelining)(struct ib_qp *qp);
	int (*cancel_posted_send_wrs)(struct ib_qp *qp, u64 wr_id);
};

/**
 * ib_set_device_ext_ops() - give a device its hooks
 * @device: A device from ib_alloc_device() that is not yet registered.
 * @ops: The hooks, which must outlive the device. Nothing needs undoing.
 *
 * Context: May sleep.
 * Return:
 * * 0 - on success
 * * -EINVAL - @ops is NULL, or has only some hooks of a group
 * * -EBUSY - the device has its hooks already
 * * -ENOMEM - there is no memory
 */
int ib_set_device_ext_ops(struct ib_device *device,
			  const struct ib_ext_ops *ops);

#endif /* IB_EXT_OPS_H */
