/* SPDX-License-Identifier: GPL-2.0 */
/* A context on each device, and QPs between them, by the ordinary verbs. */
#ifndef ENDS_H
#define ENDS_H

#include "test.h"

#define BUFFER_SIZE	(256 << 10)
#define DEPTH		128
#define SGES		4
#define INLINE_BYTES	512
#define QKEY		0x1234
#define GRH_SIZE	40
#define REMOTE_RIGHTS	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_RIGHTS	(REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

/* New QPs get the end's PD, CQ and SRQ, so a case may replace those. */
struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_mr *mr;
};

struct pair {
	struct ibv_qp *near, *far;
};

extern struct ibv_device *near_device, *far_device;
extern struct end near, far;

struct end open_end(struct ibv_device *device);
void open_ends(void);
void *map_pages(size_t size);
struct ibv_mr *add_mr(const struct end *end, size_t size, int access);
struct ibv_mw *add_window(const struct end *end, enum ibv_mw_type type);
struct ibv_srq *add_srq(const struct end *end, uint32_t depth);
struct rsigdv_mkey *add_key(const struct end *end);

/* Every send makes a completion. A UD QP is ready to send. */
struct ibv_qp *add_qp(const struct end *end, enum ibv_qp_type type);
/* From any state. Earlier completions stay in the CQs. */
void connect_pair(struct pair pair);
struct pair add_pair(enum ibv_qp_type type);
int move_to(struct ibv_qp *qp, enum ibv_qp_state state);
struct ibv_qp_attr attributes_of(struct ibv_qp *qp);

/* To a multicast group, from an address of its family. */
struct ibv_ah *add_ah(const struct end *end, union ibv_gid group);
union ibv_gid gid_of(const char *address);

void post(struct ibv_qp *qp, struct ibv_send_wr wr);
void post_send(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge sge);
/* To the QP's SRQ, if it has one. */
int try_receive(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge sge);
struct ibv_wc next_wc(struct ibv_cq *cq);
/* Gives a completion some time to appear. */
bool stays_empty(struct ibv_cq *cq);
void discard_completions(struct ibv_cq *cq);

/* These return the status of their request. */
int run(struct ibv_qp *qp, struct ibv_send_wr wr);
int run_rdma(struct ibv_qp *qp, enum ibv_wr_opcode opcode, struct ibv_sge local,
	     uint32_t rkey, uint64_t remote_addr);
int run_invalidation(struct ibv_qp *qp, uint32_t key);
/* It gives the window its next key, if it succeeds. */
int run_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind_info info);

/* A failure ends the connection, so this makes it anew. */
#define expect_failure(pair, call, status)	(expect_equal(call, status), connect_pair(pair))

/* Moves a message across, and checks it. */
void expect_working(struct pair pair);

/* These skip the events of ports and GIDs. */
bool has_event(struct ibv_context *context, struct ibv_async_event *event, int milliseconds);
struct ibv_async_event next_event(struct ibv_context *context);

void fill(void *bytes, size_t length, uint32_t name);
bool is_filled(const void *bytes, size_t length, uint32_t name);
bool is_zero(const void *bytes, size_t length);

static inline uint64_t address(const struct ibv_mr *mr, size_t offset)
{
	return (uintptr_t)mr->addr + offset;
}

static inline struct ibv_sge piece(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ address(mr, offset), length, mr->lkey };
}

static inline struct ibv_mw_bind_info view(struct ibv_mr *mr, size_t offset, size_t length,
					   unsigned int access)
{
	return (struct ibv_mw_bind_info){ mr, address(mr, offset), length, access };
}

#endif /* ENDS_H */
