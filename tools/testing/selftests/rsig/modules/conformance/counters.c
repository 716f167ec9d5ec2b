// SPDX-License-Identifier: GPL-2.0
/* What MR counters count, and their verbs. */
#include "groups.h"
#include "rig.h"
#include "watch.h"

#define SIZE	10000

static void counts_what_its_flags_name(const void *arg)
{
	u32 flags = (uintptr_t)arg;
	bool reads = flags & IB_MR_COUNT_READS, writes = flags & IB_MR_COUNT_WRITES;
	struct watch *watch = new_watch(flags);
	struct pair *pair = new_peer_pair(IB_MTU_1024);
	struct exposure *exposure = new_exposure(pair, watch, SIZE);
	struct ib_sge own = { exposure->iova, 100, exposure->rkey };
	struct ib_sge theirs = buffer_sge(exposure->far, 0, 100);
	struct ib_rdma_wr send = request(IB_WR_SEND, &theirs, 0, 0);

	expect_counts(watch, 0, 0, 0);
	run_access(exposure, IB_WR_RDMA_READ, 3000);
	expect_only(exposure->far, 0, exposure->original, 3000);
	run_access(exposure, IB_WR_RDMA_WRITE, 5000);
	post_receive(&pair->near, 0, NULL, 0);
	run_access(exposure, IB_WR_RDMA_WRITE_WITH_IMM, 7);

	/* None of these counts. */
	run_access(exposure, IB_WR_RDMA_READ, 0);
	run_access(exposure, IB_WR_RDMA_WRITE, 0);
	post_receive(&pair->near, 0, &own, 1);
	execute(&pair->far, &send.wr);
	expect_counts(watch, reads + 2 * writes, 3000 * reads + 5007 * writes, 0);

	arm(watch, 1, 0, 0);
	check_equal(expect_fired(watch, IB_WC_SUCCESS).opcode,
		    reads ? IB_WC_RDMA_READ : IB_WC_RDMA_WRITE);
}

static void transfers_do_not_mix(const void *unused)
{
	struct watch *first = new_watch(COUNT_BOTH), *second = new_watch(COUNT_BOTH);
	struct pair *pair = new_peer_pair(0), *other = new_peer_pair(0);
	struct exposure *last = new_exposure(other, first, SIZE);

	arm(first, 0, 2 * SIZE, 0);
	arm(second, 0, 2 * SIZE, 0);
	run_access(new_exposure(pair, first, SIZE), IB_WR_RDMA_READ, SIZE);
	for (int i = 0; i < 2; i++)
		run_access(new_exposure(pair, second, SIZE), IB_WR_RDMA_READ, SIZE);
	expect_fired(second, IB_WC_SUCCESS);
	run_access(last, IB_WR_RDMA_READ, SIZE - 1);
	expect_no_completion(&first->queue);

	for (int i = 0; i < 2; i++)
		run_access(last, IB_WR_RDMA_READ, 1);
	expect_fired(first, IB_WC_SUCCESS);
	expect_no_completion(&first->queue);
	expect_counts(first, 4, 2 * SIZE + 1, 0);
	expect_counts(second, 2, 2 * SIZE, 0);
}

static void bytes_add_up_over_a_split_read(const void *unused)
{
	struct watch *watch = new_watch(IB_MR_COUNT_READS);
	struct exposure *exposure = new_exposure(new_peer_pair(IB_MTU_256), watch, SIZE);

	arm(watch, 0, SIZE, 0);
	start_access(exposure, IB_WR_RDMA_READ, SIZE);
	expect_fired(watch, IB_WC_SUCCESS);
	expect_counts(watch, peer_is_rxe() ? 1 : 2, SIZE, 0);
	expect_completion(&exposure->pair->far.sends, IB_WC_SUCCESS);
}

static void threshold_needs_both_totals(const void *unused)
{
	struct watch *watch = new_watch(IB_MR_COUNT_WRITES);
	struct exposure *exposure = new_exposure(new_peer_pair(0), watch, SIZE);

	arm(watch, 2, 10, 0);
	check_equal(ib_arm_mr_counter(watch->counter, &(struct ib_mr_counts){}, NULL), -EBUSY);
	run_access(exposure, IB_WR_RDMA_WRITE, 10);
	expect_no_completion(&watch->queue);
	run_access(exposure, IB_WR_RDMA_WRITE, 10);
	expect_fired(watch, IB_WC_SUCCESS);

	arm(watch, 2, 21, 0);
	expect_no_completion(&watch->queue);
	run_access(exposure, IB_WR_RDMA_WRITE, 1);
	expect_fired(watch, IB_WC_SUCCESS);
}

static void refusals_are_errors(const void *arg)
{
	enum ib_wr_opcode opcode = (uintptr_t)arg;
	struct watch *watch = new_watch(COUNT_BOTH);
	enum { STALE_KEY, NO_RIGHT, OUT_OF_BOUNDS, FAULTS };

	for (int fault = 0; fault < FAULTS; fault++) {
		struct exposure *exposure = new_exposure(new_peer_pair(0), watch, SIZE);
		struct ib_mr *mr = exposure->region->mr;

		doing("fault %d", fault);
		if (fault == OUT_OF_BOUNDS)
			exposure->iova++;
		else
			register_mapped(&exposure->pair->near, mr,
					fault == NO_RIGHT ? IB_ACCESS_LOCAL_WRITE : FULL_ACCESS);
		if (fault == NO_RIGHT)
			exposure->rkey = mr->rkey;

		arm(watch, 0, SIZE, fault + 1);
		start_access(exposure, opcode, SIZE);
		expect_fired(watch, IB_WC_REM_ACCESS_ERR);
		expect_completion(&exposure->pair->far.sends, IB_WC_REM_ACCESS_ERR);
		expect_counts(watch, 0, 0, fault + 1);
	}
	arm(watch, 0, SIZE, 0);
	expect_no_completion(&watch->queue);
}

static void another_pd_cannot_move_it(const void *unused)
{
	struct watch *watch = new_watch(COUNT_BOTH);
	struct exposure *exposure = new_exposure(new_peer_pair(0), watch, SIZE);
	struct exposure *stranger = new_exposure(new_peer_pair(0), NULL, SIZE);

	stranger->iova = exposure->iova;
	stranger->rkey = exposure->rkey;
	start_access(stranger, IB_WR_RDMA_READ, SIZE);
	expect_completion(&stranger->pair->far.sends, IB_WC_REM_ACCESS_ERR);
	expect_state(&stranger->pair->near, IB_QPS_ERR);
	expect_counts(watch, 0, 0, 0);
}

static void binding_lasts_until_undone(const void *unused)
{
	struct watch *watch = new_watch(COUNT_BOTH), *other = new_watch(COUNT_BOTH);
	struct exposure *exposure = new_exposure(new_peer_pair(0), watch, SIZE);
	struct ib_mr *mr = exposure->region->mr;

	check_equal(ib_bind_mr_counter(watch->counter, mr), -EBUSY);
	check_equal(ib_bind_mr_counter(other->counter, mr), -EBUSY);
	check_equal(ib_unbind_mr_counter(other->counter, mr), -EINVAL);
	invalidate_locally(&exposure->pair->near, mr->rkey);
	register_mapped(&exposure->pair->near, mr, FULL_ACCESS);
	exposure->rkey = mr->rkey;
	run_access(exposure, IB_WR_RDMA_READ, 1);

	check_ok(ib_unbind_mr_counter(watch->counter, mr));
	check_equal(ib_unbind_mr_counter(watch->counter, mr), -EINVAL);
	run_access(exposure, IB_WR_RDMA_READ, 2);
	check_ok(ib_bind_mr_counter(other->counter, mr));
	run_access(exposure, IB_WR_RDMA_READ, 4);
	destroy_region(exposure->region);
	expect_counts(watch, 1, 1, 0);
	expect_counts(other, 1, 4, 0);
}

static void destroying_flushes_and_unbinds(const void *unused)
{
	struct watch *watch = new_watch(COUNT_BOTH), *next = new_watch(COUNT_BOTH);
	struct exposure *exposure = new_exposure(new_peer_pair(0), watch, SIZE);
	struct ib_wc wc[2];

	check_equal(ib_destroy_cq_user(watch->queue.cq, NULL), -EBUSY);
	arm(watch, 1, 0, 0);
	destroy_watch(watch);
	check_equal(ib_poll_cq(watch->queue.cq, ARRAY_SIZE(wc), wc), 1);
	check_equal(wc[0].status, IB_WC_WR_FLUSH_ERR);
	run_access(exposure, IB_WR_RDMA_READ, SIZE);

	check_ok(ib_bind_mr_counter(next->counter, exposure->region->mr));
	arm(next, 1, 0, 0);
	run_access(exposure, IB_WR_RDMA_READ, SIZE);
	destroy_watch(next);
	check_equal(ib_poll_cq(next->queue.cq, ARRAY_SIZE(wc), wc), 1);
	check_equal(wc[0].status, IB_WC_SUCCESS);
}

static void verbs_work_with_interrupts_off(const void *unused)
{
	struct watch *watch = new_watch(COUNT_BOTH);
	struct ib_mr *mr = new_region(new_pd(), 0, 1)->mr;
	struct ib_mr_counts counts;
	bool stayed_off;
	int err;

	check_ok(ib_req_notify_cq(watch->queue.cq, IB_CQ_NEXT_COMP));
	local_irq_disable();
	ib_read_mr_counter(watch->counter, &counts);
	err = ib_bind_mr_counter(watch->counter, mr) ?:
	      ib_arm_mr_counter(watch->counter, &counts, &watch->cqe) ?:
	      ib_unbind_mr_counter(watch->counter, mr);
	stayed_off = irqs_disabled();
	local_irq_enable();

	check_ok(err);
	check(stayed_off, "a verb turned interrupts on");
	check(wait_for_completion_timeout(&watch->queue.notified, PATIENCE), "no notification");
	expect_fired(watch, IB_WC_SUCCESS);
}

static int creation_error(struct ib_device *device, struct ib_cq *cq, u32 flags)
{
	struct ib_mr_counter_init_attr attr = { .cq = cq, .flags = flags };
	struct ib_mr_counter *counter = ib_create_mr_counter(device, &attr);

	if (!IS_ERR(counter))
		ib_destroy_mr_counter(counter);
	return PTR_ERR_OR_ZERO(counter);
}

static void bad_arguments_are_refused(const void *unused)
{
	struct watch *watch = new_watch(COUNT_BOTH);
	struct pair *pair = new_peer_pair(0);
	struct ib_cq *cq = watch->queue.cq, *far_cq = pair->far.sends.cq;

	check_equal(PTR_ERR_OR_ZERO(ib_create_mr_counter(subject.device, NULL)), -EINVAL);
	check_equal(creation_error(subject.device, cq, 0), -EINVAL);
	check_equal(creation_error(subject.device, cq, COUNT_BOTH | BIT(2)), -EOPNOTSUPP);
	check_equal(creation_error(subject.device, NULL, COUNT_BOTH), -EINVAL);
	check_equal(creation_error(subject.device, far_cq, COUNT_BOTH), -EINVAL);
	check_equal(creation_error(peer->device, far_cq, COUNT_BOTH),
		    peer_is_rxe() ? -EOPNOTSUPP : 0);

	check_equal(ib_bind_mr_counter(watch->counter, new_region(pair->far.qp->pd, 0, 1)->mr),
		    -EINVAL);
	check_equal(ib_bind_mr_counter(watch->counter, pair->pd->__internal_mr), -EINVAL);
}

static void signature_mr_counts_wire_bytes(const void *arg)
{
	struct watch *watch = new_watch(COUNT_BOTH);
	struct rig *rig = new_rig();
	int path = (uintptr_t)arg;
	u64 bytes = 0;

	check_ok(ib_bind_mr_counter(watch->counter, rig->mr));
	for (int layout = 0; layout < LAYOUTS; layout++) {
		struct scenario scenario = basic_scenario(path, layout);

		doing("%s", layouts[layout].name);
		scenario.damage[LAST_BLOCK].flip_data = true;
		rig_run_expecting(rig, &scenario, LAST_BLOCK,
				  input_has_tuples(path, layout) ? IB_SIG_FIELD_GUARD : CLEAN);
		bytes += woven_length(&rig->on_wire, rig->payload.length);
		expect_counts(watch, layout + 1, bytes, 0);
	}
}

void rsig_counter_cases(void)
{
	run_case(counts_what_its_flags_name, (void *)IB_MR_COUNT_READS, "it counts READs");
	run_case(counts_what_its_flags_name, (void *)IB_MR_COUNT_WRITES, "it counts WRITEs");
	run_case(counts_what_its_flags_name, (void *)COUNT_BOTH, "it counts both");
	run_case(transfers_do_not_mix, NULL, "transfers of several MRs fire once, and apart");
	run_case(bytes_add_up_over_a_split_read, NULL, "bytes add up over a split READ");
	run_case(threshold_needs_both_totals, NULL, "a threshold needs both totals");
	run_case(refusals_are_errors, (void *)IB_WR_RDMA_READ, "refused READs are errors");
	run_case(refusals_are_errors, (void *)IB_WR_RDMA_WRITE, "refused WRITEs are errors");
	run_case(another_pd_cannot_move_it, NULL, "a QP of another PD cannot move it");
	run_case(binding_lasts_until_undone, NULL, "a binding lasts until it is undone");
	run_case(destroying_flushes_and_unbinds, NULL, "destroying it flushes and unbinds");
	run_case(verbs_work_with_interrupts_off, NULL, "its verbs work with interrupts off");
	run_case(bad_arguments_are_refused, NULL, "bad arguments and other devices are refused");
	run_case(signature_mr_counts_wire_bytes, (void *)READ_RESPONDER,
		 "READs of a signature MR count wire bytes");
	run_case(signature_mr_counts_wire_bytes, (void *)WRITE_RESPONDER,
		 "WRITEs to a signature MR count wire bytes");
}
