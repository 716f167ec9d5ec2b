// SPDX-License-Identifier: GPL-2.0
/* Requests that are nearly right, so that many get past the decoder. */

#include "raw.h"

/* The MRs lie in the middle of an area, and end within pages. */
#define MARGIN		(PAGE + 104)
#define SPAN		(4 * PAGE)
#define AREA		(SPAN + 2 * MARGIN)
#define MOST_REQUESTS	4

enum { WRITABLE, READABLE, SIGNATURE, TYPE_1, TYPE_2, KEYS };

struct target {
	struct ibv_mr *writable, *readable;
	uint32_t keys[KEYS];
};

static const enum rsig_ib_opcode opcodes[] = {
	RSIG_IB_WR_RDMA_WRITE, RSIG_IB_WR_RDMA_WRITE_WITH_IMM, RSIG_IB_WR_SEND,
	RSIG_IB_WR_SEND_WITH_IMM, RSIG_IB_WR_RDMA_READ, RSIG_IB_WR_ATOMIC_CMP_AND_SWP,
	RSIG_IB_WR_ATOMIC_FETCH_AND_ADD, RSIG_IB_WR_LOCAL_INV, RSIG_IB_WR_BIND_MW,
	RSIG_IB_WR_SEND_WITH_INV, RSIG_IB_WR_FLUSH, RSIG_IB_WR_ATOMIC_WRITE,
	RSIG_IB_WR_CONFIGURE_KEY, RSIG_IB_WR_CONFIGURE_KEY_EX,
};

static struct target targets[2];

static struct ibv_mr *add_guarded_mr(const struct end *end, int access)
{
	char *area = map_pages(AREA);
	struct ibv_mr *mr;

	fill(area, AREA, 1);
	mr = ibv_reg_mr(end->pd, area + MARGIN, SPAN, access);
	expect(mr);
	return mr;
}

static struct target make_target(const struct end *end)
{
	struct ibv_mr *writable = add_guarded_mr(end, ALL_RIGHTS | IBV_ACCESS_FLUSH_GLOBAL);
	struct ibv_mr *readable = add_guarded_mr(end, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND);

	return (struct target){ writable, readable, {
		writable->lkey, readable->lkey, add_key(end)->lkey,
		add_window(end, IBV_MW_TYPE_1)->rkey, add_window(end, IBV_MW_TYPE_2)->rkey,
	} };
}

static void expect_unharmed(const struct target *target)
{
	char *area = target->writable->addr - MARGIN, *model = malloc(AREA);

	fill(model, AREA, 1);
	expect_ok(memcmp(area, model, MARGIN));
	expect_ok(memcmp(area + MARGIN + SPAN, model + MARGIN + SPAN, MARGIN));
	expect_ok(memcmp(target->readable->addr - MARGIN, model, AREA));
	expect(memcmp(area, model, AREA));
}

static bool rarely(void)
{
	return !random_below(12);
}

static uint32_t any_key(const struct target *target)
{
	return target->keys[random_below(KEYS)];
}

static struct ibv_sge some_piece(const struct target *target, uint32_t length)
{
	const size_t edges[] = { 0, SPAN - length, SPAN - length + 8, -8 };
	struct ibv_sge sge = piece(rarely() ? target->readable : target->writable,
				   edges[random_below(rarely() ? 4 : 2)], length);

	if (rarely())
		sge.lkey = any_key(target);
	if (sge.lkey == target->keys[SIGNATURE])
		sge.addr = random_below(WIRE_BLOCK);
	return sge;
}

static void vary(struct rsig_ib_signature *signature)
{
	struct rsig_ib_domain_ex *wire = &signature->wire;

	wire->format = random_below(RSIG_IB_FORMAT_CRC64 + 1);
	wire->flags = random_below(2 * RSIG_IB_DOMAIN_TUPLE_FIRST);
	wire->meta_size = rarely() ? random_below(1 << random_below(17)) : 0;
	wire->storage_tag_bits = rarely() ? random_below(80) : 0;
	if (wire->format == RSIG_IB_FORMAT_NVME_32)
		wire->storage_tag_bits += 16;
}

static void append_random(struct batch *batch, const struct target *own, const struct target *peer)
{
	enum rsig_ib_opcode opcode = opcodes[random_below(ARRAY_LENGTH(opcodes))];
	bool is_word = opcode == RSIG_IB_WR_ATOMIC_CMP_AND_SWP ||
		       opcode == RSIG_IB_WR_ATOMIC_FETCH_AND_ADD;
	uint32_t length = is_word ? 8 : (1 + random_below(8)) * BLOCK;
	struct ibv_sge local = some_piece(own, length), remote = some_piece(peer, length);
	struct rsig_ib_send *send;

	switch (opcode) {
	case RSIG_IB_WR_CONFIGURE_KEY:
		append_configure(batch, own->keys[SIGNATURE], rarely() ? 0 : KEY_RIGHTS, local);
		break;
	case RSIG_IB_WR_CONFIGURE_KEY_EX:
		vary(append_configure_ex(batch, own->keys[SIGNATURE], KEY_RIGHTS, local));
		break;
	case RSIG_IB_WR_BIND_MW:
		append_send(batch, opcode)->bind = (struct rsig_ib_bind){
			local.addr, length, own->keys[TYPE_1 + rarely()], local.lkey,
			REMOTE_RIGHTS, 0
		};
		break;
	case RSIG_IB_WR_LOCAL_INV:
		send = append_send(batch, opcode);
		send->message.invalidate_rkey = rarely() ? any_key(own) : own->keys[TYPE_2];
		break;
	case RSIG_IB_WR_FLUSH:
		append_send(batch, opcode)->flush = (struct rsig_ib_flush){
			remote.addr, remote.lkey, length, IBV_FLUSH_GLOBAL, rarely(), {}
		};
		break;
	case RSIG_IB_WR_ATOMIC_WRITE:
		append_send(batch, opcode)->atomic = (struct rsig_ib_atomic){
			.remote_addr = remote.addr, .rkey = remote.lkey,
		};
		break;
	default:
		send = append_rdma(batch, opcode, local, remote.lkey, remote.addr);
		if (!is_word)
			send->message.invalidate_rkey =
				rarely() ? any_key(peer) : peer->keys[TYPE_2];
	}
}

static void damage(struct batch *batch)
{
	uint8_t *bytes = (uint8_t *)batch->words;

	while (!random_below(3))
		bytes[random_below(batch->size)] ^= rarely() ? 0xff : 1 << random_below(8);
	if (rarely())
		batch->size = random_below(batch->size);
}

/* Returns how many have succeeded. */
static uint32_t await_sends(struct ibv_cq *cq, uint32_t count)
{
	uint32_t successes = 0;

	while (count--)
		successes += next_wc(cq).status == IBV_WC_SUCCESS;
	return successes;
}

/* Mends the connection, and leaves no send without a receive. */
static void prepare(struct pair pair, struct ibv_qp *receiver, const struct target *target)
{
	if (attributes_of(pair.near).qp_state != IBV_QPS_RTS ||
	    attributes_of(pair.far).qp_state != IBV_QPS_RTS)
		connect_pair(pair);
	for (int i = 0; i < MOST_REQUESTS; i++) {
		int err = try_receive(receiver, 0, some_piece(target, 8 * BLOCK));

		expect(!err || err == ENOMEM);
	}
	discard_completions(receiver->recv_cq);
}

/* The ends take turns, so that each has windows and keys for the other to use. */
static void random_requests_complete_once_and_stay_in_bounds(void)
{
	const uint32_t rounds = setting("ROUNDS", 300);
	uint32_t refusals = 0, failures = 0, successes = 0;
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .cap = { DEPTH, DEPTH, SGES, SGES, 0 }, .sq_sig_all = 1,
	};
	const struct end *ends[] = { &near, &far };
	struct ibv_qp *qps[2];

	for (int i = 0; i < 2; i++) {
		targets[i] = make_target(ends[i]);
		init.send_cq = ends[i]->cq;
		init.recv_cq = ibv_create_cq(ends[i]->context, 4 * DEPTH, NULL, NULL, 0);
		qps[i] = ibv_create_qp(ends[i]->pd, &init);
		expect(qps[i]);
	}
	for (uint32_t round = 0; round < rounds; round++) {
		const int own = round % 2, peer = !own;
		struct batch batch = {};
		uint32_t queued, done;
		int err;

		prepare((struct pair){ qps[0], qps[1] }, qps[peer], &targets[peer]);
		for (int i = random_below(MOST_REQUESTS); i >= 0; i--)
			append_random(&batch, &targets[own], &targets[peer]);
		damage(&batch);
		/* No request has an odd size, so the device always says how many it has queued. */
		batch.size |= 1;
		err = post_batch(qps[own], &batch);
		expect(err == EINVAL || err == EBUSY || err == EOPNOTSUPP);
		queued = batch.queued;
		expect(queued <= batch.size / sizeof(struct rsig_ib_send));

		done = await_sends(ends[own]->cq, queued);
		refusals += queued < batch.count;
		failures += done < queued;
		successes += done;
	}
	expect(refusals >= rounds / 20 && failures >= rounds / 20 && successes >= rounds / 2);
	expect(stays_empty(near.cq) && stays_empty(far.cq));
	expect_unharmed(&targets[0]);
	expect_unharmed(&targets[1]);
	expect_working(add_pair(IBV_QPT_RC));
}

const struct test_case random_cases[] = {
	CASE("random", random_requests_complete_once_and_stay_in_bounds),
	{}
};
