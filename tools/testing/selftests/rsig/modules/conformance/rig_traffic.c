// SPDX-License-Identifier: GPL-2.0
/* The work requests of a staged scenario. */
#include "rig.h"

static u32 list_length(const struct list *list)
{
	u32 length = 0;

	for (int i = 0; i < list->entries; i++)
		length += list->sg[i].length;
	return length;
}

int rig_prepare_directly(struct rig *rig, const struct ib_sig_attrs *attrs, int access)
{
	struct ib_mr *mr = rig->mr;
	int err;

	err = ib_map_mr_sg_pi(mr, rig->data->sg, rig->data->mapped, NULL,
			      rig->prot->sg, rig->prot->mapped, NULL, SZ_4K);
	if (err)
		return err;
	/* The stock ULPs work their lengths out from these. */
	check_equal(mr->length, list_length(rig->data) + list_length(rig->prot));
	check_equal(mr->sig_attrs->meta_length, list_length(rig->prot));

	/* Only now, as in nvme-rdma. */
	*mr->sig_attrs = *attrs;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	rig->handover = (struct ib_sig_handover_wr){
		.reg.wr.opcode = IB_WR_REG_MR_INTEGRITY,
		.reg.mr = mr,
		.reg.key = mr->rkey,
		.reg.access = access,
		.iova = mr->iova,
		.wire_length = woven_length(&rig->on_wire, rig->payload.length),
	};
	return 0;
}

int rig_try_prepare(struct rig *rig, int access)
{
	const struct scenario *scenario = &rig->scenario;
	struct list *data = rig->data, *prot = rig->prot;
	struct scatterlist *prot_sg = prot->mapped ? prot->sg : NULL;

	if (scenario->extended)
		return ib_prep_sig_handover_ex(&rig->handover, rig->mr, &scenario->formats,
					       data->sg, data->mapped, prot_sg, prot->mapped,
					       access);
	return ib_prep_sig_handover(&rig->handover, rig->mr, &scenario->attrs, data->sg,
				    data->mapped, prot_sg, prot->mapped, access);
}

void rig_prepare(struct rig *rig)
{
	const struct scenario *scenario = &rig->scenario;
	u32 old_key = rig->mr->rkey;

	if (scenario->direct) {
		check_ok(rig_prepare_directly(rig, &scenario->attrs, scenario->path->access));
		return;
	}
	memset(&rig->handover, POISON, sizeof(rig->handover));
	check_ok(rig_try_prepare(rig, scenario_access(scenario)));
	check_equal(rig->handover.reg.wr.opcode,
		    subject.software ? IB_WR_REG_MR : IB_WR_REG_SIG_MR);
	check_equal(rig->handover.wire_length, woven_length(&rig->on_wire, rig->payload.length));
	check_equal(rig->handover.reg.key, rig->mr->rkey);
	check_equal(rig->handover.reg.key, rig->mr->lkey);
	check(rig->mr->rkey != old_key, "the key has not changed");
}

/* Runs @wr on the near end, in one chain behind the handover if that is due. */
static void execute_near(struct rig *rig, struct ib_send_wr *wr, bool hand_over)
{
	struct ib_send_wr *handover = &rig->handover.reg.wr;
	struct ib_send_wr invalidate = {
		.next = handover,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = rig->live_key,
	};

	if (hand_over) {
		handover->next = wr;
		wr = rig->registered ? &invalidate : handover;
		rig->registered = true;
		rig->live_key = rig->handover.reg.key;
	}
	execute(&rig->pair->near, wr);
}

/* mlx5 cannot signal a handover, so an empty WRITE shows that it has run. */
void rig_hand_over(struct rig *rig)
{
	struct ib_rdma_wr wr = request(IB_WR_RDMA_WRITE, NULL, rig->wire_mr->iova,
				       rig->wire_mr->rkey);

	execute_near(rig, &wr.wr, true);
}

static void move_message(struct rig *rig, u32 start, u32 end, bool hand_over)
{
	const struct data_path *path = rig->scenario.path;
	struct pair *pair = rig->pair;
	struct end *responder = path->requester ? &pair->far : &pair->near;
	struct ib_sge near[] = {
		buffer_sge(rig->header, 0, rig->header_length),
		{ rig->handover.iova + start, end - start, rig->handover.reg.key },
	};
	struct ib_sge far = {
		rig->wire_mr->iova + start, rig->header_length + end - start, rig->wire_mr->lkey
	};
	int near_count = rig->header_length ? 2 : 1;
	struct ib_sge *near_sges = rig->header_length ? &near[0] : &near[1];
	struct ib_rdma_wr wr;

	if (path->requester) {
		if (path->opcode == IB_WR_SEND)
			post_receive(responder, 0, &far, 1);
		wr = request(path->opcode, near_sges, far.addr, rig->wire_mr->rkey);
		wr.wr.num_sge = near_count;
		execute_near(rig, &wr.wr, hand_over);
	} else {
		if (hand_over)
			rig_hand_over(rig);
		if (path->opcode == IB_WR_SEND)
			post_receive(responder, 0, near_sges, near_count);
		wr = request(path->opcode, &far, near[1].addr, rig->handover.reg.key);
		execute(&pair->far, &wr.wr);
	}

	if (path->opcode == IB_WR_SEND)
		check_equal(expect_completion(&responder->receives, IB_WC_SUCCESS).byte_len,
			    far.length);
}

void rig_move_range(struct rig *rig, u32 start, u32 end)
{
	move_message(rig, start, end, true);
}

void rig_move_more(struct rig *rig, u32 start, u32 end)
{
	move_message(rig, start, end, false);
}

void rig_move(struct rig *rig)
{
	u32 start = woven_length(&rig->on_wire, rig->payload.start);
	u32 end = rig->handover.wire_length;
	u32 cut = end;

	if (rig->scenario.framing == CUT_BETWEEN_BLOCKS)
		cut = woven_length(&rig->on_wire, rig->unit);
	/* Either the first message or a packet of the second ends in the tuple. */
	if (rig->scenario.framing == CUT_INSIDE_A_TUPLE)
		cut = rig_inside_first_tuple(rig) % rig_mtu_bytes(rig);
	if (rig->scenario.framing == CUT_ANYWHERE)
		cut = 1 + random_below(end - 1);

	move_message(rig, start, cut, true);
	if (cut < end)
		move_message(rig, cut, end, false);
}

void rig_invalidate(struct rig *rig)
{
	invalidate_locally(&rig->pair->near, rig->live_key);
	rig->registered = false;
}
