// SPDX-License-Identifier: GPL-2.0
#include "format.h"
#include "list.h"

/* No two entries share a cache line, as DMA without coherence demands. */
#define GAP	256

static void list_unmap(void *object)
{
	struct list *list = object;

	if (list->mapped)
		ib_sig_dma_unmap_sg(subject.device, subject.mr_flags, list->sg, list->entries,
				    DMA_BIDIRECTIONAL);
	list->mapped = 0;
}

struct list *new_list(size_t max_length)
{
	struct list *list = case_zalloc(sizeof(*list));

	list->memory = new_pages(max_length + (LIST_CAPACITY + 1) * (GAP + TUPLE_SIZE));
	defer(FREE_RESOURCES, list_unmap, list);
	return list;
}

static size_t random_cut(size_t start, size_t period)
{
	size_t room = period - start % period;

	switch (random_below(3)) {
	case 0:
		return start + 1 + random_below(2 * TUPLE_SIZE);
	case 1:
		return start + room - random_below(min(room, 3 * TUPLE_SIZE));
	default:
		return start + 1 + random_below(2 * period);
	}
}

/* Where the entry that starts at @start should end. */
static size_t next_cut(enum split split, size_t start, size_t period)
{
	size_t block = start / period, block_end = (block + 1) * period;
	size_t in_data = block * period + (period / 3 | 1);
	size_t in_tuple = block_end - 1 - block % (TUPLE_SIZE - 1);

	if (split == ONE_ENTRY)
		return SIZE_MAX;
	if (split == ENTRY_PER_BLOCK)
		return block_end;
	if (split == RANDOM_ENTRIES)
		return random_cut(start, period);
	if (start < min(in_data, in_tuple))
		return min(in_data, in_tuple);
	return start < in_tuple ? in_tuple : block_end + 1;
}

void list_shape(struct list *list, size_t length, enum split split, size_t period,
		int max_entries)
{
	size_t start = 0, place = GAP;

	list_unmap(list);
	sg_init_table(list->sg, LIST_CAPACITY);
	for (list->entries = 0; start < length; list->entries++) {
		size_t end = min(next_cut(split, start, period), length);

		if (list->entries == max_entries - 1)
			end = length;
		if (split >= RAGGED_ENTRIES)
			place += random_below(TUPLE_SIZE);
		sg_set_buf(&list->sg[list->entries], list->memory + place, end - start);
		place += end - start + GAP;
		start = end;
	}
	if (list->entries)
		sg_mark_end(&list->sg[list->entries - 1]);
	list->span = place;
	memset(list->memory, POISON, list->span);
}

void list_store(struct list *list, const u8 *bytes)
{
	for (int i = 0; i < list->entries; i++) {
		memcpy(sg_virt(&list->sg[i]), bytes, list->sg[i].length);
		bytes += list->sg[i].length;
	}
}

void list_map(struct list *list)
{
	if (!list->entries)
		return;
	list->mapped = ib_sig_dma_map_sg(subject.device, subject.mr_flags, list->sg, list->entries,
					 DMA_BIDIRECTIONAL);
	check(list->mapped, "ib_sig_dma_map_sg() fails");
}

void list_load(struct list *list, size_t offset, u8 *to, size_t length)
{
	list_unmap(list);
	check_equal(sg_pcopy_to_buffer(list->sg, list->entries, to, length, offset), length);
}

void list_expect(struct list *list, const char *what, const u8 *want)
{
	const u8 *gap = list->memory;
	char name[48];

	list_unmap(list);
	for (int i = 0; i < list->entries; i++) {
		const u8 *entry = sg_virt(&list->sg[i]);

		snprintf(name, sizeof(name), "%s entry %d", what, i);
		check_bytes(name, entry, want, list->sg[i].length);
		check_filled("the gap before an entry", gap, POISON, entry - gap);
		want += list->sg[i].length;
		gap = entry + list->sg[i].length;
	}
	check_filled("the gap after a list", gap, POISON, list->memory + list->span - gap);
}
