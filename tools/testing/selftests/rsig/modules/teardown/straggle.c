// SPDX-License-Identifier: GPL-2.0
/* A consumer that, like ib_isert, lets its device go before it has freed its objects. */
#include "teardown.h"

static struct ib_pd *pd;
static struct ib_cq *cq;
static bool started;

static void free_objects(struct work_struct *work)
{
	pr_info("the straggler frees its objects\n");
	ib_cq_pool_put(cq, 1);
	ib_dealloc_pd(pd);
}

static DECLARE_DELAYED_WORK(late_work, free_objects);

static int take_objects(struct ib_device *device)
{
	int err;

	if (strcmp(dev_name(&device->dev), NEAR_DEVICE) || pd)
		return -EOPNOTSUPP;
	err = keep(pd, __ib_alloc_pd(device, 0, "ib_isert")) ?:
	      keep(cq, ib_cq_pool_get(device, 1, -1, IB_POLL_WORKQUEUE));
	if (err && pd)
		ib_dealloc_pd(pd);
	return err;
}

static void let_go(struct ib_device *device, void *unused)
{
	schedule_delayed_work(&late_work, secs_to_jiffies(2));
}

static struct ib_client client = { .name = "straggler", .add = take_objects, .remove = let_go };

int start_straggler(void)
{
	int err = started ? -EBUSY : ib_register_client(&client);

	if (err)
		return err;
	started = true;
	return cq ? 0 : -ENODEV;
}

void stop_straggler(void)
{
	if (started)
		ib_unregister_client(&client);
	flush_delayed_work(&late_work);
}
