/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TEARDOWN_H
#define TEARDOWN_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <rdma/ib_mr_counter.h>
#include <rdma/ib_sig.h>

/* As with_peer() of tools/testing/lib/link.py sets them up. */
#define NEAR_DEVICE	"rsig0"
#define NEAR_ADDRESS	"192.0.2.1"
#define FAR_DEVICE	"peer0"
#define PORT		1
/* How long anything that must happen may take. */
#define PATIENCE	secs_to_jiffies(60)

/* One completion to wait for. */
struct pending {
	struct ib_cqe		cqe;
	struct completion	done;
	enum ib_wc_status	status;
};

/**
 * struct end - a QP, and one of everything else that a device can make
 * @device: Held while the end is open.
 * @pd: The PD of everything here.
 * @cq: Likewise the CQ.
 * @srq: Where @qp would take receives from.
 * @qp: An RC QP that takes signature handovers.
 * @signature_mr: Puts tuples on the wire for @data.
 * @exposed_mr: A plain MR, for the other end to read and write @exposed.
 * @counter: Counts the accesses to @exposed_mr.
 * @data: Blocks without tuples.
 * @exposed: Room for as many blocks with their tuples.
 * @registered: Whether @signature_mr has a valid key.
 * @request: For the last request that was posted.
 * @threshold: For @counter.
 */
struct end {
	struct ib_device	*device;
	struct ib_pd		*pd;
	struct ib_cq		*cq;
	struct ib_srq		*srq;
	struct ib_qp		*qp;
	struct ib_mr		*signature_mr;
	struct ib_mr		*exposed_mr;
	struct ib_mr_counter	*counter;
	struct scatterlist	data;
	struct scatterlist	exposed;
	bool			registered;
	struct pending		request;
	struct pending		threshold;
};

struct pair {
	struct end	near;
	struct end	far;
};

/* Stores a new object in @place and yields 0, or yields the error. */
#define keep(place, call) ({				\
	typeof(place) object = (call);			\
							\
	if (!IS_ERR(object))				\
		(place) = object;			\
	PTR_ERR_OR_ZERO(object);			\
})

extern uint blocks;

struct ib_device *hold_device(const char *name);

/* Takes over @device, which may be an error. Close @end even if this fails. */
int open_end(struct end *end, struct ib_device *device);
struct ib_qp_init_attr qp_attr_of(const struct end *end);
void destroy_qp_of(struct end *end);
void close_end(struct end *end);
struct ib_cqe *prepare_pending(struct pending *pending);
int await(struct pending *pending);
/* Posts @wr alone, and waits for it. */
int execute(struct end *end, struct ib_send_wr *wr);

/* Leaves @pair closed if it fails. */
int open_pair(struct pair *pair);
void close_pair(struct pair *pair);
/* Starts a protected READ or WRITE of all of @from's data. */
int start_transfer(struct end *from, struct end *to, enum ib_wr_opcode opcode);
int move_data(struct pair *pair);

int destroy_busy_qps(unsigned int rounds);
int cycle_connections(unsigned int cycles);

int start_straggler(void);
void stop_straggler(void);

#endif /* TEARDOWN_H */
