/* SPDX-License-Identifier: GPL-2.0 */
/* Just enough NVMe over RDMA for one command at a time. What fails ends the program. */
#ifndef FABRICS_H
#define FABRICS_H

#include <stdbool.h>
#include <linux/types.h>
#include <rdma/rdma_cma.h>

#define NSID	1

struct command {
	__u8 opcode, flags;
	__le16 id;
	/* In a fabrics command, its type. */
	__le32 nsid;
	__le64 unused[2];
	/* The data, as the target's RDMA names it. */
	__le64 address;
	__u8 length[3], key[4], sgl_type;
	__le32 dword10, dword11, dword12, dword13, dword14, dword15;
};

struct response {
	__le32 result, unused[2];
	__le16 id, status;
};

struct queue {
	struct rdma_cm_id *id;
	/* Registers the rest. */
	struct ibv_mr *mr;
	struct response response;
	__u8 data[4096];
};

struct controller {
	struct queue admin, io;
	/* Of the namespace, which has type 1 PI. */
	unsigned int block_size;
};

void connect_controller(struct controller *controller, const char *address, const char *nqn);
void set_data(struct command *command, __u64 address, __u32 length, __u32 key);
/* Returns the NVMe status. With @invalidate, the target revokes the data's key as it responds. */
unsigned int execute(struct queue *queue, struct command *command, bool invalidate);

#endif
