// SPDX-License-Identifier: GPL-2.0
/* How the two ends introduce themselves. */

#include <ctype.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "ping.h"

#define READS_UNDER_WAY	16
#define RETRIES		7

unsigned int mtu_bytes(enum ibv_mtu mtu)
{
	return 128 << mtu;
}

struct hello make_hello(const struct conn *conn, unsigned int mtu)
{
	struct hello hello = {
		.version = VERSION,
		.has_signatures = !!conn->keys[0],
		.mtu = htobe32(mtu),
		.timeout_ms = htobe32(conn->timeout * 1000),
		.scratch_key = htobe32(conn->scratch_mr ? conn->scratch_mr->rkey : 0),
	};

	memcpy(hello.magic, MAGIC, sizeof(hello.magic));
	snprintf(hello.device, sizeof(hello.device), "%s",
		 ibv_get_device_name(conn->id->verbs->device));
	return hello;
}

/* Fills conn->peer, and returns whether the peer is an rsig-ping. */
bool take_hello(struct conn *conn, const struct rdma_conn_param *param)
{
	struct hello *peer = &conn->peer;

	if (!param->private_data || param->private_data_len < sizeof(*peer))
		return false;
	memcpy(peer, param->private_data, sizeof(*peer));

	/* The name goes to a terminal. */
	peer->device[sizeof(peer->device) - 1] = 0;
	for (char *c = peer->device; *c; c++)
		if (!isgraph((unsigned char)*c))
			*c = '?';
	return !memcmp(peer->magic, MAGIC, sizeof(peer->magic));
}

struct rdma_conn_param conn_param(const struct hello *hello)
{
	return (struct rdma_conn_param){
		.private_data = hello,
		.private_data_len = sizeof(*hello),
		.responder_resources = READS_UNDER_WAY,
		.initiator_depth = READS_UNDER_WAY,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
}
