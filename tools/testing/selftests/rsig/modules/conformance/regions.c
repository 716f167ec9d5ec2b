// SPDX-License-Identifier: GPL-2.0
/* The kinds of MR that ib_create_mr() makes, and what each of them maps. */
#include "buffer.h"
#include "groups.h"

#define BUFFER_SIZE	(16 * PAGE_SIZE)
#define DESCRIPTORS	4
#define MAX_PIECES	6

static const struct kind {
	const char	*name;
	u32		flags;
	enum ib_mr_type	type;
	u64		capability;
} kinds[] = {
	{ "plain", 0, IB_MR_TYPE_MEM_REG },
	{ "gaps", IB_MR_SG_GAPS_EN, IB_MR_TYPE_SG_GAPS, IBK_SG_GAPS_REG },
	{ "signature", IB_MR_SIGNATURE_EN, IB_MR_TYPE_INTEGRITY, IBK_INTEGRITY_HANDOVER },
	{ "signature and gaps", IB_MR_SIGNATURE_EN | IB_MR_SG_GAPS_EN, IB_MR_TYPE_INTEGRITY,
	  IBK_INTEGRITY_HANDOVER },
};

static bool device_has(u64 capability)
{
	return (subject.device->attrs.kernel_cap_flags & capability) == capability;
}

static int try_create(struct ib_pd *pd, u32 flags, u32 descriptors)
{
	return try_create_mr(pd, flags, descriptors, 0);
}

static void kind_is_made_within_limits(const void *arg)
{
	const struct ib_device_attr *attrs = &subject.device->attrs;
	const struct kind *kind = arg;
	u32 limit = kind->flags & IB_MR_SIGNATURE_EN ? attrs->max_pi_fast_reg_page_list_len :
						       attrs->max_fast_reg_page_list_len;
	struct ib_pd *pd = new_pd();
	struct ib_mr *mr;

	if (!device_has(kind->capability)) {
		check_equal(try_create(pd, kind->flags, 1), -EOPNOTSUPP);
		return;
	}
	mr = new_region(pd, kind->flags, 1)->mr;
	check_equal(mr->type, kind->type);
	check(mr->pd == pd, "the MR has another PD");

	check_ok(try_create(pd, kind->flags, limit));
	check_equal(try_create(pd, kind->flags, 0), -EINVAL);
	check_equal(try_create(pd, kind->flags, limit + 1), -EINVAL);
	check_equal(try_create(pd, kind->flags, U32_MAX), -EINVAL);
}

static void unknown_flags_are_refused(const void *unused)
{
	struct ib_pd *pd = new_pd();

	for (u32 flag = IB_MR_SIGNATURE_SOFTWARE << 1; flag; flag <<= 1) {
		doing("flag %#x", flag);
		check_equal(try_create(pd, flag, 1), -EOPNOTSUPP);
		check_equal(try_create(pd, flag | IB_MR_SIGNATURE_EN, 1), -EOPNOTSUPP);
	}
}

struct piece {
	u32	offset;
	u32	length;
};

#define PAGE_AT(number)	{ (number) * PAGE_SIZE, PAGE_SIZE }
#define WITH_GAPS	{ { 100, 900 }, { 2001, 7 }, { 3 * PAGE_SIZE + 1, PAGE_SIZE } }

static const struct mapping {
	const char	*name;
	u32		flags;
	struct piece	pieces[MAX_PIECES];
	int		mapped;
	u32		skip;
} mappings[] = {
	{ "a gaps MR maps across gaps", IB_MR_SG_GAPS_EN, WITH_GAPS, 3 },
	{ "a gaps MR starts at an offset", IB_MR_SG_GAPS_EN, WITH_GAPS, 3, .skip = 33 },
	{ "a plain MR stops at a gap", 0, WITH_GAPS, 1 },
	{ "a plain MR stops at an unaligned start", 0,
	  { PAGE_AT(0), { 2 * PAGE_SIZE + 8, 100 } }, 1 },
	{ "a plain MR joins adjacent entries", 0, { { 100, 900 }, { 1000, 50 } }, 2 },
	{ "a plain MR joins scattered pages", 0,
	  { { 8 * PAGE_SIZE - 100, 100 }, PAGE_AT(2), { 5 * PAGE_SIZE, 77 } }, 3 },
	{ "a plain MR starts at an offset", 0, { PAGE_AT(4), PAGE_AT(1) }, 2, .skip = 1001 },
	{ "a plain MR stops when it is full", 0,
	  { PAGE_AT(0), PAGE_AT(2), PAGE_AT(4), PAGE_AT(6), PAGE_AT(8), PAGE_AT(10) },
	  DESCRIPTORS },
};

static struct ib_mr *map_pieces(struct pair *pair, struct buffer *buffer,
				const struct mapping *mapping)
{
	struct ib_mr *mr = new_region(pair->pd, mapping->flags, DESCRIPTORS)->mr;
	struct scatterlist sg[MAX_PIECES];
	unsigned int skip = mapping->skip;
	int count;

	sg_init_table(sg, MAX_PIECES);
	for (count = 0; count < MAX_PIECES && mapping->pieces[count].length; count++)
		buffer_entry(buffer, &sg[count], mapping->pieces[count].offset,
			     mapping->pieces[count].length);
	check_equal(ib_map_mr_sg(mr, sg, count, &skip, PAGE_SIZE), mapping->mapped);
	register_mapped(&pair->far, mr, FULL_ACCESS);
	return mr;
}

/* Writes the whole MR, looks where the bytes went, and reads them back. */
static void bytes_reach_the_mapped_pieces(const void *arg)
{
	const struct mapping *mapping = arg;
	u8 *want = memset(case_zalloc(BUFFER_SIZE), POISON, BUFFER_SIZE);
	struct buffer *source, *target, *back;
	struct ib_rdma_wr wr;
	struct pair *pair;
	struct ib_sge sge;
	struct ib_mr *mr;
	const u8 *sent;
	u32 length = 0;

	skip_unless(!mapping->flags || device_has(IBK_SG_GAPS_REG), "the device has no gaps MRs");
	pair = new_pair(NULL);
	source = new_random_buffer(pair->pd, BUFFER_SIZE, &sent);
	target = new_poisoned_buffer(pair->pd, BUFFER_SIZE);
	back = new_poisoned_buffer(pair->pd, BUFFER_SIZE);
	mr = map_pieces(pair, target, mapping);

	for (int i = 0; i < mapping->mapped; i++) {
		const struct piece *piece = &mapping->pieces[i];
		u32 skip = i ? 0 : mapping->skip;

		memcpy(want + piece->offset + skip, sent + length, piece->length - skip);
		length += piece->length - skip;
	}
	check_equal(mr->length, length);

	sge = buffer_sge(source, 0, length);
	wr = request(IB_WR_RDMA_WRITE, &sge, mr->iova, mr->rkey);
	execute(&pair->near, &wr.wr);
	expect_only(target, 0, want, BUFFER_SIZE);

	sge = buffer_sge(back, 0, length);
	wr.wr.opcode = IB_WR_RDMA_READ;
	execute(&pair->near, &wr.wr);
	expect_only(back, 0, sent, length);
}

void region_cases(void)
{
	for (int i = 0; i < ARRAY_SIZE(kinds); i++)
		run_case(kind_is_made_within_limits, &kinds[i],
			 "%s: made within the device's limits", kinds[i].name);
	run_case(unknown_flags_are_refused, NULL, "unknown flags are refused");
	for (int i = 0; i < ARRAY_SIZE(mappings); i++)
		run_case(bytes_reach_the_mapped_pieces, &mappings[i], "%s", mappings[i].name);
}
