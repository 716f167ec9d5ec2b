// SPDX-License-Identifier: GPL-2.0
#include <rdma/ib_mad.h>

#include "traffic.h"

/* In a full queue, one request in this many has all its SGEs, and so has the last. */
#define WIDE_EVERY	2048

u32 integrity_flag(void)
{
	return limits()->kernel_cap_flags & IBK_INTEGRITY_HANDOVER ? IB_QP_CREATE_INTEGRITY_EN : 0;
}

struct ib_qp_cap largest_cap(void)
{
	return (struct ib_qp_cap){
		.max_send_wr = limits()->max_qp_wr,
		.max_recv_wr = limits()->max_qp_wr,
		.max_send_sge = limits()->max_send_sge,
		.max_recv_sge = limits()->max_recv_sge,
	};
}

void expect_cap(struct ib_qp *qp, const struct ib_qp_cap *cap)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};
	const struct ib_qp_cap *reports[] = { &attr.cap, &init.cap };

	check_ok(ib_query_qp(qp, &attr, IB_QP_CAP, &init));
	for (int i = 0; i < ARRAY_SIZE(reports); i++) {
		check_equal(reports[i]->max_send_wr, cap->max_send_wr);
		check_equal(reports[i]->max_recv_wr, cap->max_recv_wr);
		check_equal(reports[i]->max_send_sge, cap->max_send_sge);
		check_equal(reports[i]->max_recv_sge, cap->max_recv_sge);
		check_equal(reports[i]->max_inline_data, cap->max_inline_data);
	}
}

void hand_over(struct end *owner, struct end *peer, struct ib_sig_handover_wr *wr)
{
	struct ib_rdma_wr send = request(IB_WR_SEND, NULL, 0, 0);

	post_receive(peer, 0, NULL, 0);
	wr->reg.wr.next = &send.wr;
	execute(owner, &wr->reg.wr);
	wr->reg.wr.next = NULL;
	expect_completion(&peer->receives, IB_WC_SUCCESS);
}

void expect_bad_guard(struct ib_mr *mr, u32 block)
{
	struct verdict status = read_status(mr);

	check_equal(status.bad, true);
	check_equal(status.error.field, IB_SIG_FIELD_GUARD);
	check_equal(status.error.offset, (u64)block * BLOCK_WIRE);
}

struct blocks *new_blocks(struct pair *pair, struct ib_mr *mr, u32 count, bool filled)
{
	struct ib_sig_attrs attrs = basic_scenario(SEND, WIRE_ONLY).attrs;
	struct protection on_wire = { widen(&attrs).wire, case_zalloc(count * sizeof(u128)) };
	struct payload payload = { case_zalloc(count * BLOCK_DATA), 0, count * BLOCK_DATA };
	struct blocks *blocks = case_zalloc(sizeof(*blocks));
	bool signatures = pair->near.qp->integrity_en;
	struct ib_sig_handover_wr wr;
	struct scatterlist entry;

	fill_random(payload.data, payload.length);
	reference_protect(&payload, &on_wire);
	blocks->count = count;
	blocks->wire = case_zalloc(count * BLOCK_WIRE);
	weave(blocks->wire, &payload, &on_wire);

	blocks->plain = signatures ? payload.data : blocks->wire;
	blocks->memory = new_poisoned_buffer(pair->pd,
					     count * (signatures ? BLOCK_DATA : BLOCK_WIRE));
	if (filled) {
		memcpy(buffer_to_cpu(blocks->memory), blocks->plain, blocks->memory->size);
		buffer_to_device(blocks->memory);
	}
	blocks->iova = blocks->memory->dma;
	blocks->key = blocks->memory->lkey;
	if (!signatures)
		return blocks;

	blocks->mr = mr ?: new_region(pair->pd, IB_MR_SIGNATURE_EN, 1)->mr;
	sg_init_table(&entry, 1);
	buffer_entry(blocks->memory, &entry, 0, payload.length);
	check_ok(ib_prep_sig_handover(&wr, blocks->mr, &attrs, &entry, 1, NULL, 0, FULL_ACCESS));
	hand_over(&pair->near, &pair->far, &wr);
	blocks->iova = wr.iova;
	blocks->key = wr.reg.key;
	return blocks;
}

struct ib_sge blocks_sge(const struct blocks *blocks, u32 offset, u32 length)
{
	return (struct ib_sge){ blocks->iova + offset, length, blocks->key };
}

void use_signatures(struct pair *pair, struct ib_mr *mr)
{
	struct blocks *blocks = new_blocks(pair, mr, 2, true);
	struct buffer *far = new_poisoned_buffer(pair->pd, 2 * BLOCK_WIRE);
	struct ib_sge sge = buffer_sge(far, 0, far->size);
	struct ib_rdma_wr wr = request(IB_WR_RDMA_READ, &sge, blocks->iova, blocks->key);

	check(blocks->mr, "the QP takes no signature MR");
	execute(&pair->far, &wr.wr);
	expect_only(far, 0, blocks->wire, far->size);
	expect_clean(blocks->mr);

	buffer_to_cpu(far)[BLOCK_WIRE] ^= 1;
	buffer_to_device(far);
	wr.wr.opcode = IB_WR_RDMA_WRITE;
	execute(&pair->far, &wr.wr);
	expect_bad_guard(blocks->mr, 1);
}

/* One SGE too many is refused, and @sges has room for it. */
static void refuse_another_sge(struct end *end, const struct data_path *path,
			       struct ib_sge *sges, u32 count)
{
	struct ib_recv_wr receive = { .sg_list = sges, .num_sge = count + 1 };
	struct ib_rdma_wr wr = request(path->opcode, sges, 0, 0);

	sges[count] = sges[0];
	wr.wr.num_sge = count + 1;
	check_equal(path->requester ? ib_post_send(end->qp, &wr.wr, NULL) :
				      ib_post_recv(end->qp, &receive, NULL), -EINVAL);
}

static void move(struct pair *pair, const struct data_path *path, struct ib_sge *sges, u32 count,
		 struct buffer *far, struct ib_mr *far_mr)
{
	struct end *responder = path->requester ? &pair->far : &pair->near;
	struct ib_sge whole = buffer_sge(far, 0, far->size);
	struct ib_rdma_wr wr = request(path->opcode, &whole, far_mr->iova, far_mr->rkey);

	if (path->requester) {
		if (path->opcode == IB_WR_SEND)
			post_receive(responder, 0, &whole, 1);
		wr.wr.sg_list = sges;
		wr.wr.num_sge = count;
		execute(&pair->near, &wr.wr);
	} else {
		post_receive(responder, 0, sges, count);
		execute(&pair->far, &wr.wr);
	}
	if (path->opcode == IB_WR_SEND)
		check_equal(expect_completion(&responder->receives, IB_WC_SUCCESS).byte_len,
			    far->size);
}

void use_all_sges(struct pair *pair, int path_index)
{
	const struct data_path *path = &paths[path_index];
	const struct ib_qp_cap *cap = &pair->near.cap;
	u32 count = path->opcode == IB_WR_RDMA_READ ? pair->near.qp->max_read_sge :
		    path->requester ? cap->max_send_sge : cap->max_recv_sge;
	struct blocks *blocks = new_blocks(pair, NULL, count, path->outbound);
	struct buffer *far = new_poisoned_buffer(pair->pd, count * BLOCK_WIRE);
	struct ib_sge *sges = case_zalloc((count + 1) * sizeof(*sges));
	struct ib_mr *far_mr = expose(&pair->far, far);
	u8 *message = case_zalloc(far->size);

	doing("%u SGEs as %s", count, path->name);
	/* Backwards, so that no two are one range. */
	for (u32 i = 0; i < count; i++) {
		u32 offset = (count - 1 - i) * BLOCK_WIRE;

		sges[i] = blocks_sge(blocks, offset, BLOCK_WIRE);
		memcpy(message + i * BLOCK_WIRE, blocks->wire + offset, BLOCK_WIRE);
	}
	if (subject.pin_rsig)
		refuse_another_sge(&pair->near, path, sges, count);
	if (!path->outbound) {
		memcpy(buffer_to_cpu(far), message, far->size);
		buffer_to_device(far);
	}

	move(pair, path, sges, count, far, far_mr);
	expect_only(far, 0, message, far->size);
	expect_only(blocks->memory, 0, blocks->plain, blocks->memory->size);
	if (!blocks->mr)
		return;
	expect_clean(blocks->mr);
	if (path->outbound)
		return;

	buffer_to_cpu(far)[far->size - BLOCK_WIRE] ^= 1;
	buffer_to_device(far);
	move(pair, path, sges, count, far, far_mr);
	expect_bad_guard(blocks->mr, 0);
}

static u32 width_of(u32 message, u32 depth, u32 most)
{
	return (depth - 1 - message) % WIDE_EVERY ? 1 : most;
}

/* Each SGE of a message is one tuple, which the device has to generate. */
void use_whole_queues(struct end *from, struct end *to, const struct blocks *blocks,
		      struct ib_ah *ah)
{
	u32 depth = from->cap.max_send_wr, most = from->cap.max_send_sge;
	u32 all_sges = depth + DIV_ROUND_UP(depth, WIDE_EVERY) * (most - 1);
	u32 header = ah ? sizeof(union rdma_network_hdr) : 0;
	struct buffer *inbox = new_poisoned_buffer(to->qp->pd,
						   all_sges * TUPLE_SIZE + depth * header);
	struct ib_sge *sge = case_zalloc(all_sges * sizeof(*sge));
	struct ib_sge *places = case_zalloc(most * sizeof(*places));
	struct ib_ud_wr *sends = case_zalloc((depth + 1) * sizeof(*sends));
	const struct ib_send_wr *bad = NULL;
	struct ib_recv_wr extra = {};
	const u8 *got;

	for (u32 i = 0, place = 0; i < depth; i++) {
		u32 width = width_of(i, depth, most);

		sends[i] = (struct ib_ud_wr){
			.wr = { .next = &sends[i + 1].wr, .wr_id = i, .opcode = IB_WR_SEND,
				.send_flags = IB_SEND_SIGNALED, .sg_list = sge, .num_sge = width },
			.ah = ah, .remote_qpn = to->qp->qp_num, .remote_qkey = IB_QP1_QKEY,
		};
		for (u32 j = 0; j < width; j++) {
			u32 block = (i + j) % blocks->count;

			*sge++ = blocks_sge(blocks, block * BLOCK_WIRE + BLOCK_DATA, TUPLE_SIZE);
			places[j] = buffer_sge(inbox, place, TUPLE_SIZE + (j ? 0 : header));
			place += places[j].length;
		}
		post_receive(to, i, places, width);
	}
	check_equal(ib_post_recv(to->qp, &extra, NULL), -ENOMEM);

	/* rsig starts on a chain only when all of it is posted. */
	sends[depth] = sends[depth - 1];
	sends[depth].wr.next = NULL;
	check_equal(ib_post_send(from->qp, &sends->wr, &bad), -ENOMEM);
	check(bad == &sends[depth].wr, "the queue is full after request %llu", bad->wr_id);

	for (u32 i = 0; i < depth; i++) {
		struct ib_wc wc = expect_completion(&to->receives, IB_WC_SUCCESS);

		check_equal(wc.wr_id, i);
		check_equal(wc.byte_len, header + sends[i].wr.num_sge * TUPLE_SIZE);
		check_equal(expect_completion(&from->sends, IB_WC_SUCCESS).wr_id, i);
	}
	got = buffer_to_cpu(inbox);
	for (u32 i = 0; i < depth; i++) {
		got += header;
		for (u32 j = 0; j < sends[i].wr.num_sge; j++, got += TUPLE_SIZE)
			check_bytes("a tuple", got,
				    blocks->wire + (sends[i].wr.sg_list[j].addr - blocks->iova),
				    TUPLE_SIZE);
	}
	expect_clean(blocks->mr);
}
