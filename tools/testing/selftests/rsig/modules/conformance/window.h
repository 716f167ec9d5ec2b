/* SPDX-License-Identifier: GPL-2.0 */
/* An MR that is a window into a larger buffer, so a missing check shows as changed bytes. */
#ifndef CONFORMANCE_WINDOW_H
#define CONFORMANCE_WINDOW_H

#include "buffer.h"

#define WINDOW_START	(PAGE_SIZE + 512)
#define WINDOW_BUFFER	(WINDOW_START + SZ_16K)
#define WINDOW_BLOCKS	16

/* A signature MR is shorter or longer on the wire, so ib_mr.length is the wrong bound. */
enum window_kind { PLAIN_MR, TUPLES_IN_MEMORY, TUPLES_ON_WIRE, WINDOW_KINDS };

enum fault {
	WRONG_KEY, STALE_KEY, INVALIDATED_LOCALLY, INVALIDATED_REMOTELY, DESTROYED_MR, FOREIGN_PD,
	MISSING_RIGHT, BEFORE_THE_START, PAST_THE_END, TOO_LONG, HIGH_ADDRESS, WRAPPING, FAULTS
};

extern const char *const fault_names[FAULTS];

struct window {
	enum window_kind	kind;
	/* An &enum ib_sig_direction for a signature MR, or 0. */
	int			direction;
	/* Its near end owns the MR. */
	struct pair		*pair;
	struct buffer		*buffer;
	/* What the buffer held at first. */
	const u8		*contents;
	struct region		*region;
	/* The bytes of the buffer that the MR covers. */
	u32			span;
	/* An access to all of it. */
	u64			address;
	u32			length;
	u32			key;
};

/* It allows everything, and checks no tuple. */
struct window new_window(enum window_kind kind, int direction);
/* Turns an access that has just worked into one with a single fault. */
void spoil_window(struct window *window, enum fault fault, enum ib_wr_opcode opcode);

#endif /* CONFORMANCE_WINDOW_H */
