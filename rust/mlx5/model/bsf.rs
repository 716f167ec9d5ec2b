// SPDX-License-Identifier: GPL-2.0

//! From a BSF and its PSVs to the settings of a transform.

use super::{
    reader::{require, Reader},
    Cause,
};
use crate::{
    format::{
        bsf::{Bsf, Section, BLOCK_SIZES},
        wqe::SetPsv,
    },
    Objects,
};
use pi::{Attrs, Dif, GuardType, Layout, Refusal, Signature};

/// The format of a signature mkey's bytes.
pub(super) struct Stream {
    memory: Option<Domain>,
    wire: Option<Domain>,
    check_mask: u8,
    copy_mask: u8,
    data_length: u32,
}

#[derive(Clone, Copy)]
struct Domain {
    dif: Dif,
    psv: u32,
    /// Whether the PSV was set after the BSF. Before that it holds what the last transfer left.
    is_seeded: bool,
}

impl Stream {
    pub(super) fn parse(mut bytes: Reader<'_>, objects: &Objects) -> Result<Self, Cause> {
        let bsf: Bsf = bytes.next()?;
        let (wire, memory): (Section, Section) = (bytes.next()?, bytes.next()?);
        bytes.finish()?;

        let other_flags = bsf.flags & !Bsf::SAME_BLOCKS;
        require(other_flags == Bsf::HAS_SECTIONS, Cause::Unsupported)?;
        let same_blocks = bsf.flags & Bsf::SAME_BLOCKS != 0;
        let (wire_selector, copy_mask) = match same_blocks {
            true => (bsf.memory_selector, bsf.wire),
            false => (bsf.wire, 0),
        };
        let stream = Self {
            memory: Domain::parse(&memory, bsf.memory_selector, bsf.memory_psv, objects)?,
            wire: Domain::parse(&wire, wire_selector, bsf.wire_psv, objects)?,
            check_mask: bsf.check_mask,
            copy_mask,
            data_length: bsf.data_length,
        };
        let consistent = match stream.memory.zip(stream.wire) {
            Some((memory, wire)) => memory.psv != wire.psv,
            None => !same_blocks,
        };
        require(consistent, Cause::Inconsistent)?;
        Ok(stream)
    }

    pub(super) fn memory_interval(&self) -> Option<u16> {
        self.memory.map(|memory| memory.dif.interval)
    }

    pub(super) fn set_psv(&mut self, psv: &SetPsv) -> Result<(), Cause> {
        let mut domains = self.memory.iter_mut().chain(&mut self.wire);
        if let Some(domain) = domains.find(|domain| domain.psv == psv.psv) {
            // Both hold the first tags, and it is not known which of them a card would believe.
            let dif = &mut domain.dif;
            domain.is_seeded = (dif.app_tag, dif.ref_tag) == (psv.app_tag, psv.ref_tag);
            dif.guard_seed = psv.guard_seed;
            require(domain.is_seeded, Cause::Inconsistent)?;
        }
        Ok(())
    }

    pub(super) fn is_seeded(&self) -> bool {
        let mut domains = self.memory.iter().chain(&self.wire);
        domains.all(|domain| domain.is_seeded)
    }

    pub(super) fn layout(&self, data_length: u32, tuples_length: u32) -> Result<Layout, Cause> {
        require(data_length == self.data_length, Cause::Inconsistent)?;
        let attrs = Attrs {
            mem: self.memory.map(|domain| domain.dif),
            wire: self.wire.map(|domain| domain.dif),
            check_mask: self.check_mask,
        };
        let cause = |refusal: Refusal| match refusal.is_unsupported() {
            true => Cause::Unsupported,
            false => Cause::Inconsistent,
        };
        // The driver copies only whole fields, so it is not known what a card does with parts.
        let fields = [
            Attrs::CHECK_GUARD,
            Attrs::CHECK_APP_TAG,
            Attrs::CHECK_REF_TAG,
        ];
        let is_whole = |field| [0, field].contains(&(self.copy_mask & field));
        require(fields.into_iter().all(is_whole), Cause::Unsupported)?;
        let signature = Signature {
            copy_mask: Some(u16::from(self.copy_mask) << 8),
            ..Signature::try_from(&attrs).map_err(cause)?
        };
        Layout::new(&signature, data_length as usize, tuples_length as usize).map_err(cause)
    }
}

impl Domain {
    fn parse(
        section: &Section,
        selector: u8,
        psv: u32,
        objects: &Objects,
    ) -> Result<Option<Self>, Cause> {
        if *section == Section::default() {
            require(selector == 0 && psv == 0, Cause::Inconsistent)?;
            return Ok(None);
        }
        let known = [objects.memory_psv, objects.wire_psv];
        require(known.contains(&psv), Cause::UnknownObject)?;
        let supported =
            section.state == Section::VALID_AND_REFRESHED && section.block == Section::REPEATING;
        require(supported, Cause::Unsupported)?;

        let size = BLOCK_SIZES.iter().find(|(_, known)| *known == selector);
        let (app_escape, ref_escape) = match section.tags & !Section::COUNT_REF_TAG {
            0 => (false, false),
            Section::APP_ESCAPE => (true, false),
            Section::APP_AND_REF_ESCAPE => (true, true),
            _ => return Err(Cause::Unsupported),
        };
        let dif = Dif {
            guard_type: match section.guard {
                Section::CRC => GuardType::Crc,
                Section::IP_CHECKSUM => GuardType::IpChecksum,
                _ => return Err(Cause::Unsupported),
            },
            interval: size.ok_or(Cause::BlockSize)?.0,
            guard_seed: 0,
            app_tag: section.app_tag,
            ref_tag: section.ref_tag,
            ref_remap: section.tags & Section::COUNT_REF_TAG != 0,
            app_escape,
            ref_escape,
            apptag_check_mask: section.app_tag_mask,
        };
        Ok(Some(Self {
            dif,
            psv,
            is_seeded: false,
        }))
    }
}
