/* SPDX-License-Identifier: GPL-2.0 */
/* The device's ABI without librsigdv, which would refuse or mend bad input. */
#ifndef RAW_H
#define RAW_H

#include <rdma/rsig-abi.h>

#include "ends.h"

#define BLOCK		512
#define WIRE_BLOCK	(BLOCK + 8)
#define KEY_RIGHTS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

/* Requests, one behind another. */
struct batch {
	size_t size;
	uint32_t count;
	/* Optional, for sends. */
	uint32_t flags;
	const struct ibv_ah *ah;
	/* What the last post has reported. */
	uint32_t queued;

	uint64_t words[2048];
};

/* Returns @size zeroed bytes. */
void *append(struct batch *batch, size_t size);
/* Its wr_id is its place in the batch. */
struct rsig_ib_send *append_send(struct batch *batch, enum rsig_ib_opcode opcode);
void append_sge(struct batch *batch, struct rsig_ib_send *send, struct ibv_sge sge);
struct rsig_ib_send *append_rdma(struct batch *batch, enum rsig_ib_opcode opcode,
				 struct ibv_sge local, uint32_t rkey, uint64_t remote_addr);
/* Memory is plain, and the wire has tuples. The domains are the batch's last bytes. */
struct rsig_ib_send *append_configure(struct batch *batch, uint32_t key, uint32_t access,
				      struct ibv_sge data);
/* The same with a struct rsig_ib_signature, which it returns. The wire has a tuple of 16 bytes. */
struct rsig_ib_signature *append_configure_ex(struct batch *batch, uint32_t key, uint32_t access,
					      struct ibv_sge data);

struct raw_attr {
	uint16_t id;
	uint16_t len;
	uint64_t data;
};

/* These return 0 or an errno value. */
int raw_method(struct ibv_context *context, uint16_t object, uint16_t method,
	       const struct raw_attr *attrs, size_t count);
int raw_post(struct ibv_context *context, uint16_t object, uint16_t method, uint32_t handle,
	     const void *requests, struct batch *batch);
int post_batch(struct ibv_qp *qp, struct batch *batch);
int post_configure(struct ibv_qp *qp, uint32_t key, uint32_t access, struct ibv_sge data);
/* One of the core's commands. @in and @out end with any driver data. */
int raw_command(struct ibv_context *context, uint32_t command, void *in, size_t in_size,
		void *out, size_t out_size);

/* @cq is good for creating QPs and counters, and for arming. */
struct raw_cq {
	struct ibv_cq cq;
	struct rsig_ib_ring *ring;
	size_t size;
};

int try_raw_cq(struct ibv_context *context, uint32_t cqe, struct rsig_ib_cq ring,
	       struct ibv_cq *cq);
struct raw_cq *add_raw_cq(struct ibv_context *context, uint32_t entries);

static inline uint32_t produced(const struct raw_cq *cq)
{
	return __atomic_load_n(&cq->ring->producer, __ATOMIC_ACQUIRE);
}

#endif /* RAW_H */
