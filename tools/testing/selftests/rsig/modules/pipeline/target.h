/* SPDX-License-Identifier: GPL-2.0 */
/* A storage target in a thread of its own, and what it shares with its host. */
#ifndef PIPELINE_TARGET_H
#define PIPELINE_TARGET_H

#include "transfer.h"

enum method {
	/* Waits for the transfer, checks the MR, and then responds. */
	WAITING,
	PIPELINED,
	/* Posts as if pipelined, on an ordinary QP. It is wrong, and a test must notice. */
	UNGUARDED,
};

struct command {
	u64	address;
	u32	rkey;
	u32	id;
};

struct response {
	u32	id;
	bool	good;
};

/**
 * struct record - all about one I/O
 * @image: Its blocks.
 * @is_read: They go to the host.
 * @damage: What their sender does to one of them first.
 * @block: Which one.
 * @found_bad: The target's MR has reported a bad block.
 * @arrived_wrong: The receiver's memory differs from @image.
 * @good_responses: As the host has received them.
 * @bad_responses: Likewise.
 */
struct record {
	const struct image	*image;
	bool			is_read;
	enum damage		damage;
	u32			block;
	bool			found_bad;
	bool			arrived_wrong;
	u32			good_responses;
	u32			bad_responses;
};

/**
 * struct plan - a load
 * @method: How the target responds.
 * @mr_flags: Further flags of its MRs.
 * @depth: The commands in flight.
 * @ios: The commands in all.
 * @fixed_image: If set, all memory keeps this, and nobody fills or compares it.
 * @records: One for each I/O, by its ID.
 */
struct plan {
	enum method		method;
	u32			mr_flags;
	u32			depth;
	u32			ios;
	const struct image	*fixed_image;
	struct record		*records;
};

struct target_counts {
	u32	completions;
	u32	wakeups;
	u32	stops;
	u32	needless_stops;
};

struct target;

/* Also returns the connection, whose far end is the host's. */
struct target *new_target(const struct plan *plan, struct pair **pair);
/* Waits until the host has acknowledged every response. */
struct target_counts finish_target(struct target *target);

#endif /* PIPELINE_TARGET_H */
