// SPDX-License-Identifier: GPL-2.0
#include "io_scene.h"
#include "loopback.h"

const struct kind kinds[] = {
	{ "READ", IB_WR_RDMA_READ },
	{ "WRITE", IB_WR_RDMA_WRITE },
	{ "SEND", IB_WR_SEND },
};

struct scene *new_ordinary_scene(const struct kind *kind)
{
	struct scene *scene = case_zalloc(sizeof(*scene));
	struct pair *pair = new_pair(&(struct pair_options){ .integrity = true, .depth = 32 });

	scene->kind = kind;
	scene->pair = pair;
	scene->target = &pair->near;
	scene->host = &pair->far;
	scene->image = new_image(BLOCKS);
	scene->outbox = new_poisoned_buffer(pair->pd, LONGEST_RESPONSE);
	scene->inbox = new_poisoned_buffer(pair->far.qp->pd, LONGEST_RESPONSE);
	for (struct io *io = scene->ios; io < scene->ios + MAX_IOS; io++) {
		open_transfer(&io->transfer, pair->pd, BLOCKS, 0);
		io->wire = new_poisoned_buffer(pair->far.qp->pd, BLOCKS * WIRE_BYTES);
		io->wire_mr = expose(scene->host, io->wire);
	}
	return scene;
}

struct scene *new_scene(const struct kind *kind)
{
	struct scene *scene = new_ordinary_scene(kind);

	check_ok(ib_enable_sig_pipelining(scene->target->qp));
	return scene;
}

void receive_response(struct scene *scene)
{
	struct ib_sge sge = buffer_sge(scene->inbox, 0, LONGEST_RESPONSE);

	post_receive(scene->host, 0, &sge, 1);
}

void deafen_host(struct scene *scene)
{
	set_state(scene->host, IB_QPS_RESET);
	set_state(scene->target, IB_QPS_RESET);
	check_ok(loopback_connect(scene->target->qp, scene->host->qp, subject.port, MAX_IOS));
}

struct scene *new_deaf_scene(void)
{
	struct scene *scene = new_scene(WRITE_KIND);

	deafen_host(scene);
	return scene;
}

void let_host_listen(struct scene *scene)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = peer->port };

	/* The receive comes first, so that a response would be taken at once. */
	check_ok(ib_modify_qp(scene->host->qp, &attr, TO_INIT));
	receive_response(scene);
	check_ok(loopback_connect(scene->host->qp, scene->target->qp, peer->port, MAX_IOS));
}

struct io *prepare_io(struct scene *scene, int index, enum damage damage)
{
	enum ib_wr_opcode opcode = scene->kind->opcode;
	struct io *io = &scene->ios[index];
	struct ib_sge sge = buffer_sge(io->wire, 0, io->wire->size);

	if (opcode == IB_WR_RDMA_READ) {
		memcpy(io->wire->bytes, scene->image->wire, io->wire->size);
		damage_wire(io->wire->bytes, VICTIM, damage);
	} else {
		transfer_fill(&io->transfer, scene->image);
		transfer_damage(&io->transfer, VICTIM, damage);
	}
	if (opcode == IB_WR_SEND)
		post_receive(scene->host, 0, &sge, 1);
	check_ok(transfer_prepare(&io->transfer, opcode, scene->image->ref_tag,
				  io->wire_mr->iova, io->wire_mr->rkey, TRANSFER_ID + index));

	io->response_sge = buffer_sge(scene->outbox, 0, GOOD_ID + index);
	io->response = request(IB_WR_SEND, &io->response_sge, 0, 0).wr;
	io->response.wr_id = GOOD_ID + index;
	io->response.send_flags |= IB_SEND_FENCE;
	io->transfer.rdma.wr.next = &io->response;
	return io;
}

void post_io(struct scene *scene, struct io *io)
{
	receive_response(scene);
	post(scene->target, io->transfer.first);
}

static void expect_message(struct scene *scene, u32 length)
{
	check_equal(expect_completion(&scene->host->receives, IB_WC_SUCCESS).byte_len, length);
}

void expect_sent_data(struct scene *scene)
{
	if (scene->kind->opcode == IB_WR_SEND)
		expect_message(scene, BLOCKS * WIRE_BYTES);
}

void expect_done(struct scene *scene, u64 id, enum ib_wc_status status)
{
	check_equal(expect_completion(&scene->target->sends, status).wr_id, id);
}

void expect_response(struct scene *scene, u64 id)
{
	expect_done(scene, id, IB_WC_SUCCESS);
	expect_message(scene, id);
}

void expect_silence(struct scene *scene)
{
	struct ib_wc wc;

	expect_no_completion(&scene->host->receives);
	check_equal(ib_poll_cq(scene->target->sends.cq, 1, &wc), 0);
	check_equal(scene->target->events.seen, 0);
}

void await_drain(struct scene *scene)
{
	expect_event(&scene->target->events, IB_EVENT_SQ_DRAINED);
	clear_bit(IB_EVENT_SQ_DRAINED, &scene->target->events.seen);
	expect_state(scene->target, IB_QPS_SQD);
}

void expect_stop(struct scene *scene)
{
	await_drain(scene);
	expect_sent_data(scene);
	expect_silence(scene);
}

void expect_verdict(struct io *io, bool is_bad)
{
	struct ib_sig_bad_block bad;

	check_equal(ib_check_sig_mr(io->transfer.mr, &bad), is_bad ? -EILSEQ : 0);
	if (is_bad)
		check_equal(bad.offset, VICTIM * WIRE_BYTES);
}

int cancel(struct scene *scene, u64 id)
{
	return ib_cancel_posted_send_wrs(scene->target->qp, id);
}

void post_other_response(struct scene *scene)
{
	struct ib_sge sge = buffer_sge(scene->outbox, 0, OTHER_ID);
	struct ib_send_wr wr = request(IB_WR_SEND, &sge, 0, 0).wr;

	wr.wr_id = OTHER_ID;
	wr.send_flags |= IB_SEND_FENCE;
	post(scene->target, &wr);
}

void stop_at_first_io(struct scene *scene)
{
	post_io(scene, prepare_io(scene, 0, IN_DATA));
	expect_stop(scene);
	expect_verdict(&scene->ios[0], true);
}

void replace_first_response(struct scene *scene)
{
	check_equal(cancel(scene, GOOD_ID), 1);
	set_state(scene->target, IB_QPS_RTS);
	post_other_response(scene);
	expect_done(scene, GOOD_ID, IB_WC_SUCCESS);
	expect_response(scene, OTHER_ID);
	expect_silence(scene);
}

void expect_good_io(struct scene *scene, int index)
{
	struct io *io = prepare_io(scene, index, INTACT);

	post_io(scene, io);
	expect_sent_data(scene);
	expect_response(scene, GOOD_ID + index);
	expect_verdict(io, false);
	check(transfer_holds(&io->transfer, scene->image), "the target has other blocks");
	check_bytes("the host's blocks", io->wire->bytes, scene->image->wire, io->wire->size);
	expect_silence(scene);
	expect_state(scene->target, IB_QPS_RTS);
}
