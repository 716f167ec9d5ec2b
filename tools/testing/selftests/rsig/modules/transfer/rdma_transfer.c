// SPDX-License-Identifier: GPL-2.0
/*
 * Passes a test's bytes through a signature MR, to or from a plain MR on another
 * device. The devices must not be removed meanwhile. In debugfs:
 *
 *   mem/, wire/	a file for each field of the two domains
 *   data, meta		the signature MR's lists, with data_length and meta_length
 *   peer		the plain MR, of which wire_length bytes were moved
 *   mr_flags		what to add to IB_MR_SIGNATURE_EN
 *   run		1 makes an RDMA WRITE and 0 a READ; a bad block gives EILSEQ
 *   bad/		a file for each field of that block's report
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <rdma/ib_sig_format.h>

#include "loopback.c"

#define PORT		1
#define BUFFER_SIZE	SZ_64K

enum { NEAR, FAR, ENDS };
enum { DATA, META, LISTS };

static char *netdevs[ENDS] = { "", "" };
module_param_array(netdevs, charp, NULL, 0);
MODULE_PARM_DESC(netdevs, "The netdevs of the signature MR's device and of the plain MR's");

static struct loopback ends[ENDS];
static struct dentry *folder;
static DEFINE_MUTEX(running);

static struct ib_sig_attrs_ex attrs;
static struct debugfs_blob_wrapper lists[LISTS], peer;
static u32 lengths[LISTS], wire_length, mr_flags;
static struct ib_sig_bad_block bad;

static int move(struct ib_mr *mr, struct scatterlist *sg, const int *nents, bool outgoing)
{
	struct ib_sig_handover_wr handover;
	struct ib_sge sge;
	struct ib_rdma_wr rdma = {
		.wr.opcode = outgoing ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
		.wr.sg_list = &sge,
		.wr.num_sge = 1,
		.remote_addr = ends[FAR].peer_mr->iova,
		.rkey = ends[FAR].peer_mr->rkey,
	};
	int err;

	err = ib_prep_sig_handover_ex(&handover, mr, &attrs, &sg[DATA], nents[DATA],
				      &sg[META], nents[META],
				      outgoing ? 0 : IB_ACCESS_LOCAL_WRITE | IB_SIG_INCOMING);
	if (err)
		return err;
	wire_length = handover.wire_length;
	if (wire_length > BUFFER_SIZE)
		return -EFBIG;

	sge = (struct ib_sge){ handover.iova, wire_length, handover.reg.key };
	handover.reg.wr.next = &rdma.wr;
	return loopback_run(ends[NEAR].local, &handover.reg.wr, &rdma.wr) ?:
	       ib_check_sig_mr(mr, &bad);
}

static int run(void *unused, u64 outgoing)
{
	struct ib_mr_init_attr init = {
		.max_reg_descriptors = 1,
		.flags = IB_MR_SIGNATURE_EN | mr_flags,
		.max_wire_length = BUFFER_SIZE,
	};
	struct ib_pd *pd = ends[NEAR].pd;
	struct scatterlist sg[LISTS];
	int nents[LISTS] = {};
	struct ib_mr *mr;
	int err;

	guard(mutex)(&running);
	mr = ib_create_mr(pd, &init);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	for (int i = 0; i < LISTS; i++) {
		sg_init_one(&sg[i], lists[i].data, min(lengths[i], BUFFER_SIZE));
		if (sg[i].length)
			nents[i] = ib_sig_dma_map_sg(pd->device, init.flags, &sg[i], 1,
						     DMA_BIDIRECTIONAL);
	}

	err = move(mr, sg, nents, outgoing);

	ib_destroy_mr(mr);
	for (int i = 0; i < LISTS; i++) {
		if (nents[i])
			ib_sig_dma_unmap_sg(pd->device, init.flags, &sg[i], 1, DMA_BIDIRECTIONAL);
	}
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(run_fops, NULL, run, "%llu\n");

static void publish_domain(const char *name, struct ib_sig_domain_ex *domain)
{
	struct dentry *dir = debugfs_create_dir(name, folder);

	debugfs_create_u32("format", 0600, dir, &domain->format);
	debugfs_create_u32("flags", 0600, dir, &domain->flags);
	debugfs_create_u32("block_size", 0600, dir, &domain->block_size);
	debugfs_create_u16("meta_size", 0600, dir, &domain->meta_size);
	debugfs_create_u16("app_tag", 0600, dir, &domain->app_tag);
	debugfs_create_u8("storage_tag_bits", 0600, dir, &domain->storage_tag_bits);
	debugfs_create_u64("storage_tag", 0600, dir, &domain->storage_tag);
	debugfs_create_u64("ref_tag", 0600, dir, &domain->ref_tag);
	domain->check = IB_SIG_CHECK_ALL;
}

static void publish(void)
{
	struct dentry *report;

	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	publish_domain("mem", &attrs.mem);
	publish_domain("wire", &attrs.wire);
	debugfs_create_blob("data", 0600, folder, &lists[DATA]);
	debugfs_create_blob("meta", 0600, folder, &lists[META]);
	debugfs_create_blob("peer", 0600, folder, &peer);
	debugfs_create_u32("data_length", 0600, folder, &lengths[DATA]);
	debugfs_create_u32("meta_length", 0600, folder, &lengths[META]);
	debugfs_create_u32("wire_length", 0400, folder, &wire_length);
	debugfs_create_u32("mr_flags", 0600, folder, &mr_flags);
	debugfs_create_file_unsafe("run", 0200, folder, NULL, &run_fops);

	report = debugfs_create_dir("bad", folder);
	debugfs_create_u32("field", 0400, report, &bad.field);
	debugfs_create_u64("expected", 0400, report, &bad.expected);
	debugfs_create_u64("actual", 0400, report, &bad.actual);
	debugfs_create_u64("offset", 0400, report, &bad.offset);
}

static int open_end(int end)
{
	struct net_device *netdev = dev_get_by_name(&init_net, netdevs[end]);
	struct ib_device *device;
	int err;

	if (!netdev)
		return -ENODEV;
	device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
	dev_put(netdev);
	if (!device)
		return -ENODEV;
	err = loopback_open(&ends[end], device, PORT, peer.data, BUFFER_SIZE);
	ib_device_put(device);
	return err;
}

static int redirect(struct ib_qp *qp, struct ib_qp *to)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };

	return ib_modify_qp(qp, &attr, IB_QP_STATE) ?: loopback_connect(qp, to, PORT, 1);
}

static int __init transfer_init(void)
{
	u8 *memory = kcalloc(LISTS + 1, BUFFER_SIZE, GFP_KERNEL);
	int err;

	if (!memory)
		return -ENOMEM;
	peer = (struct debugfs_blob_wrapper){ memory, BUFFER_SIZE };
	for (int i = 0; i < LISTS; i++)
		lists[i] = (typeof(peer)){ memory + (1 + i) * BUFFER_SIZE, BUFFER_SIZE };

	err = open_end(NEAR);
	if (err)
		goto free_memory;
	err = open_end(FAR);
	if (err)
		goto close_near;
	err = redirect(ends[NEAR].local, ends[FAR].peer) ?:
	      redirect(ends[FAR].peer, ends[NEAR].local);
	if (err)
		goto close_far;
	publish();
	return 0;

close_far:
	loopback_close(&ends[FAR]);
close_near:
	loopback_close(&ends[NEAR]);
free_memory:
	kfree(memory);
	return err;
}
module_init(transfer_init);

static void __exit transfer_exit(void)
{
	debugfs_remove(folder);
	loopback_close(&ends[FAR]);
	loopback_close(&ends[NEAR]);
	kfree(peer.data);
}
module_exit(transfer_exit);

MODULE_DESCRIPTION("Passes a test's bytes through a signature MR and an RDMA transfer");
MODULE_LICENSE("GPL");
