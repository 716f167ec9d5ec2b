// SPDX-License-Identifier: GPL-2.0

void shim_warn_ratelimited(const char *message)
{
	pr_warn_ratelimited(KBUILD_MODNAME ": %s\n", message);
}

/* With a limit of its own, so that these cannot crowd the warnings out. */
void shim_warn_or_debug(const char *message)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL,
				      DEFAULT_RATELIMIT_BURST);

	if (__ratelimit(&limit))
		pr_warn(KBUILD_MODNAME ": %s\n", message);
	else
		pr_debug(KBUILD_MODNAME ": %s\n", message);
}

void shim_debug(const char *message)
{
	pr_debug(KBUILD_MODNAME ": %s\n", message);
}

/* Serving a softirq counts for less than turning them off. */
static bool bh_is_disabled(void)
{
	return softirq_count() >= SOFTIRQ_DISABLE_OFFSET;
}

/* Returns whether shim_local_bh_enable() is due. */
bool shim_local_bh_disable_once(void)
{
	if (bh_is_disabled())
		return false;
	local_bh_disable();
	return true;
}

void shim_local_bh_enable(void)
{
	local_bh_enable();
}

void shim_cond_resched(void)
{
	cond_resched();
}

unsigned int shim_memalloc_noio_save(void)
{
	return memalloc_noio_save();
}

void shim_memalloc_noio_restore(unsigned int flags)
{
	memalloc_noio_restore(flags);
}

bool shim_nothing_is_masked(void)
{
	return !irqs_disabled() && !in_hardirq() && !in_nmi() && !bh_is_disabled();
}

u32 shim_receive_round(void)
{
	return this_cpu_read(kstat.softirqs[NET_RX_SOFTIRQ]);
}

void shim_rwlock_init(rwlock_t *lock)
{
	rwlock_init(lock);
}

void shim_read_lock(rwlock_t *lock)
{
	read_lock(lock);
}

void shim_read_unlock(rwlock_t *lock)
{
	read_unlock(lock);
}

void shim_write_lock(rwlock_t *lock)
{
	write_lock(lock);
}

void shim_write_unlock(rwlock_t *lock)
{
	write_unlock(lock);
}

/* Rust has no per-CPU address space, so it holds these pointers as numbers. */
unsigned long shim_alloc_percpu_counters(size_t count)
{
	return (unsigned long)__alloc_percpu(array_size(count, sizeof(u64)), sizeof(u64));
}

void shim_free_percpu_counters(unsigned long counters)
{
	free_percpu((u64 __percpu *)counters);
}

void shim_percpu_counter_add(unsigned long counters, size_t index, u64 amount)
{
	this_cpu_add(((u64 __percpu *)counters)[index], amount);
}

u64 shim_percpu_counter_sum(unsigned long counters, size_t index)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr((u64 __percpu *)counters, cpu)[index]);
	return sum;
}

struct workqueue_struct *shim_alloc_workqueue(const char *name, bool reclaim, int max_active)
{
	return alloc_workqueue("%s", (reclaim ? WQ_MEM_RECLAIM : 0) | WQ_UNBOUND | WQ_SYSFS,
			       max_active, name);
}

void shim_xa_init(struct xarray *xa)
{
	xa_init(xa);
}

int shim_xa_insert(struct xarray *xa, unsigned long index, void *entry)
{
	return xa_insert(xa, index, entry, GFP_KERNEL);
}

void *shim_xa_find(struct xarray *xa, unsigned long *index)
{
	return xa_find(xa, index, ULONG_MAX, XA_PRESENT);
}

bool shim_virt_addr_valid(unsigned long address)
{
	return virt_addr_valid((void *)address);
}

void shim_mb(void)
{
	/* Earlier stores reach all CPUs and devices before a later one does. */
	mb();
}
