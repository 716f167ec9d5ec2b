// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA READ with no ACK message:	modprobe ib_mr_counter_sample reader=rxe0
 *
 * An owner exposes several transfers of several arrays each, and a reader fetches
 * them all at once over one QP. Each transfer has a counter. The moment that it
 * fires, the owner overwrites that transfer's arrays. Loading fails if the reader
 * gets a wrong byte.
 *
 * In "make vm", with an rxe reader and 5% loss:
 *
 *	modprobe -a rdma_rsig rdma_rxe
 *	ip netns add far
 *	ip link add near0 up mtu 9000 type veth peer name far0 mtu 9000 netns far
 *	ip address add 192.0.2.1/24 dev near0
 *	ip -netns far address add 192.0.2.2/24 dev far0
 *	ip -netns far link set far0 up
 *	rdma link add rsig0 type rsig netdev near0
 *	ip netns exec far rdma link add rxe0 type rxe netdev far0
 *	tc qdisc add dev near0 root netem loss 5%
 *	modprobe ib_mr_counter_sample reader=rxe0 transfers=4 arrays=8 kib=16
 *
 * That takes some seconds, since rxe waits for a timeout after a loss.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/jhash.h>
#include <linux/module.h>
#include <rdma/ib_mr_counter.h>
#include <rdma/ib_sig.h>

#include "side.h"

#define MAX_ARRAYS	1024
/* No count is delayed if no READ is longer. */
#define MAX_KIB		1024
#define PATIENCE	(60 * HZ)

static char *owner_name = "rsig0";
module_param_named(owner, owner_name, charp, 0444);
MODULE_PARM_DESC(owner, "RDMA device that exposes the arrays (default: rsig0)");

static char *reader_name = "rsig0";
module_param_named(reader, reader_name, charp, 0444);
MODULE_PARM_DESC(reader, "RDMA device that reads them (default: rsig0)");

static uint transfer_count = 4;
module_param_named(transfers, transfer_count, uint, 0444);
MODULE_PARM_DESC(transfers, "concurrent transfers (default: 4)");

static uint arrays_each = 8;
module_param_named(arrays, arrays_each, uint, 0444);
MODULE_PARM_DESC(arrays, "arrays in each transfer, up to 1024 in all (default: 8)");

static uint kib = 64;
module_param(kib, uint, 0444);
MODULE_PARM_DESC(kib, "size of an array in KiB, up to 1024 (default: 64)");

struct array {
	/* The owner's. */
	struct buffer		source;
	struct ib_mr		*mr;
	/* The reader's. */
	struct buffer		sink;
	struct ib_sge		sge;
	struct ib_rdma_wr	read;
};

struct transfer {
	struct array		*arrays;
	struct ib_mr_counter	*counter;
	struct ib_cqe		cqe;
	bool			armed;
	struct completion	ended;
	enum ib_wc_status	status;
};

static struct side owner, reader;
static struct transfer *transfers;
/* Those of the first transfer, then those of the second, and so on. */
static struct array *arrays;
static uint array_count, array_size;

static u32 word_of(const struct array *array, u32 index)
{
	return jhash_2words(array - arrays, index, 0);
}

/* Step 3: the arrays are free, although the reader may not have them yet. */
static void recycle(struct ib_cq *cq, struct ib_wc *wc)
{
	struct transfer *transfer = container_of(wc->wr_cqe, struct transfer, cqe);

	transfer->status = wc->status;
	if (wc->status == IB_WC_SUCCESS) {
		for (uint i = 0; i < arrays_each; i++) {
			struct buffer *source = &transfer->arrays[i].source;

			memset(buffer_to_cpu(source, &owner), 0xdb, array_size);
			buffer_to_device(source, &owner);
		}
	}
	complete_all(&transfer->ended);
}

static int expose(struct array *array)
{
	struct ib_mr_init_attr attr = { .max_reg_descriptors = array_size / PAGE_SIZE + 2 };
	struct ib_reg_wr reg = { .wr.opcode = IB_WR_REG_MR, .access = IB_ACCESS_REMOTE_READ };
	int err = buffer_alloc(&array->source, &owner, array_size);
	u32 *words;

	if (err)
		return err;
	words = buffer_to_cpu(&array->source, &owner);
	for (u32 i = 0; i < array_size / sizeof(*words); i++)
		words[i] = word_of(array, i);
	buffer_to_device(&array->source, &owner);

	array->mr = ib_create_mr(owner.pd, &attr);
	if (IS_ERR(array->mr))
		return PTR_ERR(array->mr);
	if (ib_map_mr_sg(array->mr, &array->source.sg, 1, NULL, PAGE_SIZE) != 1)
		return -ENOMEM;
	reg.mr = array->mr;
	reg.key = array->mr->rkey;
	return loopback_run(owner.qp, &reg.wr, &reg.wr);
}

static int offer(struct transfer *transfer)
{
	struct ib_mr_counter_init_attr attr = { .cq = owner.cq, .flags = IB_MR_COUNT_READS };
	struct ib_mr_counts threshold = { .bytes = (u64)arrays_each * array_size, .errors = 1 };
	int err;

	/* Step 1: one counter for all the MRs of a transfer. */
	transfer->counter = ib_create_mr_counter(owner.device, &attr);
	err = PTR_ERR_OR_ZERO(transfer->counter);
	for (uint i = 0; i < arrays_each && !err; i++)
		err = expose(&transfer->arrays[i]) ?:
		      ib_bind_mr_counter(transfer->counter, transfer->arrays[i].mr);
	if (err)
		return err;

	/* Step 2: wait for bytes, since the reader may split its READs. */
	init_completion(&transfer->ended);
	transfer->cqe.done = recycle;
	err = ib_arm_mr_counter(transfer->counter, &threshold, &transfer->cqe);
	transfer->armed = !err;
	return err;
}

/* A real reader gets each address and key in a message. It sends none back. */
static int read_all(void)
{
	struct ib_send_wr *first = NULL, *last = NULL, **link = &first;

	for (uint i = 0; i < array_count; i++) {
		/* The transfers take turns. */
		struct array *array = &transfers[i % transfer_count].arrays[i / transfer_count];
		int err = buffer_alloc(&array->sink, &reader, array_size);

		if (err)
			return err;
		array->sge.addr = sg_dma_address(&array->sink.sg);
		array->sge.length = array_size;
		array->sge.lkey = reader.pd->local_dma_lkey;
		array->read = (struct ib_rdma_wr){
			.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &array->sge, .num_sge = 1 },
			.remote_addr = array->mr->iova,
			.rkey = array->mr->rkey,
		};
		last = &array->read.wr;
		*link = last;
		link = &last->next;
	}
	return loopback_run(reader.qp, first, last);
}

static int verify(void)
{
	for (uint t = 0; t < transfer_count; t++) {
		if (!wait_for_completion_timeout(&transfers[t].ended, PATIENCE))
			return -ETIMEDOUT;
		if (transfers[t].status != IB_WC_SUCCESS)
			return -EIO;
	}
	for (struct array *array = arrays; array < arrays + array_count; array++) {
		const u32 *words = buffer_to_cpu(&array->sink, &reader);

		for (u32 i = 0; i < array_size / sizeof(*words); i++)
			if (words[i] != word_of(array, i))
				return -EBADMSG;
	}
	pr_info("%u transfers of %u arrays were overwritten, and read intact\n",
		transfer_count, arrays_each);
	return 0;
}

static int run(void)
{
	int err = side_open(&owner, owner_name, transfer_count + 1) ?:
		  side_open(&reader, reader_name, array_count) ?:
		  side_connect(&owner, &reader);

	for (uint t = 0; t < transfer_count && !err; t++) {
		transfers[t].arrays = &arrays[t * arrays_each];
		err = offer(&transfers[t]);
	}
	return err ?: read_all() ?: verify();
}

static void clean_up(void)
{
	/* Only now: the owner's QP holds the copies that lost responses come from. */
	side_disconnect(&reader);
	side_disconnect(&owner);

	for (uint t = 0; t < transfer_count; t++) {
		if (!IS_ERR_OR_NULL(transfers[t].counter))
			ib_destroy_mr_counter(transfers[t].counter);
		/* A threshold that was not reached has just been flushed. */
		if (transfers[t].armed)
			wait_for_completion(&transfers[t].ended);
	}
	for (uint i = 0; i < array_count; i++) {
		if (!IS_ERR_OR_NULL(arrays[i].mr))
			ib_destroy_mr(arrays[i].mr);
		buffer_free(&arrays[i].source, &owner);
		buffer_free(&arrays[i].sink, &reader);
	}
	side_close(&reader);
	side_close(&owner);
}

static int __init sample_init(void)
{
	int err = -ENOMEM;

	if (!in_range(size_mul(transfer_count, arrays_each), 1, MAX_ARRAYS) ||
	    !in_range(kib, 1, MAX_KIB)) {
		pr_err("takes 1 to %d arrays in all, of 1 to %d KiB\n", MAX_ARRAYS, MAX_KIB);
		return -EINVAL;
	}
	array_count = transfer_count * arrays_each;
	array_size = kib * SZ_1K;

	transfers = kvzalloc_objs(*transfers, transfer_count, GFP_KERNEL);
	arrays = kvzalloc_objs(*arrays, array_count, GFP_KERNEL);
	if (transfers && arrays) {
		err = run();
		clean_up();
	}
	kvfree(arrays);
	kvfree(transfers);
	if (err)
		pr_err("failed: %pe\n", ERR_PTR(err));
	return err;
}

static void __exit sample_exit(void)
{
}

module_init(sample_init);
module_exit(sample_exit);

MODULE_DESCRIPTION("Sample: RDMA READ with MR counters and no ACK message");
MODULE_LICENSE("GPL");
