// SPDX-License-Identifier: GPL-2.0

void *shim_sg_virt(struct scatterlist *sg)
{
	return sg_virt(sg);
}

/* Each page is mapped alone, so that an IOMMU cannot merge them. */
int shim_wire_page_map(struct ib_device *device, struct page *page, struct scatterlist *sg)
{
	sg_set_page(sg, page, PAGE_SIZE, 0);
	sg_dma_address(sg) = ib_dma_map_page(device, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);
	sg_dma_len(sg) = PAGE_SIZE;
	return ib_dma_mapping_error(device, sg_dma_address(sg));
}

void shim_wire_page_unmap(struct ib_device *device, struct scatterlist *sg)
{
	ib_dma_unmap_page(device, sg_dma_address(sg), PAGE_SIZE, DMA_BIDIRECTIONAL);
}

void shim_wire_pages_sync(struct ib_device *device, struct scatterlist *sg, int count,
			  bool for_device)
{
	for (; count > 0; sg++, count--) {
		if (for_device)
			ib_dma_sync_single_for_device(device, sg_dma_address(sg), PAGE_SIZE,
						      DMA_BIDIRECTIONAL);
		else
			ib_dma_sync_single_for_cpu(device, sg_dma_address(sg), PAGE_SIZE,
						   DMA_BIDIRECTIONAL);
	}
}

/* The last page is cut short, so that the peer cannot read what an earlier transfer has left. */
int shim_wire_pages_register(struct ib_mr *mr, struct scatterlist *sg, int count, u32 length)
{
	struct scatterlist *last = &sg[count - 1];
	int mapped;

	sg_dma_len(last) = length - (count - 1) * PAGE_SIZE;
	sg_mark_end(last);
	mapped = ib_map_mr_sg(mr, sg, count, NULL, PAGE_SIZE);
	sg_unmark_end(last);
	sg_dma_len(last) = PAGE_SIZE;
	mr->iova = 0;
	if (mapped < 0)
		return mapped;
	return mapped == count ? 0 : -ENOMEM;
}
