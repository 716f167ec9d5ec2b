/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Send requests on their way to the device, for both posting interfaces.
 *
 * rsig_batch_add() begins a request, and the setters fill in the last one. The first error
 * sticks: it drops that request, keeps those before it, and makes later calls do nothing.
 */
#ifndef RSIG_BATCH_H
#define RSIG_BATCH_H

#include "post.h"

struct rsig_batch {
	struct rsig_queue queue;
	enum ibv_qp_type qp_type;
	struct ibv_qp_cap cap;
	/* The most bytes of SGEs or inline data in a request. */
	size_t max_payload;

	void *buffer;
	size_t capacity;
	size_t size;
	uint32_t count;
	int err;
	/* In the buffer, or else @discarded. */
	struct rsig_ib_send *last;
	/* Lets callers fill in a request without asking whether it exists. */
	struct rsig_ib_send discarded;
};

int rsig_batch_init(struct rsig_batch *batch, const struct ibv_qp *qp,
		    const struct ibv_qp_cap *cap);
void rsig_batch_free(struct rsig_batch *batch);
void rsig_batch_clear(struct rsig_batch *batch);

/* Returns the request, zeroed apart from the arguments. @flags are of enum ibv_send_flags. */
struct rsig_ib_send *rsig_batch_add(struct rsig_batch *batch, uint64_t wr_id,
				    enum rsig_ib_opcode opcode, unsigned int flags);
void rsig_batch_refuse_last(struct rsig_batch *batch, int err);

void rsig_batch_set_sges(struct rsig_batch *batch, const struct ibv_sge *sges, size_t count);
void rsig_batch_clear_payload(struct rsig_batch *batch);
void rsig_batch_append_inline(struct rsig_batch *batch, const void *data, size_t length);
void rsig_batch_set_address(struct rsig_batch *batch, const struct ibv_ah *ah, uint32_t qpn,
			    uint32_t qkey);
void rsig_batch_set_bind(struct rsig_batch *batch, const struct ibv_mw *mw, uint32_t rkey,
			 const struct ibv_mw_bind_info *info);

/* For a key's configuration: returns room for this many SGEs and a signature, or NULL. */
struct rsig_ib_sge *rsig_batch_reserve_key(struct rsig_batch *batch, size_t num_sge);
/* Says how many of them there are. The signature follows those. */
void rsig_batch_end_key(struct rsig_batch *batch, size_t num_sge);

/* Posts the requests, in several parts if they exceed a system call. Clear the batch afterwards. */
int rsig_batch_post(struct rsig_batch *batch, bool whole, uint32_t *queued);

static inline bool rsig_can_be_inline(unsigned int opcode)
{
	return opcode <= RSIG_IB_WR_SEND_WITH_IMM || opcode == RSIG_IB_WR_SEND_WITH_INV;
}

#endif /* RSIG_BATCH_H */
