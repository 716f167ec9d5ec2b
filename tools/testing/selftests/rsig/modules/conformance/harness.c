// SPDX-License-Identifier: GPL-2.0
#include <linux/ctype.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/sched/signal.h>
#include <linux/stringhash.h>

#include "harness.h"

struct deferred {
	struct list_head	node;
	void			(*undo)(void *object);
	void			*object;
};

static char *only_case;
module_param_named(case, only_case, charp, 0444);
MODULE_PARM_DESC(case, "run only the cases of this name, of which letters and digits count");

static struct {
	enum { RUNNING, COUNTING, LISTING } mode;
	const char	*name;
	unsigned int	cases;
	unsigned int	failed;
	unsigned int	skipped;
} group;

static struct running_case {
	void			(*body)(const void *arg);
	const void		*arg;
	struct completion	ended;
	struct list_head	deferred[STAGES];
	struct rnd_state	random;
	bool			passed;
	const char		*skip_reason;
	char			name[128];
	char			activity[800];
} running;

void check_at(const char *file, int line, bool ok, const char *complaint, ...)
{
	va_list args;
	struct va_format message = { .fmt = complaint, .va = &args };

	if (ok)
		return;

	va_start(args, complaint);
	report("  # %s:%d: %pV", kbasename(file), line, &message);
	va_end(args);
	if (running.activity[0])
		report("  # with %s", running.activity);
	kthread_complete_and_exit(&running.ended, 0);
}

void check_equal_at(const char *file, int line, const char *what, s64 got, s64 want)
{
	check_at(file, line, got == want, "%s is %lld (%#llx), not %lld (%#llx)",
		 what, got, got, want, want);
}

void check_bytes(const char *what, const u8 *got, const u8 *want, size_t size)
{
	if (!memcmp(got, want, size))
		return;
	for (size_t i = 0; i < size; i++)
		check(got[i] == want[i], "%s: byte %zu of %zu is %#04x, not %#04x",
		      what, i, size, got[i], want[i]);
}

void check_filled(const char *what, const u8 *got, u8 want, size_t size)
{
	const u8 *other = memchr_inv(got, want, size);

	if (other)
		check(false, "%s: byte %td of %zu is %#04x, not %#04x",
		      what, other - got, size, *other, want);
}

void skip_unless(bool ok, const char *reason)
{
	if (ok)
		return;
	running.skip_reason = reason;
	kthread_complete_and_exit(&running.ended, 0);
}

void need_signatures(void)
{
	skip_unless(subject.caps.formats, "the device has no signature offload");
}

void doing(const char *what, ...)
{
	va_list args;

	va_start(args, what);
	vsnprintf(running.activity, sizeof(running.activity), what, args);
	va_end(args);
}

void defer(enum stage stage, void (*undo)(void *object), void *object)
{
	struct deferred *entry = kmalloc_obj(*entry, GFP_KERNEL | __GFP_NOFAIL);

	entry->undo = undo;
	entry->object = object;
	list_add(&entry->node, &running.deferred[stage]);
}

static void free_memory(void *memory)
{
	kvfree(memory);
}

void *case_zalloc(size_t size)
{
	void *memory = kvzalloc(size, GFP_KERNEL);

	check(memory, "no memory for %zu bytes", size);
	defer(FREE_RESOURCES, free_memory, memory);
	return memory;
}

void fill_random(void *bytes, size_t size)
{
	prandom_bytes_state(&running.random, bytes, size);
}

u32 random_below(u32 limit)
{
	return prandom_u32_state(&running.random) % limit;
}

u64 random_bits(void)
{
	u64 bits;

	fill_random(&bits, sizeof(bits));
	return bits;
}

static int case_thread(void *unused)
{
	running.body(running.arg);
	running.passed = true;
	kthread_complete_and_exit(&running.ended, 0);
}

static void execute_case(void)
{
	struct deferred *entry, *next;
	struct task_struct *thread;

	if (signal_pending(current)) {
		report("  # interrupted");
		return;
	}
	init_completion(&running.ended);
	prandom_seed_state(&running.random,
			   full_name_hash(NULL, running.name, strlen(running.name)));
	for (int stage = 0; stage < STAGES; stage++)
		INIT_LIST_HEAD(&running.deferred[stage]);

	thread = kthread_run(case_thread, NULL, KBUILD_MODNAME);
	if (IS_ERR(thread)) {
		report("  # no thread: %pe", thread);
		return;
	}
	/* Each wait of a case has its own limit, and their sum is no hung task. */
	wait_for_completion_state(&running.ended, TASK_IDLE);

	for (int stage = 0; stage < STAGES; stage++) {
		list_for_each_entry_safe(entry, next, &running.deferred[stage], node) {
			entry->undo(entry->object);
			kfree(entry);
		}
	}
}

/* A module's parameter cannot hold the quotes that some names have. */
static bool names_match(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a && !isalnum(*a))
			a++;
		while (*b && !isalnum(*b))
			b++;
		if (!*a || tolower(*a) != tolower(*b))
			return !*a && !*b;
	}
}

void run_case(void (*body)(const void *arg), const void *arg, const char *name, ...)
{
	va_list args;

	running = (struct running_case){ .body = body, .arg = arg };
	va_start(args, name);
	vsnprintf(running.name, sizeof(running.name), name, args);
	va_end(args);
	if (only_case && !names_match(only_case, running.name))
		return;

	group.cases++;
	if (group.mode == LISTING)
		report("%s/%s", group.name, running.name);
	if (group.mode != RUNNING)
		return;
	execute_case();

	if (running.skip_reason) {
		group.skipped++;
		report("  ok %u %s # SKIP %s", group.cases, running.name, running.skip_reason);
	} else {
		group.failed += !running.passed;
		report("  %s %u %s", running.passed ? "ok" : "not ok", group.cases, running.name);
	}
}

unsigned int count_cases(void (*cases)(void))
{
	group = (typeof(group)){ .mode = COUNTING };
	cases();
	return group.cases;
}

void list_group(const char *name, void (*cases)(void))
{
	group = (typeof(group)){ .mode = LISTING, .name = name };
	cases();
}

bool run_group(unsigned int number, const char *name, void (*cases)(void))
{
	unsigned long start = jiffies;

	report("  KTAP version 1");
	report("  # Subtest: %s", name);
	report("  1..%u", count_cases(cases));

	group = (typeof(group)){};
	cases();
	report("# %s: pass:%u fail:%u skip:%u in %u ms", name,
	       group.cases - group.failed - group.skipped, group.failed, group.skipped,
	       jiffies_to_msecs(jiffies - start));
	if (group.skipped == group.cases)
		report("ok %u %s # SKIP", number, name);
	else
		report("%s %u %s", group.failed ? "not ok" : "ok", number, name);
	return !group.failed;
}
