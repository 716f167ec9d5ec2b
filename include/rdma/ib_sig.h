/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Signature verbs: T10-PI offload in three steps.
 *
 *  1. ib_create_mr() with IB_MR_SIGNATURE_EN, once.
 *  2. ib_prep_sig_handover() and ib_post_send(), for each transfer.
 *  3. ib_check_sig_mr(), when the transfer has completed.
 *
 * A bad block does not fail the transfer. Only step 3 reports it, so the data
 * must not be trusted before that call. Except on the software path, the core's
 * ib_check_mr_status() does as well, with values cut to 32 bits.
 */
#ifndef IB_SIG_H
#define IB_SIG_H

#include <rdma/ib_verbs.h>

/**
 * enum ib_mr_create_flags - what an MR from ib_create_mr() can do
 * @IB_MR_SIGNATURE_EN: Register it with a signature handover. Its lists may
 *	have any alignment and gaps, with or without %IB_MR_SG_GAPS_EN.
 * @IB_MR_SG_GAPS_EN: ib_map_mr_sg() accepts lists with gaps between entries.
 * @IB_MR_SIGNATURE_FALLBACK: With %IB_MR_SIGNATURE_EN: take the software path
 *	if the device has no signatures.
 * @IB_MR_SIGNATURE_SOFTWARE: With %IB_MR_SIGNATURE_EN: take it on any device,
 *	for a format that the device lacks.
 *
 * With no flag the MR is a plain fast-registration MR.
 */
enum ib_mr_create_flags {
	IB_MR_SIGNATURE_EN		= 1 << 0,
	IB_MR_SG_GAPS_EN		= 1 << 1,
	IB_MR_SIGNATURE_FALLBACK	= 1 << 2,
	IB_MR_SIGNATURE_SOFTWARE	= 1 << 3,
};

/**
 * struct ib_mr_init_attr - parameters of ib_create_mr()
 * @max_reg_descriptors: The most pages (plain MR) or list entries (other MRs)
 *	in one registration. A signature MR takes this many data entries and
 *	this many protection entries.
 * @flags: Bits of &enum ib_mr_create_flags.
 * @max_wire_length: With either flag for the software path: the longest
 *	handover, in bytes on the wire. The MR keeps a buffer of this size.
 *
 * A field added later is read only when a new flag asks for it, so existing
 * callers keep working.
 */
struct ib_mr_init_attr {
	u32	max_reg_descriptors;
	u32	flags;
	u32	max_wire_length;
};

/**
 * ib_create_mr() - allocate a fast-registration, gap-tolerant or signature MR
 * @pd: The protection domain that the MR belongs to.
 * @attr: Its kind and size.
 *
 * It leaves out the MRs that no work request registers: the DMA MR, which
 * ib_alloc_pd() makes, user, on-demand-paging, dma-buf and device-memory MRs,
 * and memory windows.
 *
 * Context: May sleep.
 * Return:
 * * the MR - on success; a failure is an ERR_PTR() of one of the following
 * * -EOPNOTSUPP - the device cannot make this kind, or a flag is unknown
 * * -EINVAL - &ib_mr_init_attr.max_reg_descriptors is 0 or above the device's
 *   ``max_fast_reg_page_list_len`` (``max_pi_fast_reg_page_list_len`` for a
 *   signature MR), or rsig already has ``max_mr`` MRs. On the software path, a
 *   size is 0 or above what ib_query_sig_caps() gives.
 * * -ENOMEM - out of memory, or another device is out of MRs
 */
struct ib_mr *ib_create_mr(struct ib_pd *pd,
			   const struct ib_mr_init_attr *attr);

/**
 * ib_destroy_mr() - free an MR from ib_create_mr()
 * @mr: The MR. It may still be registered, but no work request that names it
 *	may be outstanding.
 *
 * Context: May sleep.
 * Return: 0, after which the device no longer touches the MR's buffers, or a
 * negative errno.
 */
int ib_destroy_mr(struct ib_mr *mr);

/* The opcode of a signature handover, as every signature device knows it. */
#define IB_WR_REG_SIG_MR IB_WR_REG_MR_INTEGRITY

/**
 * enum ib_sig_direction - which way a handover's bytes will go
 * @IB_SIG_OUTGOING: From memory to the wire.
 * @IB_SIG_INCOMING: From the wire to memory.
 *
 * One of these may be added to a handover's rights. Only the software path
 * heeds it.
 */
enum ib_sig_direction {
	IB_SIG_OUTGOING	= 1 << 16,
	IB_SIG_INCOMING	= 1 << 17,
};

/**
 * struct ib_sig_handover_wr - a work request that registers a signature MR
 * @reg: The request to post, as ``&wr.reg.wr``. ``reg.key`` is the new lkey
 *	and rkey.
 * @iova: The address of the first byte, for SGEs and for the peer.
 * @wire_length: The MR's length for SGEs and for the peer. It counts the bytes
 *	on the wire, tuples included if the wire domain has them, and may
 *	differ from &ib_mr.length.
 */
struct ib_sig_handover_wr {
	struct ib_reg_wr	reg;
	u64			iova;
	u32			wire_length;
};

/**
 * ib_prep_sig_handover() - fill a signature handover work request
 * @wr: Overwritten whole, as an unsignalled request that ends its chain. Set
 *	``next`` and ``wr_cqe`` afterwards. Do not signal it: mlx5 would complete
 *	it once or twice, as a SEND. If the QP fails, mlx5 may flush it four times.
 * @mr: An MR created with %IB_MR_SIGNATURE_EN.
 * @attrs: The memory and wire formats, and what to check. Copied by this call;
 *	``meta_length`` is ignored.
 * @data_sg: The data.
 * @data_nents: Mapped entries in @data_sg; at least 1.
 * @prot_sg: The tuples, 8 bytes per block. Not read if @prot_nents is 0.
 * @prot_nents: Mapped entries in @prot_sg. Pass 0 if memory holds no tuples,
 *	or if they are interleaved with the blocks in @data_sg.
 * @access: %IB_ACCESS_LOCAL_WRITE, %IB_ACCESS_REMOTE_READ and
 *	%IB_ACCESS_REMOTE_WRITE, which needs %IB_ACCESS_LOCAL_WRITE too. The
 *	flags of %IB_ACCESS_OPTIONAL are ignored. See &enum ib_sig_direction too.
 *
 * Gives @mr a new key. Post @wr with ib_post_send(), alone or in a chain, on an
 * RC QP created with %IB_QP_CREATE_INTEGRITY_EN. Requests after it on that QP
 * may use the key at once.
 *
 * DMA mapping: the caller maps both lists with ib_dma_map_sg() first, and
 * passes the counts that it returned. Together they must be under 2 GiB.
 *
 * Lifetime: @wr must live until ib_post_send() returns. The scatterlists are
 * not used after this call. The buffers must stay allocated and mapped while
 * anything can use the key: until it is invalidated, the MR is destroyed or,
 * if @access has no remote right, each request that names it has completed.
 *
 * Reuse: before calling this again on the same MR, let the last transfer
 * complete and call ib_check_sig_mr(), even if the transfer failed. The old
 * key must be invalidated before the new request runs, either by the peer or
 * by an %IB_WR_LOCAL_INV, which may lead the same chain.
 *
 * Refused chains: ib_post_send() takes the requests before ``bad_wr``, and they
 * will run. If @wr is among them, the MR is in use: preparing it again, as
 * requeueing the whole I/O would, fails the QP. Keep the MR and its buffers,
 * and once the queue has room, do one of these:
 *
 * * Go on: post ``bad_wr`` and the rest of the chain again.
 * * Give up: post a signalled %IB_WR_LOCAL_INV of ``reg.key``, wait for its
 *   completion, and call ib_check_sig_mr(). The MR is then free.
 *
 * If @wr was not taken, the MR is free at once, though a leading
 * %IB_WR_LOCAL_INV may have been. Counting the queue's slots avoids all this.
 *
 * A failure leaves @wr and the key unchanged, and logs its cause, at most ten
 * times in five seconds.
 *
 * Context: Any; does not sleep. Calls on one MR must not overlap.
 * Return:
 * * 0 - success
 * * -EINVAL - not a signature MR, or bad attributes, lengths or access flags
 * * -EOPNOTSUPP - valid attributes that signature devices do not implement
 * * -ENOMEM - a list has more entries, or on the software path the wire more
 *   bytes, than @mr was created for
 */
int ib_prep_sig_handover(struct ib_sig_handover_wr *wr, struct ib_mr *mr,
			 const struct ib_sig_attrs *attrs,
			 struct scatterlist *data_sg, int data_nents,
			 struct scatterlist *prot_sg, int prot_nents,
			 int access);

/**
 * enum ib_sig_field - a field of a tuple, in the order of checking
 * @IB_SIG_FIELD_GUARD: The guard.
 * @IB_SIG_FIELD_APP_TAG: The application tag.
 * @IB_SIG_FIELD_STORAGE_TAG: The storage tag.
 * @IB_SIG_FIELD_REF_TAG: The reference tag.
 */
enum ib_sig_field {
	IB_SIG_FIELD_GUARD,
	IB_SIG_FIELD_APP_TAG,
	IB_SIG_FIELD_STORAGE_TAG,
	IB_SIG_FIELD_REF_TAG,
};

/**
 * struct ib_sig_bad_block - the first bad block of a signature MR
 * @field: The first &enum ib_sig_field that was wrong.
 * @key: The MR's key at the time.
 * @expected: The computed guard, or the configured tag.
 * @actual: What the tuple held.
 * @offset: k(I+M) for block k of the input domain, whose blocks have I bytes of
 *	data and M of metadata. A torn block of a plain wire counts in memory.
 */
struct ib_sig_bad_block {
	u32	field;
	u32	key;
	u64	expected;
	u64	actual;
	u64	offset;
};

/**
 * ib_check_sig_mr() - report and forget an MR's first bad block
 * @mr: An MR of any kind. One without signatures is always clean.
 * @bad: Filled if there was one.
 *
 * Context: Any; does not sleep.
 * Return:
 * * 0 - there was no bad block
 * * -EILSEQ - there was, and @bad describes it
 * * another negative errno - the device could not say; trust no block
 */
int ib_check_sig_mr(struct ib_mr *mr, struct ib_sig_bad_block *bad);

/**
 * DOC: The software path
 *
 * Such an MR is a plain one over a buffer of its own, which holds the wire's
 * bytes. The CPU fills that at the handover, or empties it at the check, so each
 * takes time in proportion to the transfer. It has every format. The wire, the
 * errors and the rules are those of rsig's own MRs, except for these:
 *
 * * A handover has one direction. Without an &enum ib_sig_direction it is
 *   outgoing if nothing may write, and incoming if the peer may write but not
 *   read. Anything else gets -EINVAL. Rights for the other direction are dropped.
 * * Outgoing data is read and checked whole by the handover, even if none of it
 *   is sent. So check the MR after each handover, even one that was not posted.
 * * Incoming data reaches memory only in the first ib_check_sig_mr() after the
 *   handover. The buffers must stay until then, and are free afterwards. Blocks
 *   that never arrived are left alone, and the order of arrival does not matter.
 *   A block that lacks under 15 bytes may pass for whole, and then only its tuple
 *   on the wire can show that.
 * * The CPU uses the lists, so they must not be DMA-mapped. ib_sig_dma_map_sg()
 *   does what is right for either path.
 * * ib_check_mr_status() and ib_dereg_mr() must not be used. The QP needs no
 *   %IB_QP_CREATE_INTEGRITY_EN, and the handover's opcode is %IB_WR_REG_MR.
 * * Until the old key is invalidated, it reaches the new handover's bytes.
 * * As with any plain MR, a READ on iWARP needs %IB_ACCESS_REMOTE_WRITE.
 * * There is no pipelining, since the device knows of no bad block.
 */

/**
 * ib_sig_is_software() - whether signature MRs would take the software path
 * @device: Their device.
 * @mr_flags: Their &enum ib_mr_create_flags.
 *
 * Return: That.
 */
static inline bool ib_sig_is_software(struct ib_device *device, u32 mr_flags)
{
	return mr_flags & IB_MR_SIGNATURE_SOFTWARE ||
	       (mr_flags & IB_MR_SIGNATURE_FALLBACK &&
		!(device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER));
}

/**
 * ib_sig_dma_map_sg() - map a handover's list, unless the CPU is to use it
 * @device: The MR's device.
 * @mr_flags: The MR's &enum ib_mr_create_flags.
 * @sg: The list.
 * @nents: Its entries.
 * @direction: As for ib_dma_map_sg().
 *
 * Return: The count for the handover, or 0 on failure.
 */
static inline int ib_sig_dma_map_sg(struct ib_device *device, u32 mr_flags,
				    struct scatterlist *sg, int nents,
				    enum dma_data_direction direction)
{
	if (ib_sig_is_software(device, mr_flags))
		return nents;
	return ib_dma_map_sg(device, sg, nents, direction);
}

/**
 * ib_sig_dma_unmap_sg() - undo ib_sig_dma_map_sg()
 * @device: As it was given.
 * @mr_flags: As it was given.
 * @sg: As it was given.
 * @nents: As it was given.
 * @direction: As it was given.
 */
static inline void ib_sig_dma_unmap_sg(struct ib_device *device, u32 mr_flags,
				       struct scatterlist *sg, int nents,
				       enum dma_data_direction direction)
{
	if (!ib_sig_is_software(device, mr_flags))
		ib_dma_unmap_sg(device, sg, nents, direction);
}

/**
 * DOC: Attributes
 *
 * In ``struct ib_sig_attrs``, ``mem`` describes local memory and ``wire`` the
 * packets' payload. The *input* domain is the one that bytes come from, and its
 * tuples are checked. SGEs and remote addresses count wire bytes: N(I+8) for N
 * blocks of I bytes if the wire has tuples, and otherwise NI. A peer without
 * signatures sees just those bytes.
 *
 * ``check_mask``
 *   One bit for each byte of an input tuple, bit 7 first: 0xc0 for the guard,
 *   0x30 for the application tag and 0x0f for the reference tag.
 * ``bg_type``
 *   %IB_T10DIF_CRC, or %IB_T10DIF_CSUM for the IP checksum.
 * ``pi_interval``
 *   512, 520, 4096 or 4160. Others get -EOPNOTSUPP on any device, since mlx5
 *   would silently misencode them.
 * ``bg``
 *   The guard's seed: 0 or 0xffff.
 * ``app_tag``
 *   The application tag to generate or expect.
 * ``apptag_check_mask``
 *   Its bits to compare, in the bytes that ``check_mask`` selects.
 * ``ref_tag``
 *   The first block's reference tag.
 * ``ref_remap``
 *   The tag grows by one for each block, and wraps at 32 bits. Set this for
 *   types 1 and 2, and not for type 3.
 * ``app_escape``
 *   A block whose application tag is 0xffff is not checked.
 * ``ref_escape``
 *   Narrows that to blocks whose reference tag is 0xffffffff too. As on mlx5,
 *   it does nothing alone.
 *
 * With tuples in both domains and equal intervals, each field is *copied*,
 * right or wrong, if the domains agree on it (``bg_type``, ``app_tag``,
 * ``ref_tag``), and is generated otherwise. That is how iSER converts IP
 * checksums to CRCs. With different intervals every field is generated, and the
 * data must be a multiple of both.
 */

/**
 * DOC: The status
 *
 * An MR keeps its first error, through invalidation and registration, until
 * ib_check_sig_mr() or ib_check_mr_status() reports and clears it. That takes
 * constant time, and works in a hard interrupt. The latter's ``struct
 * ib_sig_err`` means what &struct ib_sig_bad_block does, but has only the low 32
 * bits of the values, and calls a storage tag a reference tag.
 *
 * On rsig a block must be received in order, from its first byte to its last,
 * in one message or several. One that is entered midway or left unfinished
 * cannot be checked, so it is reported as a guard error with both values 0.
 * Sending may start anywhere.
 */

/**
 * DOC: Spoilt tuples
 *
 * This is rsig's behaviour, in both directions and on both engines. A card may
 * instead generate valid fields over bad data.
 *
 * A bad block keeps its tuple if all three fields are copied. If any is
 * generated, each output block that overlaps it gets a *spoilt* tuple. If the
 * output has no tuples, only the MR's status shows the error. An escaped block
 * is not bad, and nor is one that is wrong only where the masks compare nothing.
 *
 * Every field of a spoilt tuple is wrong, so that a next hop which checks only
 * one refuses it too:
 *
 * * Each 16 bits of the guard are the right ones XOR 0xbaad. All bytes differ,
 *   and the IP checksum's two zeros, 0 and 0xffff, never turn into each other.
 * * The application tag is inverted, but is never the escape 0xffff. A tag of 0
 *   becomes 0xbaad, or 0x4552 if the masks compare no bit of 0xbaad.
 * * The storage and reference tags are inverted.
 *
 * A retransmission checks the block again, and so spoils it again. A received
 * block that lacks its start is spoilt even if its tuple would be copied, and
 * one that lacks its end gets no good tuple.
 *
 * With unequal intervals, which no stock ULP uses, an output block can end
 * before its input block has been checked. Receiving then stores a spoilt
 * tuple, and puts it right when that block passes. Sending reads the rest of
 * the memory block ahead, so sending 4096-byte blocks as 512-byte ones reads
 * most of the data twice.
 */

#endif /* IB_SIG_H */
