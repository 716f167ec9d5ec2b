// SPDX-License-Identifier: GPL-2.0
/* Misbehaves on request, to show that the guest runner notices. */

#include <linux/module.h>
#include <linux/sched.h>
#include <linux/string.h>

static char *kind = "";
module_param(kind, charp, 0444);

static int *nowhere;

static int __init trouble_init(void)
{
	WARN_ON(!strcmp(kind, "warning"));

	if (!strcmp(kind, "oops"))
		WRITE_ONCE(*READ_ONCE(nowhere), 1);

	/* The kernel reports this one and carries on. */
	if (!strcmp(kind, "atomic")) {
		preempt_disable();
		schedule();
		preempt_enable();
	}
	return 0;
}
module_init(trouble_init);

static void __exit trouble_exit(void)
{
}
module_exit(trouble_exit);

MODULE_DESCRIPTION("Warns, oopses or sleeps in atomic context");
MODULE_LICENSE("GPL");
