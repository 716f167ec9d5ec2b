// SPDX-License-Identifier: GPL-2.0

//! What a queue keeps in each slot, and how a request becomes a chain.

use super::{
    config::Config,
    list::List,
    mailbox::Mailbox,
    region::{Fault, Region},
    request::{Draft, Flow, Request},
};
use crate::{
    device::Device,
    objects::{mr::Access, pd::Pd},
    posting::{
        chain::Chain,
        engine::Wait,
        work::{self, Remote},
    },
};
use kernel::{bindings::scatterlist, prelude::*};
use loan::{Direction, Payload};
use rdma_bindings as bindings;
use verbs::Work;

/// The part of a post that depends on the ULP's types.
///
/// # Safety
///
/// The first two functions must keep the promises of [`loan::Pages`], for one owner.
pub(super) unsafe trait Source {
    fn allows(&self, direction: Direction) -> bool;

    /// # Safety
    ///
    /// As for [`loan::Pages::fill`].
    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize>;

    /// Writes the message, and moves the owner to where it stays until it is handed back.
    ///
    /// # Safety
    ///
    /// The draft's slot must be the caller's.
    unsafe fn commit(&mut self, draft: Draft<'_>);
}

/// A message that waits for the verdict on the transfers before it.
pub(super) struct Withheld {
    pub(super) work: Work,
    pub(super) sge: bindings::ib_sge,
    pub(super) wait: Wait,
}

/// The device must be present for each call, and until [`Record::destroy_mrs`] or the drop.
pub(super) struct Record {
    pub(super) mailbox: Mailbox,
    plain: Option<Region>,
    signed: Option<Region>,
    lists: [List; 2],
    /// The signature MR has pages.
    is_protected: bool,
    fault: Option<Fault>,
    pub(super) withheld: Option<Withheld>,
}

impl Record {
    pub(super) fn for_receive(pd: &Pd, config: &Config) -> Result<Self> {
        Self::new(pd, config.receive_size, [0, 0])
    }

    /// # Safety
    ///
    /// As for [`Region::new`].
    pub(super) unsafe fn for_request(pd: &Pd, config: &Config) -> Result<Self> {
        let (data, integrity) = (config.segments, config.integrity_segments);
        // SAFETY: By the safety requirements.
        let region = |entries, signatures| unsafe { Region::new(pd, entries, signatures) };
        let signed = |path| region(data.max(integrity), Some((path, config.max_wire_length)));
        Ok(Self {
            plain: config.plain_mrs.then(|| region(data, None)).transpose()?,
            signed: config.signature_mrs.map(signed).transpose()?,
            ..Self::new(pd, config.message_size, [data, integrity])?
        })
    }

    fn new(pd: &Pd, message_size: u32, [data, integrity]: [u32; 2]) -> Result<Self> {
        Ok(Self {
            mailbox: Mailbox::new(pd, message_size)?,
            plain: None,
            signed: None,
            lists: [List::new(data)?, List::new(integrity)?],
            is_protected: false,
            fault: None,
            withheld: None,
        })
    }

    /// Fills `chain`, and commits `source` if that succeeds. Otherwise [`Self::release`] must
    /// follow.
    ///
    /// # Safety
    ///
    /// The record must be unused, and that of the caller's slot `tag` on `device`.
    pub(super) unsafe fn prepare(
        &mut self,
        (device, is_pipelined): (&Device, bool),
        (tag, request): (u32, &Request<'_>),
        source: &mut dyn Source,
        chain: &mut Chain,
    ) -> Result<Wait> {
        let (flow, len) = (request.flow()?, request.message.unwrap_or(0));
        let sge = self.mailbox.entry(len).ok_or(EMSGSIZE)?;
        // SAFETY: By the safety requirements.
        let register = |flow| unsafe { self.register(device, request, flow, source, chain) };
        let pages = flow.map(register).transpose()?;
        if let Some(pages) = pages {
            add_transfers(device, request, pages, chain)?;
        }

        let remote = request.exposed.and(pages);
        let key = remote.map(|remote| remote.key);
        let mut wait = (request.answer).map_or(Wait::Nothing, |id| Wait::Answer { id, key });
        if request.message.is_some() {
            let work = work::send(request.notice);
            let follows = !request.transfers.is_empty();
            let needs_verdict = follows && self.is_protected;
            if needs_verdict && !(is_pipelined && request.suits_pipelining()) {
                // It must not be refused later.
                Chain::new().transfer(device, work, sge, false)?;
                self.withheld = Some(Withheld { work, sge, wait });
                wait = Wait::Nothing;
            } else {
                chain.transfer(device, work, sge, follows)?;
                wait = if needs_verdict { Wait::Pipelined } else { wait };
            }
        }
        chain.signal();

        if let (Some(pages), Some(region)) = (pages, self.region()) {
            region.stale_key = remote.is_none().then_some(pages.key);
        }
        let commit = |message: &mut [u8]| {
            message.fill(0);
            let draft = Draft {
                tag,
                remote,
                message,
            };
            // SAFETY: By the safety requirements.
            unsafe { source.commit(draft) }
        };
        // SAFETY: By the safety requirements.
        unsafe { self.mailbox.open(device, len as usize, commit) };
        Ok(wait)
    }

    fn region(&mut self) -> Option<&mut Region> {
        match self.is_protected {
            true => self.signed.as_mut(),
            false => self.plain.as_mut(),
        }
    }

    /// # Safety
    ///
    /// As for [`Self::prepare`].
    unsafe fn register(
        &mut self,
        device: &Device,
        request: &Request<'_>,
        flow: Flow,
        source: &mut dyn Source,
        chain: &mut Chain,
    ) -> Result<Remote> {
        if (flow.outgoing && !source.allows(Direction::ToDevice))
            || (flow.incoming && !source.allows(Direction::FromDevice))
        {
            return Err(EACCES);
        }
        let region = match request.signature {
            Some(_) => self.signed.as_mut(),
            None => self.plain.as_mut(),
        };
        let region = region.ok_or(EINVAL)?;
        let direction = region.dma_direction(flow);
        // SAFETY: By the safety requirements, and those of `Source`. The owner is not handed back
        // before `release`.
        let mut map = |list: &mut List, payload| unsafe {
            list.map(device, direction, |entries| source.fill(payload, entries))
        };
        let [data, integrity] = &mut self.lists;
        let counts = (
            map(data, Payload::Data)?,
            map(integrity, Payload::Integrity)?,
        );

        let lists = [(data, counts.0), (integrity, counts.1)];
        let access = request.exposed.unwrap_or(Access::Local);
        // SAFETY: The record is unused, and the lists are mapped for this MR.
        let pages = unsafe { region.register(chain, lists, request.signature, (flow, access)) }?;
        self.is_protected = request.signature.is_some();
        Ok(pages)
    }

    /// Asks the MR for its verdict so far. Returns whether this has found the first fault.
    pub(super) fn check(&mut self) -> bool {
        let region = self.signed.as_mut().filter(|_| self.is_protected);
        // SAFETY: Its pages are lent until `release`.
        let fault = region.and_then(|region| unsafe { region.check() }.err());
        let is_first = fault.is_some() && self.fault.is_none();
        self.fault = self.fault.or(fault);
        is_first
    }

    /// Ends the loan of any pages, and returns the verdict on them.
    ///
    /// # Safety
    ///
    /// `device` must be its own, and no longer be able to reach them.
    pub(super) unsafe fn release(&mut self, device: &Device) -> Result<(), Fault> {
        self.check();
        self.is_protected = false;
        for list in &mut self.lists {
            // SAFETY: By the safety requirements.
            unsafe { list.unmap(device) };
        }
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Ends its keys without the QP's help. May sleep.
    pub(super) fn destroy_mrs(&mut self) {
        (self.plain, self.signed) = (None, None);
    }
}

fn add_transfers(
    device: &Device,
    request: &Request<'_>,
    pages: Remote,
    chain: &mut Chain,
) -> Result {
    for transfer in request.transfers {
        if u64::from(transfer.offset) + u64::from(transfer.len) > pages.len.into() {
            return Err(EINVAL);
        }
        let sge = bindings::ib_sge {
            addr: pages.address.wrapping_add(transfer.offset.into()),
            length: transfer.len,
            lkey: pages.key,
        };
        chain.transfer(device, transfer.work, sge, false)?;
    }
    Ok(())
}
