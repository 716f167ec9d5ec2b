// SPDX-License-Identifier: GPL-2.0
/*
 * Connects with some private data, sends some messages, and waits until the server disconnects.
 *
 *	raw-client ADDRESS PORT PRIVATE_DATA_IN_HEX [MESSAGE_IN_HEX...]
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/rdma_verbs.h>

#define MAX_BYTES	64

static size_t decode(const char *hex, unsigned char *bytes)
{
	size_t length = strnlen(hex, 2 * MAX_BYTES) / 2;

	for (size_t i = 0; i < length; i++)
		bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return length;
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	struct ibv_qp_init_attr attr = { .cap = { argc, 1, 1, 1, MAX_BYTES } };
	unsigned char bytes[MAX_BYTES];
	struct rdma_conn_param param = {
		.private_data = bytes,
		.responder_resources = RDMA_MAX_RESP_RES,
		.retry_count = 7,
	};
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	if (argc < 4)
		errx(2, "too few arguments");
	param.private_data_len = decode(argv[3], bytes);
	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &address) ||
	    rdma_create_ep(&id, address, NULL, &attr) || rdma_connect(id, &param))
		err(1, "cannot connect");
	for (int i = 4; i < argc; i++)
		if (rdma_post_send(id, NULL, bytes, decode(argv[i], bytes), NULL, IBV_SEND_INLINE))
			err(1, "cannot send");
	if (rdma_get_cm_event(id->channel, &event))
		err(1, "cannot wait");
	puts(rdma_event_str(event->event));
	return 0;
}
