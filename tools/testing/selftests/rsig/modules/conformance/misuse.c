// SPDX-License-Identifier: GPL-2.0
/* These break mlx5's rules on purpose, so they run only when asked for by name. */
#include "groups.h"
#include "rig.h"

static void handover_can_be_signalled(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, WIRE_ONLY);
	struct rig *rig = new_rig();

	rig_stage(rig, &scenario);
	rig_prepare(rig);
	rig->handover.reg.wr.send_flags = IB_SEND_SIGNALED;
	check_equal(execute(&rig->pair->near, &rig->handover.reg.wr).opcode, IB_WC_REG_MR);
}

static void valid_mr_can_be_registered(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	rig_transfer(rig, &scenario);
	rig_expect_status(rig);
	rig->registered = false;
	scenario.damage[LAST_BLOCK].flip_data = true;
	rig_run(rig, &scenario);
}

static void error_outlives_its_key(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[LAST_BLOCK].flip_tuple = REF_TAG_BITS;
	rig_transfer(rig, &scenario);
	ib_update_fast_reg_key(rig->mr, ib_inc_rkey(rig->mr->rkey));
	rig_expect_status(rig);
}

static void unchecked_error_outlives_reuse(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();
	struct verdict first;
	u32 first_key;

	scenario.damage[LAST_BLOCK].flip_tuple = REF_TAG_BITS;
	rig_transfer(rig, &scenario);
	first = rig->verdict;
	first_key = rig->live_key;

	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_transfer(rig, &scenario);
	rig_expect_bytes(rig);
	rig->verdict = first;
	rig->handover.reg.key = first_key;
	rig_expect_status(rig);
	expect_clean(rig->mr);
}

/* The SCSI target passes such a list with fabric_prot_type. */
void move_with_unused_protection(const void *unused)
{
	struct scenario scenario = basic_scenario(READ_REQUESTER, WIRE_ONLY);
	struct rig *rig = new_rig();
	size_t length;

	scenario.direct = true;
	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_stage(rig, &scenario);
	length = rig->payload.length / 512 * TUPLE_SIZE;
	list_shape(rig->prot, length, ONE_ENTRY, TUPLE_SIZE, 1);
	list_map(rig->prot);
	memset(rig->want_prot, POISON, length);

	rig_prepare(rig);
	rig_move(rig);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

static void second_error_is_reported(const void *unused)
{
	struct scenario scenario = basic_scenario(WRITE_REQUESTER, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();
	struct ib_rdma_wr again;
	struct ib_sge sge;

	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig_transfer(rig, &scenario);
	rig_expect_status(rig);

	doing("the second transfer");
	sge = (struct ib_sge){ rig->handover.iova, rig->handover.wire_length, rig->live_key };
	again = request(IB_WR_RDMA_WRITE, &sge, rig->wire_mr->iova, rig->wire_mr->rkey);
	execute(&rig->pair->near, &again.wr);
	rig_expect_status(rig);
}

/* In one chain, so that all are in the queue together. */
static void hand_over_many(struct rig *rig, enum split split, int count)
{
	struct ib_sig_handover_wr *handovers = case_zalloc(count * sizeof(*handovers));
	struct scenario scenario = basic_scenario(SEND, WIRE_ONLY);
	struct ib_rdma_wr last = request(IB_WR_RDMA_WRITE, NULL, 0, 0);
	struct ib_send_wr *chain = &last.wr;

	doing("%d handovers of %s", count, split == ONE_ENTRY ? "one entry" : "many entries");
	scenario.split = split;
	rig_stage(rig, &scenario);
	for (int i = 0; i < count; i++) {
		struct region *region = new_region(rig->pair->pd, IB_MR_SIGNATURE_EN,
						   RIG_DESCRIPTORS);

		check_ok(ib_prep_sig_handover(&handovers[i], region->mr, &scenario.attrs,
					      rig->data->sg, rig->data->mapped, NULL, 0, 0));
		handovers[i].reg.wr.next = chain;
		chain = &handovers[i].reg.wr;
	}
	execute(&rig->pair->near, chain);
}

/* mlx5 has 8 blocks for each request. A handover takes 6, or 9 if it is scattered. */
static void queue_can_be_filled_with_handovers(const void *unused)
{
	struct rig *rig = new_rig();

	check_equal(rig->pair->near.cap.max_send_wr, 16);
	hand_over_many(rig, ONE_ENTRY, 15);
	hand_over_many(rig, RAGGED_ENTRIES, 14);
	hand_over_many(rig, RAGGED_ENTRIES, 15);
}

static void handover_overtakes_a_waiting_send(const void *unused)
{
	struct scenario scenario = basic_scenario(WRITE_RESPONDER, SEPARATE_AND_WIRE);
	struct ib_rdma_wr waiting = request(IB_WR_SEND, NULL, 0, 0);
	struct ib_send_wr notice = { .opcode = IB_WR_SEND, .next = &waiting.wr };
	struct rig *rig = new_rig();
	struct ib_rdma_wr write;
	struct ib_sge sge;
	struct pair *pair;

	rig_stage(rig, &scenario);
	rig_prepare(rig);
	pair = rig->pair;
	/* Only the notice finds a receive. It shows that the queue has got going. */
	waiting.wr.next = &rig->handover.reg.wr;
	post_receive(&pair->far, 0, NULL, 0);
	post(&pair->near, &notice);
	expect_completion(&pair->far.receives, IB_WC_SUCCESS);

	doing("the peer's WRITE");
	sge = (struct ib_sge){ rig->wire_mr->iova, rig->handover.wire_length, rig->wire_mr->lkey };
	write = request(IB_WR_RDMA_WRITE, &sge, rig->handover.iova, rig->handover.reg.key);
	execute(&pair->far, &write.wr);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

static void request_chooses_the_key(const void *unused)
{
	struct scenario scenario = basic_scenario(WRITE_REQUESTER, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	rig_stage(rig, &scenario);
	rig_prepare(rig);
	rig->handover.reg.key = ib_inc_rkey(rig->mr->rkey);
	rig_move(rig);
	rig_expect_status(rig);
	rig_expect_bytes(rig);
}

void rsig_misuse_cases(void)
{
	run_case(handover_can_be_signalled, NULL, "a signalled handover completes as REG_MR");
	run_case(valid_mr_can_be_registered, NULL, "a valid MR can be registered again");
	run_case(error_outlives_its_key, NULL, "an error outlives its key");
	run_case(unchecked_error_outlives_reuse, NULL, "an unchecked error outlives reuse");
	run_case(move_with_unused_protection, NULL, "an unused protection list is ignored");
	run_case(second_error_is_reported, NULL, "a second error is reported");
	run_case(queue_can_be_filled_with_handovers, NULL, "handovers can fill the send queue");
	run_case(handover_overtakes_a_waiting_send, NULL, "a handover overtakes a waiting SEND");
	run_case(request_chooses_the_key, NULL, "the request chooses the key");
}
