// SPDX-License-Identifier: GPL-2.0

//! Chooses what computes guards and ICRCs: a vector path, or the kernel's CRC library.

use kernel::prelude::*;
use pi::{
    vector::{list::Vectored, Path, Unit},
    Caps, Format, Layout, Memory, Protection, Signature, Transform,
};
use rdma::{
    checksum::crc32_le,
    transform::KernelCrc,
    vector::{self, Registers},
};

/// Where multiplications are wide, the kernel's library is faster at a CRC-32.
#[inline(always)]
pub(crate) fn suits_crc32(path: Path) -> bool {
    path == Path::Avx2
}

/// Calls `f`, which must not sleep, with a unit if one is to be used for a CRC-32.
#[inline(always)]
pub(crate) fn with_crc32_unit<T>(f: impl FnOnce(Option<Unit<'_>>) -> T) -> T {
    with_crc32_unit_if(true, f)
}

/// The same, but there is no unit unless it `is_needed`.
#[inline(always)]
pub(crate) fn with_crc32_unit_if<T>(is_needed: bool, f: impl FnOnce(Option<Unit<'_>>) -> T) -> T {
    let registers = is_needed.then(vector::registers).flatten();
    Registers::claim(registers.filter(|it| suits_crc32(it.path())), f)
}

/// Returns the CRC-32 of `head` and then `body`, from all ones and with no inversion after.
#[inline(always)]
pub(crate) fn crc32(unit: Option<Unit<'_>>, head: &[u8], body: &[u8]) -> u32 {
    let by_unit = unit.and_then(|unit| unit.crc32(!0, head, body));
    by_unit.unwrap_or_else(|| crc32_le(crc32_le(!0, head), body))
}

/// Checks the CPU's path, and says what is used.
pub(crate) fn choose() -> Result {
    let mut name = "the kernel's library";
    if let Some(registers) = Registers::detect() {
        let path = match registers.path() {
            Path::WideAvx2 => "wide AVX2",
            Path::Avx2 => "AVX2",
            Path::Avx512 => "AVX-512",
        };
        if !agrees_with_library(registers)? {
            pr_err!("the {path} path computes wrong guards, and is not used\n");
        } else {
            vector::adopt(registers);
            name = vector::registers().map_or(name, |_| path);
        }
    }
    pr_info!("guards are computed by {name}\n");
    Ok(())
}

const LONGEST_TUPLE: usize = Format::Nvme64.tuple_size();

fn agrees_with_library(registers: Registers) -> Result<bool> {
    use Format::{Crc32, Nvme32, Nvme64, T10Checksum, T10Crc, T10Xor};

    const LONGEST: usize = 4160;
    let mut data = KVec::with_capacity(LONGEST, GFP_KERNEL)?;
    for at in 0..LONGEST as u32 {
        data.push_within_capacity((at.wrapping_mul(at).wrapping_mul(0x9e37_79b9) >> 24) as u8)?;
    }
    let mut ours = KVec::from_elem(0, LONGEST + LONGEST_TUPLE, GFP_KERNEL)?;
    let mut theirs = KVec::from_elem(0, LONGEST + LONGEST_TUPLE, GFP_KERNEL)?;

    // Each routine of a path, with and without a tail.
    for (mem, wire) in [
        (T10Crc, T10Crc),
        (T10Checksum, T10Crc),
        (T10Checksum, T10Checksum),
        (T10Xor, Crc32),
        (Nvme32, Nvme64),
    ] {
        for size in Caps::BLOCK_SIZES {
            let domain = |format| Protection {
                invert_seed: true,
                ..Protection::new(format, size)
            };
            let signature = Signature {
                mem: Some(domain(mem)),
                wire: Some(domain(wire)),
                copy_mask: None,
            };
            let data = data.as_mut_slice();
            let expected = send_block(&signature, data, &mut theirs)?;
            let actual = Registers::claim(Some(registers), |unit| {
                let mut data = Vectored::new(unit.ok_or(EBUSY)?, data);
                send_block(&signature, &mut data, &mut ours)
            })?;
            if actual != expected || ours != theirs {
                return Ok(false);
            }
        }
    }

    let copied = Registers::claim(Some(registers), |unit| {
        unit?.read(ours.get_mut(..LONGEST)?, &data.as_mut_slice().into())
    });
    if copied.is_none() || !ours.starts_with(&data) {
        return Ok(false);
    }

    let crcs = Registers::claim(Some(registers), |unit| {
        let (head, body) = data.split_at_mut_checked(LONGEST - 4096)?;
        Some([
            unit?.crc32(!0, head, body)?,
            unit?.copy_crc32(!0, head, ours.get_mut(..4096)?, &body.into())?,
        ])
    });
    Ok(crcs == Some([crc32_le(!0, &data); 2]))
}

/// Sends a block with a zero tuple. The outcome has the guard that memory should have had.
fn send_block(
    signature: &Signature,
    data: &mut (impl Memory + ?Sized),
    wire: &mut [u8],
) -> Result<pi::Outcome> {
    let mem = signature.mem.ok_or(EINVAL)?;
    let layout = Layout::new(signature, mem.block_size as usize, mem.meta_len());
    let layout = layout.map_err(|_| EINVAL)?;
    let wire = wire.get_mut(..layout.wire_len()).ok_or(EINVAL)?;
    Transform::new(layout, KernelCrc)
        .send(0, wire, false, data, [0; LONGEST_TUPLE].as_mut_slice())
        .map_err(|_| EINVAL)
}
