// SPDX-License-Identifier: GPL-2.0
/*
 * A provider that is not rsig registers &struct ib_ext_ops, and the verbs reach
 * its hooks. Loading the module runs the checks, and fails if one does.
 */
#include <linux/module.h>
#include <rdma/ib_ext_ops.h>
#include <rdma/ib_qp_range.h>

#define ADVERTISED_WRS	1000
#define TRUE_SEND_WRS	600
#define TRUE_INLINE	44

struct stub_device {
	struct ib_device device;
};

struct stub_counter {
	struct ib_mr_counter counter;
	u32 flags;
	struct ib_mr *mr;
	struct ib_mr_counts threshold;
	struct ib_cqe *cqe;
};

static int failures;
static int qp_attempts;
static int counters;

#define check(condition)						\
	do {								\
		if (!(condition)) {					\
			pr_err("ext_ops: not so: %s\n", #condition);	\
			failures++;					\
		}							\
	} while (0)

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	attr->max_qp_wr = ADVERTISED_WRS;
	attr->max_send_sge = 4;
	attr->max_recv_sge = 4;
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_DOWN;
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port,
			      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_RAW_PACKET;
	return 0;
}

static int pd_needs_nothing(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	return 0;
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	return 0;
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	qp_attempts++;
	qp->qp_num = 2;
	if (attr->cap.max_send_wr > TRUE_SEND_WRS || attr->cap.max_inline_data > TRUE_INLINE)
		return -EINVAL;
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	return 0;
}

static const struct ib_device_ops operations = {
	.owner = THIS_MODULE,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.alloc_pd = pd_needs_nothing,
	.dealloc_pd = pd_needs_nothing,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.size_ib_pd = sizeof(struct ib_pd),
	.size_ib_cq = sizeof(struct ib_cq),
	.size_ib_qp = sizeof(struct ib_qp),
};

static void query_qp_cap(struct ib_device *device, const struct ib_qp_init_attr *attr,
			 struct ib_qp_cap *most)
{
	check(attr->qp_type == IB_QPT_RC && most->max_send_wr == ADVERTISED_WRS);
	most->max_send_wr = TRUE_SEND_WRS;
	most->max_inline_data = TRUE_INLINE;
}

static struct stub_counter *to_stub(struct ib_mr_counter *counter)
{
	return container_of(counter, struct stub_counter, counter);
}

static struct ib_mr_counter *create_counter(struct ib_cq *cq, u32 flags)
{
	struct stub_counter *stub = kzalloc_obj(*stub);

	if (!stub)
		return ERR_PTR(-ENOMEM);
	stub->flags = flags;
	counters++;
	return &stub->counter;
}

static void destroy_counter(struct ib_mr_counter *counter)
{
	counters--;
	kfree(to_stub(counter));
}

static int bind_counter(struct ib_mr_counter *counter, struct ib_mr *mr)
{
	to_stub(counter)->mr = mr;
	return 0;
}

static int unbind_counter(struct ib_mr_counter *counter, struct ib_mr *mr)
{
	return xchg(&to_stub(counter)->mr, NULL) == mr ? 0 : -ENOENT;
}

static void read_counter(struct ib_mr_counter *counter, struct ib_mr_counts *counts)
{
	*counts = to_stub(counter)->threshold;
}

static int arm_counter(struct ib_mr_counter *counter, const struct ib_mr_counts *threshold,
		       struct ib_cqe *cqe)
{
	to_stub(counter)->threshold = *threshold;
	to_stub(counter)->cqe = cqe;
	return 0;
}

static const struct ib_ext_ops hooks = {
	.query_qp_cap = query_qp_cap,
	.create_mr_counter = create_counter,
	.destroy_mr_counter = destroy_counter,
	.bind_mr_counter = bind_counter,
	.unbind_mr_counter = unbind_counter,
	.read_mr_counter = read_counter,
	.arm_mr_counter = arm_counter,
};

static void check_registration(struct ib_device *device)
{
	static const struct ib_ext_ops only_create = { .create_mr_counter = create_counter };
	static const struct ib_ext_ops only_read = { .read_mr_counter = read_counter };

	check(ib_set_device_ext_ops(device, NULL) == -EINVAL);
	check(ib_set_device_ext_ops(device, &only_create) == -EINVAL);
	check(ib_set_device_ext_ops(device, &only_read) == -EINVAL);
	check(ib_set_device_ext_ops(device, &hooks) == 0);
	check(ib_set_device_ext_ops(device, &hooks) == -EBUSY);
}

/* Either way the QP is the best; the hook saves the search. */
static void check_qp_range(struct ib_pd *pd, struct ib_cq *cq, bool hooked)
{
	const struct ib_qp_cap min = { .max_send_wr = 1 };
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = U32_MAX, .max_recv_wr = U32_MAX,
			 .max_inline_data = U32_MAX },
	};
	struct ib_qp *qp;

	qp_attempts = 0;
	qp = ib_create_qp_range(pd, &attr, &min);
	check(!IS_ERR(qp));
	if (IS_ERR(qp))
		return;
	check(attr.cap.max_send_wr == TRUE_SEND_WRS && attr.cap.max_recv_wr == ADVERTISED_WRS);
	check(attr.cap.max_inline_data == TRUE_INLINE);
	check((qp_attempts == 1) == hooked);
	ib_destroy_qp(qp);
}

static void check_counter(struct ib_cq *cq, bool hooked)
{
	static struct ib_mr own, foreign;
	const struct ib_mr_counter_init_attr attr = { .cq = cq, .flags = IB_MR_COUNT_WRITES };
	const struct ib_mr_counts threshold = { .bytes = 7 };
	struct ib_mr_counter *counter = ib_create_mr_counter(cq->device, &attr);
	struct ib_mr_counts counts = {};
	struct ib_cqe cqe;

	check(PTR_ERR_OR_ZERO(counter) == (hooked ? 0 : -EOPNOTSUPP));
	if (IS_ERR(counter))
		return;
	check(counters == 1 && to_stub(counter)->flags == IB_MR_COUNT_WRITES);
	check(counter->device == cq->device && counter->cq == cq);
	check(ib_destroy_cq_user(cq, NULL) == -EBUSY);

	own.device = cq->device;
	check(ib_bind_mr_counter(counter, &foreign) == -EINVAL && !to_stub(counter)->mr);
	check(ib_bind_mr_counter(counter, &own) == 0 && to_stub(counter)->mr == &own);
	check(ib_unbind_mr_counter(counter, &own) == 0);
	check(ib_unbind_mr_counter(counter, &own) == -ENOENT);

	check(ib_arm_mr_counter(counter, &threshold, &cqe) == 0 && to_stub(counter)->cqe == &cqe);
	ib_read_mr_counter(counter, &counts);
	check(counts.bytes == threshold.bytes);

	ib_destroy_mr_counter(counter);
	check(counters == 0);
}

static int check_verbs(struct ib_device *device, bool hooked)
{
	const struct ib_cq_init_attr attr = { .cqe = 1 };
	struct ib_pd *pd = ib_alloc_pd(device, 0);
	struct ib_cq *cq;

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	cq = ib_create_cq(device, NULL, NULL, NULL, &attr);
	if (!IS_ERR(cq)) {
		check_qp_range(pd, cq, hooked);
		check_counter(cq, hooked);
		check(ib_destroy_cq_user(cq, NULL) == 0);
	}
	ib_dealloc_pd(pd);
	return PTR_ERR_OR_ZERO(cq);
}

static int check_device(bool hooked)
{
	struct stub_device *stub = ib_alloc_device(stub_device, device);
	int err;

	if (!stub)
		return -ENOMEM;
	stub->device.node_type = RDMA_NODE_IB_CA;
	stub->device.phys_port_cnt = 1;
	ib_set_device_ops(&stub->device, &operations);
	if (hooked)
		check_registration(&stub->device);
	err = ib_register_device(&stub->device, "stub%d", NULL);
	if (!err) {
		err = check_verbs(&stub->device, hooked);
		ib_unregister_device(&stub->device);
	}
	ib_dealloc_device(&stub->device);
	return err;
}

static int __init ext_ops_init(void)
{
	/* The second device shows that the first one's hooks went with it. */
	return check_device(true) ?: check_device(false) ?: failures ? -EINVAL : 0;
}

static void __exit ext_ops_exit(void)
{
}

module_init(ext_ops_init);
module_exit(ext_ops_exit);
MODULE_DESCRIPTION("Tests of struct ib_ext_ops, on a device that is not rsig");
MODULE_LICENSE("GPL");
