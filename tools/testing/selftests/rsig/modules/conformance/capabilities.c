// SPDX-License-Identifier: GPL-2.0
/*
 * What ib_query_sig_caps() lists works, and the rest is refused. A refusal's case
 * quotes the words that rdma_rsig's message must contain.
 */
#include "groups.h"
#include "rig.h"

#define SOFTWARE_FLAGS	(IB_MR_SIGNATURE_FALLBACK | IB_MR_SIGNATURE_SOFTWARE)

static bool has_own_signatures(void)
{
	return subject.device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER;
}

static void expect_no_caps(u32 flags)
{
	struct ib_sig_caps caps;

	memset(&caps, POISON, sizeof(caps));
	check_equal(ib_query_sig_caps(subject.device, flags, &caps), -EOPNOTSUPP);
	check_filled("the capabilities", (u8 *)&caps, 0, sizeof(caps));
	check_equal(try_create_mr(new_pd(), flags | IB_MR_SIGNATURE_EN, 1, 1), -EOPNOTSUPP);
}

static void flags_choose_the_path(const void *arg)
{
	u32 flags = (long)arg, mr_flags = flags | IB_MR_SIGNATURE_EN;
	bool software = flags & IB_MR_SIGNATURE_SOFTWARE || (flags && !has_own_signatures());
	struct ib_mr_init_attr attr = { 1, mr_flags, PAGE_SIZE };
	struct ib_sig_caps caps, again;
	struct ib_pd *pd = new_pd();
	enum ib_mr_type type;
	struct ib_mr *mr;
	int bad_length;

	check_equal(ib_sig_is_software(subject.device, mr_flags), software);
	if (!software && !has_own_signatures()) {
		expect_no_caps(flags);
		return;
	}
	check_ok(ib_query_sig_caps(subject.device, flags, &caps));
	check_ok(ib_query_sig_caps(subject.device, mr_flags, &again));
	check_bytes("the capabilities", (u8 *)&again, (u8 *)&caps, sizeof(caps));
	check_equal(!!(caps.features & IB_SIG_CAP_SOFTWARE), software);
	check_equal(caps.qp_create_flags, software ? 0 : IB_QP_CREATE_INTEGRITY_EN);

	mr = ib_create_mr(pd, &attr);
	check_ok(PTR_ERR_OR_ZERO(mr));
	type = mr->type;
	check_ok(ib_destroy_mr(mr));
	check_equal(type, software ? IB_MR_TYPE_MEM_REG : IB_MR_TYPE_INTEGRITY);

	check_ok(try_create_mr(pd, mr_flags, caps.max_reg_descriptors, 1));
	check_equal(try_create_mr(pd, mr_flags, caps.max_reg_descriptors + 1, 1), -EINVAL);
	check_equal(try_create_mr(pd, mr_flags, 0, 1), -EINVAL);
	/* Elsewhere nothing reads the length. */
	bad_length = software ? -EINVAL : 0;
	check_equal(try_create_mr(pd, mr_flags, 1, 0), bad_length);
	check_ok(try_create_mr(pd, mr_flags, 1, caps.max_wire_length));
	check_equal(try_create_mr(pd, mr_flags, 1, caps.max_wire_length + 1), bad_length);
	check_equal(try_create_mr(pd, mr_flags, 1, U32_MAX), bad_length);
}

static void unknown_flags_have_no_caps(const void *unused)
{
	expect_no_caps(IB_MR_SIGNATURE_SOFTWARE << 1);
	expect_no_caps(SOFTWARE_FLAGS | BIT(31));
}

static void expect_always_clean(struct ib_mr *mr)
{
	struct ib_sig_bad_block bad;

	memset(&bad, POISON, sizeof(bad));
	check_ok(ib_check_sig_mr(mr, &bad));
	check_filled("the bad block", (u8 *)&bad, POISON, sizeof(bad));
}

static void free_mr(void *mr)
{
	WARN_ON(ib_dereg_mr(mr));
}

static struct ib_mr *kept(struct ib_mr *mr)
{
	check_ok(PTR_ERR_OR_ZERO(mr));
	defer(FREE_RESOURCES, free_mr, mr);
	return mr;
}

static void every_kind_of_mr_can_be_checked(const void *unused)
{
	struct pair *pair = new_pair(NULL);
	struct ib_pd *pd = pair->pd;

	expect_always_clean(new_region(pd, 0, 1)->mr);
	expect_always_clean(expose(&pair->near, new_poisoned_buffer(pd, PAGE_SIZE)));
	expect_always_clean(kept(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, 1)));
	/* The DMA MR, on a device that needs one. */
	if (pd->__internal_mr)
		expect_always_clean(pd->__internal_mr);
	if (subject.device->attrs.kernel_cap_flags & IBK_SG_GAPS_REG)
		expect_always_clean(new_region(pd, IB_MR_SG_GAPS_EN, 1)->mr);
	if (subject.caps.formats)
		expect_always_clean(new_signature_region(pd, 1, 1)->mr);
	if (has_own_signatures())
		expect_always_clean(kept(ib_alloc_mr_integrity(pd, 1, 1)));
}

/* One that the stock ULPs' calls have made and registered, after a wider format. */
static void core_mr_can_be_checked(const void *unused)
{
	struct scenario wide = format_scenario(RECV, SEPARATE_AND_WIRE,
					       __fls(subject.caps.formats));
	struct scenario scenario = basic_scenario(RECV, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();
	struct verdict status;

	rig->mr = kept(ib_alloc_mr_integrity(rig->pair->pd, RIG_DESCRIPTORS, RIG_DESCRIPTORS));
	rig_run(rig, &wide);
	scenario.direct = true;
	scenario.damage[MIDDLE_BLOCK].flip_tuple = REF_TAG_BITS;
	rig_transfer(rig, &scenario);
	check_ok(ask_status(rig->mr, true, &status));
	rig_judge_status(rig, &status);
	rig_expect_bytes(rig);
}

static void direction_is_not_heeded(const void *unused)
{
	struct rig *rig = new_rig();

	for (int path = 0; path < PATHS; path++) {
		struct scenario scenario = basic_scenario(path, SEPARATE_AND_WIRE);
		struct data_path contrary = paths[path];

		contrary.access |= direction_of(&contrary) ^ (IB_SIG_OUTGOING | IB_SIG_INCOMING);
		scenario.path = &contrary;
		scenario.damage[MIDDLE_BLOCK].flip_data = true;
		doing_scenario(&scenario);
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, IB_SIG_FIELD_GUARD);
		check_equal(rig->handover.reg.access, paths[path].access);
	}
}

/* One thing that a device may offer, in T10's plainest format otherwise. */
struct offer {
	bool		is_listed;
	const char	*cause;
	void		(*ask)(struct scenario *scenario, struct ib_sig_domain_ex *domain,
			       u32 value);
	u32		value;
};

static void ask_format(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 format)
{
	domain->format = format;
	domain->storage_tag_bits = formats[format].min_storage_bits;
}

static void ask_block_size(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 size)
{
	struct ib_sig_attrs_ex *attrs = &scenario->formats;

	/* Beside blocks of another size, the data would have to be far longer. */
	(domain == &attrs->mem ? &attrs->wire : &attrs->mem)->format = IB_SIG_FORMAT_NONE;
	domain->block_size = size;
}

static void ask_meta_size(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 size)
{
	scenario->formats.mem.block_size = 4096;
	scenario->formats.wire.block_size = 4096;
	domain->meta_size = size;
}

static void ask_storage_tag(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 bits)
{
	domain->storage_tag_bits = bits;
}

static void ask_copy_mask(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 mask)
{
	scenario->formats.flags = IB_SIG_COPY_MASK;
	scenario->formats.copy_mask = mask;
}

static void ask_guard_bits(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 mask)
{
	scenario->formats.mem.check.guard = mask;
	scenario->formats.wire.check.guard = mask;
}

static void ask_ref_bits(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 mask)
{
	scenario->formats.mem.check.ref_tag = mask;
	scenario->formats.wire.check.ref_tag = mask;
}

static void ask_unlike_masks(struct scenario *scenario, struct ib_sig_domain_ex *domain, u32 mask)
{
	domain->check.ref_tag = mask;
}

static struct scenario plainest(int path)
{
	struct scenario scenario = format_scenario(path, SEPARATE_AND_WIRE, IB_SIG_FORMAT_T10_CRC);

	scenario.formats.mem.storage_tag_bits = 0;
	scenario.formats.wire.storage_tag_bits = 0;
	scenario.damage[MIDDLE_BLOCK].flip_data = true;
	return scenario;
}

static void expect_unsupported(struct rig *rig, const struct scenario *scenario)
{
	struct scenario usual = plainest(scenario->path - paths);
	u32 key = rig->mr->rkey;

	rig_stage(rig, scenario);
	memset(&rig->handover, POISON, sizeof(rig->handover));
	check_equal(rig_try_prepare(rig, scenario_access(scenario)), -EOPNOTSUPP);
	check_filled("the request", (u8 *)&rig->handover, POISON, sizeof(rig->handover));
	check_equal(rig->mr->rkey, key);
	rig_run(rig, &usual);
}

/* In each domain, as the input and as the output. */
static void works_or_is_refused(const void *arg)
{
	const struct offer *offer = arg;
	struct rig *rig = offer->ask == ask_meta_size ?
			  new_rig_for(4 * 4096, 4 * max(offer->value, MAX_METADATA)) : new_rig();

	for (int i = 0; i < 4; i++) {
		struct scenario scenario = plainest(random_path(i % 2));

		offer->ask(&scenario, i / 2 ? &scenario.formats.mem : &scenario.formats.wire,
			   offer->value);
		doing_scenario(&scenario);
		if (offer->is_listed)
			rig_run(rig, &scenario);
		else
			expect_unsupported(rig, &scenario);
	}
}

static void run_offer(const char *name, struct offer offer)
{
	if (offer.is_listed)
		run_case(works_or_is_refused, &offer, "%s: offered", name);
	else
		run_case(works_or_is_refused, &offer, "%s: refused for \"%s\"", name, offer.cause);
}

static void offer_cases(const struct ib_sig_caps *caps)
{
	u32 longest = caps->max_meta_size ?: TUPLE_SIZE;
	bool any_bits = caps->features & IB_SIG_CAP_BIT_MASKS;
	char name[32];

	for (int format = 1; format < FORMATS; format++)
		run_offer(formats[format].name,
			  (struct offer){ offers_format(format), "format", ask_format, format });
	for (int i = 0; i < BLOCK_SIZES; i++) {
		snprintf(name, sizeof(name), "blocks of %u", block_sizes[i]);
		run_offer(name, (struct offer){ caps->block_sizes & BIT(i), "block_size",
						ask_block_size, block_sizes[i] });
	}
	run_offer("the longest metadata", (struct offer){ true, NULL, ask_meta_size, longest });
	if (longest < U16_MAX)
		run_offer("longer metadata",
			  (struct offer){ false, "meta_size", ask_meta_size, longest + 1 });
	run_offer("a storage tag", (struct offer){ caps->features & IB_SIG_CAP_STORAGE_TAG,
						   "storage_tag", ask_storage_tag, 8 });
	run_offer("a copy mask", (struct offer){ caps->features & IB_SIG_CAP_COPY_MASK,
						 "copy_mask", ask_copy_mask, 0x9300 });
	run_offer("a guard's bits", (struct offer){ any_bits, "check", ask_guard_bits, 0x7fff });
	run_offer("a ref tag's bits", (struct offer){ any_bits, "check", ask_ref_bits, 0xff01 });
	run_offer("unlike masks", (struct offer){ any_bits, "check", ask_unlike_masks, 0xff00 });
}

void capability_cases(void)
{
	static const char *const names[] = { "no flag", "FALLBACK", "SOFTWARE", "both flags" };

	for (long i = 0; i < ARRAY_SIZE(names); i++)
		run_case(flags_choose_the_path, (void *)(i * IB_MR_SIGNATURE_FALLBACK),
			 "%s: the path and its limits", names[i]);
	run_case(unknown_flags_have_no_caps, NULL, "unknown flags have no capabilities");
	run_case(every_kind_of_mr_can_be_checked, NULL, "every kind of MR can be checked");
	if (!subject.caps.formats)
		return;
	offer_cases(&subject.caps);
	if (subject.software)
		return;
	run_case(core_mr_can_be_checked, NULL, "the core's integrity MR can be checked");
	run_case(direction_is_not_heeded, NULL, "the device's own MRs heed no direction");
}
