// SPDX-License-Identifier: GPL-2.0
/* The promises of <rdma/ib_sig_pipeline.h>, one at a time. */
#include <linux/crc-t10dif.h>

#include "groups.h"
#include "io_scene.h"
#include "loopback.h"

static void good_transfer(const void *kind)
{
	expect_good_io(new_scene(kind), 0);
}

static void bad_transfer(const void *kind)
{
	struct scene *scene = new_scene(kind);

	stop_at_first_io(scene);
	replace_first_response(scene);
	expect_good_io(scene, 0);
}

static void ordinary_qp(const void *kind)
{
	struct scene *scene = new_ordinary_scene(kind);

	post_io(scene, prepare_io(scene, 0, IN_DATA));
	expect_sent_data(scene);
	expect_response(scene, GOOD_ID);
	expect_verdict(&scene->ios[0], true);
	expect_silence(scene);
}

static void uncancelled_response(const void *kind)
{
	struct scene *scene = new_scene(kind);

	stop_at_first_io(scene);
	/* One has been done, and the other was never posted. */
	check_equal(cancel(scene, TRANSFER_ID), 0);
	check_equal(cancel(scene, OTHER_ID), 0);
	set_state(scene->target, IB_QPS_RTS);
	expect_response(scene, GOOD_ID);
	expect_silence(scene);
}

static void unsignalled_response(const void *kind)
{
	struct scene *scene = new_scene(kind);
	struct io *io = prepare_io(scene, 0, IN_GUARD);

	io->response.send_flags &= ~IB_SEND_SIGNALED;
	post_io(scene, io);
	expect_stop(scene);
	check_equal(cancel(scene, GOOD_ID), 1);
	set_state(scene->target, IB_QPS_RTS);
	post_other_response(scene);
	expect_response(scene, OTHER_ID);
	expect_silence(scene);
}

static void flushed_responses(const void *kind)
{
	struct scene *scene = new_scene(kind);
	struct ib_send_wr *response = &scene->ios[0].response;

	stop_at_first_io(scene);
	response->send_flags &= ~IB_SEND_SIGNALED;
	post(scene->target, response);
	check_equal(cancel(scene, GOOD_ID), 2);
	set_state(scene->target, IB_QPS_ERR);
	expect_done(scene, GOOD_ID, IB_WC_WR_FLUSH_ERR);
	expect_done(scene, GOOD_ID, IB_WC_WR_FLUSH_ERR);
	check_equal(cancel(scene, GOOD_ID), -EINVAL);
	expect_no_completion(&scene->host->receives);
}

static void cancelled_handover(const void *kind)
{
	struct scene *scene = new_scene(kind);
	struct io *io;

	stop_at_first_io(scene);
	io = prepare_io(scene, 1, INTACT);
	post(scene->target, io->transfer.first);
	check_equal(cancel(scene, TRANSFER_ID + 1), 2);
	check_equal(cancel(scene, GOOD_ID + 1), 1);
	check_equal(cancel(scene, GOOD_ID), 1);
	set_state(scene->target, IB_QPS_RTS);
	expect_done(scene, GOOD_ID, IB_WC_SUCCESS);
	expect_done(scene, GOOD_ID + 1, IB_WC_SUCCESS);
	expect_silence(scene);
	check_filled("the cancelled transfer's destination",
		     kind == READ_KIND ? sg_virt(&io->transfer.data) : io->wire->bytes,
		     POISON, BLOCKS * BLOCK_BYTES);
	expect_verdict(io, false);

	/* A handover to an MR that is still registered would fail the QP. */
	io->transfer.registered = false;
	expect_good_io(scene, 1);
}

/* The READs cannot end before the last transfer has started. */
static void several_in_one_stop(const void *last_kind)
{
	static const enum damage damages[MAX_IOS] = { IN_REF_TAG, INTACT, IN_APP_TAG };
	struct scene *scene = new_deaf_scene();

	for (int i = 0; i < MAX_IOS; i++) {
		struct io *io;

		scene->kind = i < MAX_IOS - 1 ? READ_KIND : last_kind;
		io = prepare_io(scene, i, damages[i]);
		io->transfer.rdma.wr.next = NULL;
		post(scene->target, io->transfer.first);
	}
	for (int i = 0; i < MAX_IOS; i++)
		post(scene->target, &scene->ios[i].response);
	expect_silence(scene);
	let_host_listen(scene);

	expect_stop(scene);
	for (int i = 0; i < MAX_IOS; i++) {
		expect_verdict(&scene->ios[i], damages[i]);
		if (damages[i])
			check_equal(cancel(scene, GOOD_ID + i), 1);
	}
	set_state(scene->target, IB_QPS_RTS);
	expect_done(scene, GOOD_ID, IB_WC_SUCCESS);
	expect_response(scene, GOOD_ID + 1);
	expect_done(scene, GOOD_ID + 2, IB_WC_SUCCESS);
	expect_silence(scene);
}

/* The second transfer starts behind a cancelled fence. */
static void one_stop_after_another(const void *kind)
{
	struct scene *scene = new_scene(kind);

	post_io(scene, prepare_io(scene, 0, IN_DATA));
	post_io(scene, prepare_io(scene, 1, IN_DATA));
	expect_stop(scene);
	expect_verdict(&scene->ios[0], true);
	expect_verdict(&scene->ios[1], false);
	check_equal(cancel(scene, GOOD_ID), 1);
	set_state(scene->target, IB_QPS_RTS);

	await_drain(scene);
	expect_done(scene, GOOD_ID, IB_WC_SUCCESS);
	expect_silence(scene);
	expect_verdict(&scene->ios[1], true);
	check_equal(cancel(scene, GOOD_ID + 1), 1);
	set_state(scene->target, IB_QPS_RTS);
	expect_done(scene, GOOD_ID + 1, IB_WC_SUCCESS);
	expect_silence(scene);
}

static void torn_block(const void *without_start)
{
	struct scene *scene = new_scene(READ_KIND);
	struct io *io = prepare_io(scene, 0, INTACT);
	u32 cut = VICTIM * WIRE_BYTES + BLOCK_BYTES / 2;

	if (without_start) {
		io->transfer.sge.addr += cut;
		io->transfer.sge.length -= cut;
		io->transfer.rdma.remote_addr += cut;
	} else {
		io->transfer.sge.length = cut;
	}
	post_io(scene, io);
	expect_stop(scene);
	expect_verdict(io, true);
	replace_first_response(scene);
}

static struct scene *new_draining_scene(void)
{
	struct scene *scene = new_deaf_scene();

	post(scene->target, prepare_io(scene, 0, IN_DATA)->transfer.first);
	expect_state(scene->target, IB_QPS_SQD);
	expect_silence(scene);
	return scene;
}

/* The retransmission meets the same bad block, which is no reason to fail. */
static void draining(const void *unused)
{
	struct scene *scene = new_draining_scene();
	struct ib_qp_attr resumed = { .qp_state = IB_QPS_RTS };

	check_equal(cancel(scene, GOOD_ID), -EINVAL);
	check_equal(ib_modify_qp(scene->target->qp, &resumed, IB_QP_STATE), -EINVAL);
	let_host_listen(scene);
	expect_stop(scene);
	expect_verdict(&scene->ios[0], true);
	replace_first_response(scene);
}

static void plain_retransmission(const void *unused)
{
	struct scene *scene = new_deaf_scene();
	struct io *io = prepare_io(scene, 0, INTACT);

	post(scene->target, io->transfer.first);
	expect_silence(scene);
	let_host_listen(scene);
	expect_response(scene, GOOD_ID);
	expect_verdict(io, false);
	expect_only(io->wire, 0, scene->image->wire, io->wire->size);
}

/* @byte changes after the first transmission of the first I/O's @chain. */
static void expect_change_to_fail(struct scene *scene, struct ib_send_wr *chain, u8 *byte)
{
	post(scene->target, chain);
	expect_silence(scene);
	*byte ^= 1;
	let_host_listen(scene);
	expect_done(scene, TRANSFER_ID, IB_WC_LOC_PROT_ERR);
	expect_done(scene, GOOD_ID, IB_WC_WR_FLUSH_ERR);
	expect_state(scene->target, IB_QPS_ERR);
	expect_no_completion(&scene->host->receives);
}

static void changed_memory(const void *unused)
{
	struct scene *scene = new_deaf_scene();
	struct io *io = prepare_io(scene, 0, INTACT);

	expect_change_to_fail(scene, io->transfer.first,
			      sg_virt(&io->transfer.data) + VICTIM * BLOCK_BYTES);
	check_filled("the bad block's tuple", io->wire->bytes + VICTIM * WIRE_BYTES + BLOCK_BYTES,
		     POISON, TUPLE_BYTES);
}

static void changed_memory_after_a_stop(const void *unused)
{
	struct scene *scene = new_scene(WRITE_KIND);
	struct transfer *transfer = &scene->ios[0].transfer;

	stop_at_first_io(scene);
	replace_first_response(scene);
	transfer_fill(transfer, scene->image);
	deafen_host(scene);
	expect_change_to_fail(scene, &transfer->rdma.wr, sg_virt(&transfer->data));
}

/*
 * A peer that has lost only a block's first packet keeps the others, and without
 * tuples on the wire it would never know. So that packet must not leave again.
 */
static void changed_start_of_a_long_block(const void *unused)
{
	const struct ib_sig_attrs attrs = {
		.check_mask = IB_SIG_CHECK_GUARD,
		.mem.sig_type = IB_SIG_TYPE_T10_DIF,
		.mem.sig.dif = { .bg_type = IB_T10DIF_CRC, .pi_interval = SZ_4K },
	};
	struct scene *scene = new_scene(WRITE_KIND);
	struct buffer *wire = new_poisoned_buffer(scene->host->qp->pd, SZ_4K);
	struct buffer *memory = new_poisoned_buffer(scene->pair->pd, SZ_4K + TUPLE_BYTES);
	struct transfer *transfer = &prepare_io(scene, 0, INTACT)->transfer;
	struct ib_sig_handover_wr *handover = &transfer->handover;
	struct ib_mr *exposed = expose(scene->host, wire);

	check(subject.max_mtu < IB_MTU_4096, "a block must take several packets");
	fill_random(memory->bytes, SZ_4K);
	*(__be16 *)(memory->bytes + SZ_4K) = cpu_to_be16(crc_t10dif(memory->bytes, SZ_4K));
	buffer_entry(memory, &transfer->data, 0, memory->size);
	check_ok(ib_prep_sig_handover(handover, transfer->mr, &attrs, &transfer->data, 1,
				      NULL, 0, 0));
	handover->reg.wr.next = &transfer->rdma.wr;
	transfer->sge = (struct ib_sge){ handover->iova, SZ_4K, handover->reg.key };
	transfer->rdma.remote_addr = exposed->iova;
	transfer->rdma.rkey = exposed->rkey;

	deafen_host(scene);
	expect_change_to_fail(scene, &handover->reg.wr, memory->bytes);
	expect_only(wire, 0, NULL, 0);
}

/* The first response has left, so the stop for the second transfer cannot hold it back. */
static void changed_memory_while_draining(const void *unused)
{
	struct scene *scene = new_deaf_scene();
	struct io *first = prepare_io(scene, 0, INTACT);

	post(scene->target, first->transfer.first);
	post(scene->target, prepare_io(scene, 1, IN_DATA)->transfer.first);
	expect_state(scene->target, IB_QPS_SQD);
	transfer_damage(&first->transfer, VICTIM, IN_DATA);
	let_host_listen(scene);
	expect_done(scene, TRANSFER_ID, IB_WC_LOC_PROT_ERR);
	expect_no_completion(&scene->host->receives);
}

static void bad_block_of_the_peer(const void *unused)
{
	struct scene *scene = new_scene(READ_KIND);
	struct io *io = prepare_io(scene, 0, IN_DATA);
	struct ib_sig_handover_wr *handover = &io->transfer.handover;
	struct ib_sge sge = buffer_sge(io->wire, 0, io->wire->size);
	struct ib_rdma_wr write = request(IB_WR_RDMA_WRITE, &sge, handover->iova,
					  handover->reg.key);

	handover->reg.wr.next = &io->response;
	post_io(scene, io);
	expect_response(scene, GOOD_ID);
	execute(scene->host, &write.wr);
	receive_response(scene);
	post_other_response(scene);
	expect_response(scene, OTHER_ID);
	expect_verdict(io, true);
	expect_silence(scene);
}

static void reset_while_stopped(const void *kind)
{
	struct scene *scene = new_scene(kind);

	stop_at_first_io(scene);
	set_state(scene->target, IB_QPS_RESET);
	set_state(scene->host, IB_QPS_RESET);
	connect_pair(scene->pair);
	expect_good_io(scene, 1);
	stop_at_first_io(scene);
	replace_first_response(scene);
}

/* The end of the case destroys the QPs, and then all that their requests name. */
static void destroy_while_stopped(const void *kind)
{
	struct scene *scene = new_scene(kind);

	stop_at_first_io(scene);
	for (int i = 1; i < MAX_IOS; i++)
		post_io(scene, prepare_io(scene, i, INTACT));
	check_equal(cancel(scene, TRANSFER_ID + 1), 2);
}

static void destroy_while_draining(const void *unused)
{
	new_draining_scene();
}

static void other_qps(const void *unused)
{
	struct pair *unreliable = new_pair(&(struct pair_options){ .unreliable = true });
	struct end *datagrams = new_datagram_end(unreliable->pd, &subject, 1);

	check_equal(ib_enable_sig_pipelining(new_pair(NULL)->near.qp), -EINVAL);
	check_equal(ib_enable_sig_pipelining(unreliable->near.qp), -EINVAL);
	check_equal(ib_enable_sig_pipelining(datagrams->qp), -EINVAL);
	check_equal(ib_cancel_posted_send_wrs(datagrams->qp, 0), -EINVAL);
}

static void other_states(const void *unused)
{
	struct scene *scene = new_ordinary_scene(WRITE_KIND);

	check_equal(cancel(scene, GOOD_ID), -EINVAL);
	check_ok(ib_enable_sig_pipelining(scene->target->qp));
	check_equal(cancel(scene, GOOD_ID), -EINVAL);
	set_state(scene->target, IB_QPS_RESET);
	check_equal(cancel(scene, GOOD_ID), -EINVAL);
}

static bool offers_pipelining(u32 mr_flags)
{
	struct ib_sig_caps caps;

	check_ok(ib_query_sig_caps(subject.device, mr_flags, &caps));
	return caps.features & IB_SIG_CAP_PIPELINING;
}

static void capability(const void *unused)
{
	check_equal(offers_pipelining(0), true);
	check_equal(offers_pipelining(IB_MR_SIGNATURE_SOFTWARE), false);
}

void stop_cases(void)
{
	run_case(capability, NULL, "the device has it, and the software path does not");
	run_case(other_qps, NULL, "other kinds of QP are refused");
	run_case(other_states, NULL, "only a stopped QP cancels");
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		run_case(good_transfer, kind, "%s: a good one is answered", kind->name);
		run_case(bad_transfer, kind, "%s: a bad one's response is replaced", kind->name);
		run_case(ordinary_qp, kind, "%s: an ordinary QP does not stop", kind->name);
	}
	for (const struct kind *kind = READ_KIND; kind <= WRITE_KIND; kind++) {
		const char *name = kind->name;

		run_case(uncancelled_response, kind, "%s: what is not cancelled is sent", name);
		run_case(unsignalled_response, kind, "%s: cancelled and unsignalled", name);
		run_case(flushed_responses, kind, "%s: cancelled and flushed", name);
		run_case(cancelled_handover, kind, "%s: a cancelled handover", name);
		run_case(several_in_one_stop, kind, "%s: several bad ones in one stop", name);
		run_case(one_stop_after_another, kind, "%s: one stop after another", name);
		run_case(reset_while_stopped, kind, "%s: a reset ends only the stop", name);
		run_case(destroy_while_stopped, kind, "%s: destroyed while stopped", name);
	}
	run_case(torn_block, NULL, "a block without its end stops the QP");
	run_case(torn_block, (void *)true, "a block without its start stops the QP");
	run_case(draining, NULL, "the event waits for what has started");
	run_case(destroy_while_draining, NULL, "destroyed while draining");
	run_case(bad_block_of_the_peer, NULL, "a bad block that the peer moves stops nothing");
	run_case(plain_retransmission, NULL, "a retransmission is answered");
	run_case(changed_memory, NULL, "memory changes before a retransmission");
	run_case(changed_memory_while_draining, NULL, "it changes while the QP drains");
	run_case(changed_memory_after_a_stop, NULL, "it changes in an MR that had a bad block");
	run_case(changed_start_of_a_long_block, NULL, "it changes in a block's first packet");
}

static void refused(const void *unused)
{
	struct pair_options options = {
		.integrity = !ib_sig_is_software(subject.device, IB_MR_SIGNATURE_FALLBACK),
	};
	struct ib_qp *qp = new_pair(&options)->near.qp;

	check_equal(offers_pipelining(IB_MR_SIGNATURE_FALLBACK), false);
	check_equal(ib_enable_sig_pipelining(qp), -EOPNOTSUPP);
	check_equal(ib_cancel_posted_send_wrs(qp, 0), -EOPNOTSUPP);
}

void unsupported_cases(void)
{
	run_case(refused, NULL, "a device without it refuses both verbs");
}
