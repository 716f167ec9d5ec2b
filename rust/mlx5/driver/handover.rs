// SPDX-License-Identifier: GPL-2.0

//! The WQEs of a handover: a UMR of the inner mkey if the lists are scattered, a UMR of the
//! signature mkey, and a SET_PSV for each domain.

use super::{bsf, queue::MAX_BLOCKS, List, ListEntry, Position, Refusal, Wqes};
use crate::{
    format::{
        bsf::BSF_OCTOWORDS,
        flag,
        wqe::{Control, KeyContext, Klm, Repeat, SetPsv, Stride, UmrControl},
        BLOCK, OCTOWORD,
    },
    Objects,
};
use core::num::{NonZeroU16, NonZeroU32};
use pi::{Attrs, Dif, TUPLE_SIZE};
use verbs::Access;

const ENTRIES_PER_BLOCK: usize = BLOCK / OCTOWORD;
const INNER_UMR_BLOCKS: usize = 3;

/// A request to register a signature MR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handover {
    /// The two domains.
    pub attrs: Attrs,
    /// The new key.
    pub key: u32,
    /// Its rights.
    pub rights: Access,
}

/// Returns the send-queue blocks that a handover of lists with these numbers of entries takes.
#[inline]
pub fn handover_blocks(data_entries: usize, prot_entries: usize) -> u32 {
    let unused = flag(!is_scattered(data_entries, prot_entries), INNER_UMR_BLOCKS);
    MAX_BLOCKS.saturating_sub(unused) as u32
}

/// Encodes the invalidation of `key`, as the request that follows a handover.
pub fn invalidation(key: u32, position: Position) -> Wqes {
    let mut wqes = Wqes::new(position);
    let control = Control {
        flags: Control::SMALL_FENCE,
        ..umr(key)
    };
    wqes.add(control, |wqes| {
        wqes.push(&UmrControl {
            flags: UmrControl::INLINE,
            changes: UmrControl::INVALIDATE,
            ..UmrControl::default()
        });
        wqes.push(&KeyContext {
            status: KeyContext::FREE,
            ..KeyContext::default()
        });
    });
    wqes
}

pub(super) fn padded_list_len(entries: usize) -> usize {
    entries
        .div_ceil(ENTRIES_PER_BLOCK)
        .saturating_mul(ENTRIES_PER_BLOCK)
}

fn is_scattered(data_entries: usize, prot_entries: usize) -> bool {
    data_entries > 1 || prot_entries > 1
}

/// Each card says which fence its registrations need. This is the strictest that one can ask for.
fn umr(key: u32) -> Control {
    Control {
        opcode: Control::UMR,
        flags: Control::STRONG_FENCE,
        key,
        ..Control::default()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    pub(super) data: List,
    pub(super) prot: List,
    /// The bytes in both.
    pub(super) length: u32,
}

pub(super) struct Encoder<'a> {
    pub(super) handover: &'a Handover,
    pub(super) objects: &'a Objects,
    pub(super) mapping: &'a Mapping,
    pub(super) list: &'a [ListEntry],
    pub(super) list_address: u64,
    pub(super) next_error_is_odd: bool,
}

impl Encoder<'_> {
    pub(super) fn encode(&self, position: Position) -> Result<Wqes, Refusal> {
        let Mapping { data, prot, .. } = *self.mapping;
        let Handover { attrs, key, .. } = *self.handover;
        let mut wqes = Wqes::new(position);

        let (source, data_address, prot_address) = if is_scattered(data.entries, prot.entries) {
            wqes.add(umr(self.objects.inner_key), |wqes| self.inner_umr(wqes));
            (self.objects.inner_key, 0, data.length.into())
        } else {
            (self.objects.dma_key, data.start, prot.start)
        };
        let range = |list: List, address| Klm {
            length: list.length,
            key: source,
            address,
        };
        let data = range(data, data_address);
        // Giving the data again as the protection list is a way to say that both are interleaved.
        let tuples = (prot.entries > 0).then(|| range(prot, prot_address));
        let tuples = match tuples.filter(|&tuples| tuples != data) {
            None => None,
            Some(tuples) => {
                let interval = attrs.mem.and_then(|mem| NonZeroU16::new(mem.interval));
                Some((tuples, interval.ok_or(Refusal::UnusedProtection)?))
            }
        };

        wqes.add(umr(key), |wqes| {
            self.signature_context(wqes);
            match tuples {
                None => wqes.push(&data),
                Some((tuples, interval)) => weave(wqes, data, tuples, interval),
            }
            wqes.pad();
            bsf::push(wqes, &attrs, self.objects, data.length);
        });
        set_psv(&mut wqes, self.objects.memory_psv, attrs.mem);
        set_psv(&mut wqes, self.objects.wire_psv, attrs.wire);
        Ok(wqes)
    }

    /// What both mkeys have in common.
    fn context(&self, key: u32) -> KeyContext {
        let has = |right| self.handover.rights.contains(right);
        KeyContext {
            access: KeyContext::KLM_LIST
                | KeyContext::ALLOW_UMR
                | KeyContext::LOCAL_READ
                | flag(has(Access::LOCAL_WRITE), KeyContext::LOCAL_WRITE)
                | flag(has(Access::REMOTE_READ), KeyContext::REMOTE_READ)
                | flag(has(Access::REMOTE_WRITE), KeyContext::REMOTE_WRITE),
            qp_and_tag: KeyContext::ANY_QP | key,
            flags_and_pd: KeyContext::REMOTE_INVALIDATION,
            length: self.mapping.length.into(),
            ..KeyContext::default()
        }
    }

    fn inner_umr(&self, wqes: &mut Wqes) {
        let Mapping { data, prot, .. } = self.mapping;
        let entries = data.entries.saturating_add(prot.entries);
        let padded = padded_list_len(entries);
        let inline = self
            .list
            .get(..entries)
            .filter(|_| padded == ENTRIES_PER_BLOCK);
        wqes.push(&UmrControl {
            flags: flag(inline.is_some(), UmrControl::INLINE),
            list_octowords: padded as u16,
            bsf_octowords: 0,
            changes: UmrControl::REGISTER,
        });
        wqes.push(&KeyContext {
            // `changes` does not select this field, but `mlx5_ib` fills it so.
            list_octowords: entries.next_multiple_of(2 * ENTRIES_PER_BLOCK) as u32,
            ..self.context(self.objects.inner_key)
        });
        if let Some(list) = inline {
            wqes.push_bytes(list.as_flattened());
            wqes.pad();
        } else {
            wqes.push(&Klm {
                length: padded.saturating_mul(OCTOWORD) as u32,
                key: self.objects.dma_key,
                address: self.list_address,
            });
        }
    }

    fn signature_context(&self, wqes: &mut Wqes) {
        wqes.push(&UmrControl {
            flags: UmrControl::INLINE | UmrControl::FAIL_UNLESS_FREE,
            list_octowords: ENTRIES_PER_BLOCK as u16,
            bsf_octowords: BSF_OCTOWORDS,
            changes: UmrControl::REGISTER_WITH_BSF,
        });
        let common = self.context(self.handover.key);
        wqes.push(&KeyContext {
            flags_and_pd: common.flags_and_pd
                | KeyContext::HAS_BSF
                | flag(self.next_error_is_odd, KeyContext::ERROR_PARITY)
                | (self.objects.pd & KeyContext::PD),
            bsf_octowords: BSF_OCTOWORDS.into(),
            list_octowords: ENTRIES_PER_BLOCK as u32,
            ..common
        });
    }
}

/// Describes memory in which each block of `data` is followed by its entry in `tuples`.
fn weave(wqes: &mut Wqes, data: Klm, tuples: Klm, interval: NonZeroU16) {
    let block = NonZeroU32::from(interval);
    wqes.push(&Repeat {
        cycle_length: block.get().saturating_add(TUPLE_SIZE as u32),
        marker: Repeat::MARKER,
        cycles: data.length / block,
        strides: 2,
    });
    for (source, length) in [(data, interval.get()), (tuples, TUPLE_SIZE as u16)] {
        wqes.push(&Stride {
            step: length,
            length,
            key: source.key,
            address: source.address,
        });
    }
}

fn set_psv(wqes: &mut Wqes, psv: u32, dif: Option<Dif>) {
    let control = Control {
        opcode: Control::SET_PSV,
        flags: Control::SMALL_FENCE | Control::SOLICITED,
        ..Control::default()
    };
    let dif = dif.unwrap_or_default();
    wqes.add(control, |wqes| {
        wqes.push(&SetPsv {
            psv,
            guard_seed: dif.guard_seed,
            app_tag: dif.app_tag,
            ref_tag: dif.ref_tag,
        });
    });
}
