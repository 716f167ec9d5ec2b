// SPDX-License-Identifier: GPL-2.0
/* The software path at the near end, and a peer's own signatures at the far end. */
#include "groups.h"
#include "rig.h"

/* The far end keeps plain data in the rig's wire buffer, so it makes and checks each tuple. */
static void hand_over_far(struct rig *rig, const struct ib_sig_domain_ex *wire)
{
	struct ib_rdma_wr empty = request(IB_WR_RDMA_WRITE, NULL, 0, 0);
	struct ib_sig_attrs_ex attrs = { .wire = *wire };
	struct ib_sig_handover_wr handover;
	struct scatterlist entry;

	memset(buffer_to_cpu(rig->wire), POISON, rig->wire->size);
	if (!rig->scenario.path->outbound)
		memcpy(rig->wire->bytes, rig->payload.data, rig->payload.length);
	buffer_to_device(rig->wire);

	sg_init_table(&entry, 1);
	buffer_entry(rig->wire, &entry, 0, rig->payload.length);
	check_ok(ib_prep_sig_handover_ex(&handover, rig->wire_mr, &attrs, &entry, 1, NULL, 0,
					 FULL_ACCESS));
	check_equal(handover.iova, rig->wire_mr->iova);
	handover.reg.wr.next = &empty.wr;
	execute(&rig->pair->far, &handover.reg.wr);
}

/* Returns the far end's status. */
static struct verdict exchange(struct rig *rig, const struct scenario *scenario,
			       const struct ib_sig_domain_ex *far_wire)
{
	struct verdict status;

	doing_scenario(scenario);
	rig_stage(rig, scenario);
	hand_over_far(rig, far_wire);
	rig_prepare(rig);
	rig_move(rig);
	rig_invalidate(rig);
	invalidate_locally(&rig->pair->far, rig->wire_mr->rkey);
	check_ok(ask_status(rig->wire_mr, true, &status));
	return status;
}

static void send_to_the_peer(struct rig *rig, struct scenario *scenario)
{
	const struct ib_sig_domain_ex *wire = &scenario->formats.wire;
	struct verdict far;

	check_equal(exchange(rig, scenario, wire).bad, false);
	rig_expect_status(rig);
	expect_only(rig->wire, 0, rig->payload.data, rig->payload.length);

	/* Both ends find it, whether its tuple is copied or spoilt. */
	scenario->damage[MIDDLE_BLOCK].flip_data = true;
	far = exchange(rig, scenario, wire);
	rig_expect_status(rig);
	check_equal(far.bad, true);
	check_equal(far.error.field, IB_SIG_FIELD_GUARD);
	check_equal(far.error.offset, woven_length(&rig->on_wire, rig->verdict.block * 512));
}

static void receive_from_the_peer(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex wire = scenario->formats.wire;
	struct verdict near;

	check_equal(exchange(rig, scenario, &wire).bad, false);
	rig_expect_status(rig);
	list_expect(rig->data, "data", rig->want_data);
	list_expect(rig->prot, "protection", rig->want_prot);

	/* The peer makes wrong guards, and has no way to know. */
	wire.flags |= IB_SIG_INVERT_SEED;
	scenario->pattern = zeros;
	check_equal(exchange(rig, scenario, &wire).bad, false);
	near = read_status(rig->mr);
	check_equal(near.bad, true);
	check_equal(near.error.field, IB_SIG_FIELD_GUARD);
	check_equal(near.error.offset, 0);
	check_equal(near.error.actual, reference_guard(&wire, rig->payload.data, 512, NULL, 0));
}

static void both_ends_agree(const void *format)
{
	struct rig *rig = new_rig();
	struct pair_options options = rig->pair->options;

	skip_unless(peer->device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER,
		    "the peer has no signature offload");
	options.pd = rig->pair->pd;
	options.far_pd = rig->pair->far.qp->pd;
	options.far_integrity = true;
	rig->pairs[options.mtu] = new_pair(&options);
	rig->wire_mr = new_region(options.far_pd, IB_MR_SIGNATURE_EN, 1)->mr;

	for (int path = 0; path < PATHS; path++) {
		struct scenario scenario = format_scenario(path, SEPARATE_AND_WIRE, (long)format);

		scenario.formats.mem = basic_domain(IB_SIG_FORMAT_NVME_64);
		scenario.split = RANDOM_ENTRIES;
		if (paths[path].outbound)
			send_to_the_peer(rig, &scenario);
		else
			receive_from_the_peer(rig, &scenario);
	}
}

void software_peer_cases(void)
{
	for (long format = 1; subject.software && format < FORMATS; format++)
		run_case(both_ends_agree, (void *)format, "%s: both ends agree",
			 formats[format].name);
}
