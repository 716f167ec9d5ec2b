// SPDX-License-Identifier: GPL-2.0

//! Two connected queues whose handlers note all that happens, for the case's thread to judge.

use crate::{fixture::*, scattered::Scattered};
use kernel::{
    prelude::*,
    sync::Arc,
    time::{delay::fsleep, Delta},
};
use rdma_ulp::{
    new_spinlock_irq, Access, Config, Done, Draft, Either, Failure, Handler, Immediate, Listener,
    Message, OwnedQueue, Part, Pd, Peer, Pool, Queue, Remote, Request, Signature, SignaturePath,
    SpinLockIrq,
};

pub(crate) const NOTE_LEN: u32 = 32;
/// Has room for [`BLOCKS`] blocks in any format.
const PART_SIZE: usize = 16384;
const LOG_SIZE: usize = 32;

pub(crate) const CONFIG: Config = Config {
    requests: DEPTH,
    message_size: NOTE_LEN,
    receives: 2 * DEPTH,
    receive_size: NOTE_LEN,
    transfers: 2,
    segments: 5,
    integrity_segments: 2,
    plain_mrs: true,
    signature_mrs: Some(SignaturePath::Fallback),
    max_wire_length: PART_SIZE as u32,
    pipelining: false,
    vector: 0,
};

/// The one message of the tests' protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Note {
    pub(crate) tag: u32,
    pub(crate) id: u32,
    /// An answer's.
    pub(crate) status: Option<u32>,
    pub(crate) remote: Remote,
}

impl Note {
    pub(crate) fn command(draft: &Draft<'_>, id: u32) -> Self {
        Self {
            tag: draft.tag,
            id,
            status: None,
            remote: draft.remote.unwrap_or(NOWHERE),
        }
    }

    pub(crate) fn answered(self, status: u32) -> Self {
        let status = Some(status);
        Self { status, ..self }
    }

    pub(crate) fn write(self, draft: Draft<'_>) {
        let Remote { address, len, key } = self.remote;
        let (high, low) = ((address >> 32) as u32, address as u32);
        let status = self.status.map_or(0, |status| status + 1);
        let words = [self.tag, self.id, status, high, low, len, key];
        for (bytes, word) in draft.message.chunks_mut(4).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
    }

    pub(crate) fn read(bytes: &[u8]) -> Self {
        let words = bytes.chunks_exact(4).flat_map(TryInto::try_into);
        let mut words = words.map(u32::from_le_bytes);
        let [tag, id, status, high, low, len, key] = [(); 7].map(|()| words.next().unwrap_or(0));
        let address = (u64::from(high) << 32) | u64::from(low);
        Self {
            tag,
            id,
            status: status.checked_sub(1),
            remote: Remote { address, len, key },
        }
    }
}

pub(crate) struct Seen {
    pub(crate) note: Note,
    pub(crate) len: usize,
    pub(crate) immediate: Option<Immediate>,
    pub(crate) invalidated: Option<u32>,
    /// What became of it, if it is an answer.
    pub(crate) answered: Option<Result>,
}

pub(crate) type Memory = Option<Either<Part, Scattered>>;
pub(crate) type Verdict = Result<Done<Recorder>, Failure<Recorder>>;

pub(crate) fn pooled(part: Part) -> Memory {
    Some(Either::Left(part))
}

pub(crate) fn borrowed(pages: Scattered) -> Memory {
    Some(Either::Right(pages))
}

pub(crate) fn as_part(memory: Memory) -> Result<Part> {
    match memory {
        Some(Either::Left(part)) => Ok(part),
        _ => Err(EDOM),
    }
}

pub(crate) fn as_scattered(memory: Memory) -> Result<Scattered> {
    match memory {
        Some(Either::Right(pages)) => Ok(pages),
        _ => Err(EDOM),
    }
}

struct Log {
    seen: KVec<Seen>,
    verdicts: KVec<Verdict>,
    causes: KVec<Error>,
}

#[derive(Clone)]
pub(crate) struct Recorder(Arc<SpinLockIrq<Log>>);

/// Waits until there is something.
pub(crate) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let mut attempts = (0..LONG.as_millis()).map(|_| {
        look().or_else(|| {
            fsleep(Delta::from_millis(1));
            None
        })
    });
    attempts.find_map(|found| found).ok_or(ETIMEDOUT)
}

impl Recorder {
    pub(crate) fn new() -> Result<Self> {
        let log = Log {
            seen: KVec::with_capacity(LOG_SIZE, GFP_KERNEL)?,
            verdicts: KVec::with_capacity(LOG_SIZE, GFP_KERNEL)?,
            causes: KVec::with_capacity(LOG_SIZE, GFP_KERNEL)?,
        };
        Arc::pin_init(new_spinlock_irq!(log), GFP_KERNEL).map(Self)
    }

    pub(crate) fn seen(&self) -> Result<Seen> {
        eventually(|| self.0.lock().seen.remove(0).ok())
    }

    pub(crate) fn verdict(&self) -> Result<Verdict> {
        eventually(|| self.0.lock().verdicts.remove(0).ok())
    }

    pub(crate) fn done(&self) -> Result<Done<Self>> {
        self.verdict()?.map_err(|failure| failure.error)
    }

    pub(crate) fn failure(&self) -> Result<Failure<Self>> {
        self.verdict()?.err().ok_or(EDOM)
    }

    pub(crate) fn cause(&self) -> Result<Error> {
        eventually(|| self.0.lock().causes.pop())
    }

    /// Returns how many messages, verdicts and ends have not been taken.
    pub(crate) fn untaken(&self) -> [usize; 3] {
        let log = self.0.lock();
        [log.seen.len(), log.verdicts.len(), log.causes.len()]
    }
}

impl Handler for Recorder {
    type Owner = Memory;
    type Reply = u32;

    fn received(&self, _: &Queue<Self>, message: Message<'_, Self>) {
        let note = Note::read(message.bytes());
        let seen = Seen {
            note,
            len: message.bytes().len(),
            immediate: message.immediate(),
            invalidated: message.invalidated(),
            answered: (note.status).map(|status| message.answer(note.tag, note.id, status)),
        };
        let _ = self.0.lock().seen.push_within_capacity(seen);
    }

    fn completed(&self, _: &Queue<Self>, verdict: Verdict) {
        let _ = self.0.lock().verdicts.push_within_capacity(verdict);
    }

    fn ended(&self, _: &Queue<Self>, cause: Error) {
        let _ = self.0.lock().causes.push_within_capacity(cause);
    }
}

/// Connects from the caller's namespace to the first one. `pd` is the client's, or else it is new.
pub(crate) fn connect<C: Handler, S: Handler>(
    configs: [&Config; 2],
    handlers: (C, S),
    pd: Option<&Pd>,
) -> Result<(OwnedQueue<C>, OwnedQueue<S>, Pd)> {
    let listener = Listener::bind((LOCAL, 0).into())?;
    let peer = Peer::resolve_in_callers_namespace(listener.address(), LONG)?;
    let near = pd.map_or_else(|| Pd::new(peer.device()), |pd| Ok(pd.clone()))?;
    let far = Pd::new(listener.device())?;
    let client = Queue::connect(peer, &near, configs[0], handlers.0, &[])?;
    let server = Queue::connect(listener.next(LONG)?, &far, configs[1], handlers.1, &[])?;
    Ok((client.wait(LONG)?, server.wait(LONG)?, near))
}

pub(crate) struct Ends {
    pub(crate) client: OwnedQueue<Recorder>,
    pub(crate) server: OwnedQueue<Recorder>,
    /// The client's.
    pub(crate) pd: Pd,
    pool: Pool,
}

impl Ends {
    pub(crate) fn new() -> Result<Self> {
        Self::with(&CONFIG, None)
    }

    pub(crate) fn with(config: &Config, pd: Option<&Pd>) -> Result<Self> {
        let handlers = (Recorder::new()?, Recorder::new()?);
        let (client, server, pd) = connect([config; 2], handlers, pd)?;
        Ok(Self {
            client,
            server,
            pd,
            pool: Pool::new(4 * DEPTH as usize, PART_SIZE)?,
        })
    }

    pub(crate) fn near(&self) -> &Recorder {
        self.client.handler()
    }

    pub(crate) fn far(&self) -> &Recorder {
        self.server.handler()
    }

    pub(crate) fn zeros(&self, len: usize, integrity_len: usize) -> Result<Part> {
        let mut part = self.pool.take(len, integrity_len)?;
        part.data_mut().fill(0);
        part.integrity_mut().fill(0);
        Ok(part)
    }

    pub(crate) fn pattern(&self, len: usize) -> Result<Part> {
        let mut part = self.zeros(len, 0)?;
        part.data_mut()
            .iter_mut()
            .zip(pattern())
            .for_each(|(to, byte)| *to = byte);
        Ok(part)
    }

    /// Makes the client expose `memory`, and returns the command that the server gets.
    pub(crate) fn expose(
        &self,
        memory: Memory,
        access: Access,
        signature: Option<&Signature>,
    ) -> Result<Note> {
        const ID: u32 = 0x8765_4321;

        let request = Request::new()
            .expose(access)
            .send(NOTE_LEN)
            .await_answer(ID);
        let request = signature.map_or(request, |signature| request.protect(signature));
        (self.client).post(&request, memory, |draft| {
            Note::command(&draft, ID).write(draft)
        })?;
        Ok(self.far().seen()?.note)
    }

    /// Makes the server post `request` and answer `command` with it. Returns its memory.
    pub(crate) fn serve(
        &self,
        command: Note,
        request: Request<'_>,
        memory: Memory,
    ) -> Result<Memory> {
        let answer = command.answered(7);
        (self.server).post(&request.send(NOTE_LEN), memory, |draft| answer.write(draft))?;
        Ok(self.far().done()?.owner)
    }

    /// Takes the client's side of a good answer.
    pub(crate) fn answered(&self) -> Result<Memory> {
        expect!(self.near().seen()?.answered, Some(Ok(())));
        let done = self.near().done()?;
        expect!(done.reply, Some(7));
        Ok(done.owner)
    }
}

pub(crate) fn pattern() -> impl Iterator<Item = u8> {
    (0..251).cycle()
}

pub(crate) fn is_pattern(part: &Part) -> bool {
    part.data()
        .iter()
        .copied()
        .eq(pattern().take(part.data().len()))
}
