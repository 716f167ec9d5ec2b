// SPDX-License-Identifier: GPL-2.0
/* The client's checks. Each needs little more than the one before, so the first to fail is why. */

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "ping.h"

#define ECHOES		20

struct client {
	struct conn conn;
	/* Those under way. OP_ECHO marks a free slot. */
	struct message requests[SLOTS];
	/* No two blocks of a run are alike, so stale ones cannot pass. */
	uint32_t next_lba;
};

static const enum rsigdv_mkey_err_type due_errors[] = {
	[CONTENT_BULK]		= RSIGDV_MKEY_NO_ERR,
	[CONTENT_INTACT]	= RSIGDV_MKEY_NO_ERR,
	[CONTENT_BAD_GUARD]	= RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD,
	[CONTENT_BAD_APPTAG]	= RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG,
	[CONTENT_BAD_REFTAG]	= RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG,
};

static const char *field_name(enum rsigdv_mkey_err_type error)
{
	switch (error) {
	case RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD:
		return "guard";
	case RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG:
		return "application tag";
	case RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG:
		return "reference tag";
	default:
		return "tuple";
	}
}

static const char *way(enum operation operation)
{
	return operation == OP_TO_SERVER ? "to the server" : "from the server";
}

static const char *own_device(const struct conn *conn)
{
	return ibv_get_device_name(conn->id->verbs->device);
}

static enum status measure_round_trip(struct conn *conn)
{
	double least = INFINITY, most = 0, total = 0;
	struct message echo = { .operation = OP_ECHO };
	struct event event;

	for (int i = 0; i < ECHOES; i++) {
		double start = now(), ms;
		int err = conn_send(conn, &echo, false) ?: conn_wait(conn, &event);

		if (err)
			return explain_loss(conn, err);
		ms = (now() - start) * 1000;
		least = fmin(least, ms);
		most = fmax(most, ms);
		total += ms;
	}
	printf("round trip: %.3f ms (%.3f to %.3f)\n", total / ECHOES, least, most);
	return STATUS_OK;
}

/* The server takes no part, so a failure is the path's. */
static enum status pass_full_packet(struct conn *conn, enum operation operation, unsigned int mtu)
{
	enum ibv_wr_opcode opcode = operation == OP_TO_SERVER ? IBV_WR_RDMA_WRITE :
								IBV_WR_RDMA_READ;
	struct ibv_sge sge = { (uintptr_t)conn->memory->scratch, mtu, conn->mr->lkey };
	struct event event;
	int err;

	err = conn_rdma(conn, opcode, 0, &sge, be32toh(conn->peer.scratch_key)) ?:
	      conn_wait(conn, &event);
	if (err == -ETIMEDOUT)
		return fail(STATUS_NO_PATH,
			    "packets of %u bytes %s are lost: the path's MTU is below the netdevs'",
			    mtu, way(operation));
	if (!err && event.is_message)
		err = -EPROTO;
	return err ? explain_loss(conn, err) : STATUS_OK;
}

static enum status check_mtu(struct conn *conn)
{
	unsigned int mtu = mtu_bytes(conn->id->route.path_rec->mtu);
	unsigned int servers = be32toh(conn->peer.mtu);
	enum status status;

	status = pass_full_packet(conn, OP_TO_SERVER, mtu) ?:
		 pass_full_packet(conn, OP_FROM_SERVER, mtu);
	if (status)
		return status;
	printf("MTU: %u bytes\n", mtu);
	if (servers > mtu)
		printf("warning: the server's MTU is %u, so it cannot connect to this host\n",
		       servers);
	return STATUS_OK;
}

static enum status check_devices(const struct conn *conn)
{
	enum status status = STATUS_OK;

	if (!conn->keys[0])
		status = fail(STATUS_NO_SIGNATURES,
			      "this host's %s is not an rsig device, so it has no signature keys",
			      own_device(conn));
	if (!conn->peer.has_signatures)
		status = fail(STATUS_NO_SIGNATURES,
			      "the server's %s is not an rsig device, so it has no signature keys",
			      conn->peer.device);
	return status;
}

static enum status start_transfer(struct client *client, unsigned int slot,
				  enum operation operation, enum content content)
{
	struct message *request = &client->requests[slot];
	struct conn *conn = &client->conn;
	int err;

	*request = (struct message){
		.operation = operation,
		.content = content,
		.slot = slot,
		.lba = htobe32(client->next_lba),
		.key = htobe32(conn->keys[slot]->rkey),
	};
	client->next_lba += SLOT_BLOCKS;
	if (operation == OP_TO_SERVER)
		err = offer_blocks(conn, request, IBV_ACCESS_REMOTE_READ);
	else
		err = expect_blocks(conn, request, IBV_ACCESS_REMOTE_WRITE);
	err = err ?: conn_send(conn, request, false);
	return err ? explain_loss(conn, err) : STATUS_OK;
}

static enum status check_verdict(const struct message *request, const struct verdict *verdict)
{
	enum rsigdv_mkey_err_type due = due_errors[request->content];
	const char *direction = way(request->operation);
	uint32_t offset = be32toh(verdict->offset);

	if (due && !verdict->error)
		return fail(STATUS_BAD_PROTECTION, "a bad %s on the way %s was NOT caught",
			    field_name(due), direction);
	if (verdict->error != due || (due && offset != BAD_BLOCK * WIRE_BLOCK_SIZE))
		return fail(STATUS_BAD_PROTECTION,
			    "blocks are damaged on the way %s: block %u has a bad %s", direction,
			    offset / WIRE_BLOCK_SIZE, field_name(verdict->error));
	if (verdict->data_differs)
		return fail(STATUS_BAD_PROTECTION,
			    "blocks are damaged on the way %s, and that was NOT caught", direction);
	return STATUS_OK;
}

/* Waits for any transfer, and frees its slot. */
static enum status end_transfer(struct client *client, unsigned int *slot)
{
	struct conn *conn = &client->conn;
	struct message request;
	struct event event;
	int err;

	err = conn_wait(conn, &event);
	if (err)
		return explain_loss(conn, err);
	*slot = event.message.slot;
	request = client->requests[*slot];
	client->requests[*slot].operation = OP_ECHO;

	if (request.operation == OP_ECHO || request.lba != event.message.lba)
		err = -EPROTO;
	else if (request.operation == OP_FROM_SERVER)
		err = judge_blocks(conn, &request, &event.message.verdict);
	return err ? explain_loss(conn, err) : check_verdict(&request, &event.message.verdict);
}

static enum status prove_protection(struct client *client, enum operation operation)
{
	enum status status = STATUS_OK;
	unsigned int slot;

	for (int content = CONTENT_INTACT; !status && content <= CONTENT_BAD_REFTAG; content++)
		status = start_transfer(client, 0, operation, content) ?:
			 end_transfer(client, &slot);
	if (!status)
		printf("corruption %s: caught in data, application tag and reference tag\n",
		       way(operation));
	return status;
}

static enum status measure_rate(struct client *client, enum operation operation, double duration)
{
	unsigned long started = 0, ended = 0;
	enum status status = STATUS_OK;
	double start = now();
	unsigned int slot;

	while (!status && started < SLOTS)
		status = start_transfer(client, started++, operation, CONTENT_BULK);
	for (; !status && ended < started; ended++) {
		status = end_transfer(client, &slot);
		if (!status && now() - start < duration) {
			status = start_transfer(client, slot, operation, CONTENT_BULK);
			started++;
		}
	}
	if (!status)
		printf("rate %s: %.1f MB/s (%lu blocks)\n", way(operation),
		       ended * SLOT_BLOCKS * (BLOCK_SIZE / 1e6) / (now() - start),
		       ended * SLOT_BLOCKS);
	return status;
}

enum status run_client(const struct options *options)
{
	struct client client = { .next_lba = 1 };
	struct conn *conn = &client.conn;
	char own_name[NI_MAXHOST];
	enum status status;

	status = connect_to_server(conn, options);
	if (status)
		return status;
	name_address(rdma_get_local_addr(conn->id), own_name);
	printf("connected: %s (%s) to %s (%s)\n", own_name, own_device(conn), conn->peer_name,
	       conn->peer.device);

	status = measure_round_trip(conn) ?: check_mtu(conn) ?: check_devices(conn);
	for (int operation = OP_TO_SERVER; !status && operation <= OP_FROM_SERVER; operation++)
		status = prove_protection(&client, operation);
	for (int operation = OP_TO_SERVER; !status && operation <= OP_FROM_SERVER; operation++)
		status = measure_rate(&client, operation, options->duration);
	if (!status)
		puts("ok: protected blocks move both ways");
	conn_close(conn);
	return status;
}
