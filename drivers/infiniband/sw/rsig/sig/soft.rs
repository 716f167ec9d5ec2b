// SPDX-License-Identifier: GPL-2.0

//! The engine that runs the `pi` transform directly on the consumer's lists.
//!
//! It carries on after a [`Misuse`], but reports it.

use super::{
    engine::{lay_out, not_staged, Control, Datapath, Engine, SignatureMr},
    queue_space,
};
use crate::diag::{Diagnostics, Misuse};
use kernel::{prelude::*, sync::Arc};
use pi::{Attrs, BadBlock, Caps, Domain, Layout, Outcome};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    memory::{Entries, Handover, Lists, Mapped, Posted},
    owner::Owner,
    signature::{Finding, Formats},
    transform::{self, KernelCrc, Transform},
};
use verbs::{Data, Room};

pub(super) struct SoftEngine;

impl Engine for SoftEngine {
    fn caps(&self) -> Caps {
        Caps {
            features: Caps::ALL.features | Caps::PIPELINING,
            ..Caps::ALL
        }
    }

    fn create(&self, diag: Arc<Diagnostics>, _: Entries, owner: Owner) -> Result<SignatureMr> {
        let flags = owner.flags();
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(State::default()),
            diag,
            owner,
        });
        let shared = Arc::pin_init(shared, flags)?;
        let live = Live {
            shared: shared.clone(),
            transform: Transform::new(Layout::default(), KernelCrc),
            is_valid: false,
            key: 0,
            had_error: false,
            stopped_in_block: false,
        };
        Ok(SignatureMr {
            control: shared,
            datapath: KBox::new(live, flags)?,
        })
    }
}

/// The registration that is being prepared.
#[derive(Default)]
struct Next {
    /// Those of the lists that were mapped last, which may be the live ones by now.
    lengths: (u32, u32),
    entries: Entries,
    /// The key of the handover that was posted for them, which has `layout`.
    posted: Option<u32>,
    layout: Layout,
    /// What that was first made from, if it was the T10 form.
    source: Option<(Attrs, (u32, u32))>,
}

impl Next {
    fn map(&mut self, lengths: (u32, u32), entries: Entries) {
        (self.lengths, self.entries, self.posted) = (lengths, entries, None);
    }

    #[inline(always)]
    fn lay_out(&mut self, owner: Owner, formats: &Formats) -> Result {
        let (data, prot) = self.lengths;
        if let (Formats::T10(attrs), Some((earlier, lengths))) = (formats, &self.source) {
            if *lengths == self.lengths && self.layout.retag(earlier, attrs) {
                return Ok(());
            }
        }
        lay_out(&mut self.layout, owner, formats, data, prot)?;
        self.source = match formats {
            Formats::T10(attrs) => Some((*attrs, self.lengths)),
            Formats::Any(_) => None,
        };
        Ok(())
    }
}

#[derive(Default)]
struct Status {
    first_error: Option<Finding>,
    /// A message ended inside this block, so it is unchecked unless another message completes it.
    unfinished: Option<Finding>,
    /// A handover was posted since the last check.
    is_due: bool,
}

#[derive(Default)]
struct State {
    next: Next,
    status: Status,
}

#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    diag: Arc<Diagnostics>,
    owner: Owner,
}

impl Control for Shared {
    fn map(&self, data: Mapped<'_>, prot: Mapped<'_>) -> Result {
        let entries = Entries {
            data: data.count(),
            prot: prot.count(),
        };
        self.state
            .lock()
            .next
            .map((data.size(), prot.size()), entries);
        Ok(())
    }

    fn unmap(&self) {
        self.state.lock().next.map((0, 0), Entries::default());
    }

    fn unmap_protection(&self) -> bool {
        let next = &mut self.state.lock().next;
        next.entries.prot = 0;
        core::mem::take(&mut next.lengths.1) > 0
    }

    fn post(&self, handover: &Handover<'_>) -> Result<Posted> {
        let (formats, key) = (handover.formats, handover.key);
        let mut state = self.state.lock();
        let State { next, status } = &mut *state;
        let (_, prot) = next.lengths;
        next.lay_out(self.owner, formats)?;
        next.posted = Some(key);
        let extra_slots = queue_space::extra_slots(next.entries);
        let unchecked = core::mem::replace(&mut status.is_due, true);
        drop(state);

        let overruns = queue_space::overruns(handover.queue, extra_slots);
        for (committed, misuse) in [
            (unchecked, Misuse::Unchecked),
            (overruns, Misuse::QueueOverrun),
            (
                prot > 0 && formats.block(Domain::Mem).is_none(),
                Misuse::UnusedProtection,
            ),
            (key != handover.mr_key, Misuse::TwoKeys),
        ] {
            if committed {
                self.diag.report(self.owner, misuse);
            }
        }
        Ok(Posted {
            key,
            extra_slots,
            fence: false,
        })
    }

    fn check(&self, key: u32) -> Option<Finding> {
        let mut state = self.state.lock();
        let status = &mut state.status;
        status.is_due = false;
        if status.first_error.is_none() && status.unfinished.is_none() {
            return None;
        }
        let error = status.first_error.take().or(status.unfinished.take())?;
        drop(state);
        if error.key != key {
            self.diag.report(self.owner, Misuse::StaleKey);
        }
        Some(error)
    }
}

struct Live {
    shared: Arc<Shared>,
    transform: Transform,
    is_valid: bool,
    key: u32,
    had_error: bool,
    /// Whether `Status::unfinished` may be set; it saves taking the lock for a clean packet.
    stopped_in_block: bool,
}

impl Live {
    fn transform(&mut self) -> Result<&mut Transform> {
        self.is_valid.then_some(&mut self.transform).ok_or(EINVAL)
    }

    fn with_key(&self, block: BadBlock) -> Finding {
        Finding {
            block,
            key: self.key,
        }
    }

    fn record(&mut self, outcome: Outcome) -> Outcome {
        if let Some(block) = outcome.first_error {
            let status = &mut self.shared.state.lock().status;
            if self.had_error && status.first_error.is_none() {
                self.shared
                    .diag
                    .report(self.shared.owner, Misuse::SecondError);
            }
            status.first_error.get_or_insert(self.with_key(block));
            self.had_error = true;
        }
        outcome
    }
}

impl Datapath for Live {
    fn activate(&mut self, key: u32) -> Result<usize> {
        if self.is_valid {
            self.shared
                .diag
                .report(self.shared.owner, Misuse::StillValid);
        }
        self.invalidate();
        let next = &self.shared.state.lock().next;
        if next.posted != Some(key) {
            return Err(not_staged(self.shared.owner));
        }
        self.transform.restart(&next.layout);
        (self.is_valid, self.key, self.had_error) = (true, key, false);
        Ok(next.layout.wire_len())
    }

    fn invalidate(&mut self) {
        self.is_valid = false;
        if core::mem::take(&mut self.stopped_in_block) {
            let status = &mut self.shared.state.lock().status;
            status.first_error = status.first_error.or(status.unfinished.take());
        }
    }

    fn send(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
        replay: bool,
    ) -> Result<Outcome> {
        let transform = self.transform()?;
        let outcome = transform::send(transform, lists, offset, room, replay);
        Ok(self.record(outcome.map_err(|_| EFAULT)?))
    }

    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Outcome> {
        let transform = self.transform()?;
        let outcome = transform::receive(transform, lists, offset, data).map_err(|_| EFAULT)?;
        // A message that is cut off fails by itself, and must not look like corruption too.
        let unfinished = transform.incomplete_block().filter(|_| last);
        let outcome = self.record(outcome);
        if self.stopped_in_block || unfinished.is_some() {
            self.stopped_in_block = unfinished.is_some();
            let finding = unfinished.map(|block| self.with_key(block));
            self.shared.state.lock().status.unfinished = finding;
        }
        Ok(outcome)
    }

    fn stopped_in_block(&self) -> bool {
        self.stopped_in_block
    }
}
