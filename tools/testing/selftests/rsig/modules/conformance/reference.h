/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a signature device must do, worked out on whole buffers with the kernel's
 * own CRCs and checksum.
 */
#ifndef CONFORMANCE_REFERENCE_H
#define CONFORMANCE_REFERENCE_H

#include "format.h"

/* The data of a whole registration, of which the part from @start on moves. */
struct payload {
	u8	*data;
	size_t	start;
	size_t	length;
};

/* The payload in one domain. @extra holds each block's metadata outside its tuple. */
struct protection {
	struct ib_sig_domain_ex	domain;
	u128			*tuples;
	u8			*extra;
};

/* A transfer's two domains, and the bits of an output tuple that come from the input. */
struct conversion {
	const struct protection	*in;
	const struct protection	*out;
	u128			copied;
};

struct verdict {
	bool			bad;
	size_t			block;
	struct ib_sig_bad_block	error;
};

/* All blocks so far, for comparing with a device's counters. */
struct tally {
	u32	checked;
	u32	generated;
	u32	errors[FIELDS];
};

extern struct tally tally;

/* The guard of @data followed by @extra. Only the last of them may have an odd length. */
u64 reference_guard(const struct ib_sig_domain_ex *domain, const u8 *data, size_t size,
		    const u8 *extra, size_t extra_size);
/* The right tuple for @block. */
u128 reference_tuple(const struct payload *payload, const struct protection *protection,
		     size_t block);
void reference_protect(const struct payload *payload, const struct protection *protection);
/* Finds the first bad block. The error has no key. */
struct verdict reference_check(const struct payload *payload, const struct protection *in);

struct conversion reference_plan(const struct ib_sig_attrs_ex *attrs, const struct protection *in,
				 const struct protection *out);
/* Fills the output's metadata, as if no block were bad. */
void reference_convert(const struct payload *payload, const struct conversion *conversion);
/* Whether an output block overlaps a bad block, and its tuple is not copied whole. */
bool reference_spoils(const struct payload *payload, const struct conversion *conversion,
		      size_t block);
/* Gives each such block the tuple that rsig gives it. */
void reference_spoil(const struct payload *payload, const struct conversion *conversion);

/* The length of @length bytes of data with their metadata. */
size_t woven_length(const struct protection *protection, size_t length);
void put_metadata(u8 *to, const struct protection *protection, size_t block);
/* Writes each block followed by its metadata. */
void weave(u8 *to, const struct payload *payload, const struct protection *protection);

#endif /* CONFORMANCE_REFERENCE_H */
