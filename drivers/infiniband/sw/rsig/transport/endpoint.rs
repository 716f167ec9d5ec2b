// SPDX-License-Identifier: GPL-2.0

//! What every transport has of its QP.

use crate::{
    diag::{Counter, Diagnostics},
    mr_counter::Binding,
    net::{Mailbox, Offer, Place, Port},
    quirks::{messages, Quirks},
};
use kernel::{fmt::Arguments, prelude::*, sync::Arc};
use rdma::{log, net::Interface, owner::Owner, trace};
use roce::{wire::Qpn, Nanos};

/// The most packets that one run receives, and the most requests and responses that it sends.
pub(super) const BUDGET: u32 = 64;

pub(crate) type Queues = rdma::queue::Queues<Binding>;

/// When a QP should run again, if nothing wakes it first.
pub(crate) enum Next {
    Wait,
    WaitUntil(Nanos),
    Again,
    /// In the worker thread, by when there may be more posts or packets.
    Gather,
    /// As soon as it has a buffer of this size, for the copy of a READ.
    Allocate(u32),
}

pub(crate) struct Endpoint {
    pub(crate) port: Arc<Port>,
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) number: u32,
    pub(crate) owner: Owner,
    pub(crate) quirks: Quirks,
}

impl Endpoint {
    pub(crate) fn diag(&self) -> &Diagnostics {
        &self.port.diag
    }

    pub(super) fn count(&self, counter: Counter) {
        self.diag().count(counter);
    }

    /// Gives `take` a run's worth of packets, for a transport that defers none. It returns whether
    /// it had any use for one. Within a verb they wait, since they may lead to a handler.
    pub(super) fn receive(
        &self,
        place: Place,
        mut take: impl FnMut(&Offer<'_>, Interface) -> bool,
    ) {
        let mut received = 0;
        while received < BUDGET && place != Place::Verb {
            let Some(mut arrival) = self.mailbox.take_packets() else {
                break;
            };
            let (interface, count) = (arrival.interface(), arrival.unread().end);
            let mut keeper = None;
            received += self.port.reader().read(&mut arrival, count, |offer, _| {
                keeper = self.keeper_of(offer, interface);
                if keeper.is_some() {
                    return false;
                }
                self.count(Counter::ReceivedPackets);
                if !take(offer, interface) {
                    self.count(Counter::UnexpectedPackets);
                }
                true
            });
            if let Some(keeper) = keeper {
                match keeper.farewell.keep(arrival) {
                    Ok(()) => Mailbox::wake(&keeper),
                    Err(arrival) => self.port.return_to_gsi(arrival),
                }
            }
        }
    }

    /// If `offer` is a request to disconnect a QP that awaits one, returns that QP's mailbox.
    #[inline]
    fn keeper_of(&self, offer: &Offer<'_>, interface: Interface) -> Option<Arc<Mailbox>> {
        (self.number == Qpn::GSI.get()).then_some(())?;
        let number = messages::qp_to_disconnect(offer.packet.payload)?;
        (self.port.mailbox(Qpn::new(number))).filter(|its| its.farewell.awaits(offer, interface))
    }

    /// Lets the peer's request to disconnect reach QP 1, now or when it comes.
    #[cold]
    pub(crate) fn admit_farewell(&self) {
        if let Some(request) = self.mailbox.farewell.take() {
            self.port.return_to_gsi(request);
        }
    }

    /// Makes known why the QP has entered the error state by itself.
    pub(crate) fn report_failure(&self, cause: Arguments<'_>) {
        let (device, number) = (self.diag().name.get(), self.number);
        self.count(Counter::QpErrors);
        trace::qp_error(&device, number, cause);
        log::complain(
            self.owner,
            fmt!("{device}: QP {number:#x} has failed: {cause}"),
        );
    }
}
