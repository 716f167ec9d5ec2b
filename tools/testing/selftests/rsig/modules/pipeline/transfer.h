/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A target's protected transfer, with T10 tuples in memory and on the wire. Only
 * software devices run these, so the CPU uses mapped memory without syncing it.
 */
#ifndef PIPELINE_TRANSFER_H
#define PIPELINE_TRANSFER_H

#include <linux/t10-pi.h>
#include <rdma/ib_sig_format.h>
#include <rdma/ib_sig_pipeline.h>

#include "buffer.h"

#define BLOCK_BYTES	512
#define TUPLE_BYTES	sizeof(struct t10_pi_tuple)
#define WIRE_BYTES	(BLOCK_BYTES + TUPLE_BYTES)

/* Good blocks, with guards by the kernel's library. */
struct image {
	u32			blocks;
	u32			ref_tag;
	u8			*data;
	struct t10_pi_tuple	*tuples;
	u8			*wire;
};

enum damage { INTACT, IN_DATA, IN_GUARD, IN_APP_TAG, IN_REF_TAG, DAMAGES };

/* Its requests form a chain, from @first to @rdma. */
struct transfer {
	struct ib_mr			*mr;
	bool				registered;
	struct scatterlist		data;
	struct scatterlist		tuples;
	struct ib_send_wr		*first;
	struct ib_send_wr		invalidation;
	struct ib_sig_handover_wr	handover;
	struct ib_rdma_wr		rdma;
	struct ib_sge			sge;
};

/* Only these two can end a case. */
struct image *new_image(u32 blocks);
void open_transfer(struct transfer *transfer, struct ib_pd *pd, u32 blocks, u32 mr_flags);

void damage_wire(u8 *wire, u32 block, enum damage damage);
void transfer_damage(struct transfer *transfer, u32 block, enum damage damage);
void transfer_fill(struct transfer *transfer, const struct image *image);
void transfer_poison(struct transfer *transfer);
bool transfer_holds(struct transfer *transfer, const struct image *image);
/* Its requests are unsignalled, and all have @id. */
int transfer_prepare(struct transfer *transfer, enum ib_wr_opcode opcode, u32 ref_tag,
		     u64 address, u32 rkey, u64 id);

#endif /* PIPELINE_TRANSFER_H */
