// SPDX-License-Identifier: GPL-2.0
/*
 * Tests an RDMA device, and logs the results as KTAP. The default groups use public
 * verbs alone. Loading fails with EIO if a case does. See Documentation/conformance.rst.
 */
#include <linux/module.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "groups.h"
#include "harness.h"
#include "reference.h"

static const struct group {
	const char	*name;
	void		(*cases)(void);
	bool		pins_rsig;
	bool		only_by_name;
	bool		takes_peer;
} groups[] = {
	{ "regions", region_cases },
	{ "transport", transport_cases },
	{ "queues", queue_cases },
	{ "protection", protection_cases },
	{ "checks", check_cases },
	{ "corruption", corruption_cases },
	{ "status", status_cases },
	{ "refusals", refusal_cases },
	{ "matrix", matrix_cases },
	{ "capabilities", capability_cases },
	{ "formats", format_cases, .takes_peer = true },
	{ "conversions", conversion_cases, .takes_peer = true },
	{ "format_refusals", format_refusal_cases },
	{ "software", software_cases },
	{ "immediate", immediate_cases, .takes_peer = true },
	{ "immediate_pi", immediate_pi_cases, .takes_peer = true },
	{ "srq", srq_cases },
	{ "atomics", atomic_cases, .takes_peer = true },
	{ "unreliable", unreliable_cases, .takes_peer = true },
	{ "remote_pi", remote_pi_cases, .only_by_name = true, .takes_peer = true },
	{ "software_peer", software_peer_cases, .only_by_name = true, .takes_peer = true },
	{ "rsig_matrix", rsig_matrix_cases, .pins_rsig = true },
	{ "rsig_refusals", rsig_refusal_cases, .pins_rsig = true },
	{ "rsig_choices", rsig_choice_cases, .pins_rsig = true },
	{ "rsig_recovery", rsig_recovery_cases, .pins_rsig = true },
	{ "rsig_srq", rsig_srq_cases, .pins_rsig = true },
	{ "rsig_srq_limits", rsig_srq_limit_cases, .pins_rsig = true },
	{ "rsig_changes", rsig_change_cases, .pins_rsig = true },
	{ "rsig_multicast", rsig_multicast_cases, .pins_rsig = true,
	  .only_by_name = true, .takes_peer = true },
	{ "rsig_counters", rsig_counter_cases, .pins_rsig = true,
	  .only_by_name = true, .takes_peer = true },
	{ "rsig_counter_loss", rsig_counter_loss_cases, .pins_rsig = true,
	  .only_by_name = true, .takes_peer = true },
	{ "rsig_counter_limit", rsig_counter_limit_cases, .pins_rsig = true,
	  .only_by_name = true, .takes_peer = true },
	{ "rsig_misuse", rsig_misuse_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_quirks", rsig_quirk_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_sizes", rsig_size_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_memory", rsig_memory_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_message", rsig_message_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_counts", rsig_count_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_range", rsig_range_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_naks", rsig_nak_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_drops", rsig_drop_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_responses", rsig_response_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_mads", rsig_mad_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_floods", rsig_flood_cases, .pins_rsig = true, .only_by_name = true },
	{ "rsig_guessing", rsig_guessing_cases, .pins_rsig = true, .only_by_name = true },
	{ "range", range_cases, .only_by_name = true },
	{ "rxe_probing", rxe_probing_cases, .only_by_name = true },
	/* Last, because it spoils the link. */
	{ "rsig_gsi", rsig_gsi_cases, .pins_rsig = true, .only_by_name = true },
};

struct subject subject = { .port = 1, .timeout = 60 };
struct subject *peer = &subject;

static char *device_name = "rsig0";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "RDMA device (default: rsig0)");

static char *peer_name;
module_param_named(peer, peer_name, charp, 0444);
MODULE_PARM_DESC(peer, "another RDMA device of this machine, for the far ends (default: none)");

module_param_named(port, subject.port, uint, 0444);
MODULE_PARM_DESC(port, "its port (default: 1)");

static int gid_index = -1;
module_param(gid_index, int, 0444);
MODULE_PARM_DESC(gid_index, "GID to connect by (default: the LID, or the first IPv4 RoCEv2 GID)");

module_param_named(timeout, subject.timeout, ushort, 0444);
MODULE_PARM_DESC(timeout, "seconds to wait for a completion or an event (default: 60)");

static char *group_names[ARRAY_SIZE(groups)];
static unsigned int named_groups;
module_param_array_named(groups, group_names, charp, &named_groups, 0444);
MODULE_PARM_DESC(groups, "groups to run (default: all that leave the device as it is)");

module_param_named(pin_rsig, subject.pin_rsig, bool, 0444);
MODULE_PARM_DESC(pin_rsig, "demand rsig's choice wherever a card may differ (default: no)");

static char *software;
module_param(software, charp, 0444);
MODULE_PARM_DESC(software, "take the software path: \"fallback\" or \"always\" (default: never)");

static bool only_list;
module_param_named(list, only_list, bool, 0444);
MODULE_PARM_DESC(list, "list the cases, and run none (default: no)");

static int select_path(void)
{
	subject.mr_flags = IB_MR_SIGNATURE_EN;
	if (!software)
		return 0;
	if (!strcasecmp(software, "fallback")) {
		subject.mr_flags |= IB_MR_SIGNATURE_FALLBACK;
	} else if (!strcasecmp(software, "always")) {
		subject.mr_flags |= IB_MR_SIGNATURE_SOFTWARE;
	} else {
		report("software must be fallback or always");
		return -EINVAL;
	}
	return 0;
}

static int select_groups(unsigned long *selected)
{
	unsigned long available = 0, usual = 0;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(groups); i++) {
		__assign_bit(i, &available, subject.pin_rsig || !groups[i].pins_rsig);
		__assign_bit(i, &usual, !groups[i].only_by_name &&
			     (!peer_name || groups[i].takes_peer));
	}

	*selected = named_groups ? 0 : available & usual;
	for (unsigned int n = 0; n < named_groups; n++) {
		for_each_set_bit(i, &available, ARRAY_SIZE(groups))
			if (!strcasecmp(groups[i].name, group_names[n]))
				break;
		if (i == ARRAY_SIZE(groups)) {
			report("group %s is unknown, or needs pin_rsig=1", group_names[n]);
			return -EINVAL;
		}
		if (peer_name && !groups[i].takes_peer) {
			report("group %s takes no peer", group_names[n]);
			return -EINVAL;
		}
		__set_bit(i, selected);
	}
	return 0;
}

static struct {
	const char		*name;
	struct ib_device	*device;
} search;

static int hold_if_named(struct ib_device *device)
{
	if (!strcmp(dev_name(&device->dev), search.name) && ib_device_try_get(device))
		search.device = device;
	return 0;
}

/* Only a client is shown the devices. The reference keeps ours registered. */
static int hold_device(struct subject *end, const char *name)
{
	static struct ib_client client = { .name = KBUILD_MODNAME, .add = hold_if_named };
	int err;

	search = (typeof(search)){ .name = name };
	err = ib_register_client(&client);
	if (!err)
		ib_unregister_client(&client);
	end->device = search.device;
	if (end->device)
		return 0;
	report("no RDMA device is named %s", name);
	return err ?: -ENODEV;
}

static bool address_by_gid(struct subject *end, int index)
{
	const struct ib_gid_attr *entry = rdma_get_gid_attr(end->device, end->port, index);
	union ib_gid gid;
	bool wanted;

	if (IS_ERR(entry))
		return false;
	gid = entry->gid;
	if (gid_index >= 0)
		wanted = index == gid_index;
	else
		wanted = entry->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP &&
			 ipv6_addr_v4mapped((struct in6_addr *)gid.raw);
	/* The core resolves the MAC address for user space only. */
	if (wanted && rdma_protocol_roce(end->device, end->port))
		wanted = !rdma_read_gid_l2_fields(entry, NULL, end->address.roce.dmac);
	rdma_put_gid_attr(entry);

	if (wanted)
		rdma_ah_set_grh(&end->address, &gid, 0, index, 1, 0);
	return wanted;
}

static int address_port(struct subject *end)
{
	struct ib_port_attr port;

	if (ib_query_port(end->device, end->port, &port) || port.state != IB_PORT_ACTIVE) {
		report("%s has no active port %u", dev_name(&end->device->dev), end->port);
		return -ENETDOWN;
	}
	end->max_mtu = port.active_mtu;
	end->address.type = rdma_ah_find_type(end->device, end->port);
	rdma_ah_set_port_num(&end->address, end->port);
	rdma_ah_set_dlid(&end->address, port.lid);
	if (rdma_protocol_ib(end->device, end->port) && gid_index < 0)
		return 0;

	for (int index = 0; index < port.gid_tbl_len; index++)
		if (address_by_gid(end, index))
			return 0;
	report("the port lacks the GID: give it an IPv4 address, or set gid_index");
	return -EADDRNOTAVAIL;
}

/* Each has the address of its own port so far. */
static void introduce(struct subject *a, struct subject *b)
{
	swap(a->address.grh.dgid, b->address.grh.dgid);
	if (a->address.type == RDMA_AH_ATTR_TYPE_ROCE)
		swap(a->address.roce, b->address.roce);
	else
		swap(a->address.ib.dlid, b->address.ib.dlid);
	a->max_mtu = min(a->max_mtu, b->max_mtu);
}

static int run_groups(unsigned long selected)
{
	unsigned int i, number = 0;
	bool passed = true;

	for_each_set_bit(i, &selected, ARRAY_SIZE(groups))
		__assign_bit(i, &selected, count_cases(groups[i].cases));
	if (!selected) {
		report("no case of these groups has that name");
		return -ENOENT;
	}
	if (only_list) {
		for_each_set_bit(i, &selected, ARRAY_SIZE(groups))
			list_group(groups[i].name, groups[i].cases);
		return 0;
	}

	report("KTAP version 1");
	report("1..%lu", (unsigned long)hweight_long(selected));
	report("# %s port %u, path MTUs up to %d", device_name, subject.port,
	       ib_mtu_enum_to_int(subject.max_mtu));
	report("# signatures: formats %#x, block sizes %#x, features %#x, metadata up to %u",
	       subject.caps.formats, subject.caps.block_sizes, subject.caps.features,
	       subject.caps.max_meta_size);
	for_each_set_bit(i, &selected, ARRAY_SIZE(groups))
		passed &= run_group(++number, groups[i].name, groups[i].cases);

	report("# reference: checked %u generated %u guard %u apptag %u reftag %u",
	       tally.checked, tally.generated, tally.errors[IB_SIG_FIELD_GUARD],
	       tally.errors[IB_SIG_FIELD_APP_TAG],
	       tally.errors[IB_SIG_FIELD_STORAGE_TAG] + tally.errors[IB_SIG_FIELD_REF_TAG]);
	return passed ? 0 : -EIO;
}

static int run_groups_with_peer(unsigned long selected)
{
	static struct subject other = { .port = 1 };
	int err = hold_device(&other, peer_name);

	if (err)
		return err;
	err = address_port(&other);
	if (!err) {
		introduce(&subject, &other);
		peer = &other;
		err = run_groups(selected);
	}
	ib_device_put(other.device);
	return err;
}

static int __init conformance_init(void)
{
	unsigned long selected;
	int err;

	err = select_path() ?: select_groups(&selected) ?: hold_device(&subject, device_name);
	if (err)
		return err;
	subject.software = ib_sig_is_software(subject.device, subject.mr_flags);
	/* A failure leaves no capabilities, which is what the cases go by. */
	ib_query_sig_caps(subject.device, subject.mr_flags, &subject.caps);
	err = address_port(&subject);
	if (!err)
		err = peer_name ? run_groups_with_peer(selected) : run_groups(selected);
	ib_device_put(subject.device);
	return err;
}

static void __exit conformance_exit(void)
{
}

module_init(conformance_init);
module_exit(conformance_exit);

MODULE_DESCRIPTION("Conformance tests for RDMA signature offload and verbs");
MODULE_LICENSE("GPL");
