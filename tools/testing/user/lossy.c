// SPDX-License-Identifier: GPL-2.0
/* Across a link that loses packets in both directions. */

#include "ends.h"

#define ADDITIONS	DEPTH
#define MESSAGES	64
#define MESSAGE_SIZE	3000

/* One that ran twice would leave a gap in the results, and one that was answered anew a double. */
static void atomics_of_two_qps_each_run_once(void)
{
	struct pair pairs[] = { add_pair(IBV_QPT_RC), add_pair(IBV_QPT_RC) };
	const int total = ARRAY_LENGTH(pairs) * ADDITIONS;
	const uint64_t *results = near.mr->addr;
	bool seen[2 * ADDITIONS] = {};

	for (int i = 0; i < total; i++) {
		struct ibv_sge sge = piece(near.mr, i * sizeof(*results), sizeof(*results));

		post(pairs[i % 2].near, (struct ibv_send_wr){
			.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .sg_list = &sge, .num_sge = 1,
			.wr.atomic = { address(far.mr, 0), 1, 0, far.mr->rkey },
		});
	}
	for (int i = 0; i < total; i++)
		expect_ok(next_wc(near.cq).status);
	expect_equal(*(uint64_t *)far.mr->addr, total);
	for (int i = 0; i < total; i++) {
		expect(results[i] < (uint64_t)total && !seen[results[i]]);
		expect(i < 2 || results[i] > results[i - 2]);
		seen[results[i]] = true;
	}
}

static void send_numbered(struct ibv_qp *qp, uint32_t number, uint32_t length)
{
	struct ibv_sge sge = piece(near.mr, 0, length);

	fill(near.mr->addr, length, number);
	expect_ok(run(qp, (struct ibv_send_wr){
		.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = number, .sg_list = &sge, .num_sge = 1,
	}));
}

/* An empty message marks the end, and is repeated until it arrives. */
static void uc_delivers_whole_messages_in_order(void)
{
	struct pair pair = add_pair(IBV_QPT_UC);
	uint32_t arrived = 0, next = 0;
	struct ibv_wc wc;

	for (int i = 0; i <= MESSAGES; i++)
		expect_ok(try_receive(pair.far, i, piece(far.mr, i * MESSAGE_SIZE, MESSAGE_SIZE)));
	for (int i = 0; i < MESSAGES; i++)
		send_numbered(pair.near, i, MESSAGE_SIZE);

	for (;; arrived++) {
		while (!ibv_poll_cq(far.cq, 1, &wc)) {
			send_numbered(pair.near, MESSAGES, 0);
			usleep(10000);
		}
		expect_ok(wc.status);
		expect_equal(wc.wr_id, arrived);
		if (wc.imm_data == MESSAGES)
			break;
		expect(wc.imm_data >= next && wc.byte_len == MESSAGE_SIZE);
		expect(is_filled(far.mr->addr + arrived * MESSAGE_SIZE, MESSAGE_SIZE, wc.imm_data));
		next = wc.imm_data + 1;
	}
	expect(arrived >= MESSAGES / 4 && arrived < MESSAGES);
	expect_equal(attributes_of(pair.far).qp_state, IBV_QPS_RTS);
}

const struct test_case lossy_cases[] = {
	CASE("lossy-rc", atomics_of_two_qps_each_run_once),
	CASE("lossy-uc", uc_delivers_whole_messages_in_order),
	{}
};
