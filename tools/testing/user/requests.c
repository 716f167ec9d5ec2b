// SPDX-License-Identifier: GPL-2.0
/* Commands and posts that the library would never make. */

#include <stdio.h>

#include "raw.h"

#define MAX_MESSAGE	(1u << 31)

static struct rsigdv_mkey *key;

static struct rsig_ib_send *append_write(struct batch *batch)
{
	return append_rdma(batch, RSIG_IB_WR_RDMA_WRITE, piece(near.mr, 0, 8),
			   far.mr->rkey, address(far.mr, 0));
}

static struct rsig_ib_send *append_handover(struct batch *batch)
{
	return append_configure(batch, key->lkey, 0, piece(near.mr, 0, BLOCK));
}

static struct rsig_ib_domain *append_handover_for_wire(struct batch *batch)
{
	append_handover(batch);
	return (struct rsig_ib_domain *)((char *)batch->words + batch->size) - 1;
}

static struct rsig_ib_signature *append_signature(struct batch *batch)
{
	return append_configure_ex(batch, key->lkey, 0, piece(near.mr, 0, BLOCK));
}

/* Returns false after the last kind. */
static bool append_malformed(struct batch *batch, int kind)
{
	struct rsig_ib_send *send;

	switch (kind) {
	case 0:
		append_write(batch)->opcode = 10;
		break;
	case 1:
		append_write(batch)->flags = 8;
		break;
	case 2:
		append_write(batch)->reserved = 1;
		break;
	case 3:
		append_write(batch)->message.reserved = 1;
		break;
	case 4:
		append_write(batch)->num_sge = UINT16_MAX;
		break;
	case 5:
		append_write(batch);
		batch->size--;
		break;
	case 6:
		for (send = append_write(batch); send->num_sge <= SGES;)
			append_sge(batch, send, piece(near.mr, 0, 8));
		break;
	case 7:
		append_sge(batch, append_write(batch), piece(near.mr, 0, MAX_MESSAGE - 7));
		break;
	case 8:
		append_sge(batch, append_write(batch), piece(near.mr, 0, UINT32_MAX));
		break;
	case 9:
		append_send(batch, RSIG_IB_WR_SEND)->inline_len = INLINE_BYTES + 1;
		append(batch, INLINE_BYTES + 8);
		break;
	case 10:
		append_send(batch, RSIG_IB_WR_RDMA_READ)->inline_len = 8;
		append(batch, 8);
		break;
	case 11:
		append_send(batch, RSIG_IB_WR_ATOMIC_FETCH_AND_ADD);
		break;
	case 12:
		append_send(batch, RSIG_IB_WR_FLUSH);
		break;
	case 13:
		append_handover(batch)->configure.num_data = 2;
		break;
	case 14:
		append_handover(batch)->configure.key = near.mr->lkey;
		break;
	case 15:
		append_handover(batch)->configure.access = IBV_ACCESS_REMOTE_ATOMIC;
		break;
	case 16:
		append_handover_for_wire(batch)->block_size = 0;
		break;
	case 17:
		append_handover_for_wire(batch)->block_size = 4096;
		break;
	case 18:
		append_handover_for_wire(batch)->ref_tag = 1ull << 32;
		break;
	case 19:
		append_configure(batch, key->lkey, 0, piece(near.mr, BUFFER_SIZE - 1, BLOCK));
		break;
	case 20:
		append_configure(batch, key->lkey, 0, (struct ibv_sge){ 0, BLOCK, key->lkey });
		break;
	case 21:
		append_signature(batch)->reserved = 1;
		break;
	case 22:
		append_signature(batch)->flags = 2;
		break;
	case 23:
		append_signature(batch)->wire.format = RSIG_IB_FORMAT_CRC64 + 1;
		break;
	case 24:
		append_signature(batch)->wire.flags = RSIG_IB_DOMAIN_TUPLE_FIRST << 1;
		break;
	case 25:
		append_signature(batch)->wire.block_size = 0;
		break;
	case 26:
		append_signature(batch)->wire.meta_size = 1;
		break;
	case 27:
		append_signature(batch)->wire.storage_tag_bits = UINT8_MAX;
		break;
	case 28:
		append_signature(batch);
		batch->size--;
		break;
	default:
		return false;
	}
	return true;
}

static void malformed_send_ends_its_post(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);

	key = add_key(&near);
	for (int kind = 0;; kind++) {
		struct batch batch = {};

		append_write(&batch)->wr_id = kind;
		if (!append_malformed(&batch, kind))
			break;
		if (post_batch(pair.near, &batch) != EINVAL || batch.queued != 1) {
			fprintf(stderr, "kind %d has queued %d (%m)\n", kind, batch.queued);
			_exit(1);
		}
		expect_equal(next_wc(near.cq).wr_id, kind);

		batch.flags = RSIG_IB_POST_WHOLE;
		expect_equal(post_batch(pair.near, &batch), EINVAL);
		expect_equal(batch.queued, 0);
	}
	expect(stays_empty(near.cq));
	expect_working(pair);
	expect_ok(ibv_dereg_mr(near.mr));
}

static void whole_post_needs_room_for_all(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct batch batch = {};

	key = add_key(&near);
	expect_ok(move_to(pair.near, IBV_QPS_SQD));
	while (batch.count < DEPTH - 2)
		append_write(&batch);
	expect_ok(post_batch(pair.near, &batch));

	batch = (struct batch){ .flags = RSIG_IB_POST_WHOLE, .count = DEPTH - 2 };
	append_write(&batch);
	append_write(&batch);
	append_handover(&batch);
	expect_equal(post_batch(pair.near, &batch), ENOMEM);
	expect_equal(batch.queued, 0);
	batch.flags = 0;
	expect_equal(post_batch(pair.near, &batch), ENOMEM);
	expect_equal(batch.queued, 2);

	expect_ok(move_to(pair.near, IBV_QPS_RTS));
	for (int i = 0; i < DEPTH; i++)
		expect_equal(next_wc(near.cq).wr_id, i);
	expect(stays_empty(near.cq));
	expect_ok(ibv_dereg_mr(near.mr));
}

static int post_receives(struct ibv_qp *qp, struct batch *batch)
{
	if (qp->srq)
		return raw_post(qp->context, UVERBS_OBJECT_SRQ, RSIG_IB_METHOD_POST_SRQ_RECV,
				qp->srq->handle, batch->words, batch);
	return raw_post(qp->context, UVERBS_OBJECT_QP, RSIG_IB_METHOD_POST_RECV, qp->handle,
			batch->words, batch);
}

static void malformed_receive_ends_its_post(void)
{
	const struct rsig_ib_recv malformed[] = {
		{ .reserved = 1 }, { .num_sge = SGES + 1 }, { .num_sge = UINT32_MAX },
		{ .num_sge = 1 << 28 },
	};
	const int count = ARRAY_LENGTH(malformed);

	for (int shared = 0; shared < 2; shared++) {
		struct pair pair;

		far.srq = shared ? add_srq(&far, DEPTH) : NULL;
		pair = add_pair(IBV_QPT_RC);
		for (int i = 0; i < count; i++) {
			struct batch batch = {};
			struct rsig_ib_recv *receives = append(&batch, 2 * sizeof(*receives));

			receives[0].wr_id = i;
			receives[1] = malformed[i];
			append(&batch, (SGES + 1) * sizeof(struct rsig_ib_sge));
			expect_equal(post_receives(pair.far, &batch), EINVAL);
			expect_equal(batch.queued, 1);
		}
		for (int i = 0; i < count; i++) {
			expect_ok(run(pair.near, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }));
			expect_equal(next_wc(far.cq).wr_id, i);
		}
	}
}

static void post_needs_a_ready_qp_and_readable_requests(void)
{
	const uint16_t object = UVERBS_OBJECT_QP, method = RSIG_IB_METHOD_POST_SEND;
	struct ibv_qp *fresh = add_qp(&near, IBV_QPT_RC);
	struct pair pair = add_pair(IBV_QPT_RC);
	struct batch batch = {}, receive = {};
	uint32_t handle = pair.near->handle;

	append_write(&batch);
	append(&receive, sizeof(struct rsig_ib_recv));
	expect_equal(post_batch(fresh, &batch), EINVAL);
	expect_equal(post_receives(fresh, &receive), EINVAL);
	expect_equal(raw_post(near.context, object, method, 1000, batch.words, &batch), ENOENT);
	expect_equal(raw_post(near.context, object, method, near.cq->handle, batch.words, &batch),
		     EINVAL);
	expect_equal(raw_post(near.context, object, method, handle, NULL, &batch), EFAULT);
	expect_equal(raw_post(near.context, object, method, handle, (void *)-PAGE, &batch), EFAULT);
	batch.flags = RSIG_IB_POST_WHOLE << 1;
	expect_equal(post_batch(pair.near, &batch), EINVAL);

	near.srq = add_srq(&near, 1);
	expect_equal(raw_post(near.context, object, RSIG_IB_METHOD_POST_RECV,
			      add_pair(IBV_QPT_RC).near->handle, receive.words, &receive), EINVAL);
	expect(stays_empty(near.cq));
	expect_working(pair);
}

static void datagram_needs_an_ah_of_its_pd(void)
{
	union ibv_gid group = gid_of("::ffff:233.252.0.1");
	struct ibv_qp *qp = add_qp(&near, IBV_QPT_UD);
	struct end other = near;
	struct batch batch = {};
	struct rsig_ib_send *send = append_send(&batch, RSIG_IB_WR_SEND);

	expect_equal(post_batch(qp, &batch), EINVAL);
	other.pd = ibv_alloc_pd(near.context);
	batch.ah = add_ah(&other, group);
	expect_equal(post_batch(qp, &batch), EINVAL);
	batch.ah = add_ah(&near, group);
	send->message.ah_index = 1;
	expect_equal(post_batch(qp, &batch), EINVAL);
	send->message = (struct rsig_ib_message){ .remote_qpn = 1 << 24 };
	expect_equal(post_batch(qp, &batch), EINVAL);
	send->message.remote_qpn--;
	send->opcode = RSIG_IB_WR_RDMA_WRITE;
	expect_equal(post_batch(qp, &batch), EINVAL);

	/* What is above the port's MTU goes nowhere, and is no error. */
	send->opcode = RSIG_IB_WR_SEND;
	append_sge(&batch, send, piece(near.mr, 0, PAGE));
	expect_ok(post_batch(qp, &batch));
	expect_ok(next_wc(near.cq).status);
	expect(stays_empty(near.cq));
}

static void bad_ring_is_refused(void)
{
	uint64_t start = (uintptr_t)map_pages(PAGE), before = pinned_bytes();
	const struct rsig_ib_cq rings[] = {
		{ start + 32, 8, 0 }, { start, 12, 0 }, { start, 4, 0 }, { start, 0, 0 },
		{ start, 1u << 31, 0 }, { start, 8, 1 }, { -64ull, 8, 0 },
	};
	struct ibv_cq cq;

	for (size_t i = 0; i < ARRAY_LENGTH(rings); i++)
		expect_equal(try_raw_cq(near.context, 8, rings[i], &cq), EINVAL);
	expect_equal(try_raw_cq(near.context, 8, (struct rsig_ib_cq){ 0, 8, 0 }, &cq), EFAULT);
	expect_equal(pinned_bytes(), before);
	expect_ok(try_raw_cq(near.context, 8, (struct rsig_ib_cq){ start + 64, 16, 0 }, &cq));
	expect_equal(cq.cqe, 16);
}

/* They would hand the device a program's numbers as a module's pointers. */
static void core_neither_posts_nor_polls(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct ib_uverbs_post_send send = { .qp_handle = pair.near->handle };
	struct ib_uverbs_post_recv receive = { .qp_handle = pair.near->handle };
	struct ib_uverbs_post_srq_recv shared = { .srq_handle = add_srq(&near, 1)->handle };
	struct ib_uverbs_poll_cq poll = { .cq_handle = near.cq->handle, .ne = 1 };
	uint64_t out[16];

#define command(name, in) \
	raw_command(near.context, IB_USER_VERBS_CMD_##name, &(in), sizeof(in), out, sizeof(out))

	expect_equal(command(POST_SEND, send), EOPNOTSUPP);
	expect_equal(command(POST_RECV, receive), EOPNOTSUPP);
	expect_equal(command(POST_SRQ_RECV, shared), EOPNOTSUPP);
	expect_equal(command(POLL_CQ, poll), EOPNOTSUPP);
	expect_working(pair);
}

/* A later release may give it a meaning. */
static void unknown_driver_data_is_refused(void)
{
	uint64_t pd[] = { 0, 1 }, out[16];
	struct ib_uverbs_create_srq srq = { .pd_handle = near.pd->handle, .max_wr = 1 };
	uint64_t in[sizeof(srq) / 8 + 1] = { [sizeof(srq) / 8] = 1 };

	memcpy(in, &srq, sizeof(srq));
	expect_ok(command(CREATE_SRQ, srq));
	expect(command(CREATE_SRQ, in));
	expect_ok(command(ALLOC_PD, pd[0]));
	expect(command(ALLOC_PD, pd));
}

const struct test_case request_cases[] = {
	CASE("requests", malformed_send_ends_its_post),
	CASE("requests", whole_post_needs_room_for_all),
	CASE("requests", malformed_receive_ends_its_post),
	CASE("requests", post_needs_a_ready_qp_and_readable_requests),
	CASE("requests", datagram_needs_an_ah_of_its_pd),
	CASE("requests", bad_ring_is_refused),
	CASE("requests", core_neither_posts_nor_polls),
	CASE("requests", unknown_driver_data_is_refused),
	{}
};
