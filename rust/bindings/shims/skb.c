// SPDX-License-Identifier: GPL-2.0
/* Socket buffers, and the pages behind them. */

/* Swap and writeback can wait for any packet of a module. */
#define GFP_PACKET (GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN)

/* They never wait for a program's. */
static gfp_t packet_flags(bool essential)
{
	return essential ? GFP_PACKET : GFP_NOWAIT | __GFP_NOMEMALLOC;
}

/* The reserves are not spent on a block that a smaller one can replace. */
struct page *shim_alloc_packet_pages(unsigned int order, bool essential)
{
	return alloc_pages(packet_flags(essential) | __GFP_COMP | __GFP_ZERO, order);
}

u8 *shim_page_address(struct page *page)
{
	return page_address(page);
}

bool shim_page_is_pfmemalloc(struct page *page)
{
	return page_is_pfmemalloc(page);
}

void shim_get_page(struct page *page)
{
	get_page(page);
}

void shim_put_page(struct page *page)
{
	put_page(page);
}

bool shim_page_has_one_owner(struct page *page)
{
	bool alone = page_ref_count(page) == 1;

	/* Pairs with the others' put_page(). */
	smp_acquire__after_ctrl_dep();
	return alone;
}

/*
 * It starts with @headers, of IP and UDP, and has @room for skb_put(). @skb is
 * NULL or an empty buffer, which is used or freed.
 */
struct sk_buff *shim_alloc_udp_skb(struct sk_buff *skb, const struct net_device *ndev,
				   const u8 *headers, unsigned int len, unsigned int room,
				   bool essential)
{
	unsigned int headroom = LL_RESERVED_SPACE(ndev);
	unsigned int size = headroom + len + room + READ_ONCE(ndev->needed_tailroom);

	if (skb && skb_tailroom(skb) < size) {
		consume_skb(skb);
		skb = NULL;
	}
	if (!skb)
		skb = alloc_skb(size, packet_flags(essential));
	if (skb) {
		skb_reserve(skb, headroom);
		skb_reset_network_header(skb);
		skb_set_transport_header(skb, len - sizeof(struct udphdr));
		__skb_put_data(skb, headers, len);
	}
	return skb;
}

void shim_skb_put_page_data(struct sk_buff *skb, struct page *page, u32 offset, u32 len)
{
	skb_put_data(skb, page_address(page) + offset, len);
}

void shim_skb_add_page(struct sk_buff *skb, struct page *page, u32 offset, u32 len)
{
	get_page(page);
	skb_fill_page_desc(skb, skb_shinfo(skb)->nr_frags, page, offset, len);
	skb_len_add(skb, len);
}

void shim_skb_mark_shared(struct sk_buff *skb)
{
	skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
}

/*
 * Undoes what the functions above have done to a buffer that was never sent,
 * unless others can see its bytes or it is owed to the reserves.
 */
bool shim_skb_make_new(struct sk_buff *skb)
{
	struct skb_shared_info *shared = skb_shinfo(skb);

	if (skb->cloned || skb_pfmemalloc(skb))
		return false;

	while (shared->nr_frags)
		put_page(skb_frag_page(&shared->frags[--shared->nr_frags]));
	shared->flags = 0;
	skb->truesize -= skb->data_len;
	skb->data_len = 0;
	skb->len = 0;
	skb->data = skb->head;
	skb_reset_tail_pointer(skb);
	memset(skb->cb, 0, sizeof(skb->cb));
	return true;
}

struct sk_buff *shim_skb_clone(struct sk_buff *skb)
{
	return skb_clone(skb, GFP_PACKET);
}

void shim_consume_skb(struct sk_buff *skb)
{
	consume_skb(skb);
}

u8 *shim_skb_data(const struct sk_buff *skb)
{
	return skb->data;
}

/*
 * Returns the longest run of bytes at @offset that cannot change under a
 * reader, or NULL if they must be copied. User space may own shared fragments.
 */
const u8 *shim_skb_piece(const struct sk_buff *skb, u32 offset, u32 *len)
{
	const struct sk_buff *next = skb_shinfo(skb)->frag_list;

	while (offset >= (skb_has_frag_list(skb) ? skb_pagelen(skb) : skb->len)) {
		if (!next || skb_has_frag_list(next))
			return NULL;
		offset -= skb_pagelen(skb);
		skb = next;
		next = skb->next;
	}
	if (offset < skb_headlen(skb)) {
		*len = skb_headlen(skb) - offset;
		return skb->data + offset;
	}
	if (skb_has_shared_frag(skb) || skb_zcopy((struct sk_buff *)skb) ||
	    !skb_frags_readable(skb))
		return NULL;

	offset -= skb_headlen(skb);
	for (const skb_frag_t *frag = skb_shinfo(skb)->frags; ; frag++) {
		if (offset < skb_frag_size(frag)) {
			*len = skb_frag_size(frag) - offset;
			return skb_frag_address(frag) + offset;
		}
		offset -= skb_frag_size(frag);
	}
}

void shim_skb_queue_head_init(struct sk_buff_head *queue)
{
	skb_queue_head_init(queue);
}
