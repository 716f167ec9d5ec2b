// SPDX-License-Identifier: GPL-2.0
/* Each quirk reaches the PDs of its stock ULP, and no others. */
#include "groups.h"
#include "rig.h"

struct owner {
	const char	*name;
	bool		counts_type_1;
	bool		incoming_at_start;
	bool		outgoing_at_end;
	bool		flushes;
};

static const struct owner owners[] = {
	{ "ib_iser", .outgoing_at_end = true },
	{ "ib_isert", .incoming_at_start = true, .flushes = true },
	{ "nvme_rdma", .counts_type_1 = true },
	{ "nvmet_rdma", .counts_type_1 = true },
	{ "ib_iser2" },
};

static struct rig *rig_of(const struct owner *owner)
{
	act_as(owner->name);
	return new_rig();
}

static void generated_tags(const void *arg)
{
	static const int settings[][2] = { { SEND, WIRE_ONLY }, { RECV, SEPARATE_ONLY } };
	const struct owner *owner = arg;
	struct rig *rig = rig_of(owner);

	for (int i = 0; i < 2 * ARRAY_SIZE(settings); i++) {
		struct scenario scenario = basic_scenario(settings[i / 2][0], settings[i / 2][1]);
		bool type_3 = i % 2;

		doing("%s, type %d", scenario.path->name, type_3 ? 3 : 1);
		output_dif(&scenario)->ref_escape = type_3;
		output_dif(&scenario)->ref_remap = owner->counts_type_1 && !type_3;
		rig_stage(rig, &scenario);
		output_dif(&rig->scenario)->ref_remap = false;
		rig_prepare(rig);
		rig_move(rig);
		rig_expect_status(rig);
		rig_expect_bytes(rig);
	}
}

static void error_offsets(const void *arg)
{
	const struct owner *owner = arg;
	struct rig *rig = rig_of(owner);

	for (int path = 0; path < PATHS; path++) {
		struct scenario scenario = basic_scenario(path, SEPARATE_AND_WIRE);

		doing("%s", paths[path].name);
		scenario.damage[MIDDLE_BLOCK].flip_data = true;
		rig_transfer(rig, &scenario);
		if (paths[path].outbound && owner->outgoing_at_end)
			rig->verdict.error.offset = rig->handover.wire_length;
		if (!paths[path].outbound && owner->incoming_at_start)
			rig->verdict.error.offset = 0;
		rig_expect_status(rig);
	}
}

static void bad_handover_on_a_failed_qp(const void *arg)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	const struct owner *owner = arg;
	struct rig *rig = rig_of(owner);
	struct end *end = &rig->pair->near;

	rig_stage(rig, &scenario);
	scenario.attrs.mem.sig.dif.pi_interval = 4096;
	check_ok(rig_prepare_directly(rig, &scenario.attrs, 0));
	check_equal(ib_post_send(end->qp, &rig->handover.reg.wr, NULL), -EINVAL);

	set_state(end, IB_QPS_ERR);
	check_equal(ib_post_send(end->qp, &rig->handover.reg.wr, NULL),
		    owner->flushes ? 0 : -EINVAL);
	if (owner->flushes)
		expect_completion(&end->sends, IB_WC_WR_FLUSH_ERR);
}

static void isert_reuses_an_unchecked_mr(const void *unused)
{
	struct scenario scenario = basic_scenario(SEND, SEPARATE_AND_WIRE);
	struct rig *rig;

	act_as("ib_isert");
	rig = new_rig();
	rig_transfer(rig, &scenario);
	set_state(&rig->pair->near, IB_QPS_ERR);
	rig_prepare(rig);
	post(&rig->pair->near, &rig->handover.reg.wr);
	expect_completion(&rig->pair->near.sends, IB_WC_WR_FLUSH_ERR);
}

static void isert_maps_an_unused_list(const void *unused)
{
	act_as("ib_isert");
	move_with_unused_protection(unused);
}

void rsig_quirk_cases(void)
{
	for (const struct owner *owner = owners; owner < owners + ARRAY_SIZE(owners); owner++) {
		run_case(generated_tags, owner, "%s: generated tags", owner->name);
		run_case(error_offsets, owner, "%s: error offsets", owner->name);
		run_case(bad_handover_on_a_failed_qp, owner, "%s: a failed QP", owner->name);
	}
	run_case(isert_reuses_an_unchecked_mr, NULL, "ib_isert: an unchecked MR");
	run_case(isert_maps_an_unused_list, NULL, "ib_isert: an unused list");
}
