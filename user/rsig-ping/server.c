// SPDX-License-Identifier: GPL-2.0
/* Listens, and accepts or refuses. Each client gets a thread, so a silent one delays no other. */

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ping.h"

/* They fit the default memlock limit of 8 MiB. */
#define MAX_CLIENTS	6
#define BACKLOG		16
/* The client is to give up first, since it can name the cause. */
#define GRACE_SECONDS	2

static atomic_int clients;

static void *run_session(void *conn)
{
	serve_session(conn);
	conn_close(conn);
	free(conn);
	clients--;
	return NULL;
}

static unsigned int port_mtu(const struct rdma_cm_id *id)
{
	struct ibv_port_attr port;

	return ibv_query_port(id->verbs, id->port_num, &port) ? 0 : mtu_bytes(port.active_mtu);
}

static enum refusal refuse(const struct conn *conn, enum refusal refusal, const char *why)
{
	fail(STATUS_NO_PATH, "refused %s: %s", conn->peer_name, why);
	return refusal;
}

static enum refusal admit(struct conn *conn, bool is_ping, unsigned int mtu)
{
	int err;

	if (!is_ping)
		return refuse(conn, REFUSAL_OTHER, "it is not rsig-ping");
	if (conn->peer.version != VERSION)
		return refuse(conn, REFUSAL_VERSION, "it speaks another version of the protocol");
	if (be32toh(conn->peer.mtu) > mtu)
		return refuse(conn, REFUSAL_MTU, "its MTU is above this host's");
	if (clients >= MAX_CLIENTS)
		return refuse(conn, REFUSAL_BUSY, "there are too many clients");

	conn->timeout = fmin(be32toh(conn->peer.timeout_ms) / 1e3, MAX_SECONDS) + GRACE_SECONDS;
	conn->events = rdma_create_event_channel();
	if (!conn->events || rdma_migrate_id(conn->id, conn->events))
		return refuse(conn, REFUSAL_OTHER, strerror(errno));
	err = conn_open(conn);
	if (!err)
		return REFUSAL_NONE;
	explain_open(conn, err);
	return is_memlock(err) ? REFUSAL_MEMLOCK : REFUSAL_OTHER;
}

/* Returns whether a thread has taken the connection over. */
static bool answer(struct conn *conn, bool is_ping)
{
	unsigned int mtu = port_mtu(conn->id);
	enum refusal refusal = admit(conn, is_ping, mtu);
	struct hello hello = make_hello(conn, mtu);
	struct rdma_conn_param param = conn_param(&hello);
	pthread_t thread;
	int err;

	if (!refusal && rdma_accept(conn->id, &param))
		refusal = refuse(conn, REFUSAL_OTHER, strerror(errno));
	if (refusal) {
		hello.refusal = refusal;
		rdma_reject(conn->id, &hello, sizeof(hello));
		return false;
	}

	clients++;
	err = pthread_create(&thread, NULL, run_session, conn);
	if (err) {
		clients--;
		refuse(conn, REFUSAL_OTHER, strerror(err));
		return false;
	}
	pthread_detach(thread);
	return true;
}

static void take_request(struct rdma_cm_event *event)
{
	struct conn *conn = calloc(1, sizeof(*conn));
	struct rdma_cm_id *id = event->id;
	bool is_ping = conn && take_hello(conn, &event->param.conn);

	/* Moving or destroying the ID would wait for this. */
	rdma_ack_cm_event(event);
	if (!conn) {
		rdma_destroy_id(id);
		return;
	}
	conn->id = id;
	name_address(rdma_get_peer_addr(id), conn->peer_name);
	if (!answer(conn, is_ping)) {
		conn_close(conn);
		free(conn);
	}
}

static bool is_wildcard(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return !((const struct sockaddr_in *)address)->sin_addr.s_addr;
	return IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

/* Returns NULL once it has said why. */
static struct rdma_event_channel *listen_on(struct sockaddr *address, const struct options *options)
{
	struct rdma_event_channel *events = rdma_create_event_channel();
	int one_family = options->family != AF_UNSPEC, err;
	char name[NI_MAXHOST] = "all addresses";
	struct rdma_cm_id *id;

	if (options->host)
		name_address(address, name);
	if (events && !rdma_create_id(events, &id, NULL, RDMA_PS_TCP) &&
	    !rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof(int)) &&
	    !rdma_bind_addr(id, address) && !rdma_listen(id, BACKLOG)) {
		/* rdma_cm takes a loopback address, though no client can reach it. */
		if (!id->verbs && !is_wildcard(address) && check_link(address))
			return NULL;
		printf("listening on port %s of %s\n", options->port, name);
		return events;
	}

	/* That is rdma_cm's word for a taken port, if either address is a wildcard. */
	err = errno == EADDRNOTAVAIL ? EADDRINUSE : errno;
	if (!check_link(is_wildcard(address) ? NULL : address))
		fail(STATUS_NO_PATH, "cannot listen on port %s of %s: %s", options->port, name,
		     strerror(err));
	return NULL;
}

/* Returns only after a failure, and leaves the rest to the process's end. */
enum status run_server(const struct options *options)
{
	const char *any = options->family == AF_INET ? "0.0.0.0" : "::";
	struct rdma_event_channel *events;
	struct rdma_cm_event *event;
	struct addrinfo *address;
	enum status status;

	status = look_up(options->host ?: any, options->port, options->family, &address);
	if (status)
		return status;
	events = listen_on(address->ai_addr, options);
	freeaddrinfo(address);
	if (!events)
		return STATUS_NO_PATH;

	while (!rdma_get_cm_event(events, &event)) {
		if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
			return fail(STATUS_NO_PATH, "the RDMA link has been removed");
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			take_request(event);
		else
			rdma_ack_cm_event(event);
	}
	return fail(STATUS_NO_PATH, "cannot wait for clients: %m");
}
