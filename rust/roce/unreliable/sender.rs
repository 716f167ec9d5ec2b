// SPDX-License-Identifier: GPL-2.0

//! Cutting WQEs into packets. Nothing is sent twice, so only the oldest WQE is ever in use.

use crate::host::Host;
use crate::path::{transmit, Path, Step, Unsent};
use crate::wire::{Header, Operation, Psn, Reth};
use crate::{Fault, MAX_MESSAGE_LEN};
use verbs::{LocalOutcome, Notice, QpState, Status, Work, Wqe};

pub(super) struct Sender {
    path: Path,
    psn: Psn,
    wqe: u32,
    /// How many packets of that WQE have been sent.
    packet: u32,
}

impl Sender {
    pub(super) fn new(path: Path, psn: Psn, wqe: u32) -> Self {
        Self {
            path,
            psn,
            wqe,
            packet: 0,
        }
    }

    pub(super) fn is_drained(&self) -> bool {
        self.packet == 0
    }

    /// Sends one packet or runs one local WQE.
    pub(super) fn step(&mut self, host: &mut impl Host) -> Result<Step, Fault> {
        if self.is_drained() && host.state() == QpState::Sqd {
            return Ok(Step::Idle);
        }
        let Some(wqe) = host.wqe(self.wqe) else {
            return Ok(Step::Idle);
        };
        let result = match wqe.work.is_local() {
            true => self.run_local(host),
            false => self.send(host, &wqe),
        };
        result.map_err(|status| {
            self.complete(host, status);
            Fault::Send(status)
        })
    }

    fn run_local(&mut self, host: &mut impl Host) -> Result<Step, Status> {
        match host.execute_local(self.wqe) {
            LocalOutcome::Done => self.complete(host, Status::Success),
            LocalOutcome::NotYet => return Ok(Step::Idle),
            LocalOutcome::Failed(status) => return Err(status),
        }
        Ok(Step::Worked)
    }

    fn send(&mut self, host: &mut impl Host, wqe: &Wqe) -> Result<Step, Status> {
        let (mtu, after) = (self.path.mtu, self.packet.saturating_add(1));
        let last = after == mtu.packets(wqe.length);
        let header = self.header(wqe, last).ok_or(Status::LocalOperation)?;
        if wqe.length > MAX_MESSAGE_LEN {
            return Err(Status::LocalLength);
        }
        let len = mtu.payload_len(wqe.length, self.packet);
        match transmit(host, &header, len, |host, into| {
            host.gather(self.wqe, mtu.offset(self.packet), into, false)
        }) {
            Ok(()) => (self.psn, self.packet) = (self.psn.plus(1), after),
            Err(Unsent::Blocked) => return Ok(Step::Blocked),
            Err(Unsent::Payload(status)) => return Err(status),
        }
        if last {
            self.complete(host, Status::Success);
        }
        Ok(Step::Worked)
    }

    /// Describes the next packet of `wqe`, if UC has that operation.
    fn header(&self, wqe: &Wqe, last: bool) -> Option<Header> {
        let first = self.packet == 0;
        let (twin, consumes_receive) = match wqe.work {
            Work::Send(notice @ (None | Some(Notice::Immediate(_)))) => {
                (Operation::send(first, last, notice), true)
            }
            Work::Write(remote, immediate) => {
                let reth = Reth::new(remote, wqe.length);
                (
                    Operation::write(first, last, reth, immediate),
                    immediate.is_some(),
                )
            }
            _ => return None,
        };
        Some(Header {
            solicited: wqe.solicited && last && consumes_receive,
            ..self.path.header(twin.to_unreliable()?, self.psn)
        })
    }

    fn complete(&mut self, host: &mut impl Host, status: Status) {
        host.complete_send(self.wqe, status);
        (self.wqe, self.packet) = (self.wqe.wrapping_add(1), 0);
    }
}
