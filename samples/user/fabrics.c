// SPDX-License-Identifier: GPL-2.0
/* Connects to an NVMe-oF target, and executes commands. Nothing here is special to rsig. */

#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <rdma/rdma_verbs.h>

#include "fabrics.h"

#define PORT		"4420"
#define QUEUE_SIZE	8
#define HOST_NQN_FILE	"/etc/nvme/hostnqn"

enum {
	OPCODE_IDENTIFY		= 0x06,
	OPCODE_FABRICS		= 0x7f,
	FABRICS_SET_PROPERTY	= 0,
	FABRICS_CONNECT		= 1,
	FABRICS_GET_PROPERTY	= 4,
	FLAGS_SGL		= 0x40,
	SGL_KEYED		= 0x40,
	SGL_INVALIDATE		= 0x0f,
	ANY_CONTROLLER		= 0xffff,
	PROPERTY_CONFIG		= 0x14,
	PROPERTY_STATUS		= 0x1c,
	/* Enabled, with commands of 2^6 bytes and responses of 2^4. */
	CONFIG_ENABLE		= 1 | 6 << 16 | 4 << 20,
	STATUS_READY		= 1,
};

struct connect_request {
	__le16 format, queue, receive_size, last_send_entry, controller;
	__u8 unused[22];
};

struct connect_data {
	__u8 host_id[16];
	__le16 controller;
	__u8 unused1[238];
	char nqn[256], host_nqn[256];
	__u8 unused2[256];
};

struct namespace {
	__u8 unused1[26], format, unused2[2], protection, unused3[98];
	struct {
		__le16 metadata_size;
		__u8 block_shift, unused;
	} formats[16];
};

void set_data(struct command *command, __u64 address, __u32 length, __u32 key)
{
	__le32 le_length = htole32(length), le_key = htole32(key);

	command->address = htole64(address);
	memcpy(command->length, &le_length, sizeof(command->length));
	memcpy(command->key, &le_key, sizeof(command->key));
}

static void await(int (*get)(struct rdma_cm_id *id, struct ibv_wc *wc), struct queue *queue)
{
	struct ibv_wc wc;

	if (get(queue->id, &wc) < 0)
		err(1, "cannot wait for a completion");
	if (wc.status)
		errx(1, "the connection has failed: %s", ibv_wc_status_str(wc.status));
}

unsigned int execute(struct queue *queue, struct command *command, bool invalidate)
{
	command->flags = FLAGS_SGL;
	command->sgl_type = SGL_KEYED | (invalidate ? SGL_INVALIDATE : 0);
	if (rdma_post_recv(queue->id, NULL, &queue->response, sizeof(queue->response), queue->mr) ||
	    rdma_post_send(queue->id, NULL, command, sizeof(*command), NULL,
			   IBV_SEND_INLINE | IBV_SEND_SIGNALED))
		err(1, "cannot post a command");
	await(rdma_get_send_comp, queue);
	await(rdma_get_recv_comp, queue);
	return le16toh(queue->response.status) >> 1 & 0x7ff;
}

/* The command must succeed. It moves @length bytes of queue->data, and its result is returned. */
static __u32 demand(struct queue *queue, struct command command, __u32 length, const char *what)
{
	unsigned int status;

	set_data(&command, (uintptr_t)queue->data, length, queue->mr->rkey);
	status = execute(queue, &command, false);
	if (status)
		errx(1, "cannot %s: NVMe status %#x", what, status);
	return le32toh(queue->response.result);
}

/* Returns the controller's ID. */
static __u16 connect_queue(struct queue *queue, __u16 number, struct rdma_addrinfo *target,
			   const struct connect_data *data)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { QUEUE_SIZE, QUEUE_SIZE, 1, 1, sizeof(struct command) },
		/* An extended QP can configure keys. */
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
	};
	struct connect_request request = {
		.queue = htole16(number),
		.receive_size = htole16(QUEUE_SIZE),
		.last_send_entry = htole16(QUEUE_SIZE - 1),
		.controller = number ? data->controller : 0,
	};
	struct rdma_conn_param param = {
		.private_data = &request,
		.private_data_len = sizeof(request),
		.responder_resources = RDMA_MAX_RESP_RES,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct command connect = {
		.opcode = OPCODE_FABRICS,
		.nsid = htole32(FABRICS_CONNECT),
		.dword10 = htole32(number << 16),
		.dword11 = htole32(QUEUE_SIZE - 1),
	};

	if (rdma_create_ep(&queue->id, target, NULL, NULL))
		err(1, "cannot find an RDMA path to the target");
	attr.pd = queue->id->pd;
	if (rdma_create_qp_ex(queue->id, &attr))
		err(1, "cannot create a QP");
	queue->mr = ibv_reg_mr(attr.pd, &queue->response,
			       sizeof(queue->response) + sizeof(queue->data),
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			       IBV_ACCESS_REMOTE_WRITE);
	if (!queue->mr)
		err(1, "cannot register memory");
	if (rdma_connect(queue->id, &param))
		err(1, "cannot connect to the target");

	memcpy(queue->data, data, sizeof(*data));
	return demand(queue, connect, sizeof(*data), "connect to the subsystem");
}

static void start_controller(struct queue *admin)
{
	struct command set = {
		.opcode = OPCODE_FABRICS,
		.nsid = htole32(FABRICS_SET_PROPERTY),
		.dword11 = htole32(PROPERTY_CONFIG),
		.dword12 = htole32(CONFIG_ENABLE),
	};
	struct command get = {
		.opcode = OPCODE_FABRICS,
		.nsid = htole32(FABRICS_GET_PROPERTY),
		.dword11 = htole32(PROPERTY_STATUS),
	};

	demand(admin, set, 0, "enable the controller");
	/* Linux's target is ready at once. */
	if (!(demand(admin, get, 0, "read the controller's status") & STATUS_READY))
		errx(1, "the controller is not ready");
}

static unsigned int identify_block_size(struct queue *admin)
{
	struct command identify = { .opcode = OPCODE_IDENTIFY, .nsid = htole32(NSID) };
	struct namespace ns;

	demand(admin, identify, sizeof(admin->data), "identify the namespace");
	memcpy(&ns, admin->data, sizeof(ns));
	if ((ns.protection & 7) != 1 || le16toh(ns.formats[ns.format & 15].metadata_size) != 8)
		errx(1, "the target offers no type 1 PI on namespace %d", NSID);
	return 1U << (ns.formats[ns.format & 15].block_shift & 31);
}

void connect_controller(struct controller *controller, const char *address, const char *nqn)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *target;
	struct connect_data data = { .controller = htole16(ANY_CONTROLLER) };
	FILE *file = fopen(HOST_NQN_FILE, "r");

	if (!file || fscanf(file, "%255s", data.host_nqn) != 1)
		errx(1, "cannot read this host's name from " HOST_NQN_FILE);
	fclose(file);
	snprintf(data.nqn, sizeof(data.nqn), "%s", nqn);
	if (rdma_getaddrinfo(address, PORT, &hints, &target))
		errx(1, "cannot look up %s", address);

	data.controller = htole16(connect_queue(&controller->admin, 0, target, &data));
	start_controller(&controller->admin);
	controller->block_size = identify_block_size(&controller->admin);
	connect_queue(&controller->io, 1, target, &data);
	rdma_freeaddrinfo(target);
}
