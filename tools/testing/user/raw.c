// SPDX-License-Identifier: GPL-2.0

#include <sys/ioctl.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "raw.h"

#define MOST_ATTRS	5

void *append(struct batch *batch, size_t size)
{
	void *bytes = (char *)batch->words + batch->size;

	batch->size += size;
	expect(batch->size <= sizeof(batch->words));
	return memset(bytes, 0, size);
}

struct rsig_ib_send *append_send(struct batch *batch, enum rsig_ib_opcode opcode)
{
	struct rsig_ib_send *send = append(batch, sizeof(*send));

	send->wr_id = batch->count++;
	send->opcode = opcode;
	return send;
}

void append_sge(struct batch *batch, struct rsig_ib_send *send, struct ibv_sge sge)
{
	struct rsig_ib_sge *entry = append(batch, sizeof(*entry));

	*entry = (struct rsig_ib_sge){ sge.addr, sge.length, sge.lkey };
	send->num_sge++;
}

struct rsig_ib_send *append_rdma(struct batch *batch, enum rsig_ib_opcode opcode,
				 struct ibv_sge local, uint32_t rkey, uint64_t remote_addr)
{
	struct rsig_ib_send *send = append_send(batch, opcode);

	/* An atomic has them in the same places. */
	send->message.remote_addr = remote_addr;
	send->message.rkey = rkey;
	append_sge(batch, send, local);
	return send;
}

static struct rsig_ib_send *append_lists(struct batch *batch, enum rsig_ib_opcode opcode,
					 uint32_t key, uint32_t access, struct ibv_sge data)
{
	struct rsig_ib_send *send = append_send(batch, opcode);

	send->configure.key = key;
	send->configure.access = access;
	send->configure.num_data = 1;
	append_sge(batch, send, data);
	return send;
}

struct rsig_ib_send *append_configure(struct batch *batch, uint32_t key, uint32_t access,
				      struct ibv_sge data)
{
	struct rsig_ib_domain *domains;
	struct rsig_ib_send *send;

	send = append_lists(batch, RSIG_IB_WR_CONFIGURE_KEY, key, access, data);
	domains = append(batch, 2 * sizeof(*domains));
	send->configure.check_mask = 0xff;
	domains[1].type = RSIG_IB_DOMAIN_T10DIF;
	domains[1].block_size = BLOCK;
	return send;
}

struct rsig_ib_signature *append_configure_ex(struct batch *batch, uint32_t key, uint32_t access,
					      struct ibv_sge data)
{
	struct rsig_ib_signature *signature;

	append_lists(batch, RSIG_IB_WR_CONFIGURE_KEY_EX, key, access, data);
	signature = append(batch, sizeof(*signature));
	signature->wire.format = RSIG_IB_FORMAT_NVME_64;
	signature->wire.block_size = BLOCK;
	signature->wire.guard_mask = UINT64_MAX;
	return signature;
}

int raw_method(struct ibv_context *context, uint16_t object, uint16_t method,
	       const struct raw_attr *attrs, size_t count)
{
	size_t length = sizeof(struct ib_uverbs_ioctl_hdr) + count * sizeof(struct ib_uverbs_attr);
	struct ib_uverbs_ioctl_hdr *call = malloc(length);
	int err;

	*call = (struct ib_uverbs_ioctl_hdr){
		.length = length, .object_id = object, .method_id = method, .num_attrs = count,
		.driver_id = RSIG_IB_DRIVER_ID,
	};
	for (size_t i = 0; i < count; i++)
		call->attrs[i] = (struct ib_uverbs_attr){
			.attr_id = attrs[i].id, .len = attrs[i].len, .data = attrs[i].data,
			.flags = UVERBS_ATTR_F_MANDATORY,
		};
	err = ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, call) ? errno : 0;
	free(call);
	return err;
}

int raw_post(struct ibv_context *context, uint16_t object, uint16_t method, uint32_t handle,
	     const void *requests, struct batch *batch)
{
	struct raw_attr attrs[MOST_ATTRS] = {
		{ RSIG_IB_ATTR_POST_REQUESTS, batch->size, (uintptr_t)requests },
		{ RSIG_IB_ATTR_POST_HANDLE, 0, handle },
		{ RSIG_IB_ATTR_POST_QUEUED, sizeof(batch->queued), (uintptr_t)&batch->queued },
	};
	size_t count = 3;

	/* The core takes a short input by value. */
	if (batch->size <= sizeof(attrs[0].data))
		memcpy(&attrs[0].data, requests, batch->size);
	batch->queued = UINT32_MAX;
	if (batch->flags)
		attrs[count++] = (struct raw_attr){ RSIG_IB_ATTR_POST_FLAGS, 4, batch->flags };
	if (batch->ah)
		attrs[count++] = (struct raw_attr){ RSIG_IB_ATTR_POST_AHS, 4, batch->ah->handle };
	return raw_method(context, object, method, attrs, count);
}

int post_batch(struct ibv_qp *qp, struct batch *batch)
{
	return raw_post(qp->context, UVERBS_OBJECT_QP, RSIG_IB_METHOD_POST_SEND, qp->handle,
			batch->words, batch);
}

int post_configure(struct ibv_qp *qp, uint32_t key, uint32_t access, struct ibv_sge data)
{
	struct batch batch = {};

	append_configure(&batch, key, access, data);
	return post_batch(qp, &batch);
}

int raw_command(struct ibv_context *context, uint32_t command, void *in, size_t in_size,
		void *out, size_t out_size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t body[32];
	} call = { .header = { command, (sizeof(call.header) + in_size) / 4, out_size / 4 } };

	expect(in_size <= sizeof(call.body));
	memcpy(call.body, in, in_size);
	call.body[0] = (uintptr_t)out;
	return write(context->cmd_fd, &call, sizeof(call.header) + in_size) < 0 ? errno : 0;
}

int try_raw_cq(struct ibv_context *context, uint32_t cqe, struct rsig_ib_cq ring,
	       struct ibv_cq *cq)
{
	struct ib_uverbs_create_cq core = {
		.user_handle = (uintptr_t)cq, .cqe = cqe, .comp_channel = -1,
	};
	struct ib_uverbs_create_cq_resp response = {};
	char in[sizeof(core) + sizeof(ring)];
	int err;

	memcpy(mempcpy(in, &core, sizeof(core)), &ring, sizeof(ring));
	err = raw_command(context, IB_USER_VERBS_CMD_CREATE_CQ, in, sizeof(in),
			  &response, sizeof(response));
	*cq = (struct ibv_cq){
		.context = context, .handle = response.cq_handle, .cqe = response.cqe,
	};
	return err;
}

struct raw_cq *add_raw_cq(struct ibv_context *context, uint32_t entries)
{
	struct raw_cq *cq = malloc(sizeof(*cq));
	struct rsig_ib_cq ring = { .entries = entries };

	cq->size = sizeof(*cq->ring) + entries * sizeof(cq->ring->cqes[0]);
	cq->ring = map_pages(cq->size);
	ring.ring = (uintptr_t)cq->ring;
	expect_ok(try_raw_cq(context, entries, ring, &cq->cq));
	return cq;
}
