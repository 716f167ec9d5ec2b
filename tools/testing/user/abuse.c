// SPDX-License-Identifier: GPL-2.0
/* What may befall a program during its traffic. The caller watches the kernel. */

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "traffic.h"

/* Calls @round in ROUNDS processes, one after another. The devices must then still work. */
static void repeat(void (*round)(void), int signal_number)
{
	for (uint64_t i = setting("ROUNDS", 1); i > 0; i--) {
		long seed = mrand48();
		pid_t child = fork();
		int status;

		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			srand48(seed);
			open_ends();
			round();
			_exit(0);
		}
		expect_equal(waitpid(child, &status, 0), child);
		expect_equal(status, signal_number);
	}
	expect_working(add_pair(IBV_QPT_RC));
}

static void *kill_soon(void *unused)
{
	usleep(random_below(50000));
	kill(getpid(), SIGKILL);
	return NULL;
}

static void be_killed(void)
{
	struct traffic traffic = start_traffic();
	pthread_t killer;

	expect(run_burst(&traffic));
	expect_ok(pthread_create(&killer, NULL, kill_soon, NULL));
	for (;;)
		expect(run_burst(&traffic));
}

static void killing(void)
{
	repeat(be_killed, SIGKILL);
}

static uint64_t counted(const struct traffic *traffic)
{
	struct rsigdv_mr_counts counts;

	expect_ok(rsigdv_read_mr_counter(traffic->counter, &counts));
	expect_equal(counts.errors, 0);
	return counts.operations;
}

static void await_count(const struct traffic *traffic, uint64_t bursts)
{
	while (counted(traffic) < bursts * BURST_COUNTED)
		usleep(1000);
}

/* For a process that cannot see the rings. */
static void continue_blindly(const struct traffic *traffic, uint64_t bursts)
{
	for (uint64_t end = bursts + 2; bursts < end; bursts++) {
		await_count(traffic, bursts);
		expect(post_burst(traffic));
	}
	await_count(traffic, bursts);
}

/* The heir keeps the contexts, and with them the pages of an address space that has gone. */
static void leave_an_heir(void)
{
	int gate[2];
	char byte;

	expect_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!fork()) {
		struct traffic traffic;

		open_ends();
		traffic = start_traffic();
		expect(run_burst(&traffic) && post_burst(&traffic));
		expect_ok(pipe(gate));
		if (!fork()) {
			close(gate[1]);
			expect_equal(read(gate[0], &byte, 1), 0);
			continue_blindly(&traffic, 2);
		}
		_exit(0);
	}
	for (int i = 0, status; i < 2; i++)
		expect(wait(&status) > 0 && !status);
}

static void forking(void)
{
	repeat(leave_an_heir, 0);
}

static void unmap_everything(void)
{
	struct traffic traffic = start_traffic();

	expect(post_burst(&traffic));
	expect_ok(munmap(near.mr->addr, BUFFER_SIZE) || munmap(far.mr->addr, BUFFER_SIZE));
	expect_ok(munmap(traffic.near_cq->ring, traffic.near_cq->size));
	expect_ok(munmap(traffic.far_cq->ring, traffic.far_cq->size));

	/* New pages at the old addresses are not the device's. */
	expect(mmap(far.mr->addr, BUFFER_SIZE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == far.mr->addr);
	fill(far.mr->addr, BUFFER_SIZE, 1);
	continue_blindly(&traffic, 1);
	expect(is_filled(far.mr->addr, BUFFER_SIZE, 1));
}

static void unmapping(void)
{
	repeat(unmap_everything, 0);
}

static void scribble(struct raw_cq *cq, bool spares_consumer)
{
	uint32_t *words = (uint32_t *)cq->ring;

	for (size_t i = 0; i < cq->size / sizeof(*words); i++)
		if (!spares_consumer || &words[i] != &cq->ring->consumer)
			words[i] = mrand48();
}

/* Only the consumer index means anything to the device, and a false one is an overflow. */
static void scribble_on_the_rings(void)
{
	struct traffic traffic = start_traffic();

	expect(run_burst(&traffic));
	scribble(traffic.near_cq, true);
	expect(post_burst(&traffic));
	scribble(traffic.far_cq, true);
	while (produced(traffic.near_cq) != 2 * BURST_COMPLETIONS)
		usleep(1000);

	scribble(traffic.near_cq, false);
	traffic.near_cq->ring->consumer |= 1u << 31;
	traffic.near_cq->ring->consumer &= ~(1u << 30);
	expect(post_burst(&traffic));
	scribble(traffic.far_cq, false);
	while (next_event(near.context).event_type != IBV_EVENT_CQ_ERR)
		;
	while (attributes_of(traffic.rc.near).qp_state != IBV_QPS_ERR)
		usleep(1000);
}

static void scribbling(void)
{
	repeat(scribble_on_the_rings, 0);
}

static bool is_meddling_over;

/* None of this may disturb a request. */
static void *meddle(void *argument)
{
	const struct traffic *traffic = argument;
	struct ibv_srq_attr size = { .max_wr = DEPTH };
	struct rsigdv_mkey_err error;

	for (int i = 0; i < 4; i++) {
		size.max_wr++;
		expect_ok(ibv_modify_srq(far.srq, &size, IBV_SRQ_MAX_WR));
		expect_ok(move_to(traffic->rc.near, IBV_QPS_SQD));
		expect_equal(ibv_dereg_mr(far.mr), EBUSY);
		expect_ok(move_to(traffic->rc.near, IBV_QPS_RTS));
		expect_ok(ibv_detach_mcast(traffic->ud.far, &traffic->group, 0));
		expect_ok(rsigdv_unbind_mr_counter(traffic->counter, far.mr));
		expect_ok(rsigdv_mkey_check(traffic->far_key, &error));
		expect_equal(error.err_type, RSIGDV_MKEY_NO_ERR);
		expect_ok(rsigdv_bind_mr_counter(traffic->counter, far.mr));
		expect_ok(ibv_attach_mcast(traffic->ud.far, &traffic->group, 0));
	}
	__atomic_store_n(&is_meddling_over, true, __ATOMIC_RELEASE);
	return NULL;
}

static void be_meddled_with(void)
{
	struct traffic traffic = start_traffic();
	pthread_t meddler;

	expect_ok(pthread_create(&meddler, NULL, meddle, &traffic));
	do {
		expect(run_burst(&traffic));
	} while (!__atomic_load_n(&is_meddling_over, __ATOMIC_ACQUIRE));
	expect_ok(pthread_join(meddler, NULL));
}

static void meddling(void)
{
	repeat(be_meddled_with, 0);
}

/* The core takes back the events of the objects that it destroys, so only this one is sure. */
static void await_removal(struct ibv_context *context)
{
	while (next_event(context).event_type != IBV_EVENT_DEVICE_FATAL)
		;
}

/* The caller removes both devices. */
static void removal_ends_the_traffic(void)
{
	struct traffic traffic = start_traffic();
	struct batch batch = {};

	expect(run_burst(&traffic));
	announce_waiting();
	while (run_burst(&traffic))
		usleep(2000);
	await_removal(near.context);
	await_removal(far.context);
	await_resumption();

	append_send(&batch, RSIG_IB_WR_SEND);
	expect_equal(post_batch(traffic.rc.near, &batch), EIO);
	expect_refusal(ibv_alloc_pd(far.context), EIO);
	expect_equal(pinned_bytes(), 0);
}

/* The caller deletes the veth. A program that only polls must learn of it too. */
static void loss_of_the_netdev_flushes_a_connection(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct ibv_wc wc;

	expect_ok(try_receive(pair.far, 7, piece(far.mr, 0, PAGE)));
	expect_working(pair);
	announce_waiting();
	wc = next_wc(far.cq);
	expect(wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == 7);
	await_removal(far.context);
}

const struct test_case abuse_cases[] = {
	CASE("abuse", killing),
	CASE("abuse", forking),
	CASE("abuse", unmapping),
	CASE("abuse", scribbling),
	CASE("abuse", meddling),
	CASE("removal", removal_ends_the_traffic),
	CASE("flush", loss_of_the_netdev_flushes_a_connection),
	{}
};
