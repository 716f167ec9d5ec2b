// SPDX-License-Identifier: GPL-2.0

//! Queue pairs, as their consumers see them.

use crate::{
    diag::Counter,
    mr_counter::Binding,
    net::{Mailbox, Port},
    quirks::{messages, Quirk, Quirks},
    removal::Stragglers,
    sched::{Context, Worker},
    transport::{Endpoint, Queues},
};
use core::net::IpAddr;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    id_table::Entry,
    log,
    owner::Account,
    provider::{Command, Doorbell, QueuePair},
    queue::{QpAttrs, QpCaps, QpLock},
};
use roce::wire::Qpn;
use verbs::{QpKind, QpState};

pub(crate) struct Qp {
    entry: Entry<Mailbox>,
    mailbox: Arc<Mailbox>,
    quirks: Quirks,
    port: Arc<Port>,
    stragglers: Arc<Stragglers>,
}

impl Qp {
    pub(super) fn new(
        port: &Arc<Port>,
        stragglers: &Arc<Stragglers>,
        quirks: Quirks,
        caps: &QpCaps,
        lock: QpLock<Binding, Context>,
    ) -> Result<(Self, Context)> {
        let number = (caps.kind == QpKind::Gsi).then_some(Qpn::GSI);
        let (account, flags) = (Account::new(caps.owner), caps.owner.flags());
        let (entry, mailbox) = port.open(
            number,
            KBox::new(Worker { lock, account }, flags)?,
            caps.owner,
        )?;
        let quirks = quirks.for_qp(caps.integrity);
        let endpoint = Endpoint {
            port: port.clone(),
            mailbox: mailbox.clone(),
            number: entry.id(),
            owner: caps.owner,
            quirks,
        };
        let context = Context::new(caps.kind, endpoint)?;
        stragglers.arrive(quirks)?;
        let qp = Self {
            entry,
            mailbox,
            quirks,
            port: port.clone(),
            stragglers: stragglers.clone(),
        };
        Ok((qp, context))
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        self.stragglers.leave(self.quirks);
    }
}

impl QueuePair<Binding, Context> for Qp {
    type Doorbell = Bell;

    fn number(&self) -> u32 {
        self.entry.id()
    }

    fn enter(
        &self,
        context: &mut Context,
        queues: &Queues,
        state: QpState,
        attrs: &QpAttrs,
    ) -> Result {
        context.enter(queues, state, attrs)
    }

    fn attach(&self, group: IpAddr) -> Result {
        (self.port.groups).add(group, self.entry.id(), self.mailbox.clone())
    }

    fn detach(&self, group: IpAddr) {
        self.port.groups.remove(group, self.entry.id());
    }

    fn screen(&self, command: Command<'_>) -> Result {
        let mut start = [0; size_of::<messages::NvmeCommand>()];
        if self.quirks.has(Quirk::CommandWithoutData)
            && command(&mut start).is_some()
            && messages::lacks_its_data(&start)
        {
            self.port.diag.count(Counter::QuirkRefusedCommands);
            return Err(log::refuse_request(
                EINVAL,
                "an NVMe read or write has no buffer",
            ));
        }
        Ok(())
    }

    fn doorbell(&self) -> Bell {
        Bell(self.mailbox.clone())
    }
}

pub(crate) struct Bell(Arc<Mailbox>);

impl Doorbell for Bell {
    fn ring(self) {
        Mailbox::wake_from_verb(self.0);
    }
}
