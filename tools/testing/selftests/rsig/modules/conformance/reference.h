/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a signature device must do, worked out on whole buffers with the kernel's
 * own CRC and checksum. A tuple is its eight bytes read as a big-endian number.
 */
#ifndef CONFORMANCE_REFERENCE_H
#define CONFORMANCE_REFERENCE_H

#include <linux/bitfield.h>
#include <rdma/ib_verbs.h>

#define TUPLE_SIZE	8
#define GUARD_BITS	GENMASK_ULL(63, 48)
#define APP_TAG_BITS	GENMASK_ULL(47, 32)
#define REF_TAG_BITS	GENMASK_ULL(31, 0)

/* The data of a whole registration, of which the part from @start on moves. */
struct payload {
	u8	*data;
	size_t	start;
	size_t	length;
};

/* The payload in one domain. Without protection, @dif is NULL. */
struct protection {
	const struct ib_t10_dif_domain	*dif;
	u64				*tuples;
};

struct verdict {
	bool			bad;
	size_t			block;
	struct ib_sig_err	error;
};

/* All blocks so far, for comparing with a device's counters. */
struct tally {
	u32	checked;
	u32	generated;
	u32	errors[IB_SIG_BAD_APPTAG + 1];
};

extern struct tally tally;

/* The right tuple for @block. */
u64 reference_tuple(const struct payload *payload, const struct ib_t10_dif_domain *dif,
		    size_t block);
void reference_protect(const struct payload *payload, const struct protection *domain);
/* Finds the first bad block. The error has no key. */
struct verdict reference_check(const struct payload *payload, const struct protection *in,
			       u8 check_mask);
/* Fills the tuples of @out, as if no block were bad. */
void reference_convert(const struct payload *payload, const struct protection *in,
		       const struct protection *out);
/* Whether @block of @out overlaps a bad block, and its tuple is not copied whole. */
bool reference_spoils(const struct payload *payload, const struct protection *in,
		      const struct protection *out, u8 check_mask, size_t block);
/* Gives each such block the tuple that rsig gives it. */
void reference_spoil(const struct payload *payload, const struct protection *in,
		     const struct protection *out, u8 check_mask);

/* The length of @length bytes of data with their tuples. */
size_t woven_length(const struct protection *domain, size_t length);
/* Writes each block followed by its tuple. */
void weave(u8 *to, const struct payload *payload, const struct protection *domain);

#endif /* CONFORMANCE_REFERENCE_H */
