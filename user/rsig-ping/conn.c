// SPDX-License-Identifier: GPL-2.0
/* A connection's queues, memory and keys, and sleeping until something happens on it. */

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>

#include "ping.h"

/* Far more than SLOTS need, since a reply may overtake its request's completion. */
#define SEND_QUEUE_SIZE	120

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static int post_receive(struct conn *conn, unsigned int index)
{
	struct message *buffer = &conn->memory->inbox[index];
	struct ibv_sge sge = { (uintptr_t)buffer, sizeof(*buffer), conn->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 }, *bad;

	return -ibv_post_recv(conn->id->qp, &wr, &bad);
}

static int register_memory(struct conn *conn)
{
	struct memory *memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -errno;
	conn->memory = memory;
	conn->mr = ibv_reg_mr(conn->pd, memory, sizeof(*memory), IBV_ACCESS_LOCAL_WRITE);
	if (!conn->mr)
		return -errno;
	conn->scratch_mr = ibv_reg_mr_iova(conn->pd, memory->scratch, SCRATCH_SIZE, 0,
					   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
					   IBV_ACCESS_REMOTE_WRITE);
	return conn->scratch_mr ? 0 : -errno;
}

static int create_queues(struct conn *conn, bool has_signatures)
{
	struct ibv_context *verbs = conn->id->verbs;
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = {
			.max_send_wr = SEND_QUEUE_SIZE,
			.max_recv_wr = SLOTS,
			.max_send_sge = 1,
			.max_recv_sge = 1,
			.max_inline_data = sizeof(struct message),
		},
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = conn->pd,
	};

	conn->completions = ibv_create_comp_channel(verbs);
	if (!conn->completions)
		return -errno;
	conn->cq = ibv_create_cq(verbs, SEND_QUEUE_SIZE + SLOTS, NULL, conn->completions, 0);
	if (!conn->cq)
		return -errno;

	attr.send_cq = conn->cq;
	attr.recv_cq = conn->cq;
	/* Only configuring keys needs the ibv_wr_*() calls, which not every device has. */
	if (has_signatures)
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	if (rdma_create_qp_ex(conn->id, &attr))
		return -errno;
	return -ibv_req_notify_cq(conn->cq, 0);
}

static int create_key(struct conn *conn, unsigned int slot)
{
	struct rsigdv_mkey_init_attr attr = {
		.pd = conn->pd,
		.create_flags = RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE |
				RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE,
		.max_entries = 1,
	};

	conn->keys[slot] = rsigdv_create_mkey(&attr);
	return conn->keys[slot] ? 0 : -errno;
}

/* conn->id has its device. Even after a failure, conn_close() must follow. */
int conn_open(struct conn *conn)
{
	bool has_signatures = rsigdv_is_supported(conn->id->verbs->device);
	int err;

	conn->pd = ibv_alloc_pd(conn->id->verbs);
	if (!conn->pd)
		return -errno;
	err = register_memory(conn) ?: create_queues(conn, has_signatures);
	for (unsigned int slot = 0; !err && slot < SLOTS; slot++)
		err = post_receive(conn, slot) ?: has_signatures ? create_key(conn, slot) : 0;
	return err;
}

void conn_close(struct conn *conn)
{
	if (conn->id && conn->id->qp) {
		rdma_disconnect(conn->id);
		rdma_destroy_qp(conn->id);
	}
	for (unsigned int slot = 0; slot < SLOTS && conn->keys[slot]; slot++)
		rsigdv_destroy_mkey(conn->keys[slot]);
	if (conn->cq)
		ibv_destroy_cq(conn->cq);
	if (conn->completions)
		ibv_destroy_comp_channel(conn->completions);
	if (conn->scratch_mr)
		ibv_dereg_mr(conn->scratch_mr);
	if (conn->mr)
		ibv_dereg_mr(conn->mr);
	if (conn->memory)
		munmap(conn->memory, sizeof(*conn->memory));
	if (conn->pd)
		ibv_dealloc_pd(conn->pd);
	if (conn->id)
		rdma_destroy_id(conn->id);
	if (conn->events)
		rdma_destroy_event_channel(conn->events);
	*conn = (struct conn){};
}

static int sleep_on(struct pollfd *fds, nfds_t count, double deadline)
{
	int ready;

	do {
		ready = poll(fds, count, fmax(0, ceil((deadline - now()) * 1000)));
	} while (ready < 0 && errno == EINTR);
	if (ready < 0)
		return -errno;
	return ready ? 0 : -ETIMEDOUT;
}

/* The caller acknowledges the event. */
int conn_wait_cm(struct conn *conn, double deadline, struct rdma_cm_event **event)
{
	struct pollfd fd = { .fd = conn->events->fd, .events = POLLIN };

	return sleep_on(&fd, 1, deadline) ?: rdma_get_cm_event(conn->events, event) ? -errno : 0;
}

static int take_cm_event(struct conn *conn)
{
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(conn->events, &event))
		return -errno;
	type = event->event;
	rdma_ack_cm_event(event);

	if (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_ADDR_CHANGE)
		return 0;
	return type == RDMA_CM_EVENT_DEVICE_REMOVAL ? -ENODEV : -ECONNRESET;
}

static int sleep_on_queues(struct conn *conn, double deadline)
{
	struct pollfd fds[] = {
		{ .fd = conn->completions->fd, .events = POLLIN },
		{ .fd = conn->events->fd, .events = POLLIN },
	};
	int err = sleep_on(fds, 2, deadline);
	struct ibv_cq *cq;
	void *context;

	if (err)
		return err;
	if (!fds[0].revents)
		return take_cm_event(conn);
	/* This fails once the device has gone. */
	if (ibv_get_cq_event(conn->completions, &cq, &context))
		return -ENODEV;
	ibv_ack_cq_events(cq, 1);
	return -ibv_req_notify_cq(cq, 0);
}

static int next_completion(struct conn *conn, double deadline, struct ibv_wc *wc)
{
	int count, err;

	while (!(count = ibv_poll_cq(conn->cq, 1, wc))) {
		err = sleep_on_queues(conn, deadline);
		if (err)
			return err;
	}
	conn->failure = count < 0 ? IBV_WC_GENERAL_ERR : wc->status;
	if (conn->failure == IBV_WC_RETRY_EXC_ERR)
		return -ETIMEDOUT;
	return conn->failure ? -EIO : 0;
}

int conn_wait(struct conn *conn, struct event *event)
{
	double deadline = now() + conn->timeout;
	struct ibv_wc wc;
	int err;

	do {
		err = next_completion(conn, deadline, &wc);
		if (err)
			return err;
	} while (wc.opcode == IBV_WC_SEND);

	if (!(wc.opcode & IBV_WC_RECV)) {
		*event = (struct event){ .message.slot = wc.wr_id };
		return 0;
	}
	*event = (struct event){ .is_message = true, .message = conn->memory->inbox[wc.wr_id] };
	if (wc.opcode != IBV_WC_RECV || wc.byte_len != sizeof(event->message) ||
	    event->message.slot >= SLOTS)
		return -EPROTO;
	return post_receive(conn, wc.wr_id);
}

/* With @invalidate, it also revokes the peer's key that the message names. */
int conn_send(struct conn *conn, const struct message *message, bool invalidate)
{
	struct ibv_sge sge = { (uintptr_t)message, sizeof(*message), 0 };
	struct ibv_send_wr *bad, wr = {
		.opcode = invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.invalidate_rkey = be32toh(message->key),
	};

	return -ibv_post_send(conn->id->qp, &wr, &bad);
}

int conn_rdma(struct conn *conn, enum ibv_wr_opcode opcode, unsigned int slot,
	      struct ibv_sge *local, uint32_t rkey)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = slot,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = local,
		.num_sge = 1,
		.wr.rdma.rkey = rkey,
	};

	return -ibv_post_send(conn->id->qp, &wr, &bad);
}
