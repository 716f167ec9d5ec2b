// SPDX-License-Identifier: GPL-2.0

//! Signature attributes as a BSF.

use super::Wqes;
use crate::{
    format::{
        bsf::{Bsf, Section, BLOCK_SIZES},
        flag,
    },
    Objects,
};
use pi::{Attrs, Dif, GuardType};

pub(super) fn push(wqes: &mut Wqes, attrs: &Attrs, objects: &Objects, data_length: u32) {
    let copied = attrs
        .mem
        .zip(attrs.wire)
        .filter(|(mem, wire)| mem.interval == wire.interval)
        .map(|(mem, wire)| {
            flag(mem.guard_type == wire.guard_type, Attrs::CHECK_GUARD)
                | flag(mem.app_tag == wire.app_tag, Attrs::CHECK_APP_TAG)
                | flag(mem.ref_tag == wire.ref_tag, Attrs::CHECK_REF_TAG)
        });
    wqes.push(&Bsf {
        flags: Bsf::HAS_SECTIONS | flag(copied.is_some(), Bsf::SAME_BLOCKS),
        check_mask: attrs.check_mask,
        wire: copied.unwrap_or_else(|| selector(attrs.wire)),
        memory_selector: selector(attrs.mem),
        data_length,
        wire_psv: flag(attrs.wire.is_some(), objects.wire_psv),
        memory_psv: flag(attrs.mem.is_some(), objects.memory_psv),
    });
    for domain in [attrs.wire, attrs.mem] {
        wqes.push(&domain.map(section).unwrap_or_default());
    }
}

/// Returns 0 if there is no block size, or none that the hardware has.
fn selector(dif: Option<Dif>) -> u8 {
    dif.and_then(|dif| BLOCK_SIZES.iter().find(|(size, _)| *size == dif.interval))
        .map_or(0, |&(_, selector)| selector)
}

fn section(dif: Dif) -> Section {
    let escape = match (dif.app_escape, dif.ref_escape) {
        (true, true) => Section::APP_AND_REF_ESCAPE,
        (true, false) => Section::APP_ESCAPE,
        (false, _) => 0,
    };
    Section {
        state: Section::VALID_AND_REFRESHED,
        app_tag: dif.app_tag,
        ref_tag: dif.ref_tag,
        guard: match dif.guard_type {
            GuardType::Crc => Section::CRC,
            GuardType::IpChecksum => Section::IP_CHECKSUM,
        },
        block: Section::REPEATING,
        tags: escape | flag(dif.ref_remap, Section::COUNT_REF_TAG),
        app_tag_mask: dif.apptag_check_mask,
    }
}
