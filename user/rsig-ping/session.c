// SPDX-License-Identifier: GPL-2.0
/* The server's side of a connection. Nothing that the client says is trusted. */

#include <endian.h>
#include <errno.h>
#include <stdio.h>

#include "ping.h"

/* Both rates, and the rest of a run on a very slow path. */
#define SESSION_SECONDS	(5 * MAX_SECONDS)

/* @under_way has the request of each slot, or OP_ECHO. */
static int start_request(struct conn *conn, struct message *under_way,
			 const struct message *request)
{
	bool is_inbound = request->operation == OP_TO_SERVER;
	unsigned int slot = request->slot;
	struct ibv_sge sge;
	int err;

	if (request->operation == OP_ECHO)
		return conn_send(conn, request, false);
	if (request->operation > OP_FROM_SERVER || request->content > CONTENT_BAD_REFTAG ||
	    under_way[slot].operation != OP_ECHO || !conn->keys[slot])
		return -EPROTO;

	under_way[slot] = *request;
	sge = (struct ibv_sge){ 0, wire_length(request), conn->keys[slot]->lkey };
	err = is_inbound ? expect_blocks(conn, request, IBV_ACCESS_LOCAL_WRITE) :
			   offer_blocks(conn, request, 0);
	return err ?: conn_rdma(conn, is_inbound ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, slot, &sge,
				be32toh(request->key));
}

static int end_request(struct conn *conn, struct message *request)
{
	struct message reply = *request;
	int err = 0;

	if (request->operation == OP_TO_SERVER)
		err = judge_blocks(conn, request, &reply.verdict);
	request->operation = OP_ECHO;
	return err ?: conn_send(conn, &reply, true);
}

void serve_session(struct conn *conn)
{
	double deadline = now() + SESSION_SECONDS;
	struct message under_way[SLOTS] = {};
	struct event event;
	int err;

	printf("%s (%s) has connected\n", conn->peer_name, conn->peer.device);
	do {
		err = conn_wait(conn, &event);
		if (!err && event.is_message)
			err = start_request(conn, under_way, &event.message);
		else if (!err)
			err = end_request(conn, &under_way[event.message.slot]);
	} while (!err && now() < deadline);

	if (!err)
		fail(STATUS_NO_PATH, "%s has had its %d seconds", conn->peer_name, SESSION_SECONDS);
	else if (err != -ECONNRESET)
		explain_loss(conn, err);
}
