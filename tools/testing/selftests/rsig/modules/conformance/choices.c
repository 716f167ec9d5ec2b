// SPDX-License-Identifier: GPL-2.0
/* What rsig does where mlx5 does otherwise, or where nothing says what it does. */
#include "groups.h"
#include "rig.h"

#define STRIDE	(512 + TUPLE_SIZE)

static void message_ending_inside_a_block(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = prepared_rig(&scenario);

	rig_move_range(rig, 0, 2 * STRIDE + 100);
	rig_invalidate(rig);
	rig_expect_torn(rig, 2);
}

static void message_starting_inside_a_block(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = prepared_rig(&scenario);

	rig_move_range(rig, STRIDE + 100, rig->handover.wire_length);
	rig_expect_torn(rig, 1);
}

static void torn_block_in_each_format(const void *unused)
{
	struct rig *rig = new_rig();

	for (int i = 2; i < 2 * FORMATS; i++) {
		struct scenario scenario = format_scenario(random_path(false), SEPARATE_AND_WIRE,
							   i / 2);
		struct ib_sig_domain_ex *wire = &scenario.formats.wire;
		u32 stride;

		if (!offers_format(wire->format))
			continue;
		if (subject.caps.max_meta_size)
			wire->meta_size = 48;
		stride = wire->block_size + meta_size(wire);
		doing_scenario(&scenario);
		rig_stage(rig, &scenario);
		rig_prepare(rig);
		/* The widest tuple's length, which the software path is sure to miss too. */
		if (i % 2)
			rig_move_range(rig, 0, 3 * stride - 16);
		else
			rig_move_range(rig, 2 * stride + 100, rig->handover.wire_length);
		rig_invalidate(rig);
		rig_expect_torn(rig, 2);
	}
}

static void torn_block_of_a_plain_wire(const void *unused)
{
	struct scenario scenario = basic_scenario(RECV, SEPARATE_ONLY);
	struct rig *rig = prepared_rig(&scenario);

	rig_move_range(rig, 0, 2 * 512 + 100);
	rig_invalidate(rig);
	rig_expect_torn(rig, 2);
}

static void sending_from_inside_a_block(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	u32 start = 101;
	struct rig *rig;

	/* The guard on the wire must cover the bytes that are not sent, too. */
	scenario.attrs.wire.sig.dif.bg_type = IB_T10DIF_CSUM;
	scenario.damage[FIRST_BLOCK].flip_data = true;
	rig = prepared_rig(&scenario);
	rig_move_range(rig, start, rig->handover.wire_length);
	rig_invalidate(rig);
	rig_expect_status(rig);
	memset(rig->want_wire, POISON, start);
	rig_expect_bytes(rig);
}

static void unprotected_handover_copies(const void *unused)
{
	struct scenario scenario = { .attrs.check_mask = CHECK_ALL, .split = RAGGED_ENTRIES };
	struct rig *rig = new_rig();

	for (int path = 0; path < PATHS; path++) {
		doing("%s", paths[path].name);
		scenario.path = &paths[path];
		rig_run(rig, &scenario);
	}
}

static void qp_without_the_right_denies(const void *unused)
{
	struct pair_options options = { .denied_access = IB_ACCESS_REMOTE_WRITE };
	struct pair *pair = new_pair(&options);
	struct buffer *target = new_poisoned_buffer(pair->pd, PAGE_SIZE);
	struct ib_mr *mr = expose(&pair->far, target);
	const u8 *sent;
	struct ib_sge sge = buffer_sge(new_random_buffer(pair->pd, PAGE_SIZE, &sent), 0, PAGE_SIZE);
	struct ib_rdma_wr wr = request(IB_WR_RDMA_WRITE, &sge, mr->iova, mr->rkey);

	post(&pair->near, &wr.wr);
	expect_completion(&pair->near.sends, IB_WC_REM_ACCESS_ERR);
	expect_only(target, 0, NULL, 0);
}

static void qp_in_reset_refuses_posts(const void *unused)
{
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);
	struct end *end = &new_pair(NULL)->near;
	struct ib_recv_wr receive = {};

	set_state(end, IB_QPS_RESET);
	check_equal(ib_post_send(end->qp, &send.wr, NULL), -EINVAL);
	check_equal(ib_post_recv(end->qp, &receive, NULL), -EINVAL);
}

static void last_send_leaves_before_the_error_state(const void *unused)
{
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);
	struct pair *pair = new_pair(NULL);

	post_receive(&pair->far, 0, NULL, 0);
	post(&pair->near, &send.wr);
	set_state(&pair->near, IB_QPS_ERR);
	expect_completion(&pair->far.receives, IB_WC_SUCCESS);
}

/* More packets than one run of the QP sends, but fewer than its window holds. */
static void queued_writes_leave_before(const void *state)
{
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);
	struct pair_options options = { .mtu = IB_MTU_256 };
	struct pair *pair = new_pair(&options);
	struct buffer *target = new_poisoned_buffer(pair->pd, 48 * 256);
	struct ib_mr *mr = expose(&pair->far, target);
	const u8 *sent;
	struct buffer *source = new_random_buffer(pair->pd, target->size, &sent);
	struct ib_sge sge = buffer_sge(source, 0, target->size);
	struct ib_rdma_wr writes[4];
	int error;

	for (int i = 0; i < ARRAY_SIZE(writes); i++) {
		writes[i] = request(IB_WR_RDMA_WRITE, &sge, mr->iova, mr->rkey);
		writes[i].wr.next = i + 1 < ARRAY_SIZE(writes) ? &writes[i + 1].wr : &send.wr;
	}
	post_receive(&pair->far, 0, NULL, 0);
	/* The first cannot be answered in between, so the rest wait for the worker. */
	writes[0].wr.next = NULL;
	local_bh_disable();
	error = ib_post_send(pair->near.qp, &writes[0].wr, NULL) ?:
		ib_post_send(pair->near.qp, &writes[1].wr, NULL);
	local_bh_enable();
	check_ok(error);
	set_state(&pair->near, (long)state);
	expect_completion(&pair->far.receives, IB_WC_SUCCESS);
	expect_only(target, 0, sent, target->size);
}

/* Its owner would free the buffer of a key that is about to be registered. */
static void peer_cannot_invalidate_the_next_key(const void *unused)
{
	struct ib_rdma_wr send = request(IB_WR_SEND_WITH_INV, NULL, 0, 0);
	struct pair *pair = new_pair(NULL);
	struct ib_mr *mr = expose(&pair->near, new_poisoned_buffer(pair->pd, PAGE_SIZE));

	invalidate_locally(&pair->near, mr->rkey);
	invalidate_remotely(&pair->far, &pair->near, mr->rkey);

	send.wr.ex.invalidate_rkey = ib_inc_rkey(mr->rkey);
	post_receive(&pair->near, 0, NULL, 0);
	post(&pair->far, &send.wr);
	expect_completion(&pair->near.receives, IB_WC_LOC_ACCESS_ERR);
}

/* The fence keeps the registration behind a SEND that finds no receive. */
static void remapped_registration_grants_nothing(const void *unused)
{
	struct pair *pair = new_pair(NULL);
	struct buffer *first = new_poisoned_buffer(pair->pd, PAGE_SIZE);
	struct buffer *second = new_poisoned_buffer(pair->pd, PAGE_SIZE);
	struct ib_mr *mr = expose(&pair->near, first);
	const u8 *sent;
	struct ib_sge sge = buffer_sge(new_random_buffer(pair->pd, PAGE_SIZE, &sent), 0, PAGE_SIZE);
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);
	struct ib_rdma_wr write = request(IB_WR_RDMA_WRITE, &sge, mr->iova, ib_inc_rkey(mr->rkey));
	struct ib_reg_wr reg = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED | IB_SEND_FENCE },
		.mr = mr,
		.key = write.rkey,
		.access = FULL_ACCESS,
	};
	struct scatterlist entry;

	ib_update_fast_reg_key(mr, reg.key);
	send.wr.next = &reg.wr;
	post(&pair->near, &send.wr);
	sg_init_table(&entry, 1);
	buffer_entry(second, &entry, 0, PAGE_SIZE);
	check_equal(ib_map_mr_sg(mr, &entry, 1, NULL, PAGE_SIZE), 1);

	post_receive(&pair->far, 0, NULL, 0);
	expect_completion(&pair->near.sends, IB_WC_SUCCESS);
	expect_completion(&pair->near.sends, IB_WC_SUCCESS);
	post(&pair->far, &write.wr);
	expect_completion(&pair->far.sends, IB_WC_REM_ACCESS_ERR);
	expect_only(first, 0, NULL, 0);
	expect_only(second, 0, NULL, 0);
}

/* The SEND finds no receive, so it is sent again and again. */
static void change_before_a_retransmission(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct ib_rdma_wr send, round_trip = request(IB_WR_RDMA_WRITE, NULL, 0, 0);
	struct rig *rig = prepared_rig(&scenario);
	struct pair *pair = rig->pair;
	struct verdict status;
	struct ib_sge near, far;

	near = (struct ib_sge){ rig->handover.iova, rig->handover.wire_length, rig->mr->lkey };
	far = (struct ib_sge){ rig->wire_mr->iova, near.length, rig->wire_mr->lkey };
	send = request(IB_WR_SEND, &near, 0, 0);
	rig->handover.reg.wr.next = &send.wr;
	post(&pair->near, &rig->handover.reg.wr);

	execute(&pair->far, &round_trip.wr);
	*(u8 *)sg_virt(rig->data->sg) ^= 1;
	/* Any packet with the old byte arrives before this one's ACK. */
	execute(&pair->far, &round_trip.wr);
	post_receive(&pair->far, 0, &far, 1);
	expect_completion(&pair->near.sends, IB_WC_SUCCESS);

	status = read_status(rig->mr);
	/* The software path has read memory once and for all. */
	if (subject.software) {
		check_equal(status.bad, false);
		expect_only(rig->wire, 0, rig->want_wire, near.length);
		return;
	}
	check_equal(status.bad, true);
	check_equal(status.error.field, IB_SIG_FIELD_GUARD);
	check_equal(status.error.offset, 0);
}

void rsig_choice_cases(void)
{
	for (long path = 0; path < PATHS; path++) {
		const char *name = paths[path].name;

		if (paths[path].outbound) {
			run_case(sending_from_inside_a_block, (void *)path,
				 "%s: a message may start inside a block", name);
			continue;
		}
		run_case(message_starting_inside_a_block, (void *)path,
			 "%s: a block without its start is bad", name);
		run_case(message_ending_inside_a_block, (void *)path,
			 "%s: a block without its end is bad", name);
	}
	run_case(torn_block_in_each_format, NULL, "a torn block is bad in each format");
	run_case(torn_block_of_a_plain_wire, NULL, "a torn block of a plain wire is bad");
	run_case(change_before_a_retransmission, NULL, "a block changes while it is resent");
	run_case(unprotected_handover_copies, NULL, "a handover without protection copies");
	/* The rest are about the device, which the software path need not have from rsig. */
	if (subject.software)
		return;
	run_case(qp_without_the_right_denies, NULL, "a QP without the right denies access");
	run_case(qp_in_reset_refuses_posts, NULL, "a QP in RESET refuses posts");
	run_case(last_send_leaves_before_the_error_state, NULL, "a last SEND leaves before ERR");
	run_case(queued_writes_leave_before, (void *)IB_QPS_ERR, "queued WRITEs leave before ERR");
	run_case(queued_writes_leave_before, (void *)IB_QPS_RESET,
		 "queued WRITEs leave before RESET");
	run_case(peer_cannot_invalidate_the_next_key, NULL, "a peer cannot invalidate the next key");
	run_case(remapped_registration_grants_nothing, NULL, "a remapped MR grants nothing");
}
