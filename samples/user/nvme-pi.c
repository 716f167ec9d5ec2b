// SPDX-License-Identifier: GPL-2.0
/*
 * Writes or reads protected blocks on the kernel's NVMe-oF target, as an ordinary user.
 *
 *	sudo rsig-disk up nvme --backing file
 *	./nvme-pi 192.0.2.1 nqn.2026-01.invalid.rsig:disk write 100 8 in.bin
 *	./nvme-pi 192.0.2.1 nqn.2026-01.invalid.rsig:disk read 100 8 out.bin
 *
 * The buffer holds only data. The target reaches it through a signature key, which adds a tuple
 * to each block that leaves, and checks and strips the tuple of each block that arrives.
 */

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <infiniband/rsigdv.h>

#include "fabrics.h"

#define TUPLE_SIZE	8
#define MAX_BLOCKS	128
#define TIME_LIMIT	60

enum {
	OPCODE_WRITE	= 1,
	OPCODE_READ	= 2,
	/* Asks the target to check the reference tag, the application tag and the guard. */
	CHECK_ALL	= 7 << 26,
};

struct io {
	bool is_write;
	uint64_t lba;
	uint32_t blocks, block_size;
	uint16_t app_tag;
	struct ibv_mr *data;
};

/* This is a work request, so it runs before the command that is posted after it. */
static void configure_key(struct ibv_qp *base, struct rsigdv_mkey *key, const struct io *io)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(base);
	struct rsigdv_qp_ex *dv = rsigdv_qp_ex_from_ibv_qp_ex(qp);
	struct ibv_sge data = { (uintptr_t)io->data->addr, io->data->length, io->data->lkey };
	/* Type 1: the reference tag is the LBA, and a block that was never written is exempt. */
	struct rsigdv_sig_t10dif dif = {
		.bg_type = RSIGDV_SIG_T10DIF_CRC,
		.app_tag = io->app_tag,
		.ref_tag = io->lba,
		.flags = RSIGDV_SIG_T10DIF_FLAG_REF_REMAP | RSIGDV_SIG_T10DIF_FLAG_APP_ESCAPE,
	};
	struct rsigdv_sig_block_domain wire = {
		.sig_type = RSIGDV_SIG_TYPE_T10DIF,
		.sig.dif = &dif,
		.block_size = io->block_size == 512 ? RSIGDV_BLOCK_SIZE_512 :
						      RSIGDV_BLOCK_SIZE_4096,
	};
	struct rsigdv_sig_block_attr signature = {
		.mem = NULL,
		.wire = &wire,
		.check_mask = RSIGDV_SIG_MASK_T10DIF_GUARD | RSIGDV_SIG_MASK_T10DIF_APPTAG |
			      RSIGDV_SIG_MASK_T10DIF_REFTAG,
	};

	ibv_wr_start(qp);
	qp->wr_flags = 0;
	rsigdv_wr_mkey_configure(dv, key, 3, NULL);
	rsigdv_wr_set_mkey_access_flags(dv, io->is_write ? IBV_ACCESS_REMOTE_READ :
							   IBV_ACCESS_REMOTE_WRITE);
	rsigdv_wr_set_mkey_layout_list(dv, 1, &data);
	rsigdv_wr_set_mkey_sig_block(dv, &signature);
	errno = ibv_wr_complete(qp);
	if (errno)
		err(1, "cannot configure the key");
}

/* A bad block fails no work request, and the target cannot know of it. Only the key does. */
static void check_key(struct rsigdv_mkey *key, const struct io *io)
{
	static const char * const fields[] = {
		[RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD] = "guard",
		[RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG] = "application tag",
		[RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG] = "reference tag",
	};
	struct rsigdv_mkey_err error;

	errno = rsigdv_mkey_check(key, &error);
	if (errno)
		err(1, "cannot check the key");
	if (error.err_type != RSIGDV_MKEY_NO_ERR)
		errx(1, "bad %s at LBA %" PRIu64 ": expected %#" PRIx64 ", actual %#" PRIx64,
		     fields[error.err_type],
		     io->lba + error.err.sig.offset / (io->block_size + TUPLE_SIZE),
		     error.err.sig.expected_value, error.err.sig.actual_value);
}

static void transfer(struct queue *queue, const struct io *io)
{
	struct rsigdv_mkey_init_attr attr = {
		.pd = queue->id->pd,
		.create_flags = RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE |
				RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE,
		.max_entries = 1,
	};
	struct command command = {
		.opcode = io->is_write ? OPCODE_WRITE : OPCODE_READ,
		.nsid = htole32(NSID),
		.dword10 = htole32(io->lba),
		.dword11 = htole32(io->lba >> 32),
		.dword12 = htole32(CHECK_ALL | (io->blocks - 1)),
		/* The first reference tag; the application tag, and the bits of it to check. */
		.dword14 = htole32(io->lba),
		.dword15 = htole32(io->app_tag | 0xffffU << 16),
	};
	struct rsigdv_mkey *key = rsigdv_create_mkey(&attr);
	unsigned int status;

	if (!key)
		err(1, "cannot create a signature key");
	configure_key(queue->id->qp, key, io);

	/* A key's addresses start at 0, and count the bytes on the wire. */
	set_data(&command, 0, io->blocks * (io->block_size + TUPLE_SIZE), key->rkey);
	status = execute(queue, &command, true);
	check_key(key, io);
	/* 0x282, 0x283 and 0x284 are a bad guard, application tag and reference tag. */
	if (status)
		errx(1, "the target answers with NVMe status %#x", status);
	rsigdv_destroy_mkey(key);
}

static uint64_t parse_number(const char *text, uint64_t least, uint64_t most)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (end == text || *end || value < least || value > most)
		errx(2, "'%s' is not a number from %" PRIu64 " to %" PRIu64, text, least, most);
	return value;
}

static void copy_file(const char *path, const struct io *io)
{
	FILE *file = fopen(path, io->is_write ? "r" : "w");
	size_t blocks;

	if (!file)
		err(1, "%s", path);
	if (io->is_write)
		blocks = fread(io->data->addr, io->block_size, io->blocks, file);
	else
		blocks = fwrite(io->data->addr, io->block_size, io->blocks, file);
	if (fclose(file) || blocks != io->blocks)
		errx(1, "%s: cannot copy %u blocks", path, io->blocks);
}

int main(int argc, char **argv)
{
	static char buffer[MAX_BLOCKS * 4096];
	static struct controller controller;
	struct io io;

	if (argc < 7 || argc > 8 || (strcmp(argv[3], "write") && strcmp(argv[3], "read")))
		errx(2, "usage: ADDRESS NQN write|read LBA BLOCKS FILE [APPLICATION_TAG]");
	io.is_write = !strcmp(argv[3], "write");
	io.lba = parse_number(argv[4], 0, INT64_MAX);
	io.blocks = parse_number(argv[5], 1, MAX_BLOCKS);
	io.app_tag = argc > 7 ? parse_number(argv[7], 0, 0xfffe) : 0;
	alarm(TIME_LIMIT);

	connect_controller(&controller, argv[1], argv[2]);
	io.block_size = controller.block_size;
	if (io.block_size != 512 && io.block_size != 4096)
		errx(1, "blocks of %u bytes are not supported", io.block_size);
	io.data = ibv_reg_mr(controller.io.id->pd, buffer, io.blocks * io.block_size,
			     IBV_ACCESS_LOCAL_WRITE);
	if (!io.data)
		err(1, "cannot register memory");

	if (io.is_write)
		copy_file(argv[6], &io);
	transfer(&controller.io, &io);
	if (!io.is_write)
		copy_file(argv[6], &io);
	/* The kernel disconnects, and frees the rest. */
	return 0;
}
