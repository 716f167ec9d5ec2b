// SPDX-License-Identifier: GPL-2.0
/* The life of a signature error, from its block to the check. */
#include <linux/irq_work.h>

#include "groups.h"
#include "rig.h"

static struct rig *after_bad_transfer(int path)
{
	struct scenario scenario = basic_scenario(path, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[MIDDLE_BLOCK].flip_data = true;
	rig_transfer(rig, &scenario);
	check(rig->verdict.bad, "the reference finds no error");
	return rig;
}

static void unused_mr_is_clean(const void *unused)
{
	expect_clean(new_rig()->mr);
}

static void first_error_is_kept(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	/* The later errors come in other packets, and in fields that rank higher. */
	scenario.mtu = IB_MTU_256;
	scenario.damage[FIRST_BLOCK].flip_tuple = REF_TAG_BITS;
	scenario.damage[MIDDLE_BLOCK].flip_tuple = APP_TAG_BITS;
	scenario.damage[LAST_BLOCK].flip_data = true;
	rig_run(rig, &scenario);
	check_equal(rig->verdict.error.field, IB_SIG_FIELD_REF_TAG);
	expect_clean(rig->mr);
}

static void check_clears_error(const void *arg)
{
	struct rig *rig = after_bad_transfer((long)arg);

	rig_expect_status(rig);
	expect_clean(rig->mr);
	rig_invalidate(rig);
	expect_clean(rig->mr);
}

static void error_survives_local_invalidation(const void *arg)
{
	struct rig *rig = after_bad_transfer((long)arg);

	rig_invalidate(rig);
	rig_expect_status(rig);
	expect_clean(rig->mr);
}

static void error_survives_remote_invalidation(const void *arg)
{
	struct rig *rig = after_bad_transfer((long)arg);

	invalidate_remotely(&rig->pair->far, &rig->pair->near, rig->live_key);
	rig_expect_status(rig);
	expect_clean(rig->mr);
}

/* As the storage targets do: map while the old key is live, then post one chain. */
static void invalidation_may_lead_the_chain(const void *unused)
{
	struct scenario scenario = basic_scenario(READ_REQUESTER, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	/* More turns than there are keys. */
	for (int turn = 0; turn <= U8_MAX + 1; turn++) {
		doing("turn %d", turn);
		scenario.attrs.wire.sig.dif.ref_tag = turn;
		scenario.damage[LAST_BLOCK].flip_data = turn % 3 == 0;
		scenario.split = turn % 2 ? RAGGED_ENTRIES : ONE_ENTRY;
		rig_transfer(rig, &scenario);
		rig_expect_status(rig);
		rig_expect_bytes(rig);
	}
}

struct interrupt {
	struct irq_work		work;
	struct rig		*rig;
	bool			was_hard;
	int			result;
	struct verdict		status;
};

static void check_status_now(struct irq_work *work)
{
	struct interrupt *irq = container_of(work, struct interrupt, work);

	irq->was_hard = in_hardirq();
	irq->result = ask_status(irq->rig->mr, irq->rig->scenario.extended, &irq->status);
}

static void prepare_now(struct irq_work *work)
{
	struct interrupt *irq = container_of(work, struct interrupt, work);
	struct rig *rig = irq->rig;

	irq->was_hard = in_hardirq();
	irq->result = rig_try_prepare(rig, scenario_access(&rig->scenario));
}

static struct verdict in_hard_interrupt(struct rig *rig, void (*call)(struct irq_work *))
{
	struct interrupt irq = { .work = IRQ_WORK_INIT_HARD(call), .rig = rig };

	irq_work_queue(&irq.work);
	irq_work_sync(&irq.work);
	check(irq.was_hard, "the call was not made in a hard interrupt");
	check_ok(irq.result);
	return irq.status;
}

static void check_in_hard_interrupt(const void *arg)
{
	struct rig *rig = after_bad_transfer((long)arg);
	struct verdict status = in_hard_interrupt(rig, check_status_now);

	rig_judge_status(rig, &status);
	check_equal(in_hard_interrupt(rig, check_status_now).bad, false);
}

static void prepare_in_hard_interrupt(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_stage(rig, &scenario);
	in_hard_interrupt(rig, prepare_now);
	rig_move(rig);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

/* Some mlx5 cards refuse a scattered handover that asks for relaxed ordering. */
static void optional_access_is_dropped(const void *unused)
{
	struct scenario scenario = basic_scenario(RECV, SEPARATE_AND_WIRE);
	struct data_path relaxed = *scenario.path;
	struct rig *rig = new_rig();

	relaxed.access |= IB_ACCESS_RELAXED_ORDERING;
	scenario.path = &relaxed;
	scenario.split = RAGGED_ENTRIES;
	rig_run(rig, &scenario);
	check_equal(rig->handover.reg.access, paths[RECV].access);
}

static void bad_checks_are_refused(const void *unused)
{
	struct rig *rig = after_bad_transfer(SEND);
	struct ib_mr_status status;

	check_equal(ib_check_mr_status(rig->wire_mr, IB_MR_CHECK_SIG_STATUS, &status), -EINVAL);
	check_equal(ib_check_mr_status(rig->mr, IB_MR_CHECK_SIG_STATUS | BIT(1), &status), -EINVAL);
	rig_expect_status(rig);
}

static void either_check_clears_error(const void *unused)
{
	for (int whole = 0; whole < 2; whole++) {
		struct rig *rig = after_bad_transfer(RECV);
		struct verdict status;

		check_ok(ask_status(rig->mr, whole, &status));
		rig_judge_status(rig, &status);
		check_ok(ask_status(rig->mr, !whole, &status));
		check_equal(status.bad, false);
	}
}

static void formats_in_hard_interrupt(const void *unused)
{
	struct rig *rig = new_rig();

	for (int path = SEND; path <= RECV; path++) {
		struct scenario scenario = format_scenario(path, SEPARATE_AND_WIRE,
							   __fls(subject.caps.formats));
		struct verdict status;

		*output_domain(&scenario) = basic_domain(IB_SIG_FORMAT_T10_CRC);
		scenario.damage[LAST_BLOCK].flip_data = true;
		rig_stage(rig, &scenario);
		in_hard_interrupt(rig, prepare_now);
		rig_move(rig);
		status = in_hard_interrupt(rig, check_status_now);
		rig_judge_status(rig, &status);
		rig_expect_bytes(rig);
	}
}

void status_cases(void)
{
	run_case(unused_mr_is_clean, NULL, "an unused MR is clean");
	for (long path = 0; path < PATHS; path++) {
		const char *name = paths[path].name;
		void *arg = (void *)path;

		run_case(first_error_is_kept, arg, "%s: the first error is kept", name);
		run_case(check_clears_error, arg, "%s: the check clears it", name);
		run_case(check_in_hard_interrupt, arg, "%s: a hard interrupt can check", name);
		run_case(error_survives_local_invalidation, arg, "%s: it survives LOCAL_INV", name);
		if (!uses_lkey(&paths[path]))
			run_case(error_survives_remote_invalidation, arg,
				 "%s: it survives SEND_WITH_INV", name);
	}
	run_case(invalidation_may_lead_the_chain, NULL, "LOCAL_INV may lead the next chain");
	run_case(prepare_in_hard_interrupt, NULL, "a hard interrupt can prepare a handover");
	run_case(formats_in_hard_interrupt, NULL, "a hard interrupt can convert formats");
	run_case(optional_access_is_dropped, NULL, "a handover drops optional access flags");
	/* The core's check is not for the software path. */
	if (subject.software)
		return;
	run_case(either_check_clears_error, NULL, "either check reports it, and clears it");
	run_case(bad_checks_are_refused, NULL, "a refused check leaves the error");
}
