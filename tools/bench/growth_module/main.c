// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a small and a large load in turns while it is loaded, and leaves their
 * throughput in its parameters. The devices must not be removed meanwhile.
 */
#include <linux/module.h>

#include "load.h"

#define MAX_ROUNDS	300
#define ROUND_MSECS	250

enum { SMALL, LARGE, LOADS };

static char *netdevs[LOADS] = { "", "" };
module_param_array(netdevs, charp, NULL, 0);
MODULE_PARM_DESC(netdevs, "The netdev of each load's RDMA device");

static uint qps[LOADS] = { 10, 10 };
module_param_array(qps, uint, NULL, 0);
MODULE_PARM_DESC(qps, "The connections of each load");

static uint mrs[LOADS] = { 1000, 1000 };
module_param_array(mrs, uint, NULL, 0);
MODULE_PARM_DESC(mrs, "The signature MRs of each load");

static uint pages[LOADS] = { 1, 1 };
module_param_array(pages, uint, NULL, 0);
MODULE_PARM_DESC(pages, "The size of each load's transfers");

static uint rounds = 1;
module_param(rounds, uint, 0);
MODULE_PARM_DESC(rounds, "How often each load is measured");

static uint small[MAX_ROUNDS], large[MAX_ROUNDS];
module_param_array(small, uint, &rounds, 0444);
MODULE_PARM_DESC(small, "Result: the small load's KiB/s in each round");
module_param_array(large, uint, &rounds, 0444);
MODULE_PARM_DESC(large, "Result: the large load's KiB/s in each round");

static struct load *create(int which)
{
	const struct load_shape shape = { qps[which], mrs[which], pages[which] };
	struct net_device *netdev = dev_get_by_name(&init_net, netdevs[which]);
	struct ib_device *device;
	struct load *load;

	if (!netdev)
		return ERR_PTR(-ENODEV);
	device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
	dev_put(netdev);
	if (!device)
		return ERR_PTR(-ENODEV);
	load = load_create(device, &shape);
	ib_device_put(device);
	return load;
}

static int run_round(struct load **loads, uint round)
{
	return load_run(loads[SMALL], ROUND_MSECS, &small[round]) ?:
	       load_run(loads[LARGE], ROUND_MSECS, &large[round]);
}

static int __init growth_init(void)
{
	struct load *loads[LOADS];
	int err;

	if (rounds > MAX_ROUNDS)
		return -EINVAL;
	for (int i = 0; i < LOADS; i++)
		loads[i] = create(i);

	/* The first round only warms up, and is run again. */
	err = PTR_ERR_OR_ZERO(loads[SMALL]) ?: PTR_ERR_OR_ZERO(loads[LARGE]) ?: run_round(loads, 0);
	for (uint round = 0; !err && round < rounds; round++)
		err = run_round(loads, round);

	for (int i = 0; i < LOADS; i++) {
		if (!IS_ERR(loads[i]))
			load_destroy(loads[i]);
	}
	return err;
}
module_init(growth_init);

static void __exit growth_exit(void)
{
}
module_exit(growth_exit);

MODULE_DESCRIPTION("Measures how the cost of protected RDMA transfers grows");
MODULE_LICENSE("GPL");
