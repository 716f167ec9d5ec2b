/* SPDX-License-Identifier: GPL-2.0 */
/* MR counters: completion at the target of an RDMA READ or WRITE. */
#ifndef IB_MR_COUNTER_H
#define IB_MR_COUNTER_H

#include <rdma/ib_verbs.h>

struct ib_mr_counter;

/**
 * DOC: Using a counter
 *
 * Bind it to the MRs of a transfer, before the peer has their keys, and arm it
 * with the bytes that the peer will move. With ``errors`` set, a failed request
 * ends the wait too::
 *
 *	struct ib_mr_counter_init_attr attr = { .cq = cq, .flags = IB_MR_COUNT_READS };
 *	struct ib_mr_counts threshold = { .bytes = n * size, .errors = 1 };
 *
 *	counter = ib_create_mr_counter(device, &attr);
 *	for (i = 0; i < n; i++)
 *		err = ib_bind_mr_counter(counter, mr[i]);
 *
 *	transfer->cqe.done = recycle;
 *	err = ib_arm_mr_counter(counter, &threshold, &transfer->cqe);
 *
 * Reuse the buffers when ``recycle`` gets %IB_WC_SUCCESS. Totals are never
 * reset, so the next transfer's threshold adds its bytes to the last one's.
 */

/**
 * DOC: The promise
 *
 * Once the threshold has fired, the owner may overwrite the buffers, invalidate
 * the keys, and destroy the MRs and the counter. The peer still gets the
 * original data, even if responses were lost.
 *
 * RC does not acknowledge READ responses: a peer that misses one asks again,
 * from the middle of the message if it likes. So the QP keeps a copy of each
 * counted READ's wire bytes, tuples included, and answers duplicates from it
 * without looking at the key. The copy is freed when the QP fails, is reset or
 * is destroyed, or when a later READ takes its slot. That READ proves delivery,
 * if the peer keeps to the READ depth that it was granted.
 *
 * * The completion does not say that the peer has the data yet. **Keep the QP**
 *   until the peer disconnects, or its READ may fail. It never gets wrong data.
 * * The promise covers the requests that have been counted. A peer that reads a
 *   range twice reaches a threshold without reading the rest.
 */

/**
 * DOC: What counts
 *
 * A READ counts as its last response is built, and a WRITE when its last byte
 * is in memory. Retransmissions, empty requests, SENDs and uses of the lkey do
 * not count. A refused request is an error only if its QP is of the MR's PD,
 * and its key is the MR's but for the low byte.
 *
 * A requester may split a READ, as rsig does beyond 32 packets, so wait for
 * ``bytes`` unless you know the peer. A QP that fails between two requests adds
 * no error; its owner destroys the counter, which flushes the threshold.
 *
 * On a signature MR, call ib_check_mr_status() after the completion, when every
 * counted block has been checked.
 */

/**
 * DOC: Memory for copies
 *
 * A QP keeps at most 16 MiB of copies, before the allocator's rounding. They are
 * those of the counted READs among its last *S*, where *S* is
 * ``max_dest_rd_atomic`` rounded up to a power of two. So requests of up to
 * 16 MiB / *S*, which is at least 1 MiB, always fit; rsig's own are at most
 * 128 KiB. WRITEs, and READs of other MRs, are not copied.
 *
 * A READ that does not fit, or for which there is no memory, is served from its
 * MR, and **its count is delayed** until the *S*-th READ after it arrives or
 * the QP ends. So a threshold can fire late, but never early. Such READs add to
 * ``delayed_read_counts``, and cause a rate-limited warning. A peer that needs
 * larger requests can end the delay with *S* READs of length 0.
 */

/**
 * enum ib_mr_counter_flags - what a counter counts
 * @IB_MR_COUNT_READS: The peers' RDMA READs.
 * @IB_MR_COUNT_WRITES: The peers' RDMA WRITEs, with or without immediate data.
 */
enum ib_mr_counter_flags {
	IB_MR_COUNT_READS	= 1 << 0,
	IB_MR_COUNT_WRITES	= 1 << 1,
};

/**
 * struct ib_mr_counter_init_attr - parameters of ib_create_mr_counter()
 * @cq: Where thresholds complete. It needs one entry for each, and cannot be
 *	destroyed before the counter.
 * @flags: One or both of &enum ib_mr_counter_flags.
 *
 * A field added later is read only when a new flag asks for it, so existing
 * callers keep working.
 */
struct ib_mr_counter_init_attr {
	struct ib_cq	*cq;
	u32		flags;
};

/**
 * struct ib_mr_counts - a counter's totals since its creation, or a threshold
 * @operations: Finished requests, as they were on the wire. A requester may
 *	split one work request into several. Empty ones are not counted.
 * @bytes: Their payload. On a signature MR, that includes the wire's tuples.
 * @errors: Requests that were refused for their key, rights or bounds, or that
 *	their QP ended in the middle of. They add to neither of the above. A bad
 *	block of a signature MR is no error here; see ib_check_mr_status().
 */
struct ib_mr_counts {
	u64	operations;
	u64	bytes;
	u64	errors;
};

/**
 * ib_create_mr_counter() - create a counter of remote accesses, at zero
 * @device: The device of its MRs.
 * @attr: What it counts, and its CQ.
 *
 * Context: May sleep.
 * Return:
 * * the counter - on success; a failure is an ERR_PTR() of one of the following
 * * -EOPNOTSUPP - the device has no MR counters, or a flag is unknown
 * * -EINVAL - no flag is set, or the CQ is NULL or of another device
 * * -ENOMEM - out of memory
 */
struct ib_mr_counter *
ib_create_mr_counter(struct ib_device *device,
		     const struct ib_mr_counter_init_attr *attr);

/**
 * ib_destroy_mr_counter() - unbind a counter from its MRs, and free it
 * @counter: The counter.
 *
 * On return, the completion of every threshold has been added to the CQ. One
 * that was not reached has the status %IB_WC_WR_FLUSH_ERR.
 *
 * Context: May sleep.
 */
void ib_destroy_mr_counter(struct ib_mr_counter *counter);

/**
 * ib_bind_mr_counter() - count the requests that reach an MR from now on
 * @counter: The counter. It can have any number of MRs, of any PDs.
 * @mr: A fast-registration or signature MR, registered or not.
 *
 * Bind before the peer has the key. The binding lasts through invalidation and
 * registration, until it is undone or either object is destroyed.
 *
 * Context: Any; does not sleep.
 * Return:
 * * 0 - success
 * * -EBUSY - @mr has a counter already
 * * -EINVAL - @mr is of another device, or is a DMA MR
 */
int ib_bind_mr_counter(struct ib_mr_counter *counter, struct ib_mr *mr);

/**
 * ib_unbind_mr_counter() - stop counting an MR's requests
 * @counter: The counter.
 * @mr: One of its MRs. Requests that have begun are still counted.
 *
 * Context: Any; does not sleep.
 * Return: 0, or -EINVAL if @mr is not bound to @counter.
 */
int ib_unbind_mr_counter(struct ib_mr_counter *counter, struct ib_mr *mr);

/**
 * ib_read_mr_counter() - read a counter
 * @counter: The counter.
 * @counts: Receives the three totals, as of one instant.
 *
 * Context: Any; does not sleep.
 */
void ib_read_mr_counter(struct ib_mr_counter *counter,
			struct ib_mr_counts *counts);

/**
 * ib_arm_mr_counter() - ask for one completion when a threshold is reached
 * @counter: The counter. It has one threshold at a time.
 * @threshold: Totals to wait for; they may have been reached already.
 * @cqe: The completion's ``wr_cqe``, which must live until it has been handled.
 *
 * Each successful call yields exactly one completion, with one of:
 *
 * * %IB_WC_SUCCESS - both ``operations`` and ``bytes`` were reached.
 * * %IB_WC_REM_ACCESS_ERR - they were not, but ``errors`` was, and is not 0.
 * * %IB_WC_WR_FLUSH_ERR - the counter was destroyed first.
 *
 * Its ``qp`` is NULL and its ``byte_len`` 0. Its opcode is %IB_WC_RDMA_READ if
 * the counter counts READs, and otherwise %IB_WC_RDMA_WRITE. The CQ's handler
 * is not called from within this call, and may itself arm the counter again.
 *
 * Context: Any; does not sleep.
 * Return: 0, or -EBUSY if the last threshold has not completed yet.
 */
int ib_arm_mr_counter(struct ib_mr_counter *counter,
		      const struct ib_mr_counts *threshold, struct ib_cqe *cqe);

#endif /* IB_MR_COUNTER_H */
