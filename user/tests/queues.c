// SPDX-License-Identifier: GPL-2.0
/* Posting and polling. */

#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

/* More than one system call takes, of any kind of request. */
#define LONG_CHAIN	1500
#define THREADS		3
#define PER_THREAD	400

static struct ibv_send_wr sends[LONG_CHAIN];
static struct ibv_recv_wr recvs[LONG_CHAIN];
static struct ibv_sge sge;

static void chain(struct loop *loop, int count)
{
	sge = piece(loop->near, 0, 128);
	for (int i = 0; i < count; i++) {
		sends[i] = (struct ibv_send_wr){
			.wr_id = i, .next = i + 1 < count ? &sends[i + 1] : NULL,
			.sg_list = &sge, .num_sge = 1,
			.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED,
		};
		recvs[i] = (struct ibv_recv_wr){
			.wr_id = i, .next = i + 1 < count ? &recvs[i + 1] : NULL,
			.sg_list = &sge, .num_sge = 1,
		};
	}
}

static void await_in_order(struct ibv_cq *cq, int first, int end)
{
	for (int i = first; i < end; i++)
		expect_equal(await(cq, IBV_WC_SUCCESS).wr_id, i);
}

static void add_write(struct loop *loop, uint64_t wr_id)
{
	loop->qpx->wr_id = wr_id;
	ibv_wr_rdma_write(loop->qpx, loop->far->rkey, address(loop->far, 0));
	ibv_wr_set_inline_data(loop->qpx, &wr_id, sizeof(wr_id));
}

static int post_writes(struct loop *loop, int first, int end)
{
	ibv_wr_start(loop->qpx);
	for (int i = first; i < end; i++)
		add_write(loop, i);
	return ibv_wr_complete(loop->qpx);
}

/* With no receives, nothing leaves the send queue. */
static void long_chains_stop_at_a_full_queue(void)
{
	const int depth = LONG_CHAIN - 100;
	struct loop loop = make_loop(IBV_QPT_RC, depth);
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	chain(&loop, 10);
	expect_ok(ibv_post_send(loop.qp, sends, &bad_send));
	chain(&loop, LONG_CHAIN);
	expect_equal(ibv_post_send(loop.qp, &sends[10], &bad_send), ENOMEM);
	expect_equal(bad_send - sends, depth);

	recvs[depth].num_sge = -1;
	expect_equal(ibv_post_recv(loop.qp, recvs, &bad_recv), EINVAL);
	expect_equal(bad_recv - recvs, depth);
	await_in_order(loop.send_cq, 0, depth);
	await_in_order(loop.recv_cq, 0, depth);

	chain(&loop, LONG_CHAIN);
	expect_equal(ibv_post_recv(loop.qp, recvs, &bad_recv), ENOMEM);
	expect_equal(bad_recv - recvs, depth);
}

static void chain_is_posted_up_to_a_bad_request(void)
{
	const struct ibv_send_wr bad_requests[] = {
		{ .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 3 },
		{ .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = -1 },
		{ .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1,
		  .send_flags = IBV_SEND_INLINE },
		{ .opcode = IBV_WR_ATOMIC_WRITE, .sg_list = &sge, .num_sge = 1,
		  .send_flags = IBV_SEND_INLINE },
		{ .opcode = IBV_WR_BIND_MW },
		{ .opcode = IBV_WR_FLUSH },
		{ .opcode = 256 + IBV_WR_SEND },
	};
	struct loop loop = make_loop(IBV_QPT_RC, 64);
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	chain(&loop, 64);
	expect_ok(ibv_post_recv(loop.qp, recvs, &bad_recv));
	for (const struct ibv_send_wr *each = bad_requests; each < (&bad_requests)[1]; each++) {
		sends[2] = *each;
		sends[2].next = &sends[3];
		expect_equal(ibv_post_send(loop.qp, sends, &bad_send), EINVAL);
		expect_equal(bad_send - sends, 2);
		await_in_order(loop.send_cq, 0, 2);
	}
}

static void datagrams_may_each_have_an_ah(void)
{
	const int count = 600;
	struct loop loop = make_loop(IBV_QPT_UD, count);
	struct ibv_sge room = piece(loop.far, 0, 1024);
	struct ibv_ah *ahs[] = { make_ah(), make_ah() };
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	chain(&loop, count);
	for (int i = 0; i < count; i++) {
		sends[i].wr.ud.ah = ahs[i % 2];
		sends[i].wr.ud.remote_qpn = loop.qp->qp_num;
		sends[i].wr.ud.remote_qkey = QKEY;
		recvs[i].sg_list = &room;
	}
	expect_ok(ibv_post_recv(loop.qp, recvs, &bad_recv));
	expect_ok(ibv_post_send(loop.qp, sends, &bad_send));
	await_in_order(loop.send_cq, 0, count);
	await_in_order(loop.recv_cq, 0, count);

	ibv_wr_start(loop.qpx);
	ibv_wr_send(loop.qpx);
	expect_equal(ibv_wr_complete(loop.qpx), EINVAL);
}

static void batch_is_all_or_nothing(void)
{
	struct loop loop = make_loop(IBV_QPT_RC, LONG_CHAIN);
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	ibv_wr_start(loop.qpx);
	for (int i = 0; i < LONG_CHAIN; i++)
		add_write(&loop, -1);
	ibv_wr_abort(loop.qpx);

	ibv_wr_start(loop.qpx);
	add_write(&loop, -1);
	ibv_wr_send(loop.qpx);
	ibv_wr_set_inline_data(loop.qpx, loop.near->addr, 65);
	add_write(&loop, -1);
	expect_equal(ibv_wr_complete(loop.qpx), EINVAL);

	expect_ok(post_writes(&loop, 0, LONG_CHAIN));
	await_in_order(loop.send_cq, 0, LONG_CHAIN);
	expect_equal(*(uint64_t *)loop.far->addr, LONG_CHAIN - 1);

	chain(&loop, LONG_CHAIN - 2);
	expect_ok(ibv_post_send(loop.qp, sends, &bad_send));
	expect_equal(post_writes(&loop, 0, 3), ENOMEM);
	expect_ok(post_writes(&loop, LONG_CHAIN - 2, LONG_CHAIN));
	expect_ok(ibv_post_recv(loop.qp, recvs, &bad_recv));
	await_in_order(loop.send_cq, 0, LONG_CHAIN);
}

static void inline_data_is_gathered(void)
{
	struct loop loop = make_loop(IBV_QPT_RC, 4);
	struct ibv_sge parts[] = { { (uintptr_t)"abc", 3, 0 }, { (uintptr_t)"defg", 5, 0 } };
	struct ibv_send_wr *bad_send, wr = {
		.sg_list = parts, .num_sge = 2, .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE,
		.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = { address(loop.far, 0), loop.far->rkey },
	};

	expect_ok(ibv_post_send(loop.qp, &wr, &bad_send));
	wr.opcode = IBV_WR_ATOMIC_WRITE;
	wr.wr.rdma.remote_addr += 8;
	expect_ok(ibv_post_send(loop.qp, &wr, &bad_send));
	await(loop.send_cq, IBV_WC_SUCCESS);
	expect_equal(await(loop.send_cq, IBV_WC_SUCCESS).opcode, IBV_WC_ATOMIC_WRITE);
	expect_ok(memcmp(loop.far->addr, "abcdefg\0abcdefg", 16));
}

static void *write_many(void *loop)
{
	for (int i = 0; i < PER_THREAD; i++)
		expect_ok(post_writes(loop, 1, 2));
	return NULL;
}

static void *poll_many(void *arg)
{
	struct loop *loop = arg;

	for (int i = 0; i < PER_THREAD; i++)
		await_in_order(loop->send_cq, 1, 2);
	return NULL;
}

static void threads_post_and_poll_through_resizes(void)
{
	struct loop loop = make_loop(IBV_QPT_RC, THREADS * PER_THREAD);
	pthread_t writers[THREADS], pollers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		expect_ok(pthread_create(&writers[i], NULL, write_many, &loop));
		expect_ok(pthread_create(&pollers[i], NULL, poll_many, &loop));
	}
	for (int i = 0; i < 100; i++)
		expect_ok(ibv_resize_cq(loop.send_cq, 2048 << i % 3));
	for (int i = 0; i < THREADS; i++) {
		expect_ok(pthread_join(writers[i], NULL));
		expect_ok(pthread_join(pollers[i], NULL));
	}
	expect_empty(loop.send_cq);
}

/* The receives' completions wrap around the ring, and the sends' show that they are there. */
static void resize_keeps_what_is_unpolled(void)
{
	struct loop loop = make_loop(IBV_QPT_RC, 7);
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	expect_equal(loop.recv_cq->cqe, 8);
	chain(&loop, 6);
	for (int round = 0; round < 2; round++) {
		await_in_order(loop.recv_cq, 0, 6 * round);
		expect_ok(ibv_post_recv(loop.qp, recvs, &bad_recv));
		expect_ok(ibv_post_send(loop.qp, sends, &bad_send));
		await_in_order(loop.send_cq, 0, 6);
	}
	await_in_order(loop.recv_cq, 0, 1);
	expect_equal(ibv_resize_cq(loop.recv_cq, 2), EINVAL);
	expect_ok(ibv_resize_cq(loop.recv_cq, 100));
	expect_equal(loop.recv_cq->cqe, 128);
	await_in_order(loop.recv_cq, 1, 4);
	expect_ok(ibv_resize_cq(loop.recv_cq, 2));
	await_in_order(loop.recv_cq, 4, 6);
	expect_empty(loop.recv_cq);
}

static void parent_keeps_its_ring_after_a_fork(void)
{
	struct loop loop = make_loop(IBV_QPT_RC, 4);
	int gate[2];
	char byte;

	expect_ok(pipe(gate));
	if (!fork()) {
		close(gate[1]);
		_exit(read(gate[0], &byte, 1));
	}
	for (int i = 0; i < 20; i++) {
		expect_ok(post_writes(&loop, i, i + 1));
		await_in_order(loop.send_cq, i, i + 1);
	}
	close(gate[1]);
	expect(wait(NULL) > 0);
}

/* On any device. */
static void range_gives_the_best_qp(void)
{
	struct ibv_qp_cap min = { 1, 1, 1, 1, 0 };
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
		.cap = { 16, 16, UINT32_MAX, 1, UINT32_MAX },
		.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd,
	};
	struct ibv_device_attr device;

	expect_ok(ibv_query_device(context, &device));
	min.max_send_sge = device.max_sge + 1;
	expect(!rsigdv_create_qp_range(context, &attr, NULL, &min) && errno == EINVAL);
	expect_equal(attr.cap.max_send_sge, UINT32_MAX);

	min.max_send_sge = 1;
	expect(rsigdv_create_qp_range(context, &attr, NULL, &min));
	expect_equal(attr.cap.max_send_sge, device.max_sge);
	expect(attr.cap.max_send_wr >= 16 && attr.cap.max_inline_data > 64);
	attr.cap.max_inline_data++;
	expect(!ibv_create_qp_ex(context, &attr));
}

const struct test_case queue_cases[] = {
	{ "long_chains_stop_at_a_full_queue", long_chains_stop_at_a_full_queue },
	{ "chain_is_posted_up_to_a_bad_request", chain_is_posted_up_to_a_bad_request },
	{ "datagrams_may_each_have_an_ah", datagrams_may_each_have_an_ah },
	{ "batch_is_all_or_nothing", batch_is_all_or_nothing },
	{ "inline_data_is_gathered", inline_data_is_gathered },
	{ "threads_post_and_poll_through_resizes", threads_post_and_poll_through_resizes },
	{ "resize_keeps_what_is_unpolled", resize_keeps_what_is_unpolled },
	{ "parent_keeps_its_ring_after_a_fork", parent_keeps_its_ring_after_a_fork },
	{ "range_gives_the_best_qp", range_gives_the_best_qp },
	{}
};
