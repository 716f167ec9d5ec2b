/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs scenarios through one signature MR, within mlx5's rules. The far side is
 * a plain MR, so its bytes are those of the wire.
 */
#ifndef CONFORMANCE_RIG_H
#define CONFORMANCE_RIG_H

#include "reference.h"
#include "scenario.h"

#define RIG_DESCRIPTORS	32
#define RIG_MAX_HEADER	4096
/* What new_rig() has room for, in each block. */
#define MAX_METADATA	128
#define CLEAN		(-1)

struct rig {
	struct region		*region;
	struct ib_mr		*mr;
	size_t			max_data;
	size_t			max_metadata;
	bool			registered;
	u32			live_key;
	struct ib_sig_handover_wr handover;
	struct list		*data;
	struct list		*prot;
	struct buffer		*header;
	struct buffer		*wire;
	struct ib_mr		*wire_mr;
	/* One for each MTU, made when needed; @pair is the current one. */
	struct pair		*pairs[IB_MTU_4096 + 1];
	struct pair		*pair;

	/* The staged scenario, and what the reference makes of it. */
	struct scenario		scenario;
	struct payload		payload;
	struct protection	in_memory;
	struct protection	on_wire;
	struct conversion	conversion;
	struct verdict		verdict;
	size_t			damaged_block[POSITIONS];
	/* The data of the fewest blocks that end together in both domains. */
	size_t			unit;
	u32			header_length;
	u8			*want_data;
	u8			*want_prot;
	u8			*want_wire;
};

struct rig *new_rig(void);
/* For scenarios whose two intervals may differ, which need far more memory. */
struct rig *new_large_rig(void);
/* The sizes are those of a whole transfer. */
struct rig *new_rig_for(size_t max_data, size_t max_metadata);

/* The steps of rig_run(), in order. */
void rig_stage(struct rig *rig, const struct scenario *scenario);
void rig_prepare(struct rig *rig);
void rig_move(struct rig *rig);
void rig_invalidate(struct rig *rig);
void rig_expect_status(struct rig *rig);
void rig_expect_bytes(struct rig *rig);

void rig_run(struct rig *rig, const struct scenario *scenario);
/* Holds the reference to an outcome too: @type is an enum ib_sig_field, or CLEAN. */
void rig_run_expecting(struct rig *rig, const struct scenario *scenario, enum position position,
		       int type);

/* A new rig, with @scenario staged and prepared. */
struct rig *prepared_rig(const struct scenario *scenario);
/* Stages and prepares @scenario, and moves its bytes. The key stays valid. */
void rig_transfer(struct rig *rig, const struct scenario *scenario);
/* Returns the result of the call that rig_prepare() makes. Needs no process context. */
int rig_try_prepare(struct rig *rig, int access);
/* Fills the handover without ib_prep_sig_handover(), and so without its checks. */
int rig_prepare_directly(struct rig *rig, const struct ib_sig_attrs *attrs, int access);
/* Posts the handover alone, and waits until it has run. */
void rig_hand_over(struct rig *rig);
/* Posts the handover, and moves the bytes from @start to @end of the wire stream. */
void rig_move_range(struct rig *rig, u32 start, u32 end);
/* Moves more of them, under the same handover. */
void rig_move_more(struct rig *rig, u32 start, u32 end);
/* The first byte of an odd cut, or of a packet behind a header, is this far in. */
u32 rig_inside_first_tuple(const struct rig *rig);
u32 rig_mtu_bytes(const struct rig *rig);
/* The bits in which the tuple that is expected of an output block is not the right one. */
u128 rig_wrong_bits(const struct rig *rig, size_t block);
/* Each output block that overlaps the bad one is wrong in each byte, and the others in none. */
void rig_expect_spoilt_overlap(const struct rig *rig);
/* The status tells of a block that did not arrive whole, and so cannot be checked. */
void rig_expect_torn(struct rig *rig, size_t block);

/*
 * ib_check_sig_mr() if @whole or on the software path, and otherwise the same
 * from ib_check_mr_status(). Needs no process context.
 */
int ask_status(struct ib_mr *mr, bool whole, struct verdict *status);
struct verdict read_status(struct ib_mr *mr);
void expect_clean(struct ib_mr *mr);
void rig_judge_status(struct rig *rig, const struct verdict *status);

#endif /* CONFORMANCE_RIG_H */
