// SPDX-License-Identifier: GPL-2.0
/* Compare-and-swap and fetch-and-add, on a fast-registration MR of the far end. */
#include "buffer.h"
#include "groups.h"

#define ATOMIC_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_ATOMIC)
#define FIRST_VALUE	0x0102030405060708ull
#define ADDITIONS	12

struct fixture {
	struct pair	*pair;
	struct buffer	*word;
	struct buffer	*results;
	struct ib_mr	*mr;
};

static struct fixture new_fixture(int access)
{
	struct fixture f;

	skip_unless(subject.device->attrs.atomic_cap && peer->device->attrs.atomic_cap,
		    "a device has no atomics");
	f.pair = new_pair(&(struct pair_options){ .atomics = true });
	f.results = new_poisoned_buffer(f.pair->pd, ADDITIONS * sizeof(u64));
	f.word = new_poisoned_buffer(f.pair->far.qp->pd, 2 * sizeof(u64));
	*(u64 *)buffer_to_cpu(f.word) = FIRST_VALUE;
	buffer_to_device(f.word);
	f.mr = new_region(f.pair->far.qp->pd, 0, 1)->mr;
	register_range(&f.pair->far, f.mr, f.word, 0, f.word->size, access);
	return f;
}

static int try_atomic(struct fixture *f, enum ib_wr_opcode opcode, u32 slot, u32 offset,
		      u64 compare_add, u64 swap)
{
	struct ib_sge sge = buffer_sge(f->results, slot * sizeof(u64), sizeof(u64));
	struct ib_atomic_wr wr = {
		.wr = request(opcode, &sge, 0, 0).wr,
		.remote_addr = f->mr->iova + offset,
		.rkey = f->mr->rkey,
		.compare_add = compare_add,
		.swap = swap,
	};

	return ib_post_send(f->pair->near.qp, &wr.wr, NULL);
}

static void only_an_equal_word_is_swapped(const void *unused)
{
	struct fixture f = new_fixture(ATOMIC_ACCESS);
	const u64 *results;

	check_ok(try_atomic(&f, IB_WR_ATOMIC_CMP_AND_SWP, 0, 0, FIRST_VALUE + 1, 7));
	check_ok(try_atomic(&f, IB_WR_ATOMIC_CMP_AND_SWP, 1, 0, FIRST_VALUE, 9));
	for (int i = 0; i < 2; i++)
		check_equal(expect_completion(&f.pair->near.sends, IB_WC_SUCCESS).opcode,
			    IB_WC_COMP_SWAP);
	results = (u64 *)buffer_to_cpu(f.results);
	check_equal(results[0], FIRST_VALUE);
	check_equal(results[1], FIRST_VALUE);
	expect_only(f.word, 0, (u8 *)&(u64){ 9 }, sizeof(u64));
}

static void each_addition_counts_once(const void *unused)
{
	struct fixture f = new_fixture(ATOMIC_ACCESS);
	const u64 *results;

	for (int i = 0; i < ADDITIONS; i++)
		check_ok(try_atomic(&f, IB_WR_ATOMIC_FETCH_AND_ADD, i, 0, -3, 0));
	for (int i = 0; i < ADDITIONS; i++)
		check_equal(expect_completion(&f.pair->near.sends, IB_WC_SUCCESS).opcode,
			    IB_WC_FETCH_ADD);
	results = (u64 *)buffer_to_cpu(f.results);
	for (int i = 0; i < ADDITIONS; i++)
		check_equal(results[i], FIRST_VALUE - 3 * i);
	expect_only(f.word, 0, (u8 *)&(u64){ FIRST_VALUE - 3 * ADDITIONS }, sizeof(u64));
}

static const struct fault {
	const char		*name;
	int			access;
	u32			offset;
	enum ib_wc_status	status;
} faults[] = {
	{ "an MR without the right", FULL_ACCESS, 0, IB_WC_REM_ACCESS_ERR },
	{ "an address beyond the MR", ATOMIC_ACCESS, 16, IB_WC_REM_ACCESS_ERR },
	{ "an unaligned address", ATOMIC_ACCESS, 4, IB_WC_REM_INV_REQ_ERR },
};

static void fault_changes_nothing(const void *arg)
{
	const struct fault *fault = arg;
	struct fixture f = new_fixture(fault->access);
	int err = try_atomic(&f, IB_WR_ATOMIC_FETCH_AND_ADD, 0, fault->offset, 1, 0);

	/* rxe does not send an unaligned one. */
	if (err && subject.device->ops.driver_id == RDMA_DRIVER_RXE && fault->offset % 8) {
		check_equal(err, -EINVAL);
	} else {
		check_ok(err);
		expect_completion(&f.pair->near.sends, fault->status);
	}
	expect_only(f.word, 0, (u8 *)&(u64){ FIRST_VALUE }, sizeof(u64));
	expect_only(f.results, 0, NULL, 0);
}

void atomic_cases(void)
{
	run_case(only_an_equal_word_is_swapped, NULL, "only an equal word is swapped");
	run_case(each_addition_counts_once, NULL, "each addition counts once, and in order");
	for (int i = 0; i < ARRAY_SIZE(faults); i++)
		run_case(fault_changes_nothing, &faults[i], "%s is refused", faults[i].name);
}
