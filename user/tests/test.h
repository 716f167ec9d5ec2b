/* SPDX-License-Identifier: GPL-2.0 */
/* Each case is a process of its own, whose exit frees what it has made. */
#ifndef TEST_H
#define TEST_H

#include <infiniband/rsigdv.h>

#define BUFFER_SIZE	(1 << 20)
#define QKEY		0x1234
#define ALL_RIGHTS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct test_case {
	const char *name;
	void (*run)(void);
};

extern const struct test_case queue_cases[], key_cases[];

/* A QP that is connected to itself, and two MRs. */
struct loop {
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qpx;
	struct ibv_mr *near, *far;
};

extern struct ibv_context *context;
extern struct ibv_pd *pd;

#define expect_equal(a, b)	compare((uint64_t)(a), (uint64_t)(b), #a, __FILE__, __LINE__)
#define expect(condition)	expect_equal(!!(condition), true)
#define expect_ok(call)		expect_equal(call, 0)

void compare(uint64_t actual, uint64_t expected, const char *text, const char *file, int line);

struct loop make_loop(enum ibv_qp_type type, uint32_t depth);
struct ibv_ah *make_ah(void);
struct ibv_wc await(struct ibv_cq *cq, enum ibv_wc_status status);
void expect_empty(struct ibv_cq *cq);

static inline uint64_t address(const struct ibv_mr *mr, size_t offset)
{
	return (uintptr_t)mr->addr + offset;
}

static inline struct ibv_sge piece(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ address(mr, offset), length, mr->lkey };
}

#endif /* TEST_H */
