// SPDX-License-Identifier: GPL-2.0

//! `struct rsig_ib_signature`, and the error that a check answers with.

use crate::fields::{require, Fields, Refusal};
use pi::{Field, Format, Masks, Protection, Signature};

const DOMAIN_SIZE: usize = 56;

/// The size of a `struct rsig_ib_signature`.
pub const SIGNATURE_SIZE: usize = 2 * DOMAIN_SIZE + 8;

const NONE: u8 = 0;
const COPY_MASK: u16 = 1;

/// Reads a `struct rsig_ib_signature`. Whether the values suit each other is for `pi` to say.
pub fn signature(bytes: &[u8; SIGNATURE_SIZE]) -> Result<Signature, Refusal> {
    let mut fields = Fields(bytes);
    let (mem, wire) = (protection(&mut fields)?, protection(&mut fields)?);
    let (flags, copy_mask) = (fields.u16()?, fields.u16()?);
    fields.reserved::<4>()?;
    require(flags & !COPY_MASK == 0, "a signature has an unknown flag")?;
    Ok(Signature {
        mem,
        wire,
        copy_mask: (flags == COPY_MASK).then_some(copy_mask),
    })
}

fn protection(fields: &mut Fields<'_>) -> Result<Option<Protection>, Refusal> {
    let mut fields = Fields(fields.bytes(DOMAIN_SIZE)?);
    let format = match fields.u8()? {
        NONE => return Ok(None),
        raw => Format::from_raw(raw.into()).ok_or("a domain's format is unknown")?,
    };
    let (storage_tag_bits, flags, block_size) = (fields.u8()?, fields.u16()?, fields.u16()?);
    let (meta_size, app_tag, app_tag_mask) = (fields.u16()?, fields.u16()?, fields.u16()?);
    fields.reserved::<4>()?;
    let protection = Protection {
        meta_size,
        app_tag,
        storage_tag_bits,
        storage_tag: fields.u64()?,
        ref_tag: fields.u64()?,
        check: Masks {
            guard: fields.u64()?,
            storage_tag: fields.u64()?,
            ref_tag: fields.u64()?,
            app_tag: app_tag_mask,
        },
        ..Protection::new(format, block_size.into())
    };
    let flagged = protection.with_flags(flags.into());
    flagged.map(Some).ok_or("a domain has an unknown flag")
}

/// Returns the `enum rsig_ib_key_error_type` of a block in which `field` is wrong.
pub fn key_error_type(field: Field) -> u32 {
    match field {
        Field::Guard => 1,
        Field::RefTag => 2,
        Field::AppTag => 3,
        Field::StorageTag => 4,
    }
}
