/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the two ends say to each other. As in storage protocols, the client sends a request with
 * a key, and the server moves the blocks by RDMA and replies.
 */
#ifndef PING_PROTOCOL_H
#define PING_PROTOCOL_H

#include <linux/types.h>

#define MAGIC		"rsigping"
#define VERSION		1

#define BLOCK_SIZE	4096
#define TUPLE_SIZE	8
#define WIRE_BLOCK_SIZE	(BLOCK_SIZE + TUPLE_SIZE)
#define APP_TAG		0x7273

/* Requests under way, and the blocks in each. */
#define SLOTS		4
#define SLOT_BLOCKS	64
#define PROOF_BLOCKS	8
#define BAD_BLOCK	5

/* The largest path MTU. */
#define SCRATCH_SIZE	4096

/* The most for -t and -w. */
#define MAX_SECONDS	60

enum refusal {
	REFUSAL_NONE,
	REFUSAL_VERSION,
	REFUSAL_BUSY,
	REFUSAL_MTU,
	REFUSAL_MEMLOCK,
	REFUSAL_OTHER,
};

/* The private data of a request, reply or rejection. No version moves the first two fields. */
struct hello {
	char magic[sizeof(MAGIC) - 1];
	__u8 version;
	__u8 refusal;
	__u8 has_signatures;
	__u8 reserved;
	/* The client's is the path's, and the server's its port's. */
	__be32 mtu;
	__be32 timeout_ms;
	/* Of SCRATCH_SIZE plain bytes at address 0. */
	__be32 scratch_key;
	char device[32];
};

enum operation {
	OP_ECHO,
	OP_TO_SERVER,
	OP_FROM_SERVER,
};

enum content {
	/* SLOT_BLOCKS, whose tuples the sending device makes. */
	CONTENT_BULK,
	/* PROOF_BLOCKS, whose tuples the sending program makes; then with BAD_BLOCK damaged. */
	CONTENT_INTACT,
	CONTENT_BAD_GUARD,
	CONTENT_BAD_APPTAG,
	CONTENT_BAD_REFTAG,
};

/* What the receiver of blocks has found. */
struct verdict {
	__u8 error;		/* enum rsigdv_mkey_err_type */
	__u8 data_differs;
	__u8 reserved[2];
	__be32 offset;
};

/* A request, or its reply. */
struct message {
	__u8 operation;
	__u8 content;
	__u8 slot;
	__u8 reserved;
	__be32 lba;
	__be32 key;
	struct verdict verdict;
};

#endif
