// SPDX-License-Identifier: GPL-2.0
/* Holds the reference to known answers. No device takes part. */
#include "groups.h"
#include "reference.h"
#include "scenario.h"

static void reference_has_the_check_values(const void *unused)
{
	/* Of "123456789". The CRCs' are the catalogued ones. */
	static const u64 values[] = {
		[CRC_16] = 0xd0db, [SUM_16] = 0xf62a, [XOR_16] = 0x3908,
		[CRC_32] = 0xcbf43926, [CRC_32C] = 0xe3069283, [CRC_64] = 0xae8b14860a799888,
	};

	for (int format = 1; format < FORMATS; format++) {
		struct ib_sig_domain_ex domain = { .format = format };

		doing("%s", formats[format].name);
		check_equal(reference_guard(&domain, "1234", 4, "56789", 5),
			    values[formats[format].algorithm]);
	}
}

static void reference_lays_tuples_out(const void *unused)
{
	static const struct {
		struct ib_sig_domain_ex	domain;
		u8			bytes[16];
	} tuples[] = {
		{ { IB_SIG_FORMAT_T10_CRC, .storage_tag_bits = 12 },
		  { 0, 0, 0x12, 0x34, 0x21, 0x16, 0xe7, 0xf0 } },
		{ { IB_SIG_FORMAT_NVME_32, .storage_tag_bits = 20 },
		  { 0x98, 0xf9, 0x41, 0x89, 0x12, 0x34, 0x43, 0x21,
		    0x11, 0x92, 0xa3, 0xb4, 0xc5, 0xd6, 0xe7, 0xf0 } },
		{ { IB_SIG_FORMAT_NVME_64, .storage_tag_bits = 12 },
		  { 0x64, 0x82, 0xd3, 0x67, 0xeb, 0x22, 0xb6, 0x4e,
		    0x12, 0x34, 0x21, 0x14, 0xc5, 0xd6, 0xe7, 0xf0 } },
		{ { IB_SIG_FORMAT_CRC32C }, { 0x98, 0xf9, 0x41, 0x89 } },
	};
	struct payload block = { case_zalloc(4096), 0, 4096 };
	struct protection protection = { .tuples = case_zalloc(sizeof(u128)) };

	for (int i = 0; i < ARRAY_SIZE(tuples); i++) {
		u8 got[16] = {};

		protection.domain = tuples[i].domain;
		protection.domain.block_size = block.length;
		protection.domain.app_tag = SOME_APP_TAG;
		protection.domain.storage_tag = WIDE_STORAGE_TAG;
		protection.domain.ref_tag = WIDE_LBA;
		reference_protect(&block, &protection);
		put_metadata(got, &protection, 0);
		doing("%s", formats[protection.domain.format].name);
		check_bytes("the tuple", got, tuples[i].bytes, sizeof(got));
	}
}

void known_answer_cases(void)
{
	run_case(reference_has_the_check_values, NULL, "the reference has the check values");
	run_case(reference_lays_tuples_out, NULL, "the reference lays tuples out");
}
