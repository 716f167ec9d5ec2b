// SPDX-License-Identifier: GPL-2.0
/* Groups with several members, one of which is on the sender's own device. */

#include "ends.h"

#define MEMBERS		3
#define LENGTH		700
#define GROUP_QPN	0xffffff

static struct ibv_qp *add_listener(const struct end *end, int slot, const union ibv_gid *group)
{
	struct ibv_qp *qp = add_qp(end, IBV_QPT_UD);

	for (int i = 0; i < 4; i++)
		expect_ok(try_receive(qp, slot, piece(end->mr, slot * PAGE, PAGE)));
	expect_ok(group && ibv_attach_mcast(qp, group, 0));
	return qp;
}

static void send_to_group(struct ibv_qp *qp, struct ibv_ah *ah, uint32_t name)
{
	struct ibv_sge sge = piece(near.mr, BUFFER_SIZE - LENGTH, LENGTH);

	fill(near.mr->addr + BUFFER_SIZE - LENGTH, LENGTH, name);
	expect_ok(run(qp, (struct ibv_send_wr){
		.opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1,
		.wr.ud = { ah, GROUP_QPN, QKEY },
	}));
}

/* @slots has a bit for each listener that must get the message. */
static void expect_copies(const struct end *end, int slots, struct ibv_qp *sender, uint32_t name)
{
	while (slots) {
		struct ibv_wc wc = next_wc(end->cq);

		expect_ok(wc.status);
		expect(slots & 1 << wc.wr_id);
		slots &= ~(1 << wc.wr_id);
		expect(wc.src_qp == sender->qp_num && wc.wc_flags == IBV_WC_GRH);
		expect_equal(wc.byte_len, GRH_SIZE + LENGTH);
		expect(is_filled(end->mr->addr + wc.wr_id * PAGE + GRH_SIZE, LENGTH, name));
	}
	expect(stays_empty(end->cq));
}

static void reach_members(union ibv_gid group, union ibv_gid other_group)
{
	struct ibv_qp *sender = add_qp(&near, IBV_QPT_UD), *members[MEMBERS];
	struct end neighbour = open_end(near_device);
	struct ibv_ah *ah = add_ah(&near, group);

	for (int i = 0; i < MEMBERS; i++)
		members[i] = add_listener(&far, i, &group);
	add_listener(&far, MEMBERS, &other_group);
	add_listener(&far, MEMBERS + 1, NULL);
	/* A second attachment brings no second copy. */
	expect_ok(ibv_attach_mcast(members[0], &group, 0));
	send_to_group(sender, ah, 1);
	expect_copies(&far, 07, sender, 1);

	expect_equal(ibv_destroy_qp(members[1]), EBUSY);
	expect_ok(ibv_detach_mcast(members[1], &group, 0));
	expect_equal(ibv_detach_mcast(members[1], &group, 0), EINVAL);
	add_listener(&neighbour, 0, &group);
	send_to_group(sender, ah, 2);
	expect_copies(&far, 05, sender, 2);
	expect_copies(&neighbour, 01, sender, 2);
	expect_ok(ibv_destroy_qp(members[1]));
}

static void ipv4_group_reaches_its_members(void)
{
	reach_members(gid_of("::ffff:233.252.0.1"), gid_of("::ffff:233.252.0.2"));
}

static void ipv6_group_reaches_its_members(void)
{
	reach_members(gid_of("ff05::db8:0:1"), gid_of("ff05::db8:0:2"));
}

static void group_takes_as_many_qps_as_advertised(void)
{
	union ibv_gid group = gid_of("::ffff:233.252.0.1");
	struct ibv_qp *qp, *sender = add_qp(&near, IBV_QPT_UD);
	struct ibv_device_attr device;

	expect_ok(ibv_query_device(far.context, &device));
	for (int i = 0; i < device.max_mcast_qp_attach; i++)
		add_listener(&far, 0, &group);
	qp = add_listener(&far, 1, NULL);
	expect_equal(ibv_attach_mcast(qp, &group, 0), ENOMEM);
	expect_equal(ibv_attach_mcast(add_qp(&far, IBV_QPT_RC), &group, 0), EINVAL);

	send_to_group(sender, add_ah(&near, group), 1);
	for (int i = 0; i < device.max_mcast_qp_attach; i++)
		expect_equal(next_wc(far.cq).wr_id, 0);
	expect(stays_empty(far.cq));
	expect_ok(ibv_destroy_qp(qp));
}

const struct test_case multicast_cases[] = {
	CASE("multicast", ipv4_group_reaches_its_members),
	CASE("multicast", ipv6_group_reaches_its_members),
	CASE("multicast", group_takes_as_many_qps_as_advertised),
	{}
};
