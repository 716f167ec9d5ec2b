/* SPDX-License-Identifier: GPL-2.0 */
/* The shape of each format. A tuple is its bytes read as a big-endian number. */
#ifndef CONFORMANCE_FORMAT_H
#define CONFORMANCE_FORMAT_H

#include <linux/bitfield.h>
#include <rdma/ib_sig_format.h>

/* T10's tuple, which is all that &struct ib_sig_attrs knows. */
#define TUPLE_SIZE	8
#define GUARD_BITS	GENMASK_ULL(63, 48)
#define APP_TAG_BITS	GENMASK_ULL(47, 32)
#define REF_TAG_BITS	GENMASK_ULL(31, 0)

#define FORMATS		(IB_SIG_FORMAT_CRC64 + 1)
#define FIELDS		(IB_SIG_FIELD_REF_TAG + 1)
#define BLOCK_SIZES	5

enum algorithm { NO_GUARD, CRC_16, SUM_16, XOR_16, CRC_32, CRC_32C, CRC_64 };

struct format {
	const char	*name;
	enum algorithm	algorithm;
	u8		tuple_size;
	u8		guard_bits;
	/* Of the storage and reference tags together. Without any, there is no application tag. */
	u8		tag_bits;
	u8		min_storage_bits;
	u8		max_storage_bits;
};

extern const struct format formats[FORMATS];
/* In the order of &enum ib_sig_block_sizes. */
extern const u32 block_sizes[BLOCK_SIZES];

static inline bool has_tuples(const struct ib_sig_domain_ex *domain)
{
	return domain->format != IB_SIG_FORMAT_NONE;
}

static inline size_t tuple_size(const struct ib_sig_domain_ex *domain)
{
	return formats[domain->format].tuple_size;
}

static inline size_t meta_size(const struct ib_sig_domain_ex *domain)
{
	return has_tuples(domain) ? domain->meta_size ?: tuple_size(domain) : 0;
}

/* The metadata outside the tuple. */
static inline size_t extra_size(const struct ib_sig_domain_ex *domain)
{
	return meta_size(domain) - tuple_size(domain);
}

/* Where the tuple starts in the metadata. */
static inline size_t tuple_offset(const struct ib_sig_domain_ex *domain)
{
	return domain->flags & IB_SIG_TUPLE_FIRST ? 0 : extra_size(domain);
}

/* A field that the domain lacks has no bits, and the value 0. */
unsigned int field_width(const struct ib_sig_domain_ex *domain, int field);
u128 field_bits(const struct ib_sig_domain_ex *domain, int field);
u128 tuple_bits(const struct ib_sig_domain_ex *domain);
/* Puts @value, cut to the field's width, in its place. */
u128 to_field(const struct ib_sig_domain_ex *domain, int field, u64 value);
u64 from_field(const struct ib_sig_domain_ex *domain, int field, u128 tuple);
/* However each divides its tags. */
bool same_shape(const struct ib_sig_domain_ex *a, const struct ib_sig_domain_ex *b);

/* What @attrs mean, in the terms of the other formats. */
struct ib_sig_attrs_ex widen(const struct ib_sig_attrs *attrs);

#endif /* CONFORMANCE_FORMAT_H */
