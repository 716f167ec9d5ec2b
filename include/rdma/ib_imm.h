/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Immediate data: four bytes that reach the peer in a receive's completion.
 *
 * The opcodes and fields are those of <rdma/ib_verbs.h>. This adds the one
 * thing that it lacks, a way to ask whether they work.
 */
#ifndef IB_IMM_H
#define IB_IMM_H

#include <rdma/ib_verbs.h>

/**
 * DOC: Example
 *
 * The sender asks the device first::
 *
 *	if (!rdma_cap_imm_data(id->device, id->port_num))
 *		return write_then_send(...);
 *
 *	write.wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;	// or IB_WR_SEND_WITH_IMM
 *	write.wr.ex.imm_data = cpu_to_be32(tag);
 *	err = ib_post_send(qp, &write.wr, NULL);
 *
 * and the peer's receive handler has::
 *
 *	if (wc->status == IB_WC_SUCCESS && wc->wc_flags & IB_WC_WITH_IMM)
 *		tag = be32_to_cpu(wc->ex.imm_data);
 */

/**
 * rdma_cap_imm_data() - check whether a port's RC QPs carry immediate data
 * @device: The device.
 * @port_num: Its port, such as &rdma_cm_id.port_num.
 *
 * InfiniBand and RoCE require it of both ends of a connection. iWARP does not:
 * some of its devices have one opcode or both, but the peer may have neither.
 *
 * Context: Any.
 * Return: true if %IB_WR_SEND_WITH_IMM and %IB_WR_RDMA_WRITE_WITH_IMM both work
 * with any peer; false if not, or if there is no such port.
 */
static inline bool rdma_cap_imm_data(const struct ib_device *device,
				     u32 port_num)
{
	return rdma_is_port_valid(device, port_num) &&
	       rdma_ib_or_roce(device, port_num);
}

/**
 * DOC: Messages and receives
 *
 * Data and immediate are one message, whose last packet has the immediate. It
 * makes one completion at the sender, if signalled, and one at the receiver,
 * however many packets it takes and however often they are repeated. The
 * immediate never arrives without all the data.
 *
 * ===================== ========================= =============================
 * Opcode                ``IB_WR_SEND_WITH_IMM``   ``IB_WR_RDMA_WRITE_WITH_IMM``
 * ===================== ========================= =============================
 * Sender's completion   ``IB_WC_SEND``            ``IB_WC_RDMA_WRITE``
 * Receiver's completion ``IB_WC_RECV``            ``IB_WC_RECV_RDMA_WITH_IMM``
 * The data goes to      The receive's SGEs        ``remote_addr`` of ``rkey``
 * The receive's size    At least ``byte_len``     Any
 * Its rights            ``IB_ACCESS_LOCAL_WRITE`` None: its keys are ignored
 * With no SGEs it takes An empty message          Any message
 * ===================== ========================= =============================
 *
 * ``byte_len`` counts the data and never the immediate, which needs no room in a
 * buffer. A WRITE needs %IB_ACCESS_REMOTE_WRITE in the MR and in the QP, unless
 * it is empty: then its key and address are ignored.
 *
 * A message takes the oldest receive of the QP or its SRQ. A receive has no
 * kind: SENDs with and without immediate data, and WRITEs with it, all take
 * theirs from one queue. So post receives without SGEs only if the peer sends no
 * SEND with data.
 *
 * %IB_SEND_SOLICITED applies to both opcodes: the receive's completion wakes a
 * CQ that is armed with %IB_CQ_SOLICITED. On a WRITE without immediate data it
 * does nothing.
 */

/**
 * DOC: What the sender's completion means
 *
 * The peer's device has accepted all the data and the immediate, and has used
 * one receive for them. The source may be reused. It does **not** mean that the
 * peer's ULP has seen the completion, or that its blocks were good.
 *
 * On rsig, the data is in memory and the receive's completion in its CQ before
 * the ACK leaves. A card may acknowledge earlier, so only the *receiver's*
 * completion shows that the data can be read.
 */

/**
 * DOC: Invalidation
 *
 * Immediate data and a key to invalidate share one field, so no message has
 * both, and the WRITE's key stays valid.
 *
 * * To revoke the peer's key, chain an %IB_WR_SEND_WITH_INV behind the WRITE.
 *   It takes a second receive, and runs after the WRITE.
 * * Or the receiver posts %IB_WR_LOCAL_INV once its receive has completed.
 * * The sender may chain an %IB_WR_LOCAL_INV of its source, with
 *   %IB_SEND_FENCE. That waits until the message is acknowledged.
 */

/**
 * DOC: Signature MRs
 *
 * Either end may use one. ``byte_len`` then counts wire bytes: 520 for each
 * 512-byte block if the wire has tuples, whatever memory holds. No tuple covers
 * the immediate; only the ICRC does.
 *
 * A bad block fails neither completion. Call ib_check_mr_status() after the
 * receive's, when the status covers the whole message.
 */

/**
 * DOC: Errors
 *
 * If no receive is posted, the responder answers with an RNR NAK, and the sender
 * tries again ``rnr_retry`` times (7 is for ever). A WRITE finds out only with
 * its last packet, so the earlier ones are in memory by then, even if it fails
 * in the end.
 *
 * Statuses lack their ``IB_WC_`` here:
 *
 * ============================= ===================== ==================
 * Cause                         Sender                Receive
 * ============================= ===================== ==================
 * No receive, retries spent     ``RNR_RETRY_EXC_ERR``
 * Bad lkey at the sender        ``LOC_PROT_ERR``
 * SEND: receive too small       ``REM_INV_REQ_ERR``   ``LOC_LEN_ERR``
 * SEND: receive not writable    ``REM_OP_ERR``        ``LOC_PROT_ERR``
 * WRITE of one packet: bad rkey ``REM_ACCESS_ERR``    ``LOC_ACCESS_ERR``
 * Longer WRITE: bad rkey        ``REM_ACCESS_ERR``    Not taken
 * ============================= ===================== ==================
 *
 * A *bad rkey* is unknown, lacks the right, or does not cover the range; nothing
 * is written. The first packet of a longer WRITE does not show that immediate
 * data will follow, so no receive reports that error, and the receiver gets
 * %IB_EVENT_QP_ACCESS_ERR instead.
 *
 * The sender's QP always enters the error state, with no event. The receiver's
 * stays in RTS in the first two rows. In the others it enters the error state
 * too, and so flushes its own receives or, with an SRQ, raises
 * %IB_EVENT_QP_LAST_WQE_REACHED.
 *
 * rxe in Linux 7.3 keeps all these rules, except for these statuses:
 *
 * ============================= ================= ==================
 * Cause, found by rxe           Sender            Receive
 * ============================= ================= ==================
 * Bad lkey at the sender        ``WR_FLUSH_ERR``
 * SEND: receive too small       ``REM_OP_ERR``    ``LOC_QP_OP_ERR``
 * SEND: receive not writable    As on rsig        ``LOC_QP_OP_ERR``
 * WRITE of one packet: bad rkey As on rsig        ``REM_ACCESS_ERR``
 * ============================= ================= ==================
 */

#endif /* IB_IMM_H */
