/* SPDX-License-Identifier: GPL-2.0 */
/* Signature formats beyond &struct ib_sig_attrs, and what a device offers of them. */
#ifndef IB_SIG_FORMAT_H
#define IB_SIG_FORMAT_H

#include <rdma/ib_sig.h>

/**
 * enum ib_sig_format - a tuple's shape, and how its guard is computed
 * @IB_SIG_FORMAT_NONE: The domain has no tuples; its other fields are ignored.
 * @IB_SIG_FORMAT_T10_CRC: 8 bytes: a CRC16, the application tag and 32 bits of
 *	tags. It is also NVMe's 16-bit guard format.
 * @IB_SIG_FORMAT_T10_CSUM: The same with the IP checksum.
 * @IB_SIG_FORMAT_T10_XOR: The same with the XOR of the big-endian 16-bit words.
 *	An odd last byte is the upper half of one. No standard has this.
 * @IB_SIG_FORMAT_NVME_32: 16 bytes: a CRC32C, the application tag and 80 bits
 *	of tags.
 * @IB_SIG_FORMAT_NVME_64: 16 bytes: NVMe's CRC64, the application tag and 48
 *	bits of tags.
 * @IB_SIG_FORMAT_CRC32: 4 bytes: only Ethernet's CRC.
 * @IB_SIG_FORMAT_CRC32C: 4 bytes: only a CRC32C.
 * @IB_SIG_FORMAT_CRC64: 8 bytes: only NVMe's CRC64, which is also XP10's.
 *
 * All fields are big-endian. The storage tag takes the upper bits of the tags,
 * and the reference tag the rest. The wide CRCs are inverted at the end, whatever
 * their seed. A format without tags ignores the tags and the flags about them.
 */
enum ib_sig_format {
	IB_SIG_FORMAT_NONE,
	IB_SIG_FORMAT_T10_CRC,
	IB_SIG_FORMAT_T10_CSUM,
	IB_SIG_FORMAT_T10_XOR,
	IB_SIG_FORMAT_NVME_32,
	IB_SIG_FORMAT_NVME_64,
	IB_SIG_FORMAT_CRC32,
	IB_SIG_FORMAT_CRC32C,
	IB_SIG_FORMAT_CRC64,
};

/**
 * enum ib_sig_domain_flags - options of a domain
 * @IB_SIG_REF_REMAP: The reference tag grows by one for each block, and wraps
 *	at its own width.
 * @IB_SIG_APP_ESCAPE: A block whose application tag is all ones is not checked.
 * @IB_SIG_REF_ESCAPE: Narrows that to blocks whose storage and reference tags
 *	are all ones too. It does nothing alone.
 * @IB_SIG_INVERT_SEED: The guard starts from the complement of its usual seed,
 *	which is 0 for the 16-bit guards and all ones for the others.
 * @IB_SIG_TUPLE_FIRST: The tuple leads the metadata, and the guard covers only
 *	the block. Otherwise it ends the metadata, and covers the rest of it too.
 */
enum ib_sig_domain_flags {
	IB_SIG_REF_REMAP	= 1 << 0,
	IB_SIG_APP_ESCAPE	= 1 << 1,
	IB_SIG_REF_ESCAPE	= 1 << 2,
	IB_SIG_INVERT_SEED	= 1 << 3,
	IB_SIG_TUPLE_FIRST	= 1 << 4,
};

/**
 * struct ib_sig_masks - the bits of each field to compare
 * @guard: Of the guard.
 * @storage_tag: Of the storage tag.
 * @ref_tag: Of the reference tag.
 * @app_tag: Of the application tag.
 *
 * Bits beyond a field's width are ignored.
 */
struct ib_sig_masks {
	u64	guard;
	u64	storage_tag;
	u64	ref_tag;
	u16	app_tag;
};

#define IB_SIG_CHECK_ALL ((struct ib_sig_masks){ U64_MAX, U64_MAX, U64_MAX, U16_MAX })

/**
 * struct ib_sig_domain_ex - the protection of memory, or of the wire
 * @format: An &enum ib_sig_format.
 * @flags: Bits of &enum ib_sig_domain_flags.
 * @block_size: Data bytes in a block; see &enum ib_sig_block_sizes.
 * @meta_size: Metadata bytes for each block, the tuple included; 0 if it is
 *	only the tuple.
 * @app_tag: The application tag to generate or expect.
 * @storage_tag_bits: The storage tag's width: up to 32 for the T10 formats, 16
 *	to 64 for %IB_SIG_FORMAT_NVME_32, up to 48 for %IB_SIG_FORMAT_NVME_64,
 *	and otherwise 0.
 * @storage_tag: The storage tag to generate or expect.
 * @ref_tag: The first block's reference tag.
 * @check: What to compare when this is the input domain.
 *
 * A tag's bits beyond its width are ignored, so @ref_tag can be the LBA.
 */
struct ib_sig_domain_ex {
	u32			format;
	u32			flags;
	u32			block_size;
	u16			meta_size;
	u16			app_tag;
	u8			storage_tag_bits;
	u64			storage_tag;
	u64			ref_tag;
	struct ib_sig_masks	check;
};

/**
 * enum ib_sig_attrs_flags - options of a handover
 * @IB_SIG_COPY_MASK: &ib_sig_attrs_ex.copy_mask applies.
 */
enum ib_sig_attrs_flags {
	IB_SIG_COPY_MASK	= 1 << 0,
};

/**
 * struct ib_sig_attrs_ex - the formats of a handover
 * @mem: Local memory.
 * @wire: The packets' payload.
 * @flags: Bits of &enum ib_sig_attrs_flags.
 * @copy_mask: One bit for each byte of the tuple, bit 15 first. Those bytes are
 *	copied, and the others generated. Unless it is 0, both domains must have
 *	the same block size, and tuples of the same shape.
 *
 * Any format converts to any other. Without a copy mask, and with equal block
 * sizes, a field is copied if the domains agree on its width and on its
 * algorithm or tag. A guard must also cover the same bytes in both, and have the
 * same seed; but as on mlx5, the seed has no say in %IB_SIG_FORMAT_T10_CRC and
 * %IB_SIG_FORMAT_T10_CSUM. A bad block keeps its tuple only if both have one
 * shape and every byte is copied. Otherwise it gets a spoilt one.
 *
 * Metadata outside the tuple is copied if the domains have equal block sizes and
 * as much of it. Otherwise the input's is dropped, and the output's is zeros.
 */
struct ib_sig_attrs_ex {
	struct ib_sig_domain_ex	mem;
	struct ib_sig_domain_ex	wire;
	u32			flags;
	u16			copy_mask;
};

/**
 * ib_prep_sig_handover_ex() - fill a signature handover for any format
 * @wr: As for ib_prep_sig_handover(), whose rules all apply.
 * @mr: The signature MR.
 * @attrs: The formats. Copied by this call.
 * @data_sg: The data.
 * @data_nents: Entries in @data_sg.
 * @prot_sg: Each block's metadata.
 * @prot_nents: Entries in @prot_sg; 0 if there is none, or it is interleaved.
 * @access: The rights.
 *
 * Context: Any; does not sleep.
 * Return: As ib_prep_sig_handover(). What ib_query_sig_caps() does not list gets
 * -EOPNOTSUPP, and is named in the log.
 */
int ib_prep_sig_handover_ex(struct ib_sig_handover_wr *wr, struct ib_mr *mr,
			    const struct ib_sig_attrs_ex *attrs,
			    struct scatterlist *data_sg, int data_nents,
			    struct scatterlist *prot_sg, int prot_nents,
			    int access);

/**
 * enum ib_sig_block_sizes - the sizes of a block's data
 * @IB_SIG_BLOCK_512: 512 bytes.
 * @IB_SIG_BLOCK_520: 520 bytes.
 * @IB_SIG_BLOCK_4048: 4048 bytes.
 * @IB_SIG_BLOCK_4096: 4096 bytes.
 * @IB_SIG_BLOCK_4160: 4160 bytes.
 */
enum ib_sig_block_sizes {
	IB_SIG_BLOCK_512	= 1 << 0,
	IB_SIG_BLOCK_520	= 1 << 1,
	IB_SIG_BLOCK_4048	= 1 << 2,
	IB_SIG_BLOCK_4096	= 1 << 3,
	IB_SIG_BLOCK_4160	= 1 << 4,
};

/**
 * enum ib_sig_features - what else signature MRs can do
 * @IB_SIG_CAP_STORAGE_TAG: A storage tag in the T10 formats. The NVMe formats
 *	always have theirs.
 * @IB_SIG_CAP_COPY_MASK: %IB_SIG_COPY_MASK.
 * @IB_SIG_CAP_BIT_MASKS: Any &struct ib_sig_masks. Otherwise those of the guard
 *	and the reference tag must be whole bytes, and alike in both domains.
 * @IB_SIG_CAP_PIPELINING: ib_enable_sig_pipelining().
 * @IB_SIG_CAP_SOFTWARE: They are on the software path, with its rules.
 */
enum ib_sig_features {
	IB_SIG_CAP_STORAGE_TAG	= 1 << 0,
	IB_SIG_CAP_COPY_MASK	= 1 << 1,
	IB_SIG_CAP_BIT_MASKS	= 1 << 2,
	IB_SIG_CAP_PIPELINING	= 1 << 3,
	IB_SIG_CAP_SOFTWARE	= 1 << 4,
};

/**
 * struct ib_sig_caps - what a device's signature MRs can do
 * @formats: BIT() of each &enum ib_sig_format that has tuples.
 * @block_sizes: Bits of &enum ib_sig_block_sizes.
 * @features: Bits of &enum ib_sig_features.
 * @max_meta_size: The longest metadata, or 0 if it must be only the tuple.
 * @max_reg_descriptors: The limit for ib_create_mr().
 * @max_wire_length: The longest handover, in bytes on the wire.
 * @qp_create_flags: What to add to the ``create_flags`` of a QP for them.
 */
struct ib_sig_caps {
	u32	formats;
	u32	block_sizes;
	u32	features;
	u32	max_meta_size;
	u32	max_reg_descriptors;
	u32	max_wire_length;
	u32	qp_create_flags;
};

/**
 * ib_query_sig_caps() - ask what a device's signature MRs can do
 * @device: The device.
 * @mr_flags: The &enum ib_mr_create_flags that the MRs will have.
 *	%IB_MR_SIGNATURE_EN is implied.
 * @caps: The answer; all zeros after a failure.
 *
 * Context: Any.
 * Return: 0, or -EOPNOTSUPP if ib_create_mr() could make no such MR.
 */
int ib_query_sig_caps(struct ib_device *device, u32 mr_flags,
		      struct ib_sig_caps *caps);

#endif /* IB_SIG_FORMAT_H */
