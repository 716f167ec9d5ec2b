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

void shim_local_bh_disable(void)
{
	local_bh_disable();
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

unsigned int shim_memalloc_noreclaim_save(void)
{
	return memalloc_noreclaim_save();
}

void shim_memalloc_noreclaim_restore(unsigned int flags)
{
	memalloc_noreclaim_restore(flags);
}

struct workqueue_struct *shim_alloc_reclaim_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_SYSFS, 0,
			       name);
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
