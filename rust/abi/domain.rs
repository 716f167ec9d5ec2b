// SPDX-License-Identifier: GPL-2.0

//! `struct rsig_ib_domain`.

use crate::fields::{require, Fields, Refusal};
use pi::{Dif, GuardType};

const SIZE: usize = 32;

const NONE: u8 = 0;
const T10DIF: u8 = 1;

const REF_REMAP: u16 = 1;
const APP_ESCAPE: u16 = 2;
const REF_ESCAPE: u16 = 4;

/// Whether the values suit each other and the lists is for `pi` to say.
pub(crate) fn take(fields: &mut Fields<'_>) -> Result<Option<Dif>, Refusal> {
    let mut fields = Fields(fields.bytes(SIZE)?);
    match fields.u8()? {
        NONE => return Ok(None),
        T10DIF => {}
        _ => return Err("a domain's type is unknown"),
    }
    let guard_type = match fields.u8()? {
        0 => GuardType::Crc,
        1 => GuardType::IpChecksum,
        _ => return Err("a domain's guard is unknown"),
    };
    let flags = fields.u16()?;
    require(
        flags & !(REF_REMAP | APP_ESCAPE | REF_ESCAPE) == 0,
        "a domain has an unknown flag",
    )?;
    let dif = Dif {
        guard_type,
        interval: narrow(fields.u32()?, "a domain's block_size is too large")?,
        guard_seed: narrow(fields.u64()?, "a domain's guard_seed is too wide")?,
        ref_tag: narrow(fields.u64()?, "a domain's ref_tag is too wide")?,
        app_tag: fields.u16()?,
        apptag_check_mask: fields.u16()?,
        ref_remap: flags & REF_REMAP != 0,
        app_escape: flags & APP_ESCAPE != 0,
        ref_escape: flags & REF_ESCAPE != 0,
    };
    fields.reserved::<4>()?;
    Ok(Some(dif))
}

fn narrow<T>(value: impl TryInto<T>, otherwise: Refusal) -> Result<T, Refusal> {
    value.try_into().map_err(|_| otherwise)
}
