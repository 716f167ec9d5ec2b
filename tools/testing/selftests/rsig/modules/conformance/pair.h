/* SPDX-License-Identifier: GPL-2.0 */
/* Two connected QPs. Whatever is made here is freed when the case ends. */
#ifndef CONFORMANCE_PAIR_H
#define CONFORMANCE_PAIR_H

#include "harness.h"

#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)
#define FULL_ACCESS	(IB_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)
#define MAX_SGES	3

/* What each step of a connection sets. */
#define TO_INIT	(IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS)
#define TO_RTR	(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN | \
		 IB_QP_MIN_RNR_TIMER | IB_QP_MAX_DEST_RD_ATOMIC)
#define TO_RTS	(IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | \
		 IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC)

/* The asynchronous events of a QP, CQ or SRQ, as bits of enum ib_event_type. */
struct events {
	unsigned long		seen;
	wait_queue_head_t	wait;
};

struct queue {
	struct ib_cq		*cq;
	struct completion	notified;
	struct events		events;
};

struct shared {
	struct ib_srq		*srq;
	struct events		events;
};

struct end {
	struct ib_qp		*qp;
	struct ib_qp_cap	cap;
	struct queue		sends;
	struct queue		receives;
	struct events		events;
};

/**
 * struct pair_options - how a pair differs from the usual one
 * @pd: The PD of both ends, if not a new one.
 * @far_pd: The far end's, if it differs. On a peer it is a new one by default.
 * @near_srq: Where the near end takes its receives from, if not from its own queue.
 * @far_srq: Likewise for the far end.
 * @near_cq: The only CQ of the near end, if not two new ones.
 * @integrity: The near end takes signature handovers.
 * @far_integrity: So does the far end, on its device's own signature MRs.
 * @mtu: The path MTU, if not the port's.
 * @depth: The size of each work queue.
 * @send_cq_size: That of each send CQ, if not enough for its queue.
 * @rnr_retries: How often to retry a SEND that finds no receive, if not for ever.
 * @no_timeout: Wait for an ACK for ever.
 * @denied_access: The remote rights that the QPs lack.
 * @reads: The READs outstanding in each direction, if not two.
 * @unreliable: The QPs are UC.
 * @atomics: They allow atomics too.
 * @create_qp: Creates both QPs, if ib_create_qp() does not.
 */
struct pair_options {
	struct ib_pd	*pd;
	struct ib_pd	*far_pd;
	struct ib_srq	*near_srq;
	struct ib_srq	*far_srq;
	struct ib_cq	*near_cq;
	bool		integrity;
	bool		far_integrity;
	enum ib_mtu	mtu;
	u32		depth;
	u32		send_cq_size;
	u8		rnr_retries;
	bool		no_timeout;
	int		denied_access;
	u8		reads;
	bool		unreliable;
	bool		atomics;
	struct ib_qp	*(*create_qp)(struct ib_pd *pd, struct ib_qp_init_attr *attr);
};

struct pair {
	enum ib_qp_type		type;
	struct ib_pd		*pd;
	struct end		near;
	struct end		far;
	struct pair_options	options;
};

/* For defer(). */
void free_pd(void *pd);
void free_cq(void *cq);
void free_qp(void *qp);

/* The case's PDs are allocated in the name of @module from now on. */
void act_as(const char *module);
struct ib_pd *new_pd(void);
struct ib_pd *new_pd_on(struct ib_device *device);
/* The core polls it, and calls each request's wr_cqe. */
struct ib_cq *new_polled_cq(int size);
struct shared *new_srq(struct ib_pd *pd, u32 depth, u32 sges);
struct ib_cq *open_queue(struct queue *queue, u32 size);
/* @options may be NULL. */
struct pair *new_pair(const struct pair_options *options);
/* Takes both ends from RESET to RTS. */
void connect_pair(struct pair *pair);
/* One end in the PD of @options, connected to QP @to at the address of @on. */
struct end *new_lone_end(const struct pair_options *options, const struct subject *on, u32 to,
			 u32 psn);
/* A UD QP in RTS, with @qkey. */
struct end *new_datagram_end(struct ib_pd *pd, const struct subject *on, u32 qkey);
void set_state(struct end *end, enum ib_qp_state state);

/* A signalled SEND, READ or WRITE of one SGE, or of none. */
struct ib_rdma_wr request(enum ib_wr_opcode opcode, struct ib_sge *sge, u64 address, u32 rkey);
void post(struct end *end, const struct ib_send_wr *chain);
void post_shared_receive(struct ib_srq *srq, u64 id, struct ib_sge *sges, int count);
/* Posts to the end's SRQ, if it has one. */
void post_receive(struct end *end, u64 id, struct ib_sge *sges, int count);
/* Posts a chain with one signalled request, and expects its success. */
struct ib_wc execute(struct end *end, const struct ib_send_wr *chain);
void invalidate_locally(struct end *end, u32 key);
/* Has @from invalidate a key of @owner. */
void invalidate_remotely(struct end *from, struct end *owner, u32 key);

struct ib_wc expect_completion(struct queue *queue, enum ib_wc_status status);
/* @wc is the receive of @wr, which had immediate data and @length bytes. */
void judge_immediate(const struct ib_wc *wc, const struct ib_send_wr *wr, u32 length);
void expect_no_completion(struct queue *queue);
void expect_event(struct events *events, enum ib_event_type type);
void expect_state(struct end *end, enum ib_qp_state state);

#endif /* CONFORMANCE_PAIR_H */
