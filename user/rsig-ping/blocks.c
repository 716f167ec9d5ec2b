// SPDX-License-Identifier: GPL-2.0
/* The blocks of a request: making them, their key at either end, and judging what has arrived. */

#include <endian.h>
#include <string.h>

#include "ping.h"

#define T10_POLYNOMIAL	0x8bb7
#define ALL_FIELDS	(RSIGDV_SIG_MASK_T10DIF_GUARD | RSIGDV_SIG_MASK_T10DIF_APPTAG | \
			 RSIGDV_SIG_MASK_T10DIF_REFTAG)

struct tuple {
	__be16 guard, app_tag;
	__be32 ref_tag;
};

/* Our own, so that two devices cannot agree on a wrong guard. */
static uint16_t crc16(const __u8 *block)
{
	uint16_t crc = 0;

	for (int i = 0; i < BLOCK_SIZE; i++) {
		crc ^= block[i] << 8;
		for (int bit = 0; bit < 8; bit++)
			crc = (crc << 1) ^ (crc >> 15) * T10_POLYNOMIAL;
	}
	return crc;
}

static void fill_block(__u8 *block, uint32_t lba)
{
	for (int i = 0; i < BLOCK_SIZE; i++) {
		lba = lba * 1664525 + 1013904223;
		block[i] = lba >> 24;
	}
}

static void make_proof(struct memory *memory, const struct message *request)
{
	for (int i = 0; i < PROOF_BLOCKS; i++) {
		enum content damage = i == BAD_BLOCK ? request->content : CONTENT_INTACT;
		__u8 *block = memory->blocks[request->slot][i];
		uint32_t lba = be32toh(request->lba) + i;
		struct tuple tuple;

		fill_block(block, lba);
		tuple.guard = htobe16(crc16(block));
		tuple.app_tag = htobe16(APP_TAG ^ (damage == CONTENT_BAD_APPTAG));
		tuple.ref_tag = htobe32(lba ^ (damage == CONTENT_BAD_REFTAG));
		block[BLOCK_SIZE / 2] ^= damage == CONTENT_BAD_GUARD;
		memcpy(memory->tuples[request->slot][i], &tuple, TUPLE_SIZE);
	}
}

static bool is_intact(const struct memory *memory, const struct message *request)
{
	__u8 wanted[BLOCK_SIZE];

	for (int i = 0; i < PROOF_BLOCKS; i++) {
		fill_block(wanted, be32toh(request->lba) + i);
		if (memcmp(memory->blocks[request->slot][i], wanted, BLOCK_SIZE))
			return false;
	}
	return true;
}

static uint32_t block_count(const struct message *request)
{
	return request->content == CONTENT_BULK ? SLOT_BLOCKS : PROOF_BLOCKS;
}

uint32_t wire_length(const struct message *request)
{
	return block_count(request) * WIRE_BLOCK_SIZE;
}

/* With @own_tuples, those in memory pass unchecked, so that only the receiver can object. */
static int configure_key(struct conn *conn, const struct message *request, uint32_t access,
			 bool own_tuples)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(conn->id->qp);
	struct rsigdv_qp_ex *dv = rsigdv_qp_ex_from_ibv_qp_ex(qp);
	struct rsigdv_sig_t10dif dif = {
		.bg_type = RSIGDV_SIG_T10DIF_CRC,
		.app_tag = APP_TAG,
		.ref_tag = be32toh(request->lba),
		.flags = RSIGDV_SIG_T10DIF_FLAG_REF_REMAP,
	};
	struct rsigdv_sig_block_domain domain = {
		.sig_type = RSIGDV_SIG_TYPE_T10DIF,
		.sig.dif = &dif,
		.block_size = RSIGDV_BLOCK_SIZE_4096,
	};
	struct rsigdv_sig_block_attr signature = {
		.mem = own_tuples ? &domain : NULL,
		.wire = &domain,
		.check_mask = own_tuples ? 0 : ALL_FIELDS,
	};
	uint32_t slot = request->slot, count = block_count(request), lkey = conn->mr->lkey;
	struct ibv_sge data = { (uintptr_t)conn->memory->blocks[slot], count * BLOCK_SIZE, lkey };
	struct ibv_sge pi = { (uintptr_t)conn->memory->tuples[slot], count * TUPLE_SIZE, lkey };

	ibv_wr_start(qp);
	qp->wr_flags = 0;
	rsigdv_wr_mkey_configure(dv, conn->keys[slot], 3, NULL);
	rsigdv_wr_set_mkey_access_flags(dv, access);
	rsigdv_wr_set_mkey_layout_separate(dv, 1, &data, own_tuples, &pi);
	rsigdv_wr_set_mkey_sig_block(dv, &signature);
	return -ibv_wr_complete(qp);
}

/* Prepares the slot's key at the sender. */
int offer_blocks(struct conn *conn, const struct message *request, uint32_t access)
{
	bool is_proof = request->content != CONTENT_BULK;

	if (is_proof)
		make_proof(conn->memory, request);
	return configure_key(conn, request, access, is_proof);
}

/* Prepares the slot's key at the receiver. */
int expect_blocks(struct conn *conn, const struct message *request, uint32_t access)
{
	return configure_key(conn, request, access, false);
}

int judge_blocks(struct conn *conn, const struct message *request, struct verdict *verdict)
{
	struct rsigdv_mkey_err error = {};
	int err = rsigdv_mkey_check(conn->keys[request->slot], &error);

	*verdict = (struct verdict){
		.error = error.err_type,
		.data_differs = request->content == CONTENT_INTACT &&
				!is_intact(conn->memory, request),
		.offset = htobe32(error.err.sig.offset),
	};
	return -err;
}
