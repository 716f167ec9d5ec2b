// SPDX-License-Identifier: GPL-2.0
#include "format.h"

const struct format formats[FORMATS] = {
	[IB_SIG_FORMAT_NONE] = { "plain" },
	[IB_SIG_FORMAT_T10_CRC] = { "T10_CRC", CRC_16, 8, 16, 32, 0, 32 },
	[IB_SIG_FORMAT_T10_CSUM] = { "T10_CSUM", SUM_16, 8, 16, 32, 0, 32 },
	[IB_SIG_FORMAT_T10_XOR] = { "T10_XOR", XOR_16, 8, 16, 32, 0, 32 },
	[IB_SIG_FORMAT_NVME_32] = { "NVME_32", CRC_32C, 16, 32, 80, 16, 64 },
	[IB_SIG_FORMAT_NVME_64] = { "NVME_64", CRC_64, 16, 64, 48, 0, 48 },
	[IB_SIG_FORMAT_CRC32] = { "CRC32", CRC_32, 4, 32 },
	[IB_SIG_FORMAT_CRC32C] = { "CRC32C", CRC_32C, 4, 32 },
	[IB_SIG_FORMAT_CRC64] = { "CRC64", CRC_64, 8, 64 },
};

const u32 block_sizes[BLOCK_SIZES] = { 512, 520, 4048, 4096, 4160 };

unsigned int field_width(const struct ib_sig_domain_ex *domain, int field)
{
	const struct format *format = &formats[domain->format];

	if (field == IB_SIG_FIELD_GUARD)
		return format->guard_bits;
	if (!format->tag_bits)
		return 0;
	if (field == IB_SIG_FIELD_APP_TAG)
		return 16;
	if (field == IB_SIG_FIELD_STORAGE_TAG)
		return domain->storage_tag_bits;
	return format->tag_bits - domain->storage_tag_bits;
}

static unsigned int field_shift(const struct ib_sig_domain_ex *domain, int field)
{
	unsigned int shift = 0;

	while (++field < FIELDS)
		shift += field_width(domain, field);
	return shift;
}

static u64 cut_to_width(const struct ib_sig_domain_ex *domain, int field, u64 value)
{
	return value & (((u128)1 << field_width(domain, field)) - 1);
}

u128 to_field(const struct ib_sig_domain_ex *domain, int field, u64 value)
{
	return (u128)cut_to_width(domain, field, value) << field_shift(domain, field);
}

u64 from_field(const struct ib_sig_domain_ex *domain, int field, u128 tuple)
{
	return cut_to_width(domain, field, tuple >> field_shift(domain, field));
}

u128 field_bits(const struct ib_sig_domain_ex *domain, int field)
{
	return to_field(domain, field, U64_MAX);
}

u128 tuple_bits(const struct ib_sig_domain_ex *domain)
{
	size_t spare = sizeof(u128) - tuple_size(domain);

	return has_tuples(domain) ? ~(u128)0 >> spare * BITS_PER_BYTE : 0;
}

bool same_shape(const struct ib_sig_domain_ex *a, const struct ib_sig_domain_ex *b)
{
	return formats[a->format].guard_bits == formats[b->format].guard_bits &&
	       formats[a->format].tag_bits == formats[b->format].tag_bits;
}

static struct ib_sig_domain_ex widen_domain(const struct ib_sig_domain *domain, u8 check_mask)
{
	const struct ib_t10_dif_domain *dif = &domain->sig.dif;
	u64 checked = 0;

	if (domain->sig_type == IB_SIG_TYPE_NONE)
		return (struct ib_sig_domain_ex){};
	for (int byte = 0; byte < TUPLE_SIZE; byte++)
		if (check_mask & BIT(byte))
			checked |= 0xffULL << (byte * BITS_PER_BYTE);

	return (struct ib_sig_domain_ex){
		.format = dif->bg_type == IB_T10DIF_CRC ? IB_SIG_FORMAT_T10_CRC :
							  IB_SIG_FORMAT_T10_CSUM,
		.flags = (dif->ref_remap ? IB_SIG_REF_REMAP : 0) |
			 (dif->app_escape ? IB_SIG_APP_ESCAPE : 0) |
			 (dif->ref_escape ? IB_SIG_REF_ESCAPE : 0) |
			 (dif->bg ? IB_SIG_INVERT_SEED : 0),
		.block_size = dif->pi_interval,
		.app_tag = dif->app_tag,
		.ref_tag = dif->ref_tag,
		.check.guard = FIELD_GET(GUARD_BITS, checked),
		.check.app_tag = FIELD_GET(APP_TAG_BITS, checked) & dif->apptag_check_mask,
		.check.ref_tag = FIELD_GET(REF_TAG_BITS, checked),
	};
}

struct ib_sig_attrs_ex widen(const struct ib_sig_attrs *attrs)
{
	return (struct ib_sig_attrs_ex){
		.mem = widen_domain(&attrs->mem, attrs->check_mask),
		.wire = widen_domain(&attrs->wire, attrs->check_mask),
	};
}
