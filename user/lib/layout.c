// SPDX-License-Identifier: GPL-2.0
/* Turns a key's layout into the device's data list and PI list. */

#include "mkey.h"

struct pattern {
	const struct rsigdv_mr_interleaved *entries;
	uint16_t count;
	uint32_t repeats;
};

struct list {
	struct rsig_ib_sge *sges;
	uint16_t count;
	uint16_t capacity;
};

static bool append(struct list *list, uint64_t addr, uint32_t length, uint32_t lkey)
{
	struct rsig_ib_sge *last = list->count ? &list->sges[list->count - 1] : NULL;

	if (!length)
		return true;
	if (last && last->lkey == lkey && last->addr + last->length == addr) {
		last->length += length;
		return true;
	}
	if (list->count == list->capacity)
		return false;
	list->sges[list->count++] = (struct rsig_ib_sge){ addr, length, lkey };
	return true;
}

/* Returns whether the list can hold the pattern. */
static bool expand(struct list *list, const struct pattern *pattern)
{
	const struct rsigdv_mr_interleaved *first = pattern->entries, *entry;

	if (pattern->count == 1 && !first->bytes_skip)
		return append(list, first->addr, first->bytes_count * pattern->repeats,
			      first->lkey);

	for (uint32_t i = 0; pattern->count && i < pattern->repeats; i++) {
		for (entry = first; entry < first + pattern->count; entry++) {
			uint64_t stride = (uint64_t)entry->bytes_count + entry->bytes_skip;

			if (!append(list, entry->addr + i * stride, entry->bytes_count,
				    entry->lkey))
				return false;
		}
	}
	return true;
}

/* This also keeps the lengths above within 32 bits. */
static bool has_valid_size(const struct rsig_mkey *mkey)
{
	const struct rsig_layout *layout = &mkey->layout;
	uint64_t size = 0;

	for (int i = 0; i < layout->num_data + layout->num_pi; i++)
		size += mkey->entries[i].bytes_count;
	return size && layout->repeats && size <= mkey->max_size / layout->repeats;
}

/* That is how mlx5dv describes tuples in a buffer of their own. */
static bool alternates_blocks_and_tuples(const struct rsig_mkey *mkey)
{
	const struct rsig_ib_domain_ex *mem = &mkey->signature.mem;
	const struct rsig_layout *layout = &mkey->layout;

	return mem->format != RSIG_IB_FORMAT_NONE && layout->num_data == 2 && !layout->num_pi &&
	       mkey->entries[0].bytes_count == mem->block_size &&
	       mkey->entries[1].bytes_count == rsig_meta_size(mem);
}

int rsig_encode_layout(const struct rsig_mkey *mkey, struct rsig_ib_sge *sges,
		       uint16_t *num_data, uint16_t *num_pi)
{
	const struct rsig_layout *layout = &mkey->layout;
	uint16_t all = layout->num_data + layout->num_pi;
	uint16_t split = alternates_blocks_and_tuples(mkey) ? 1 : layout->num_data;
	struct pattern blocks = { mkey->entries, split, layout->repeats };
	struct pattern tuples = { mkey->entries + split, all - split, layout->repeats };
	struct list data = { .sges = sges, .capacity = mkey->max_entries }, pi = data;

	if (!has_valid_size(mkey))
		return EINVAL;
	if (!expand(&data, &blocks))
		return E2BIG;
	pi.sges += data.count;
	if (!expand(&pi, &tuples))
		return E2BIG;
	*num_data = data.count;
	*num_pi = pi.count;
	return 0;
}
