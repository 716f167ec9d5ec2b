// SPDX-License-Identifier: GPL-2.0

//! A driver that keeps everything in vectors, and panics when the connection breaks a promise.

use super::counting::{Counter, Counting};
use roce::host::*;
use roce::wire::Reth;
use roce::{Due, Event, MAX_RD_ATOMIC};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use verbs::*;

/// The index of the first WQE, chosen so that indices wrap in most tests.
pub(crate) const FIRST_WQE: u32 = u32::MAX - 2;

/// The address of every region.
pub(crate) const BASE: u64 = 0x1_0000_1000;

pub(crate) struct Posted {
    pub(crate) wqe: Wqe,
    /// What a SEND or WRITE sends, or what a READ or an atomic has fetched.
    pub(crate) data: Vec<u8>,
    pub(crate) atomic: Option<Atomic>,
    /// What names that data, if the peer can invalidate it.
    pub(crate) key: Option<u32>,
    gathered: usize,
    pub(crate) executed: bool,
    /// A local WQE answers "not yet" until this many WQEs have completed.
    pub(crate) needs_completions: usize,
    /// Executing it, or touching its data from this offset on, fails.
    pub(crate) fails_from: Option<u32>,
    /// Moving this byte of its data for the first time leads to SQD, as a bad block can.
    pub(crate) stops_at: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Region {
    pub(crate) data: Vec<u8>,
    pub(crate) revoked: bool,
    pub(crate) read_only: bool,
    pub(crate) counter: Option<Counter>,
    /// The bytes that were read other than as a replay.
    pub(crate) bytes_read: usize,
    pub(crate) bytes_written: usize,
    pub(crate) atomics: usize,
    pub(crate) flushes: Vec<(Reth, Flush)>,
}

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) state: QpState,
    pub(crate) posted: Vec<Posted>,
    pub(crate) completed: Vec<Status>,
    /// The capacities of the unclaimed receives.
    pub(crate) receives: VecDeque<u32>,
    pub(crate) receives_unwritable: bool,
    claimed: Option<(u32, Vec<u8>)>,
    message_ended: bool,
    pub(crate) received: Vec<Result<(Received, Vec<u8>), Status>>,
    pub(crate) regions: BTreeMap<u32, Region>,
    /// The end of what each slot has read.
    slots: [Option<Position>; MAX_RD_ATOMIC as usize],
    pub(crate) released: Vec<u8>,
    pub(crate) counting: Counting,
    /// How many more frames the link gives; `None` for any number.
    pub(crate) frames_left: Option<u32>,
    /// The most frames that it gives at once; `None` for any number.
    pub(crate) longest_train: Option<usize>,
    /// How many packets have been sent behind the first of a train.
    pub(crate) followers_sent: usize,
    pub(crate) outbox: Vec<Vec<u8>>,
    pub(crate) events: Vec<Event>,
    /// The bytes of a buffer that each train came from, and whether it was a replay.
    pub(crate) fetched: Vec<(Range<usize>, bool)>,
    /// The bytes of a buffer that each train went to.
    pub(crate) stored: Vec<Range<usize>>,
}

impl Model {
    /// Posts a WQE. Of `data`, only the length matters unless it is sent.
    pub(crate) fn post(&mut self, work: Work, mut data: Vec<u8>) -> &mut Posted {
        let length = data.len() as u32;
        if is_read_like(work) {
            data.clear();
        }
        self.posted.push(Posted {
            wqe: Wqe {
                work,
                length,
                fence: false,
                solicited: false,
            },
            data,
            atomic: None,
            key: None,
            gathered: 0,
            executed: false,
            needs_completions: 0,
            fails_from: None,
            stops_at: None,
        });
        self.posted.last_mut().unwrap()
    }

    pub(crate) fn post_atomic(&mut self, at: Remote, atomic: Atomic) -> &mut Posted {
        let posted = self.post(Work::Atomic(at), vec![0; 8]);
        posted.atomic = Some(atomic);
        posted
    }

    pub(crate) fn register(&mut self, data: Vec<u8>) -> Remote {
        let rkey = 0x100 + self.regions.len() as u32;
        self.regions.insert(
            rkey,
            Region {
                data,
                ..Region::default()
            },
        );
        Remote {
            address: BASE,
            rkey,
        }
    }

    pub(crate) fn region(&mut self, remote: Remote) -> &mut Region {
        self.regions.get_mut(&remote.rkey).unwrap()
    }

    pub(crate) fn count(&self, event: Event) -> usize {
        self.events.iter().filter(|&&seen| seen == event).count()
    }

    pub(crate) fn retransmissions(&self) -> usize {
        let resent = |event: &&Event| matches!(event, Event::Retransmitted(_));
        self.events.iter().filter(resent).count()
    }

    /// Looks up a WQE that is about to be used, which must be live and past its fence.
    fn in_use(&mut self, index: u32, end: usize) -> Result<&mut Posted, Status> {
        let position = index.wrapping_sub(FIRST_WQE) as usize;
        assert!(
            position >= self.completed.len(),
            "WQE used after completion"
        );
        let earlier = &self.posted[self.completed.len()..position];
        let Wqe { work, fence, .. } = self.posted[position].wqe;
        for other in earlier {
            let is_read = is_read_like(other.wqe.work);
            assert!(!(fence && (is_read || work.is_local())), "fence ignored");
            assert!(
                !other.wqe.work.is_local() || other.executed,
                "local WQE overtaken"
            );
        }
        let posted = &mut self.posted[position];
        match posted.fails_from {
            Some(offset) if end > offset as usize => Err(Status::LocalProtection),
            _ => Ok(posted),
        }
    }
}

impl Posted {
    fn fetches(&self) -> bool {
        match self.wqe.work {
            Work::Atomic(_) => !matches!(self.atomic, Some(Atomic::Write(_))),
            work => matches!(work, Work::Read(_)),
        }
    }
}

/// Tells whether `work` takes a slot of the responder.
pub(crate) fn is_read_like(work: Work) -> bool {
    matches!(work, Work::Read(_) | Work::Atomic(_) | Work::Flush(..))
}

fn span(offset: u64, len: usize) -> Range<usize> {
    offset as usize..offset as usize + len
}

fn joined(data: Data<'_>) -> Vec<u8> {
    let bytes = Vec::from_iter(data.parts()).concat();
    assert_eq!(bytes.len(), data.len());
    bytes
}

fn fill(room: &mut Room<'_, '_>, mut bytes: &[u8]) {
    for part in room.parts() {
        part.copy_from_slice(&bytes[..part.len()]);
        bytes = &bytes[part.len()..];
    }
    assert!(bytes.is_empty());
}

fn room_of<'a, 'b>(Train { headers, mut room }: Train<'a, 'b>) -> Room<'a, 'b> {
    assert_eq!(headers.len(), room.parts().count());
    room
}

fn live_region(regions: &mut BTreeMap<u32, Region>, rkey: u32) -> Result<&mut Region, Denied> {
    let region = regions.get_mut(&rkey);
    region.filter(|region| !region.revoked).ok_or(Denied)
}

impl QueuePair for Model {
    fn state(&self) -> QpState {
        self.state
    }

    fn enter_error(&mut self) {
        self.state = QpState::Error;
    }
}

impl SendQueue for Model {
    fn wqe(&mut self, index: u32) -> Option<Wqe> {
        let position = index.wrapping_sub(FIRST_WQE) as usize;
        assert!((self.completed.len()..=self.posted.len()).contains(&position));
        self.posted.get(position).map(|posted| posted.wqe)
    }

    fn atomic(&mut self, index: u32) -> Option<Atomic> {
        assert!(matches!(self.wqe(index).unwrap().work, Work::Atomic(_)));
        self.posted[index.wrapping_sub(FIRST_WQE) as usize].atomic
    }

    fn gather(
        &mut self,
        index: u32,
        offset: u32,
        into: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Status> {
        let into = &mut room_of(into);
        let (start, end) = (offset as usize, offset as usize + into.len());
        assert!(
            replay || start > 0 || self.state == QpState::Rts,
            "begun in SQD"
        );
        let posted = self.in_use(index, end)?;
        assert!(start < end && !is_read_like(posted.wqe.work));
        if replay {
            assert!(end <= posted.gathered, "new bytes called a replay");
        } else {
            assert_eq!(start, posted.gathered, "a replay or a gap called new");
            posted.gathered = end;
        }
        fill(into, &posted.data[start..end]);
        if posted.stops_at.take_if(|at| *at < end).is_some() {
            self.state = QpState::Sqd;
        }
        self.fetched.push((start..end, replay));
        Ok(())
    }

    fn scatter_read(&mut self, index: u32, offset: u32, data: Data<'_>) -> Result<(), Status> {
        assert_eq!(index.wrapping_sub(FIRST_WQE) as usize, self.completed.len());
        let posted = self.in_use(index, offset as usize + data.len())?;
        assert!(posted.fetches() && !data.is_empty());
        assert_eq!(offset as usize, posted.data.len());
        posted.data.extend(joined(data));
        assert!(posted.data.len() <= posted.wqe.length as usize);
        let end = posted.data.len();
        if posted.stops_at.take_if(|at| *at < end).is_some() {
            self.state = QpState::Sqd;
        }
        self.stored.push(span(offset.into(), data.len()));
        Ok(())
    }

    fn execute_local(&mut self, index: u32) -> LocalOutcome {
        assert_eq!(self.state, QpState::Rts);
        let completions = self.completed.len();
        let Ok(posted) = self.in_use(index, usize::MAX) else {
            return LocalOutcome::Failed(Status::MemoryManagement);
        };
        assert!(posted.wqe.work.is_local() && !posted.executed);
        if completions < posted.needs_completions {
            return LocalOutcome::NotYet;
        }
        posted.executed = true;
        LocalOutcome::Done
    }

    fn uses_key(&mut self, key: u32) -> bool {
        let mut uncompleted = self.posted[self.completed.len()..].iter();
        uncompleted.any(|posted| posted.key == Some(key))
    }

    fn complete_send(&mut self, index: u32, status: Status) {
        assert_eq!(index.wrapping_sub(FIRST_WQE) as usize, self.completed.len());
        if self
            .completed
            .last()
            .is_some_and(|&last| last != Status::Success)
        {
            assert_eq!(status, Status::Flushed);
        }
        let posted = &self.posted[self.completed.len()];
        let finished = match posted.wqe.work {
            Work::Register(_) | Work::Invalidate(_) | Work::Nothing => posted.executed,
            Work::Read(_) | Work::Atomic(_) | Work::Flush(..) => {
                !posted.fetches() || posted.data.len() == posted.wqe.length as usize
            }
            Work::Send(_) | Work::Write(..) => posted.gathered == posted.wqe.length as usize,
        };
        assert!(finished || status != Status::Success);
        self.completed.push(status);
    }

    fn flush_send(&mut self) -> bool {
        let is_posted = self.completed.len() < self.posted.len();
        self.completed.extend(is_posted.then_some(Status::Flushed));
        is_posted
    }
}

impl ReceiveQueue for Model {
    fn claim_receive(&mut self) -> bool {
        assert!(self.claimed.is_none());
        self.claimed = self
            .receives
            .pop_front()
            .map(|capacity| (capacity, Vec::new()));
        self.claimed.is_some()
    }

    fn scatter_receive(&mut self, offset: u32, data: Data<'_>, last: bool) -> Result<(), Status> {
        let (capacity, buffer) = self.claimed.as_mut().unwrap();
        assert!(offset as usize == buffer.len() && !data.is_empty());
        assert!(!std::mem::replace(&mut self.message_ended, last));
        if self.receives_unwritable {
            return Err(Status::LocalProtection);
        }
        if buffer.len() + data.len() > *capacity as usize {
            return Err(Status::LocalLength);
        }
        buffer.extend(joined(data));
        self.stored.push(span(offset.into(), data.len()));
        Ok(())
    }

    fn restart_receive(&mut self) {
        self.claimed.as_mut().unwrap().1.clear();
        self.message_ended = false;
    }

    fn complete_receive(&mut self, result: Result<Received, Status>) {
        let (_, buffer) = self.claimed.take().unwrap();
        let ended = std::mem::take(&mut self.message_ended);
        assert!(ended || buffer.is_empty() || result.is_err());
        self.received
            .push(result.map(|received| (received, buffer)));
    }

    fn flush_receive(&mut self) -> bool {
        let claimed = self.claim_receive();
        if claimed {
            self.complete_receive(Err(Status::Flushed));
        }
        claimed
    }
}

// `read` and `write` index without a bounds check of their own, so that they panic on any range
// that `check` did not allow.
impl RemoteMemory for Model {
    fn announce(&mut self, message: &Reth, _: Access) {
        assert!(message.length > 0);
        let region = self.regions.get(&message.rkey);
        let counter = region.and_then(|region| region.counter.clone());
        self.counting.ledger.announce(counter);
    }

    fn accept_read(&mut self, slot: u8, length: u32, part: bool) {
        assert!(length > 0 && self.slots[usize::from(slot)].is_none());
        let counting = &mut self.counting;
        let allocate = |size| (!counting.out_of_memory).then(|| vec![0; size]);
        let due = counting.ledger.accept_read(slot, length, part, allocate);
        counting.delayed += u32::from(due == Due::WhenReleased);
    }

    fn check(&mut self, message: &Reth, access: Access) -> Result<(), Denied> {
        assert!(message.length > 0);
        let last = message.address + u64::from(message.length - 1);
        let region = live_region(&mut self.regions, message.rkey)?;
        let inside = message.address >= BASE && last < BASE + region.data.len() as u64;
        let permitted = access == Access::REMOTE_READ || !region.read_only;
        (inside && permitted).then_some(()).ok_or(Denied)
    }

    fn read(
        &mut self,
        slot: u8,
        at: Position,
        into: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Denied> {
        let into = &mut room_of(into);
        let end = at.offset + into.len() as u32;
        let so_far = self.slots[usize::from(slot)].unwrap_or(Position { offset: 0, ..at });
        assert_eq!(so_far.message, at.message, "slot reused without a release");
        assert!(at.offset < end && end <= at.message.length);
        if replay {
            assert!(end <= so_far.offset, "new bytes called a replay");
        } else {
            assert_eq!(at.offset, so_far.offset, "a replay or a gap called new");
        }
        let region = live_region(&mut self.regions, at.message.rkey);
        let keyless = region.is_err();
        let bytes = span(at.address() - BASE, into.len());
        self.counting.ledger.read(slot, at, into, replay, |into| {
            let region = region?;
            fill(into, &region.data[bytes.clone()]);
            if !replay {
                region.bytes_read += into.len();
            }
            Ok(())
        })?;
        self.fetched.push((bytes, replay));
        self.counting.keyless_replays += u32::from(keyless);
        if !replay {
            self.slots[usize::from(slot)] = Some(Position { offset: end, ..at });
        }
        Ok(())
    }

    fn release_read(&mut self, slot: u8) {
        let read = self.slots[usize::from(slot)].take().unwrap();
        assert_eq!(read.offset, read.message.length);
        self.released.push(slot);
        self.counting.ledger.release_read(slot);
    }

    fn write(&mut self, at: Position, data: Data<'_>) -> Result<(), Denied> {
        assert!(!data.is_empty() && at.offset + data.len() as u32 <= at.message.length);
        self.counting.ledger.write(at, data.len(), |_| {
            let region = live_region(&mut self.regions, at.message.rkey)?;
            assert!(!region.read_only);
            let bytes = span(at.address() - BASE, data.len());
            region.data[bytes.clone()].copy_from_slice(&joined(data));
            self.stored.push(bytes);
            region.bytes_written += data.len();
            Ok(())
        })
    }

    fn abandon_write(&mut self) {
        self.counting.ledger.abandon_write();
    }

    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Denied> {
        assert_eq!(at.address % 8, 0);
        let Remote { address, rkey } = at;
        let length = 8;
        self.check(
            &Reth {
                address,
                rkey,
                length,
            },
            op.right(),
        )?;
        let region = self.region(at);
        let word = region.data[(address - BASE) as usize..]
            .first_chunk_mut()
            .unwrap();
        let old = u64::from_ne_bytes(*word);
        *word = op.apply(old).to_ne_bytes();
        region.atomics += 1;
        Ok(old)
    }

    fn flush(&mut self, range: &Reth, flush: Flush) -> Result<(), Denied> {
        if !flush.whole_mr && range.length > 0 {
            self.check(range, flush.right())?;
        }
        let region = live_region(&mut self.regions, range.rkey)?;
        (!region.read_only)
            .then(|| region.flushes.push((*range, flush)))
            .ok_or(Denied)
    }

    fn invalidate(&mut self, rkey: u32) -> Result<(), Denied> {
        live_region(&mut self.regions, rkey)?.revoked = true;
        Ok(())
    }
}

pub(crate) struct Packets(Vec<Vec<u8>>);

impl Frames for Packets {
    fn packets(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.0.iter_mut().map(Vec::as_mut_slice)
    }
}

impl Link for Model {
    type Frames = Packets;

    fn frames(&mut self, len: usize, more: impl Iterator<Item = usize>) -> Option<Packets> {
        let mut packets = Vec::from_iter([len].into_iter().chain(more).map(|len| vec![0xa5; len]));
        assert!(packets.len() <= MAX_TRAIN);
        packets.truncate(self.longest_train.unwrap_or(MAX_TRAIN));
        if let Some(left) = &mut self.frames_left {
            packets.truncate(*left as usize);
            *left -= packets.len() as u32;
        }
        (!packets.is_empty()).then_some(Packets(packets))
    }

    fn send(&mut self, Packets(packets): Packets) {
        self.followers_sent += packets.len() - 1;
        self.outbox.extend(packets);
    }
}

impl Observer for Model {
    fn event(&mut self, event: Event) {
        self.events.push(event);
    }
}
