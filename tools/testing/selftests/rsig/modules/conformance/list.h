/* SPDX-License-Identifier: GPL-2.0 */
/* A scatterlist of unaligned entries, with poisoned gaps around them. */
#ifndef CONFORMANCE_LIST_H
#define CONFORMANCE_LIST_H

#include "buffer.h"

#define LIST_CAPACITY	96

enum split {
	ONE_ENTRY,
	/* An entry for each block, or for each tuple in a protection list. */
	ENTRY_PER_BLOCK,
	/* Cuts inside the blocks and inside the tuples. */
	RAGGED_ENTRIES,
	/* Cuts anywhere, but often close to each other or to the end of a block. */
	RANDOM_ENTRIES,
};

struct list {
	u8			*memory;
	size_t			span;
	struct scatterlist	sg[LIST_CAPACITY];
	int			entries;
	/* What ib_sig_dma_map_sg() returned, or 0 while the CPU has the memory. */
	int			mapped;
};

struct list *new_list(size_t max_length);
/* Lays out @length poisoned bytes, in which a block or tuple is @period long. */
void list_shape(struct list *list, size_t length, enum split split, size_t period,
		int max_entries);
void list_store(struct list *list, const u8 *bytes);
void list_map(struct list *list);
/* Unmaps the list, and copies the @length bytes at @offset in it. */
void list_load(struct list *list, size_t offset, u8 *to, size_t length);
/* Unmaps the list. Its entries hold @want, and the gaps are untouched. */
void list_expect(struct list *list, const char *what, const u8 *want);

#endif /* CONFORMANCE_LIST_H */
