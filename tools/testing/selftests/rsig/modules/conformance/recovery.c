// SPDX-License-Identifier: GPL-2.0
/* The two ways in ib_sig.h out of a chain that is refused after its handover was taken. */
#include "groups.h"
#include "rig.h"

struct transfer {
	struct ib_sge		sge;
	struct ib_rdma_wr	write;
};

/*
 * rxe runs a registration ahead of unanswered SENDs, runs it again when it resends
 * them, and then fails the QP. An invalidation waits for them, and so holds it back.
 */
static struct ib_send_wr barrier_for(struct pair *pair)
{
	struct ib_mr *mr = expose(&pair->near, new_poisoned_buffer(pair->pd, PAGE_SIZE));

	return (struct ib_send_wr){ .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = mr->rkey };
}

/* SENDs that find no receive leave the queue room for the handover alone. */
static struct rig *refuse_after_the_handover(struct transfer *transfer)
{
	struct scenario scenario = basic_scenario(WRITE_REQUESTER, SEPARATE_AND_WIRE);
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);
	struct rig *rig = new_rig();
	struct pair *pair = rig->pair;
	u32 sends = pair->near.cap.max_send_wr - 1 - subject.software;
	struct ib_send_wr barrier = barrier_for(pair);
	const struct ib_send_wr *bad;

	scenario.damage[LAST_BLOCK].flip_data = true;
	rig_stage(rig, &scenario);
	rig_prepare(rig);
	transfer->sge = (struct ib_sge){
		rig->handover.iova, rig->handover.wire_length, rig->handover.reg.key
	};
	transfer->write = request(IB_WR_RDMA_WRITE, &transfer->sge, rig->wire_mr->iova,
				  rig->wire_mr->rkey);
	rig->handover.reg.wr.next = &transfer->write.wr;

	for (u32 i = 0; i < sends; i++)
		post(&pair->near, &send.wr);
	if (subject.software)
		post(&pair->near, &barrier);
	check_equal(ib_post_send(pair->near.qp, &rig->handover.reg.wr, &bad), -ENOMEM);
	check(bad == &transfer->write.wr, "bad_wr is not the request after the handover");

	for (u32 i = 0; i < sends; i++) {
		post_receive(&pair->far, 0, NULL, 0);
		expect_completion(&pair->near.sends, IB_WC_SUCCESS);
	}
	return rig;
}

static void rest_of_the_chain_is_posted_again(const void *unused)
{
	struct transfer transfer;
	struct rig *rig = refuse_after_the_handover(&transfer);

	execute(&rig->pair->near, &transfer.write.wr);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

static void handover_is_given_up(const void *unused)
{
	struct scenario scenario = basic_scenario(READ_REQUESTER, WIRE_ONLY);
	struct transfer transfer;
	struct rig *rig = refuse_after_the_handover(&transfer);

	invalidate_locally(&rig->pair->near, rig->handover.reg.key);
	/* The software path has checked the bad block, though it was never sent. */
	rig->verdict.bad = subject.software;
	rig_expect_status(rig);

	scenario.damage[MIDDLE_BLOCK].flip_data = true;
	rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, IB_SIG_FIELD_GUARD);
	expect_state(&rig->pair->near, IB_QPS_RTS);
}

void rsig_recovery_cases(void)
{
	run_case(rest_of_the_chain_is_posted_again, NULL, "a refused chain goes on from bad_wr");
	run_case(handover_is_given_up, NULL, "a refused chain's MR is invalidated and used again");
}
