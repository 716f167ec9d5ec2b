// SPDX-License-Identifier: GPL-2.0

//! The engine that encodes each handover for an mlx5 card, and runs it on a model of the card.
//!
//! The [`Control`] half is the driver, and the [`Datapath`] half is the device. WQEs and the list
//! that they name go one way, and CQEs the other.

mod bus;

use super::{
    engine::{lay_out, not_staged, Control, Datapath, Engine, SignatureMr},
    queue_space,
};
use crate::diag::{Diagnostics, Misuse};
use bus::{Buffers, List};
use kernel::{prelude::*, sync::Arc};
use mlx5::{
    driver::{self, Completion, ListEntry, Position, Refusal, Wqes},
    model::{self, Cause, Device, Extent, Transfer},
    Cqe, Objects,
};
use pi::Outcome;
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
    memory::{Entries, Handover, Lists, Mapped, Posted},
    owner::Owner,
    signature::{Finding, SignatureError},
    transform::KernelCrc,
};
use verbs::{with_tag, Data, Room};

/// Each MR has a device of its own, so all can use the same numbers.
const OBJECTS: Objects = Objects {
    signature_key: 0x100,
    inner_key: 0x200,
    dma_key: 0x300,
    memory_psv: 4,
    wire_psv: 5,
    pd: 6,
};
const LIST_ADDRESS: u64 = 0x1000;

pub(super) struct Mlx5Engine;

impl Engine for Mlx5Engine {
    fn caps(&self) -> pi::Caps {
        pi::Caps::T10
    }

    fn create(&self, diag: Arc<Diagnostics>, most: Entries, owner: Owner) -> Result<SignatureMr> {
        let flags = owner.flags();
        let capacity = driver::list_capacity((most.data + most.prot) as usize);
        let list = KVVec::from_elem(ListEntry::default(), capacity, flags)?;
        let table = KVVec::from_elem(Extent::default(), capacity, flags)?;
        let state = State {
            mr: driver::SignatureMr::new(OBJECTS, list, LIST_ADDRESS),
            posted: None,
            unfinished: None,
        };
        let driver = pin_init!(Driver {
            state <- new_spinlock_irq!(state),
            diag,
            owner,
        });
        let driver = Arc::pin_init(driver, flags)?;
        let card = Card {
            driver: driver.clone(),
            device: Device::new(OBJECTS, table, KernelCrc),
            stopped_in_block: false,
        };
        Ok(SignatureMr {
            control: driver,
            datapath: KBox::new(card, flags)?,
        })
    }
}

struct State {
    mr: driver::SignatureMr<KVVec<ListEntry>>,
    /// The last handover, with its key.
    posted: Option<(Wqes, u32)>,
    /// A message ended inside this block, so it is unchecked unless another message completes it.
    unfinished: Option<driver::SignatureError>,
}

#[pin_data]
struct Driver {
    #[pin]
    state: SpinLockIrq<State>,
    diag: Arc<Diagnostics>,
    owner: Owner,
}

impl Driver {
    fn refuse(&self, error: Error, misuse: Misuse) -> Error {
        self.diag.report(self.owner, misuse);
        log::refuse_request_of(self.owner, error, misuse.rule())
    }

    fn errno(&self, refusal: Refusal) -> Error {
        match refusal {
            Refusal::Unchecked => self.refuse(EINVAL, Misuse::Unchecked),
            Refusal::UnusedProtection => self.refuse(EINVAL, Misuse::UnusedProtection),
            Refusal::Unmapped => log::refuse_request_of(self.owner, EINVAL, "the MR is not mapped"),
            Refusal::TooLong => {
                log::refuse_request_of(self.owner, EINVAL, "both lists together are 4 GiB or more")
            }
            Refusal::TooManyEntries => {
                log::refuse_request_of(self.owner, ENOMEM, "the lists have too many entries")
            }
        }
    }

    /// Takes an error CQE.
    fn fail(&self, cqe: &Cqe) -> Error {
        match Completion::decode(cqe) {
            Completion::Failure {
                vendor_syndrome, ..
            } if vendor_syndrome == Cause::NotFree as u8 => self.refuse(EIO, Misuse::StillValid),
            completion => {
                log::debug(fmt!("the mlx5 model answers {completion:?}"));
                EIO
            }
        }
    }

    /// Takes what the device has to say about a payload.
    fn complete(&self, transfer: Result<Transfer, Cqe>) -> Result<Outcome> {
        let Transfer { outcome, cqe } = transfer.map_err(|cqe| self.fail(&cqe))?;
        if let Some(cqe) = cqe {
            self.state.lock().mr.complete(&cqe);
        } else if outcome.first_error.is_some() && !self.state.lock().mr.has_error() {
            self.diag.report(self.owner, Misuse::SecondError);
        }
        Ok(outcome)
    }
}

impl Control for Driver {
    fn map(&self, data: Mapped<'_>, prot: Mapped<'_>) -> Result {
        let mut state = self.state.lock();
        state.posted = None;
        let (data, prot) = (bus::buffers(bus::DATA, data), bus::buffers(bus::PROT, prot));
        let lengths = state.mr.map(data, prot);
        lengths.map(drop).map_err(|refusal| self.errno(refusal))
    }

    fn unmap(&self) {
        let mut state = self.state.lock();
        state.posted = None;
        state.mr.unmap();
    }

    fn unmap_protection(&self) -> bool {
        self.state.lock().mr.unmap_protection()
    }

    fn post(&self, handover: &Handover<'_>) -> Result<Posted> {
        let attrs = handover.formats.to_t10(self.owner)?;
        let mut state = self.state.lock();
        let (data, prot) = state.mr.mapped().unwrap_or_default();
        // `mlx5_ib` would encode these too, and leave the consumer to guess why its QP has failed.
        lay_out(
            &mut pi::Layout::default(),
            self.owner,
            handover.formats,
            data.length,
            prot.length,
        )?;
        let extra_slots = queue_space::extra_slots(Entries {
            data: data.entries as u32,
            prot: prot.entries as u32,
        });
        if queue_space::overruns(handover.queue, extra_slots) {
            return Err(self.refuse(ENOMEM, Misuse::QueueOverrun));
        }

        let key = handover.mr_key;
        let request = driver::Handover {
            attrs,
            key: with_tag(OBJECTS.signature_key, key),
            rights: handover.access,
        };
        let wqes = state.mr.post(&request, Position::default());
        let wqes = wqes.map_err(|refusal| self.errno(refusal))?;
        if key != handover.key {
            self.diag.report(self.owner, Misuse::TwoKeys);
        }
        let fence = model::waits_for_completions(wqes.as_bytes());
        state.posted = Some((wqes, key));
        Ok(Posted {
            key,
            extra_slots,
            fence,
        })
    }

    fn check(&self, key: u32) -> Option<Finding> {
        let device_key = with_tag(OBJECTS.signature_key, key);
        let mut state = self.state.lock();
        let unfinished = state.unfinished.take();
        let unfinished = unfinished.map(|error| error.seen_with(device_key));
        let error = state.mr.check(device_key).or(unfinished)?;
        if error.key != device_key {
            self.diag.report(self.owner, Misuse::StaleKey);
        }
        Some(Finding::from(SignatureError {
            block: error.block,
            key: with_tag(key, error.key),
        }))
    }
}

struct Card {
    driver: Arc<Driver>,
    device: Device<KVVec<Extent>, KernelCrc>,
    /// Whether this registration has set `State::unfinished`.
    stopped_in_block: bool,
}

impl Datapath for Card {
    fn activate(&mut self, key: u32) -> Result<usize> {
        let state = self.driver.state.lock();
        let posted = state.posted.as_ref().filter(|posted| posted.1 == key);
        let (wqes, _) = posted.ok_or_else(|| not_staged(self.driver.owner))?;
        let (address, bytes) = state.mr.list();
        self.device
            .execute(wqes.as_bytes(), &List { address, bytes })
            .map_err(|cqe| self.driver.fail(&cqe))?;
        let (_, length) = self.device.registration().ok_or(EIO)?;
        Ok(length)
    }

    fn invalidate(&mut self) {
        self.stopped_in_block = false;
        let wqes = driver::invalidation(OBJECTS.signature_key, Position::default());
        if let Err(cqe) = self.device.execute(wqes.as_bytes(), &List::default()) {
            self.driver.fail(&cqe);
        }
    }

    fn send(
        &mut self,
        lists: &mut Lists<'_>,
        mut offset: usize,
        room: &mut Room<'_, '_>,
        replay: bool,
    ) -> Result<Outcome> {
        let (buffers, mut outcome) = (Buffers::new(lists), Outcome::default());
        for payload in room.parts() {
            let transfer = self.device.send(offset, payload, replay, &buffers);
            outcome.add(self.driver.complete(transfer)?);
            offset += payload.len();
        }
        Ok(outcome)
    }

    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        mut offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Outcome> {
        let (buffers, mut outcome) = (Buffers::new(lists), Outcome::default());
        for payload in data.parts() {
            let transfer = self.device.receive(offset, payload, &buffers);
            outcome.add(self.driver.complete(transfer)?);
            offset += payload.len();
        }
        // A message that is cut off fails by itself, and must not look like corruption too.
        let report = last.then(|| self.device.unfinished_block()).flatten();
        if self.stopped_in_block || report.is_some() {
            self.stopped_in_block = report.is_some();
            self.driver.state.lock().unfinished = match report.as_ref().map(Completion::decode) {
                Some(Completion::Signature(error)) => Some(error),
                _ => None,
            };
        }
        Ok(outcome)
    }

    fn stopped_in_block(&self) -> bool {
        self.stopped_in_block
    }
}
