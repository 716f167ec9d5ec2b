// SPDX-License-Identifier: GPL-2.0

//! A signature MR as its consumer sees it: the engine's, with the quirks of its PD.

use crate::{
    diag::{Counter, Diagnostics, WireShape},
    quirks::{self, Quirk, Quirks},
    sig::{Control, Engine, Notes, Transfer},
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use pi::Domain;
use rdma::{
    memory::{Entries, Handover, Mapped, Offload, Posted, SignatureMr},
    owner::Owner,
    signature::{Finding, Formats},
    trace,
};
use verbs::QpState;

const SECTOR_SIZE: usize = 512;

pub(super) fn create(
    engine: &dyn Engine,
    diag: &Arc<Diagnostics>,
    quirks: Quirks,
    owner: Owner,
    most: Entries,
) -> Result<(KBox<dyn SignatureMr>, KBox<dyn Offload>)> {
    let (mr, notes) = (engine.create(diag.clone(), most, owner)?, Notes::new()?);
    let transfer = Transfer::new(mr.datapath, notes.clone(), diag.clone());
    let signature = Signature {
        control: mr.control,
        notes,
        quirks,
        diag: diag.clone(),
        mapped: Atomic::new(0),
    };
    Ok((
        KBox::new(signature, owner.flags())?,
        KBox::new(transfer, owner.flags())?,
    ))
}

struct Signature {
    control: Arc<dyn Control>,
    notes: Arc<Notes>,
    quirks: Quirks,
    diag: Arc<Diagnostics>,
    /// The bytes in both lists that were mapped last.
    mapped: Atomic<u32>,
}

impl Signature {
    /// Returns the attributes to use, if a quirk has changed them.
    fn apply_quirks(&self, asked: &pi::Attrs) -> Option<pi::Attrs> {
        let (mut attrs, mut is_changed) = (*asked, false);
        let has = |quirk| self.quirks.has(quirk);
        if has(Quirk::Type1Tags) && quirks::count_type1_tags(&mut attrs) {
            is_changed = true;
            self.diag.count(Counter::QuirkType1Tags);
        }
        if has(Quirk::UnusedList) && attrs.mem.is_none() && self.control.unmap_protection() {
            self.diag.count(Counter::QuirkUnusedLists);
        }
        if has(Quirk::StripCheck) && quirks::check_stripped_guards(&mut attrs) {
            is_changed = true;
            self.diag.count(Counter::QuirkAddedChecks);
        }
        is_changed.then_some(attrs)
    }
}

impl SignatureMr for Signature {
    fn map(&self, data: Mapped<'_>, prot: Mapped<'_>) -> Result {
        self.control.map(data, prot)?;
        self.mapped
            .store(data.size().saturating_add(prot.size()), Relaxed);
        Ok(())
    }

    fn unmap(&self) {
        self.control.unmap();
    }

    fn post(&self, handover: &Handover<'_>) -> Result<Posted> {
        let asked = handover.formats;
        let corrected = match asked {
            Formats::T10(attrs) => self.apply_quirks(attrs),
            Formats::Any(_) => None,
        };
        let result = match corrected {
            Some(attrs) => self.control.post(&Handover {
                formats: &Formats::T10(attrs),
                ..*handover
            }),
            None => self.control.post(handover),
        };
        let posted = match result {
            Ok(posted) => {
                let shape = WireShape::of(asked);
                self.notes
                    .wire
                    .store(shape.map_or(0, WireShape::pack), Relaxed);
                let mem_block = asked.block(Domain::Mem).map_or(0, |(size, _)| size);
                self.notes.mem_block.store(mem_block, Relaxed);
                posted
            }
            Err(_)
                if handover.state == QpState::Error && self.quirks.has(Quirk::FlushedHandover) =>
            {
                self.diag.count(Counter::QuirkFlushedHandovers);
                Posted {
                    key: handover.key,
                    extra_slots: 0,
                    fence: false,
                }
            }
            Err(error) => return Err(error),
        };
        trace::handover(
            &self.diag.name,
            handover.qpn,
            posted.key,
            handover.access,
            asked,
        );
        Ok(posted)
    }

    fn check(&self, key: u32) -> Option<Finding> {
        let has = |quirk| self.quirks.has(quirk);
        let mut error = self.control.check(key)?;
        self.notes.was_reported.store(true, Relaxed);
        let outgoing = self.notes.sent_bad_block.xchg(false, Relaxed);
        let long_blocks = self
            .notes
            .wire()
            .is_some_and(|shape| shape.data_len() > SECTOR_SIZE);
        let end = self.mapped.load(Relaxed).into();
        error.block.offset = match outgoing {
            false if has(Quirk::IncomingErrorAtStart) => 0,
            true if has(Quirk::OutgoingErrorAtEnd) => end,
            false if has(Quirk::LongBlockErrorAtEnd) && long_blocks => end,
            _ => return Some(error),
        };
        self.diag.count(Counter::QuirkErrorOffsets);
        Some(error)
    }
}
