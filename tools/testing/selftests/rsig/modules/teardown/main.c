// SPDX-License-Identifier: GPL-2.0
/*
 * Makes and destroys RDMA objects on command, for the tests of teardown, of leaks
 * and of failed allocations. Write one of these to the parameter "run":
 *
 *	open		connect two QPs, each with one of every other object
 *	move		write protected blocks between them, and read them back
 *	close		destroy all that
 *	destroy N	destroy N QPs that have a timer armed and packets queued
 *	cycle N		connect and disconnect N times through rdma_cm
 *	straggle	take a PD and a pooled CQ, and free them late if their device goes
 *	leak		lose some memory, which a leak check must then find
 *
 * The write fails with the errno of the verb that did.
 */
#include "teardown.h"

#include <linux/module.h>

uint blocks = 7;
module_param(blocks, uint, 0644);
MODULE_PARM_DESC(blocks, "512-byte blocks in a transfer (default: 7)");

static struct pair pair;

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

struct ib_device *hold_device(const char *name)
{
	static struct ib_client client = { .name = KBUILD_MODNAME, .add = hold_if_named };
	int err;

	search = (typeof(search)){ .name = name };
	err = ib_register_client(&client);
	if (!err)
		ib_unregister_client(&client);
	return search.device ?: ERR_PTR(err ?: -ENODEV);
}

/* Leak checks look for its name. */
static noinline int plant_leak(void)
{
	/* Several, since a stale pointer can hide one from kmemleak. */
	for (int i = 0; i < 16; i++)
		if (!kzalloc(64, GFP_KERNEL))
			return -ENOMEM;
	return 0;
}

/* The module's parameter lock serialises the commands, and keeps the settings still. */
static int run(const char *command, const struct kernel_param *unused)
{
	unsigned int count;

	if (sysfs_streq(command, "open"))
		return pair.near.device ? -EBUSY : open_pair(&pair);
	if (sysfs_streq(command, "move"))
		return pair.near.device ? move_data(&pair) : -ENOTCONN;
	if (sysfs_streq(command, "close")) {
		close_pair(&pair);
		return 0;
	}
	if (sscanf(command, "destroy %u", &count) == 1)
		return destroy_busy_qps(count);
	if (sscanf(command, "cycle %u", &count) == 1)
		return cycle_connections(count);
	if (sysfs_streq(command, "straggle"))
		return start_straggler();
	if (sysfs_streq(command, "leak"))
		return plant_leak();
	return -EINVAL;
}

module_param_call(run, run, NULL, NULL, 0200);
MODULE_PARM_DESC(run, "open, move, close, destroy N, cycle N, straggle or leak");

static void __exit teardown_exit(void)
{
	close_pair(&pair);
	stop_straggler();
}

module_exit(teardown_exit);

MODULE_DESCRIPTION("Makes and destroys RDMA objects, for tests of teardown and leaks");
MODULE_LICENSE("GPL");
