// SPDX-License-Identifier: GPL-2.0
/* The client's way from a name to a connection, and what can go wrong at each step. */

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "ping.h"

/* The kernel can miss a quick neighbour's answer, and then waits this out. */
#define RESOLVE_MS		250
/* The reason in a rejection by the peer's kernel. */
#define REJECT_NO_LISTENER	8

static int await(struct conn *conn, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	int err = conn_wait_cm(conn, now() + conn->timeout + RESOLVE_MS / 1e3, &event);

	if (err)
		return err;
	if (event->event != type)
		err = event->status < 0 ? event->status : -ENODEV;
	rdma_ack_cm_event(event);
	return err;
}

static int resolve(struct conn *conn, struct sockaddr *source, struct sockaddr *peer)
{
	double deadline = now() + conn->timeout;
	int err;

	conn->events = rdma_create_event_channel();
	if (!conn->events)
		return -errno;
	do {
		if (conn->id)
			rdma_destroy_id(conn->id);
		conn->id = NULL;
		if (rdma_create_id(conn->events, &conn->id, NULL, RDMA_PS_TCP) ||
		    rdma_resolve_addr(conn->id, source, peer, RESOLVE_MS))
			return -errno;
		err = await(conn, RDMA_CM_EVENT_ADDR_RESOLVED);
	} while (err == -ETIMEDOUT && now() < deadline);
	if (err)
		return err;
	if (rdma_resolve_route(conn->id, RESOLVE_MS))
		return -errno;
	return await(conn, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static enum status find_path(struct conn *conn, const struct addrinfo *peer,
			     const struct addrinfo *source)
{
	struct sockaddr_storage local;
	enum status status = find_source(peer, source, &local);
	int err;

	if (status)
		return status;
	err = resolve(conn, source ? source->ai_addr : NULL, peer->ai_addr);
	if (!err)
		return STATUS_OK;

	status = check_link((struct sockaddr *)&local);
	if (status)
		return status;
	if (err == -ETIMEDOUT)
		return fail(STATUS_NO_PATH, "%s is down: neither it nor a gateway answers %s",
			    conn->peer_name, peer->ai_family == AF_INET ? "ARP" : "NDP");
	return fail(STATUS_NO_PATH, "no RDMA path to %s: %s", conn->peer_name, strerror(-err));
}

static enum status explain_refusal(const struct conn *conn, unsigned int mtu)
{
	const char *peer = conn->peer_name;

	if (conn->peer.version != VERSION)
		return fail(STATUS_NO_PATH, "%s speaks version %d of rsig-ping's protocol, not %d",
			    peer, conn->peer.version, VERSION);

	switch (conn->peer.refusal) {
	case REFUSAL_BUSY:
		return fail(STATUS_NO_PATH, "the server on %s is busy with other clients", peer);
	case REFUSAL_MTU:
		return fail(STATUS_NO_PATH,
			    "the RDMA MTU is %u here, but %u on %s; give both netdevs the same MTU",
			    mtu, be32toh(conn->peer.mtu), peer);
	case REFUSAL_MEMLOCK:
		return fail(STATUS_NO_PATH,
			    "the memlock limit (ulimit -l) of the server on %s is too low", peer);
	default:
		return fail(STATUS_NO_PATH, "the server on %s has failed; see its output", peer);
	}
}

static enum status judge_answer(struct conn *conn, const struct rdma_cm_event *event,
				unsigned int mtu)
{
	bool is_accepted = event->event == RDMA_CM_EVENT_ESTABLISHED;
	unsigned int port = be16toh(rdma_get_dst_port(conn->id));
	const char *peer = conn->peer_name;

	if (event->event == RDMA_CM_EVENT_UNREACHABLE)
		return explain_silence(conn);
	if (!is_accepted && event->event != RDMA_CM_EVENT_REJECTED)
		return fail(STATUS_NO_PATH, "cannot connect to %s (%s, status %d); see dmesg", peer,
			    rdma_event_str(event->event), event->status);

	if (take_hello(conn, &event->param.conn))
		return is_accepted && conn->peer.version == VERSION ? STATUS_OK :
								      explain_refusal(conn, mtu);
	if (is_accepted)
		return fail(STATUS_NO_PATH, "what listens on port %u of %s is not rsig-ping", port,
			    peer);
	if (event->status == REJECT_NO_LISTENER)
		return fail(STATUS_NO_PATH,
			    "no server listens on port %u of %s; run 'rsig-ping -s' there", port,
			    peer);
	return fail(STATUS_NO_PATH,
		    "%s refuses (reason %d): port %u is not rsig-ping's, or not on that address",
		    peer, event->status, port);
}

static enum status shake_hands(struct conn *conn)
{
	unsigned int mtu = mtu_bytes(conn->id->route.path_rec->mtu);
	struct rdma_conn_param param;
	struct rdma_cm_event *event;
	enum status status;
	struct hello hello;
	int err;

	err = conn_open(conn);
	if (err)
		return explain_open(conn, err);

	hello = make_hello(conn, mtu);
	param = conn_param(&hello);
	if (rdma_connect(conn->id, &param))
		return fail(STATUS_NO_PATH, "cannot connect to %s: %m", conn->peer_name);
	err = conn_wait_cm(conn, now() + conn->timeout, &event);
	if (err)
		return err == -ETIMEDOUT ? explain_silence(conn) : explain_loss(conn, err);

	status = judge_answer(conn, event, mtu);
	rdma_ack_cm_event(event);
	return status;
}

/* Tries each of the host's addresses. Only after a success is there anything to close. */
enum status connect_to_server(struct conn *conn, const struct options *options)
{
	struct addrinfo *source = NULL, *peers = NULL;
	enum status status = STATUS_OK;

	if (options->source)
		status = look_up(options->source, NULL, options->family, &source);
	if (!status)
		status = look_up(options->host, options->port,
				 source ? source->ai_family : options->family, &peers);

	for (const struct addrinfo *peer = peers; peer; peer = peer->ai_next) {
		*conn = (struct conn){ .timeout = options->timeout };
		name_address(peer->ai_addr, conn->peer_name);
		status = find_path(conn, peer, source) ?: shake_hands(conn);
		if (!status)
			break;
		conn_close(conn);
	}
	if (peers)
		freeaddrinfo(peers);
	if (source)
		freeaddrinfo(source);
	return status;
}
