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
#define SIG_DESCRIPTORS	8
#define CANCELLED	3
#define T10_FORMATS	(BIT(IB_SIG_FORMAT_T10_CRC) | BIT(IB_SIG_FORMAT_T10_CSUM))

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

struct stub_mr {
	struct ib_mr mr;
	/* What set_sig_attrs() has given since the MR was mapped. */
	struct ib_sig_attrs_ex attrs;
};

static const struct ib_sig_bad_block wide_error = {
	.field = IB_SIG_FIELD_STORAGE_TAG,
	.key = 0x4711,
	.expected = 0x0123456789ab,
	.actual = 0xba9876543210,
	.offset = 4112,
};

static struct ib_qp *pipelined_qp;
static u64 cancelled_id;
static int attrs_result;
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
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_INTEGRITY_HANDOVER;
	attr->max_pi_fast_reg_page_list_len = SIG_DESCRIPTORS;
	attr->max_mr_size = U64_MAX;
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

static struct stub_mr *to_stub_mr(struct ib_mr *mr)
{
	return container_of(mr, struct stub_mr, mr);
}

static struct ib_mr *alloc_mr_integrity(struct ib_pd *pd, u32 data_entries, u32 meta_entries)
{
	struct stub_mr *stub = kzalloc_obj(*stub);

	return stub ? &stub->mr : ERR_PTR(-ENOMEM);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	kfree(to_stub_mr(mr));
	return 0;
}

static int map_mr_sg_pi(struct ib_mr *mr, struct scatterlist *data, int data_nents,
			unsigned int *data_offset, struct scatterlist *meta, int meta_nents,
			unsigned int *meta_offset)
{
	to_stub_mr(mr)->attrs = (struct ib_sig_attrs_ex){};
	mr->length = sg_dma_len(data);
	return 0;
}

static int check_mr_status(struct ib_mr *mr, u32 check_mask, struct ib_mr_status *status)
{
	status->fail_status = IB_MR_CHECK_SIG_STATUS;
	status->sig_err = (struct ib_sig_err){
		.err_type = IB_SIG_BAD_REFTAG,
		.expected = 1,
		.actual = 2,
		.sig_err_offset = 520,
		.key = 3,
	};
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
	.alloc_mr_integrity = alloc_mr_integrity,
	.dereg_mr = dereg_mr,
	.map_mr_sg_pi = map_mr_sg_pi,
	.check_mr_status = check_mr_status,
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

static void query_sig_caps(struct ib_device *device, struct ib_sig_caps *caps)
{
	check(caps->formats == T10_FORMATS && !caps->features && !caps->max_meta_size);
	caps->formats |= BIT(IB_SIG_FORMAT_NVME_64);
	caps->features = IB_SIG_CAP_PIPELINING;
}

static int set_sig_attrs(struct ib_mr *mr, const struct ib_sig_attrs_ex *attrs)
{
	to_stub_mr(mr)->attrs = *attrs;
	return attrs_result;
}

static int check_sig_mr(struct ib_mr *mr, struct ib_sig_bad_block *bad)
{
	*bad = wide_error;
	return -EILSEQ;
}

static int enable_sig_pipelining(struct ib_qp *qp)
{
	pipelined_qp = qp;
	return 0;
}

static int cancel_posted_send_wrs(struct ib_qp *qp, u64 wr_id)
{
	cancelled_id = wr_id;
	return qp == pipelined_qp ? CANCELLED : -EINVAL;
}

static const struct ib_ext_ops hooks = {
	.query_qp_cap = query_qp_cap,
	.create_mr_counter = create_counter,
	.destroy_mr_counter = destroy_counter,
	.bind_mr_counter = bind_counter,
	.unbind_mr_counter = unbind_counter,
	.read_mr_counter = read_counter,
	.arm_mr_counter = arm_counter,
	.query_sig_caps = query_sig_caps,
	.set_sig_attrs = set_sig_attrs,
	.check_sig_mr = check_sig_mr,
	.enable_sig_pipelining = enable_sig_pipelining,
	.cancel_posted_send_wrs = cancel_posted_send_wrs,
};

/* Each proper part of the hooks for formats, and of those for pipelining. */
static void check_partial_hooks(struct ib_device *device)
{
	static struct ib_ext_ops some;

	for (int part = 1; part < 7; part++) {
		some = hooks;
		some.query_sig_caps = part & 1 ? query_sig_caps : NULL;
		some.set_sig_attrs = part & 2 ? set_sig_attrs : NULL;
		some.check_sig_mr = part & 4 ? check_sig_mr : NULL;
		check(ib_set_device_ext_ops(device, &some) == -EINVAL);
	}
	for (int part = 1; part < 3; part++) {
		some = hooks;
		some.enable_sig_pipelining = part & 1 ? enable_sig_pipelining : NULL;
		some.cancel_posted_send_wrs = part & 2 ? cancel_posted_send_wrs : NULL;
		check(ib_set_device_ext_ops(device, &some) == -EINVAL);
	}
}

static void check_registration(struct ib_device *device)
{
	static const struct ib_ext_ops only_create = { .create_mr_counter = create_counter };
	static const struct ib_ext_ops only_read = { .read_mr_counter = read_counter };

	check(ib_set_device_ext_ops(device, NULL) == -EINVAL);
	check(ib_set_device_ext_ops(device, &only_create) == -EINVAL);
	check(ib_set_device_ext_ops(device, &only_read) == -EINVAL);
	check_partial_hooks(device);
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

static void check_sig_caps(struct ib_device *device, bool hooked)
{
	struct ib_sig_caps caps;

	check(ib_query_sig_caps(device, 0, &caps) == 0);
	check(caps.formats == (T10_FORMATS | (hooked ? BIT(IB_SIG_FORMAT_NVME_64) : 0)));
	check(caps.block_sizes == (IB_SIG_BLOCK_512 | IB_SIG_BLOCK_520 | IB_SIG_BLOCK_4096 |
				   IB_SIG_BLOCK_4160));
	check(caps.features == (hooked ? IB_SIG_CAP_PIPELINING : 0));
	check(caps.max_reg_descriptors == SIG_DESCRIPTORS);
	check(caps.qp_create_flags == IB_QP_CREATE_INTEGRITY_EN);
}

/* Inserts tuples into two blocks, which nothing ever reads. */
static int hand_over(struct ib_sig_handover_wr *wr, struct ib_mr *mr, u32 format)
{
	const struct ib_sig_attrs_ex attrs = {
		.wire = { .format = format, .flags = IB_SIG_REF_REMAP, .block_size = 512,
			  .ref_tag = 0x500000007, .check = IB_SIG_CHECK_ALL },
	};
	struct scatterlist entry;

	sg_init_table(&entry, 1);
	sg_dma_len(&entry) = 2 * 512;
	return ib_prep_sig_handover_ex(wr, mr, &attrs, &entry, 1, NULL, 0, 0);
}

static void check_hooked_formats(struct ib_mr *mr)
{
	const struct ib_sig_domain_ex *given = &to_stub_mr(mr)->attrs.wire;
	struct ib_sig_bad_block bad = {};
	struct ib_sig_handover_wr wr = {};
	u32 key;

	check(hand_over(&wr, mr, IB_SIG_FORMAT_NVME_64) == 0 && wr.wire_length == 2 * 528);
	check(given->format == IB_SIG_FORMAT_NVME_64 && given->ref_tag == 0x500000007);
	check(ib_check_sig_mr(mr, &bad) == -EILSEQ && !memcmp(&bad, &wide_error, sizeof(bad)));

	check(hand_over(&wr, mr, IB_SIG_FORMAT_CRC32) == -EOPNOTSUPP);
	check(given->format != IB_SIG_FORMAT_CRC32);

	key = mr->rkey;
	attrs_result = -EBUSY;
	check(hand_over(&wr, mr, IB_SIG_FORMAT_NVME_64) == -EBUSY && mr->rkey == key);
	attrs_result = 0;
}

/* A provider without the hooks, such as mlx5, sees only what the core has. */
static void check_core_formats(struct ib_mr *mr)
{
	const struct ib_t10_dif_domain *dif = &mr->sig_attrs->wire.sig.dif;
	struct ib_sig_bad_block bad = {};
	struct ib_sig_handover_wr wr = {};

	check(hand_over(&wr, mr, IB_SIG_FORMAT_NVME_64) == -EOPNOTSUPP);
	check(hand_over(&wr, mr, IB_SIG_FORMAT_T10_CSUM) == 0 && wr.wire_length == 2 * 520);
	check(mr->sig_attrs->mem.sig_type == IB_SIG_TYPE_NONE && mr->sig_attrs->check_mask == 0xff);
	check(dif->bg_type == IB_T10DIF_CSUM && dif->pi_interval == 512 && !dif->bg);
	check(dif->ref_tag == 7 && dif->ref_remap && dif->apptag_check_mask == U16_MAX);

	check(ib_check_sig_mr(mr, &bad) == -EILSEQ && bad.field == IB_SIG_FIELD_REF_TAG);
	check(bad.expected == 1 && bad.actual == 2 && bad.offset == 520 && bad.key == 3);
}

static void check_formats(struct ib_pd *pd, bool hooked)
{
	const struct ib_mr_init_attr attr = { SIG_DESCRIPTORS, IB_MR_SIGNATURE_EN };
	struct ib_mr *mr = ib_create_mr(pd, &attr);

	check(!IS_ERR(mr));
	if (IS_ERR(mr))
		return;
	if (hooked)
		check_hooked_formats(mr);
	else
		check_core_formats(mr);
	check(ib_destroy_mr(mr) == 0);
}

static void check_pipelining(struct ib_pd *pd, struct ib_cq *cq, bool hooked)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.create_flags = IB_QP_CREATE_INTEGRITY_EN,
		.send_cq = cq,
		.recv_cq = cq,
	};
	struct ib_qp *qp = ib_create_qp(pd, &attr);

	check(!IS_ERR(qp));
	if (IS_ERR(qp))
		return;
	pipelined_qp = NULL;
	cancelled_id = 0;
	check(ib_enable_sig_pipelining(qp) == (hooked ? 0 : -EOPNOTSUPP));
	check(ib_cancel_posted_send_wrs(qp, U64_MAX) == (hooked ? CANCELLED : -EOPNOTSUPP));
	check(cancelled_id == (hooked ? U64_MAX : 0));
	ib_destroy_qp(qp);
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
		check_sig_caps(device, hooked);
		check_formats(pd, hooked);
		check_pipelining(pd, cq, hooked);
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
