// SPDX-License-Identifier: GPL-2.0
/* A program's memory, and its cgroup. */

struct ib_umem *shim_umem_get(struct ib_device *device, unsigned long address, size_t length,
			      bool writable)
{
	return ib_umem_get_va(device, address, length, writable ? IB_ACCESS_LOCAL_WRITE : 0);
}

/* Returns where its first byte is in the kernel's address space, or NULL. */
u8 *shim_umem_vmap(struct ib_umem *umem)
{
	gfp_t flags = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	size_t size = array_size(ib_umem_num_pages(umem), sizeof(struct page *));
	struct page **pages = size > INT_MAX ? __vmalloc(size, flags) : kvmalloc(size, flags);
	struct sg_page_iter iter;
	unsigned int count = 0;
	u8 *start;

	if (!pages)
		return NULL;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		pages[count++] = sg_page_iter_page(&iter);
	start = vmap(pages, count, VM_MAP, umem->writable ? PAGE_KERNEL : PAGE_KERNEL_RO);
	kvfree(pages);
	return start ? start + ib_umem_offset(umem) : NULL;
}

/* @start is what shim_umem_vmap() returned. */
void shim_umem_release(struct ib_umem *umem, u8 *start)
{
	if (start)
		vunmap(start - ib_umem_offset(umem));
	ib_umem_release(umem);
}

struct mem_cgroup *shim_get_current_memcg(void)
{
	return get_mem_cgroup_from_mm(current->mm);
}

void shim_mem_cgroup_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}

struct mem_cgroup *shim_set_active_memcg(struct mem_cgroup *memcg)
{
	return set_active_memcg(memcg);
}
