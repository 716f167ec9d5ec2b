// SPDX-License-Identifier: GPL-2.0
/* The longest lists, the largest MR and the longest message. */
#include "../groups.h"
#include "traffic.h"

/* A huge MR is this much memory, over and over. */
#define LAP	SZ_4M

static struct pair *new_signature_pair(void)
{
	struct pair_options options = { .integrity = true };

	return new_pair(&options);
}

static struct scatterlist *new_entries(u32 count)
{
	struct scatterlist *sg = case_zalloc(count * sizeof(*sg));

	sg_init_table(sg, count);
	return sg;
}

/* Has @count entries of @size that run backwards through @buffer, and then one more. */
static struct scatterlist *backwards(struct buffer *buffer, u32 count, u32 size)
{
	struct scatterlist *sg = new_entries(count + 1);

	for (u32 i = 0; i <= count; i++)
		buffer_entry(buffer, &sg[i], (count - 1 - i % count) * size, size);
	return sg;
}

static void far_moves(struct pair *pair, enum ib_wr_opcode opcode, struct buffer *far,
		      u64 address, u32 key)
{
	struct ib_sge sge = buffer_sge(far, 0, far->size);
	struct ib_rdma_wr wr = request(opcode, &sge, address, key);

	execute(&pair->far, &wr.wr);
}

static void expect_refused(struct ib_mr *mr)
{
	if (!IS_ERR(mr))
		ib_dereg_mr(mr);
	check_equal(PTR_ERR_OR_ZERO(mr), -EINVAL);
}

static void longest_fast_list(const void *arg)
{
	u32 flags = (uintptr_t)arg, count = limits()->max_fast_reg_page_list_len;
	u32 size = flags ? 24 : PAGE_SIZE;
	struct pair *pair = new_signature_pair();
	struct ib_mr *mr = new_region(pair->pd, flags, count)->mr;
	struct buffer *far = new_poisoned_buffer(pair->pd, count * size);
	const u8 *want, *got;
	struct buffer *near = new_random_buffer(pair->pd, count * size, &want);

	expect_refused(ib_alloc_mr(pair->pd, mr->type, count + 1));
	check_equal(ib_map_mr_sg(mr, backwards(near, count, size), count + 1, NULL, PAGE_SIZE),
		    count);
	register_mapped(&pair->near, mr, FULL_ACCESS);
	far_moves(pair, IB_WR_RDMA_READ, far, mr->iova, mr->rkey);
	got = buffer_to_cpu(far);
	for (u32 i = 0; i < count; i++)
		check_bytes("an entry", got + i * size, want + (count - 1 - i) * size, size);
}

static void longest_signature_lists(const void *unused)
{
	struct ib_sig_attrs attrs = basic_scenario(WRITE_RESPONDER, SEPARATE_AND_WIRE).attrs;
	u32 count = limits()->max_pi_fast_reg_page_list_len;
	struct pair *pair = new_signature_pair();
	const u8 *wire = new_blocks(pair, NULL, count, false)->wire;
	struct ib_mr *mr = new_region(pair->pd, IB_MR_SIGNATURE_EN, count)->mr;
	struct buffer *data = new_poisoned_buffer(pair->pd, count * BLOCK_DATA);
	struct buffer *prot = new_poisoned_buffer(pair->pd, count * TUPLE_SIZE);
	struct buffer *far = new_poisoned_buffer(pair->pd, count * BLOCK_WIRE);
	struct ib_sig_handover_wr wr;

	expect_refused(ib_alloc_mr_integrity(pair->pd, count + 1, count));
	expect_refused(ib_alloc_mr_integrity(pair->pd, count, count + 1));
	check_ok(ib_prep_sig_handover(&wr, mr, &attrs, backwards(data, count, BLOCK_DATA), count,
				      backwards(prot, count, TUPLE_SIZE), count, FULL_ACCESS));
	hand_over(&pair->near, &pair->far, &wr);

	memcpy(buffer_to_cpu(far), wire, far->size);
	buffer_to_device(far);
	far_moves(pair, IB_WR_RDMA_WRITE, far, wr.iova, wr.reg.key);
	expect_clean(mr);
	buffer_to_cpu(data);
	buffer_to_cpu(prot);
	for (u32 i = 0; i < count; i++) {
		const u8 *block = wire + (count - 1 - i) * BLOCK_WIRE;

		check_bytes("a block", data->bytes + i * BLOCK_DATA, block, BLOCK_DATA);
		check_bytes("a tuple", prot->bytes + i * TUPLE_SIZE, block + BLOCK_DATA,
			    TUPLE_SIZE);
	}

	/* This is the last entry. */
	data->bytes[0] ^= 1;
	buffer_to_device(data);
	buffer_to_device(prot);
	far_moves(pair, IB_WR_RDMA_READ, far, wr.iova, wr.reg.key);
	expect_bad_guard(mr, count - 1);
}

static void each_page_size(const void *unused)
{
	struct pair *pair = new_signature_pair();
	struct ib_mr *mr = new_region(pair->pd, 0, 1)->mr;
	unsigned long sizes = limits()->page_size_cap;
	struct scatterlist *entry = new_entries(1);
	unsigned int shift;

	check(sizes & PAGE_SIZE, "page_size_cap is %#lx", sizes);
	for_each_set_bit(shift, &sizes, BITS_PER_LONG) {
		struct buffer *far = new_poisoned_buffer(pair->pd, 100);
		const u8 *want;

		doing("pages of 2^%u bytes", shift);
		buffer_entry(new_random_buffer(pair->pd, far->size, &want), entry, 0, far->size);
		check_equal(ib_map_mr_sg(mr, entry, 1, NULL, BIT(shift)), 1);
		register_mapped(&pair->near, mr, FULL_ACCESS);
		far_moves(pair, IB_WR_RDMA_READ, far, mr->iova, mr->rkey);
		expect_only(far, 0, want, far->size);
		invalidate_locally(&pair->near, mr->rkey);
	}
}

static u32 laps_in(u64 length)
{
	return DIV_ROUND_UP_ULL(length, LAP);
}

static struct scatterlist *laps(struct buffer *buffer, u64 length)
{
	struct scatterlist *sg = new_entries(laps_in(length));

	for (u32 i = 0; length; length -= sg[i++].length)
		buffer_entry(buffer, &sg[i], 0, min(length, LAP));
	return sg;
}

static void largest_fast_mr(const void *unused)
{
	u64 size = limits()->max_mr_size;
	struct pair *pair = new_signature_pair();
	struct ib_mr *mr = new_region(pair->pd, 0, laps_in(size + 1))->mr;
	struct buffer *near = new_poisoned_buffer(pair->pd, LAP);
	const u8 *want;
	struct buffer *far = new_random_buffer(pair->pd, 100, &want);

	check_equal(ib_map_mr_sg(mr, laps(near, size + 1), laps_in(size + 1), NULL, LAP),
		    laps_in(size + 1) - 1);
	check_equal(ib_map_mr_sg(mr, laps(near, size), laps_in(size), NULL, LAP), laps_in(size));
	check_equal(mr->length, size);
	register_mapped(&pair->near, mr, FULL_ACCESS);
	far_moves(pair, IB_WR_RDMA_WRITE, far, mr->iova + size - far->size, mr->rkey);
	expect_only(near, (size - far->size) % LAP, want, far->size);
}

static int prepare_laps(struct ib_sig_handover_wr *wr, struct buffer *buffer, struct ib_pd *pd,
			const struct ib_sig_attrs *attrs, u64 length)
{
	struct ib_mr *mr = new_region(pd, IB_MR_SIGNATURE_EN, laps_in(length))->mr;

	return ib_prep_sig_handover(wr, mr, attrs, laps(buffer, length), laps_in(length), NULL, 0,
				    FULL_ACCESS);
}

static void largest_signature_mr(const void *unused)
{
	struct ib_sig_attrs attrs = {};
	u64 size = limits()->max_mr_size;
	struct pair *pair = new_signature_pair();
	struct buffer *near = new_poisoned_buffer(pair->pd, LAP);
	struct ib_mr *mr = new_region(pair->pd, IB_MR_SIGNATURE_EN, laps_in(size))->mr;
	struct ib_sig_handover_wr wr;
	const u8 *want;
	struct buffer *far = new_random_buffer(pair->pd, 100, &want);

	check_equal(ib_map_mr_sg_pi(mr, laps(near, size), laps_in(size), NULL,
				    laps(near, 1), 1, NULL, PAGE_SIZE), -EINVAL);
	check_equal(prepare_laps(&wr, near, pair->pd, &attrs, size + 1), -EINVAL);
	check_ok(prepare_laps(&wr, near, pair->pd, &attrs, size));
	hand_over(&pair->near, &pair->far, &wr);
	far_moves(pair, IB_WR_RDMA_WRITE, far, wr.iova + size - far->size, wr.reg.key);
	expect_only(near, (size - far->size) % LAP, want, far->size);
}

static void last_block_of_largest_mr(const void *unused)
{
	struct ib_sig_attrs attrs = basic_scenario(SEND, WIRE_ONLY).attrs;
	u32 last = limits()->max_mr_size / BLOCK_DATA - 1;
	struct pair *pair = new_signature_pair();
	struct buffer *near = new_poisoned_buffer(pair->pd, LAP);
	struct buffer *far = new_poisoned_buffer(pair->pd, BLOCK_WIRE);
	struct payload block = { case_zalloc(BLOCK_DATA), 0, BLOCK_DATA };
	struct protection on_wire = { widen(&attrs).wire, case_zalloc(sizeof(u128)) };
	struct ib_sig_handover_wr wr;
	u64 address;

	check_ok(prepare_laps(&wr, near, pair->pd, &attrs, (last + 1ULL) * BLOCK_DATA));
	hand_over(&pair->near, &pair->far, &wr);
	address = wr.iova + (u64)last * BLOCK_WIRE;

	fill_random(block.data, BLOCK_DATA);
	on_wire.domain.ref_tag += last;
	reference_protect(&block, &on_wire);
	weave(buffer_to_cpu(far), &block, &on_wire);
	buffer_to_device(far);
	far_moves(pair, IB_WR_RDMA_WRITE, far, address, wr.reg.key);
	expect_clean(wr.reg.mr);
	expect_only(near, (u64)last * BLOCK_DATA % LAP, block.data, BLOCK_DATA);

	buffer_to_cpu(far)[0] ^= 1;
	buffer_to_device(far);
	far_moves(pair, IB_WR_RDMA_WRITE, far, address, wr.reg.key);
	expect_bad_guard(wr.reg.mr, last);
}

static u32 max_msg_sz(void)
{
	struct ib_port_attr port;

	check_ok(ib_query_port(subject.device, subject.port, &port));
	return port.max_msg_sz;
}

static void longer_message_is_refused(const void *unused)
{
	struct pair *pair = new_signature_pair();
	struct ib_sge sges[] = { { .length = max_msg_sz() }, { .length = 1 } };
	struct ib_recv_wr receive = { .sg_list = sges, .num_sge = 2 };
	struct ib_rdma_wr wr = request(IB_WR_SEND, sges, 0, 0);

	wr.wr.num_sge = 2;
	check_equal(ib_post_send(pair->near.qp, &wr.wr, NULL), -EINVAL);
	check_equal(ib_post_recv(pair->near.qp, &receive, NULL), -EINVAL);
	post_receive(&pair->near, 0, sges, 1);
}

/* Fills two SGEs: as many whole blocks of @buffer as fit the message, and the rest. */
static struct ib_mr *lend_for_message(struct pair *pair, struct buffer *buffer,
				      struct buffer *rest, struct ib_sge *sges)
{
	struct ib_sig_attrs attrs = basic_scenario(SEND, WIRE_ONLY).attrs;
	struct ib_sig_handover_wr wr;

	/* Far cheaper than the CRC for an emulated CPU. */
	attrs.wire.sig.dif.bg_type = IB_T10DIF_CSUM;
	check_ok(prepare_laps(&wr, buffer, pair->pd, &attrs,
			      max_msg_sz() / BLOCK_WIRE * BLOCK_DATA));
	hand_over(&pair->near, &pair->far, &wr);
	sges[0] = (struct ib_sge){ wr.iova, wr.wire_length, wr.reg.key };
	sges[1] = buffer_sge(rest, 0, max_msg_sz() - wr.wire_length);
	return wr.reg.mr;
}

static void longest_message(const void *unused)
{
	struct pair *pair = new_signature_pair();
	const u8 *want, *want_rest;
	struct buffer *source = new_random_buffer(pair->pd, LAP, &want);
	struct buffer *source_rest = new_random_buffer(pair->pd, BLOCK_WIRE, &want_rest);
	struct buffer *sink = new_poisoned_buffer(pair->pd, LAP);
	struct buffer *sink_rest = new_poisoned_buffer(pair->pd, BLOCK_WIRE);
	struct ib_sge from[2], to[2];
	struct ib_rdma_wr wr = request(IB_WR_SEND, from, 0, 0);
	struct ib_mr *checker = lend_for_message(pair, sink, sink_rest, to);

	lend_for_message(pair, source, source_rest, from);
	post_receive(&pair->far, 0, to, 2);
	wr.wr.num_sge = 2;
	execute(&pair->near, &wr.wr);
	check_equal(expect_completion(&pair->far.receives, IB_WC_SUCCESS).byte_len, max_msg_sz());
	/* Each block's reference tag has vouched for its place. */
	expect_clean(checker);
	expect_only(sink, 0, want, LAP);
	expect_only(sink_rest, 0, want_rest, to[1].length);
}

void rsig_memory_cases(void)
{
	run_case(longest_fast_list, NULL, "max_fast_reg_page_list_len: pages");
	run_case(longest_fast_list, (void *)IB_MR_SG_GAPS_EN, "max_fast_reg_page_list_len: gaps");
	run_case(longest_signature_lists, NULL, "max_pi_fast_reg_page_list_len");
	run_case(each_page_size, NULL, "page_size_cap");
	run_case(largest_fast_mr, NULL, "max_mr_size: a plain MR");
	run_case(largest_signature_mr, NULL, "max_mr_size: a signature MR");
	run_case(last_block_of_largest_mr, NULL, "max_mr_size: the last protected block");
	run_case(longer_message_is_refused, NULL, "one more than max_msg_sz");
}

void rsig_message_cases(void)
{
	run_case(longest_message, NULL, "max_msg_sz");
}
