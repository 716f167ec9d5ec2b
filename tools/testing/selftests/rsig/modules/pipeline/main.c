// SPDX-License-Identifier: GPL-2.0
/*
 * Tests and measures signature pipelining between two devices, and logs the
 * results as KTAP. Loading fails with EIO if a case does.
 */
#include <linux/module.h>

#include "groups.h"
#include "harness.h"
#include "loopback.c"

static const struct {
	const char	*name;
	void		(*cases)(void);
} groups[] = {
	{ "stops", stop_cases },
	{ "unsupported", unsupported_cases },
	{ "load", load_cases },
};

struct subject subject = { .port = 1, .timeout = 60 };
static struct subject host = { .port = 1 };
struct subject *peer = &host;

static char *netdevs[2] = { "", "" };
module_param_array(netdevs, charp, NULL, 0);
MODULE_PARM_DESC(netdevs, "The netdevs of the target's device and of its peer's");

static char *group_name = "stops";
module_param_named(group, group_name, charp, 0);
MODULE_PARM_DESC(group, "stops (default), unsupported or load");

static int hold_device(struct subject *end, const char *name)
{
	struct net_device *netdev = dev_get_by_name(&init_net, name);

	if (netdev)
		end->device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
	dev_put(netdev);
	return end->device ? 0 : -ENODEV;
}

static int address(struct subject *from, struct subject *to)
{
	struct ib_port_attr own, theirs;
	struct rdma_ah_attr source = {};
	int err;

	err = ib_query_port(from->device, from->port, &own) ?:
	      ib_query_port(to->device, to->port, &theirs) ?:
	      address_self(from->device, from->port, &own, &source) ?:
	      address_self(to->device, to->port, &theirs, &from->address);
	if (err)
		return err;
	from->address.grh.sgid_index = source.grh.sgid_index;
	from->max_mtu = min(own.active_mtu, theirs.active_mtu);
	return 0;
}

static int run_named_group(void)
{
	/* A failure leaves no capabilities, which is what the cases go by. */
	ib_query_sig_caps(subject.device, IB_MR_SIGNATURE_EN, &subject.caps);
	for (int i = 0; i < ARRAY_SIZE(groups); i++) {
		if (strcmp(groups[i].name, group_name))
			continue;
		if (!run_group(1, group_name, groups[i].cases))
			return -EIO;
		return 0;
	}
	report("there is no group %s", group_name);
	return -EINVAL;
}

static int __init pipeline_init(void)
{
	int err;

	err = hold_device(&subject, netdevs[0]) ?: hold_device(&host, netdevs[1]);
	if (!err)
		err = address(&subject, &host) ?: address(&host, &subject) ?: run_named_group();
	if (subject.device)
		ib_device_put(subject.device);
	if (host.device)
		ib_device_put(host.device);
	return err;
}
module_init(pipeline_init);

static void __exit pipeline_exit(void)
{
}
module_exit(pipeline_exit);

MODULE_DESCRIPTION("Tests and measures signature pipelining");
MODULE_LICENSE("GPL");
