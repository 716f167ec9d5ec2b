// SPDX-License-Identifier: GPL-2.0

//! One end of an unreliable connection, with its driver.

use super::endpoint::{rtr, rts};
use super::host::{Model, FIRST_WQE};
use roce::wire::{Header, Packet};
use roce::{Poll, Receipt, Unreliable};
use verbs::QpState;

pub(crate) struct UcEnd {
    pub(crate) connection: Unreliable,
    pub(crate) host: Model,
}

impl UcEnd {
    pub(crate) fn new() -> Self {
        let (mut connection, mut host) = (Unreliable::new(FIRST_WQE), Model::default());
        connection.ready_to_receive(&rtr()).unwrap();
        connection.ready_to_send(&rts()).unwrap();
        host.state = QpState::Rts;
        Self { connection, host }
    }

    pub(crate) fn offer(&mut self, packet: &Packet<'_>) {
        let receipt = self.connection.receive(0, &mut self.host, packet);
        assert_eq!(receipt, Receipt::Consumed);
    }

    /// Offers the UC twin of an RC packet.
    pub(crate) fn offer_twin(&mut self, mut header: Header, payload: &[u8]) {
        header.operation = header.operation.to_unreliable().unwrap();
        self.offer(&Packet { header, payload });
    }

    pub(crate) fn poll(&mut self, budget: u32) -> Poll {
        self.connection.poll(0, &mut self.host, budget)
    }

    /// Polls until nothing more can be done, and takes the frames that were sent.
    pub(crate) fn sent(&mut self) -> Vec<Vec<u8>> {
        assert_ne!(self.poll(10_000), Poll::Again);
        std::mem::take(&mut self.host.outbox)
    }
}
