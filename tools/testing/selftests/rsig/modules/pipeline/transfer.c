// SPDX-License-Identifier: GPL-2.0
#include <linux/crc-t10dif.h>

#include "transfer.h"

#define APP_TAG		0x7e57
/* Not the injector's bit, so that two flips never undo each other. */
#define FLIPPED_BIT	0x10

struct image *new_image(u32 blocks)
{
	struct image *image = case_zalloc(sizeof(*image));

	image->blocks = blocks;
	image->ref_tag = random_below(U32_MAX);
	image->data = case_zalloc(blocks * BLOCK_BYTES);
	image->tuples = case_zalloc(blocks * TUPLE_BYTES);
	image->wire = case_zalloc(blocks * WIRE_BYTES);
	fill_random(image->data, blocks * BLOCK_BYTES);
	for (u32 i = 0; i < blocks; i++) {
		const u8 *data = image->data + i * BLOCK_BYTES;

		image->tuples[i] = (struct t10_pi_tuple){
			.guard_tag = cpu_to_be16(crc_t10dif(data, BLOCK_BYTES)),
			.app_tag = cpu_to_be16(APP_TAG),
			.ref_tag = cpu_to_be32(image->ref_tag + i),
		};
		memcpy(image->wire + i * WIRE_BYTES, data, BLOCK_BYTES);
		memcpy(image->wire + i * WIRE_BYTES + BLOCK_BYTES, &image->tuples[i], TUPLE_BYTES);
	}
	return image;
}

static void destroy_mr(void *mr)
{
	WARN_ON(ib_destroy_mr(mr));
}

static void open_list(struct scatterlist *list, struct ib_pd *pd, u32 length)
{
	sg_init_table(list, 1);
	buffer_entry(new_poisoned_buffer(pd, length), list, 0, length);
}

void open_transfer(struct transfer *transfer, struct ib_pd *pd, u32 blocks, u32 mr_flags)
{
	struct ib_mr_init_attr attr = {
		.max_reg_descriptors = 1,
		.flags = IB_MR_SIGNATURE_EN | mr_flags,
		.max_wire_length = blocks * WIRE_BYTES,
	};

	open_list(&transfer->data, pd, blocks * BLOCK_BYTES);
	open_list(&transfer->tuples, pd, blocks * TUPLE_BYTES);
	transfer->mr = ib_create_mr(pd, &attr);
	check_ok(PTR_ERR_OR_ZERO(transfer->mr));
	defer(FREE_RESOURCES, destroy_mr, transfer->mr);
}

static void damage_block(u8 *data, u8 *tuple, enum damage damage)
{
	u8 *places[DAMAGES] = {
		[IN_DATA] = data + BLOCK_BYTES / 2,
		[IN_GUARD] = tuple + offsetof(struct t10_pi_tuple, guard_tag),
		[IN_APP_TAG] = tuple + offsetof(struct t10_pi_tuple, app_tag),
		[IN_REF_TAG] = tuple + offsetof(struct t10_pi_tuple, ref_tag),
	};

	if (places[damage])
		*places[damage] ^= FLIPPED_BIT;
}

void damage_wire(u8 *wire, u32 block, enum damage damage)
{
	u8 *data = wire + block * WIRE_BYTES;

	damage_block(data, data + BLOCK_BYTES, damage);
}

void transfer_damage(struct transfer *transfer, u32 block, enum damage damage)
{
	damage_block(sg_virt(&transfer->data) + block * BLOCK_BYTES,
		     sg_virt(&transfer->tuples) + block * TUPLE_BYTES, damage);
}

void transfer_fill(struct transfer *transfer, const struct image *image)
{
	memcpy(sg_virt(&transfer->data), image->data, transfer->data.length);
	memcpy(sg_virt(&transfer->tuples), image->tuples, transfer->tuples.length);
}

void transfer_poison(struct transfer *transfer)
{
	memset(sg_virt(&transfer->data), POISON, transfer->data.length);
	memset(sg_virt(&transfer->tuples), POISON, transfer->tuples.length);
}

bool transfer_holds(struct transfer *transfer, const struct image *image)
{
	return !memcmp(sg_virt(&transfer->data), image->data, transfer->data.length) &&
	       !memcmp(sg_virt(&transfer->tuples), image->tuples, transfer->tuples.length);
}

int transfer_prepare(struct transfer *transfer, enum ib_wr_opcode opcode, u32 ref_tag,
		     u64 address, u32 rkey, u64 id)
{
	const struct ib_sig_domain domain = {
		.sig_type = IB_SIG_TYPE_T10_DIF,
		.sig.dif = {
			.bg_type = IB_T10DIF_CRC,
			.pi_interval = BLOCK_BYTES,
			.app_tag = APP_TAG,
			.apptag_check_mask = U16_MAX,
			.ref_tag = ref_tag,
			.ref_remap = true,
		},
	};
	const struct ib_sig_attrs attrs = { .check_mask = U8_MAX, .mem = domain, .wire = domain };
	struct ib_sig_handover_wr *handover = &transfer->handover;
	int err;

	transfer->invalidation = (struct ib_send_wr){
		.next = &handover->reg.wr,
		.wr_id = id,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = transfer->mr->rkey,
	};
	err = ib_prep_sig_handover(handover, transfer->mr, &attrs, &transfer->data, 1,
				   &transfer->tuples, 1,
				   opcode == IB_WR_RDMA_READ ? FULL_ACCESS | IB_SIG_INCOMING : 0);
	if (err)
		return err;
	handover->reg.wr.wr_id = id;
	handover->reg.wr.next = &transfer->rdma.wr;

	transfer->sge = (struct ib_sge){ handover->iova, handover->wire_length, handover->reg.key };
	transfer->rdma = request(opcode, &transfer->sge, address, rkey);
	transfer->rdma.wr.wr_id = id;
	transfer->rdma.wr.send_flags = 0;

	transfer->first = transfer->registered ? &transfer->invalidation : &handover->reg.wr;
	transfer->registered = true;
	return 0;
}
