/* SPDX-License-Identifier: GPL-2.0 */
/* Contiguous DMA-mapped memory, and MRs. Both are freed when the case ends. */
#ifndef CONFORMANCE_BUFFER_H
#define CONFORMANCE_BUFFER_H

#include "pair.h"

/* What memory holds where the device has no business. */
#define POISON		0xa5

struct buffer {
	struct ib_device *device;
	u8	*bytes;
	u64	dma;
	size_t	size;
	u32	lkey;
};

struct region {
	/* NULL once the case has destroyed it. */
	struct ib_mr	*mr;
};

u8 *new_pages(size_t size);

/* These start on a page boundary, and belong to the device. */
struct buffer *new_poisoned_buffer(struct ib_pd *pd, size_t size);
/* @copy receives the contents, for the CPU to read at any time. */
struct buffer *new_random_buffer(struct ib_pd *pd, size_t size, const u8 **copy);

u8 *buffer_to_cpu(struct buffer *buffer);
void buffer_to_device(struct buffer *buffer);
struct ib_sge buffer_sge(const struct buffer *buffer, size_t offset, u32 length);
/* Makes @entry a mapped list entry, which no IOMMU has merged with another. */
void buffer_entry(const struct buffer *buffer, struct scatterlist *entry, size_t offset,
		  u32 length);
/* The buffer holds @want at @offset, and poison everywhere else. */
void expect_only(struct buffer *buffer, size_t offset, const u8 *want, size_t length);

struct region *new_region(struct ib_pd *pd, u32 flags, u32 descriptors);
/* On the subject's path. Only the software path heeds @wire_length. */
struct region *new_signature_region(struct ib_pd *pd, u32 descriptors, u32 wire_length);
/* Returns what ib_create_mr() does, as an errno, and keeps no MR. */
int try_create_mr(struct ib_pd *pd, u32 flags, u32 descriptors, u32 wire_length);
void destroy_region(struct region *region);
/* Registers what was last mapped, under a new key. */
void register_mapped(struct end *end, struct ib_mr *mr, int access);
void register_range(struct end *end, struct ib_mr *mr, const struct buffer *buffer,
		    size_t offset, u32 length, int access);
/* Returns a plain MR that allows everything in the whole of @buffer. */
struct ib_mr *expose(struct end *end, const struct buffer *buffer);

#endif /* CONFORMANCE_BUFFER_H */
