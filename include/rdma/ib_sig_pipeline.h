/* SPDX-License-Identifier: GPL-2.0 */
/* Signature pipelining: post a transfer and its "good" response together. */
#ifndef IB_SIG_PIPELINE_H
#define IB_SIG_PIPELINE_H

#include <rdma/ib_sig.h>

/**
 * ib_enable_sig_pipelining() - make a QP stop at a bad block
 * @qp: An RC QP with %IB_QP_CREATE_INTEGRITY_EN. This lasts as long as it does.
 *
 * Post the response with %IB_SEND_FENCE, behind its transfer. If a request on
 * the send queue moves a bad block, the QP enters %IB_QPS_SQD before it starts
 * the next fenced one. When those that it has started have completed, it raises
 * %IB_EVENT_SQ_DRAINED. Then:
 *
 * 1. Poll the send CQ until it is empty.
 * 2. Check the MR of each transfer whose response has not completed. More than
 *    one may be bad, and those that have not started are clean.
 * 3. Cancel the responses of the bad ones, with ib_cancel_posted_send_wrs().
 * 4. Move the QP to %IB_QPS_RTS, and post other responses.
 *
 * Step 4 fails with -EINVAL until the QP has drained. An SGE of a READ that ends
 * within a block stops the QP too. That block checks as bad unless a READ that
 * had started has completed it, so split transfers only between blocks.
 *
 * The fence waits for READs, but not for WRITEs and SENDs, whose blocks are
 * checked as they leave. If memory then changes, and only a retransmission finds
 * a bad block, the response may have left. So the request fails with
 * %IB_WC_LOC_PROT_ERR instead, and the peer never gets that block.
 *
 * Context: May sleep.
 * Return:
 * * 0 - on success
 * * -EOPNOTSUPP - the device lacks %IB_SIG_CAP_PIPELINING
 * * -EINVAL - it is not such a QP
 */
int ib_enable_sig_pipelining(struct ib_qp *qp);

/**
 * ib_cancel_posted_send_wrs() - turn requests that have not started into nothing
 * @qp: A QP with pipelining, in %IB_QPS_SQD and drained.
 * @wr_id: The ``wr_id`` of the requests, or their ``wr_cqe`` as a number.
 *
 * When its turn comes, each completes successfully if it is signalled. An error
 * flushes it like any other.
 *
 * Context: May sleep.
 * Return:
 * * how many were cancelled - on success
 * * -EOPNOTSUPP - the device lacks %IB_SIG_CAP_PIPELINING
 * * -EINVAL - the QP has no pipelining, or is not in that state
 */
int ib_cancel_posted_send_wrs(struct ib_qp *qp, u64 wr_id);

#endif /* IB_SIG_PIPELINE_H */
