// SPDX-License-Identifier: GPL-2.0
#include "buffer.h"

static void free_compound(void *page)
{
	put_page(page);
}

u8 *new_pages(size_t size)
{
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_RETRY_MAYFAIL |
					__GFP_NOWARN, get_order(size));

	check(page, "no contiguous memory for %zu bytes", size);
	defer(FREE_RESOURCES, free_compound, page);
	return page_address(page);
}

static void unmap_buffer(void *object)
{
	struct buffer *buffer = object;

	ib_dma_unmap_single(buffer->device, buffer->dma, buffer->size, DMA_BIDIRECTIONAL);
}

struct buffer *new_poisoned_buffer(struct ib_pd *pd, size_t size)
{
	struct buffer *buffer = case_zalloc(sizeof(*buffer));

	buffer->device = pd->device;
	buffer->size = size;
	buffer->lkey = pd->local_dma_lkey;
	buffer->bytes = memset(new_pages(size), POISON, size);
	buffer->dma = ib_dma_map_single(buffer->device, buffer->bytes, size, DMA_BIDIRECTIONAL);
	check_ok(ib_dma_mapping_error(buffer->device, buffer->dma));
	defer(FREE_RESOURCES, unmap_buffer, buffer);
	return buffer;
}

struct buffer *new_random_buffer(struct ib_pd *pd, size_t size, const u8 **copy)
{
	struct buffer *buffer = new_poisoned_buffer(pd, size);

	fill_random(buffer_to_cpu(buffer), size);
	*copy = memcpy(case_zalloc(size), buffer->bytes, size);
	buffer_to_device(buffer);
	return buffer;
}

u8 *buffer_to_cpu(struct buffer *buffer)
{
	ib_dma_sync_single_for_cpu(buffer->device, buffer->dma, buffer->size, DMA_BIDIRECTIONAL);
	return buffer->bytes;
}

void buffer_to_device(struct buffer *buffer)
{
	ib_dma_sync_single_for_device(buffer->device, buffer->dma, buffer->size,
				      DMA_BIDIRECTIONAL);
}

struct ib_sge buffer_sge(const struct buffer *buffer, size_t offset, u32 length)
{
	return (struct ib_sge){
		.addr = buffer->dma + offset,
		.length = length,
		.lkey = buffer->lkey,
	};
}

void buffer_entry(const struct buffer *buffer, struct scatterlist *entry, size_t offset,
		  u32 length)
{
	sg_set_buf(entry, buffer->bytes + offset, length);
	sg_dma_address(entry) = buffer->dma + offset;
	sg_dma_len(entry) = length;
}

void expect_only(struct buffer *buffer, size_t offset, const u8 *want, size_t length)
{
	const u8 *got = buffer_to_cpu(buffer);

	check_filled("before the data", got, POISON, offset);
	if (length)
		check_bytes("the data", got + offset, want, length);
	check_filled("after the data", got + offset + length, POISON,
		     buffer->size - offset - length);
	buffer_to_device(buffer);
}

static void free_region(void *object)
{
	struct region *region = object;

	if (region->mr)
		WARN_ON(ib_destroy_mr(region->mr));
}

static struct region *create_region(struct ib_pd *pd, const struct ib_mr_init_attr *attr)
{
	struct region *region = case_zalloc(sizeof(*region));

	region->mr = ib_create_mr(pd, attr);
	check_ok(PTR_ERR_OR_ZERO(region->mr));
	defer(FREE_RESOURCES, free_region, region);
	return region;
}

struct region *new_region(struct ib_pd *pd, u32 flags, u32 descriptors)
{
	return create_region(pd, &(struct ib_mr_init_attr){ descriptors, flags });
}

struct region *new_signature_region(struct ib_pd *pd, u32 descriptors, u32 wire_length)
{
	struct ib_mr_init_attr attr = { descriptors, subject.mr_flags, wire_length };

	return create_region(pd, &attr);
}

int try_create_mr(struct ib_pd *pd, u32 flags, u32 descriptors, u32 wire_length)
{
	struct ib_mr_init_attr attr = { descriptors, flags, wire_length };
	struct ib_mr *mr = ib_create_mr(pd, &attr);

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	check_ok(ib_destroy_mr(mr));
	return 0;
}

void destroy_region(struct region *region)
{
	check_ok(ib_destroy_mr(region->mr));
	region->mr = NULL;
}

void register_mapped(struct end *end, struct ib_mr *mr, int access)
{
	struct ib_reg_wr reg = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = mr,
		.access = access,
	};

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	reg.key = mr->rkey;
	check_equal(execute(end, &reg.wr).opcode, IB_WC_REG_MR);
}

void register_range(struct end *end, struct ib_mr *mr, const struct buffer *buffer,
		    size_t offset, u32 length, int access)
{
	struct scatterlist entry;

	sg_init_table(&entry, 1);
	buffer_entry(buffer, &entry, offset, length);
	check_equal(ib_map_mr_sg(mr, &entry, 1, NULL, PAGE_SIZE), 1);
	register_mapped(end, mr, access);
}

struct ib_mr *expose(struct end *end, const struct buffer *buffer)
{
	struct ib_mr *mr = new_region(end->qp->pd, 0, DIV_ROUND_UP(buffer->size, PAGE_SIZE))->mr;

	register_range(end, mr, buffer, 0, buffer->size, FULL_ACCESS);
	return mr;
}
