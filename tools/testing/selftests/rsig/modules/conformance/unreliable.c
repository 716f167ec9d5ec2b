// SPDX-License-Identifier: GPL-2.0
/* UC and UD QPs, and multicast. */
#include <net/ip.h>
#include <net/ipv6.h>

#include "buffer.h"
#include "groups.h"

#define QKEY		0x11223344
#define GRH_SIZE	sizeof(struct ib_grh)
#define DATAGRAM_SIZE	200
#define MESSAGE_SIZE	9000
/* 239.1.2.3 */
#define GROUP		htonl(0xef010203)

static void uc_moves_messages(const void *arg)
{
	/* rxe registers only through an RC QP. */
	struct end *registrar = &new_pair(NULL)->far;
	struct pair_options options = { .unreliable = true, .far_pd = registrar->qp->pd };
	struct pair *pair = new_pair(&options);
	struct buffer *target = new_poisoned_buffer(pair->far.qp->pd, MESSAGE_SIZE + 1);
	struct ib_sge room = buffer_sge(target, 0, target->size), source;
	struct ib_mr *mr = expose(registrar, target);
	struct ib_rdma_wr wr;
	struct ib_wc wc;
	const u8 *sent;

	source = buffer_sge(new_random_buffer(pair->pd, MESSAGE_SIZE, &sent), 0, MESSAGE_SIZE);
	wr = request((uintptr_t)arg, &source, mr->iova, mr->rkey);
	wr.wr.ex.imm_data = cpu_to_be32(0x01020304);
	post_receive(&pair->far, 0, &room, 1);
	execute(&pair->near, &wr.wr);
	wc = expect_completion(&pair->far.receives, IB_WC_SUCCESS);
	judge_immediate(&wc, &wr.wr, MESSAGE_SIZE);
	expect_only(target, 0, sent, MESSAGE_SIZE);
}

static void uc_drops_a_message_without_a_receive(const void *unused)
{
	struct pair *pair = new_pair(&(struct pair_options){ .unreliable = true });
	struct ib_rdma_wr wr = request(IB_WR_SEND_WITH_IMM, NULL, 0, 0);
	struct ib_wc wc;

	execute(&pair->near, &wr.wr);
	expect_no_completion(&pair->far.receives);
	post_receive(&pair->far, 0, NULL, 0);
	wr.wr.ex.imm_data = cpu_to_be32(2);
	execute(&pair->near, &wr.wr);
	wc = expect_completion(&pair->far.receives, IB_WC_SUCCESS);
	judge_immediate(&wc, &wr.wr, 0);
}

static void free_ah(void *ah)
{
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

struct sender {
	struct end	*end;
	struct ib_sge	sge;
	struct ib_ud_wr	wr;
	const u8	*sent;
};

static struct sender *new_sender(struct rdma_ah_attr address, u32 qpn)
{
	struct sender *sender = case_zalloc(sizeof(*sender));
	struct ib_pd *pd = new_pd();
	struct ib_ah *ah = rdma_create_ah(pd, &address, RDMA_CREATE_AH_SLEEPABLE);

	check_ok(PTR_ERR_OR_ZERO(ah));
	defer(FREE_RESOURCES, free_ah, ah);
	sender->end = new_datagram_end(pd, &subject, 0);
	sender->sge = buffer_sge(new_random_buffer(pd, DATAGRAM_SIZE, &sender->sent), 0,
				 DATAGRAM_SIZE);
	sender->wr = (struct ib_ud_wr){
		.wr = request(IB_WR_SEND_WITH_IMM, &sender->sge, 0, 0).wr,
		.ah = ah,
		.remote_qpn = qpn,
		.remote_qkey = QKEY,
	};
	sender->wr.wr.ex.imm_data = cpu_to_be32(0x05060708);
	return sender;
}

static struct buffer *post_room(struct end *end)
{
	struct buffer *buffer = new_poisoned_buffer(end->qp->pd, GRH_SIZE + DATAGRAM_SIZE);
	struct ib_sge sge = buffer_sge(buffer, 0, buffer->size);

	post_receive(end, 0, &sge, 1);
	return buffer;
}

static void expect_datagram(struct end *end, struct buffer *room, const struct sender *from)
{
	struct ib_wc wc = expect_completion(&end->receives, IB_WC_SUCCESS);

	judge_immediate(&wc, &from->wr.wr, GRH_SIZE + DATAGRAM_SIZE);
	check_equal(wc.wc_flags & IB_WC_GRH, IB_WC_GRH);
	check_equal(wc.src_qp, from->end->qp->qp_num);
	check_bytes("the datagram", buffer_to_cpu(room) + GRH_SIZE, from->sent, DATAGRAM_SIZE);
}

static void datagram_needs_its_qkey(const void *unused)
{
	struct end *end = new_datagram_end(new_pd_on(peer->device), peer, QKEY);
	struct sender *sender = new_sender(subject.address, end->qp->qp_num);
	struct buffer *room = post_room(end);

	sender->wr.remote_qkey = QKEY + 1;
	execute(sender->end, &sender->wr.wr);
	expect_no_completion(&end->receives);
	sender->wr.remote_qkey = QKEY;
	execute(sender->end, &sender->wr.wr);
	expect_datagram(end, room, sender);
}

void unreliable_cases(void)
{
	run_case(uc_moves_messages, (void *)IB_WR_SEND_WITH_IMM, "UC moves a SEND");
	run_case(uc_moves_messages, (void *)IB_WR_RDMA_WRITE_WITH_IMM, "UC moves a WRITE");
	run_case(uc_drops_a_message_without_a_receive, NULL, "UC drops what finds no receive");
	run_case(datagram_needs_its_qkey, NULL, "a datagram needs its Q_Key");
}

struct member {
	struct end	*end;
	union ib_gid	group;
	bool		is_attached;
};

static void leave(void *object)
{
	struct member *member = object;

	if (member->is_attached)
		WARN_ON(ib_detach_mcast(member->end->qp, &member->group, 0));
	member->is_attached = false;
}

static struct member *new_member(const struct subject *on, const union ib_gid *group)
{
	struct member *member = case_zalloc(sizeof(*member));

	member->end = new_datagram_end(new_pd_on(on->device), on, QKEY);
	member->group = *group;
	defer(STOP_TRAFFIC, leave, member);
	check_ok(ib_attach_mcast(member->end->qp, &member->group, 0));
	member->is_attached = true;
	return member;
}

/* Two members are at the far end, and one is beside the sender. */
static void each_member_gets_a_datagram(const void *unused)
{
	struct rdma_ah_attr address = subject.address;
	struct member *members[3];
	struct buffer *rooms[3];
	struct sender *sender;

	ipv6_addr_set_v4mapped(GROUP, (struct in6_addr *)address.grh.dgid.raw);
	ip_eth_mc_map(GROUP, address.roce.dmac);
	sender = new_sender(address, IB_MULTICAST_QPN);
	for (int i = 0; i < ARRAY_SIZE(members); i++) {
		members[i] = new_member(i ? peer : &subject, &address.grh.dgid);
		rooms[i] = post_room(members[i]->end);
	}
	execute(sender->end, &sender->wr.wr);
	for (int i = 0; i < ARRAY_SIZE(members); i++) {
		expect_datagram(members[i]->end, rooms[i], sender);
		rooms[i] = post_room(members[i]->end);
	}

	leave(members[1]);
	execute(sender->end, &sender->wr.wr);
	expect_datagram(members[0]->end, rooms[0], sender);
	expect_datagram(members[2]->end, rooms[2], sender);
	expect_no_completion(&members[1]->end->receives);
}

void rsig_multicast_cases(void)
{
	run_case(each_member_gets_a_datagram, NULL, "each member of a group gets a datagram");
}
