// SPDX-License-Identifier: GPL-2.0

//! One pair of NVMe queues, which is one RDMA connection: commands go out, and answers come back.

use crate::capsule::{Answer, Command};
use kernel::{
    new_condvar,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        CondVar, CondVarTimeoutResult,
    },
    time::{msecs_to_jiffies, Delta},
};
use rdma_ulp::{
    errno::{ECANCELED, ECONNABORTED},
    new_spinlock_irq, Access, Config, Done, Draft, Either, Failure, Handler, Message, OwnedQueue,
    Part, Pd, Peer, Request, Signature, SpinLockIrq,
};

/// Whose memory a command has: the block layer's, our own, or nobody's.
type Owner = Either<rust_blk::Request, Option<Part>>;

/// The commands that are not the block layer's are told apart by their tags.
const CALL_TAG: u32 = 0;
const KEEP_ALIVE_TAG: u32 = 1;
pub(crate) const ADMIN_DEPTH: u16 = 2;

/// A command's identifier is its tag, below a count of that tag's uses. So a repeated answer does
/// not complete the tag's next command.
const TAG_BITS: u32 = 10;

/// An answer, and the memory that its command had.
type Reply = (Answer, Option<Part>);

/// Where the answer to a [`Queue::call`] waits for the caller.
#[pin_data]
struct Mailbox {
    #[pin]
    outcome: SpinLockIrq<Option<Result<Reply>>>,
    #[pin]
    filled: CondVar,
}

impl Mailbox {
    fn put(&self, outcome: Result<Reply>) {
        *self.outcome.lock() = Some(outcome);
        self.filled.notify_one();
    }

    fn take(&self, timeout: Delta) -> Result<Reply> {
        let mut left = msecs_to_jiffies(timeout.as_millis().try_into()?);
        let mut outcome = self.outcome.lock();
        loop {
            if let Some(outcome) = outcome.take() {
                return outcome;
            }
            left = match self.filled.wait_interruptible_timeout(&mut outcome, left) {
                CondVarTimeoutResult::Woken { jiffies } => jiffies,
                CondVarTimeoutResult::Signal { .. } => return Err(EINTR),
                CondVarTimeoutResult::Timeout => return Err(ETIMEDOUT),
            };
        }
    }
}

struct Events {
    number: u16,
    mailbox: Pin<KBox<Mailbox>>,
}

impl Handler for Events {
    type Owner = Owner;
    type Reply = Answer;

    fn received(&self, queue: &rdma_ulp::Queue<Self>, message: Message<'_, Self>) {
        let Some(answer) = Answer::decode(message.bytes()) else {
            return queue.abort(ECONNABORTED);
        };
        let id = u32::from(answer.id);
        if message.answer(id % (1 << TAG_BITS), id, answer).is_err() {
            queue.abort(ECONNABORTED);
        }
    }

    fn completed(&self, queue: &rdma_ulp::Queue<Self>, verdict: Result<Done<Self>, Failure<Self>>) {
        match verdict {
            Ok(done) => self.answered(queue, done),
            // The block layer's request has ended with the error, and is not ours any more.
            Err(failure) => {
                if matches!(failure.owner, Either::Right(_)) && failure.tag == CALL_TAG {
                    self.mailbox.put(Err(failure.error));
                }
            }
        }
    }

    fn ended(&self, _: &rdma_ulp::Queue<Self>, cause: Error) {
        if cause != ECANCELED {
            pr_err!("queue {} has failed: {cause:?}\n", self.number);
        }
    }
}

impl Events {
    /// Our end has found no bad block, and the answer has the target's verdict.
    fn answered(&self, queue: &rdma_ulp::Queue<Self>, done: Done<Self>) {
        let answer = done.reply.ok_or(EIO);
        let result = answer.and_then(|answer| answer.result()).map(drop);
        match done.owner {
            Either::Left(request) => request.end(result),
            Either::Right(part) if done.tag == CALL_TAG => {
                self.mailbox.put(answer.map(|answer| (answer, part)));
            }
            Either::Right(_) if result.is_err() => queue.abort(ECONNABORTED),
            Either::Right(_) => {}
        }
    }
}

pub(crate) struct Queue {
    rdma: OwnedQueue<Events>,
    /// By tag.
    uses: KVec<Atomic<u32>>,
}

impl Queue {
    /// Makes the connection. `memory` says which pages its commands can have.
    pub(crate) fn connect(
        (peer, pd): (Peer, &Pd),
        (number, depth): (u16, u16),
        memory: Config,
        private_data: &[u8],
        timeout: Delta,
    ) -> Result<Self> {
        let config = Config {
            requests: depth.into(),
            message_size: Command::SIZE as u32,
            // An answer can free its command's tag before its own buffer is posted again.
            receives: u32::from(depth) + 1,
            receive_size: Answer::SIZE as u32,
            vector: number.saturating_sub(1).into(),
            ..memory
        };
        let mailbox = pin_init!(Mailbox {
            outcome <- new_spinlock_irq!(None),
            filled <- new_condvar!(),
        });
        let mailbox = KBox::pin_init(mailbox, GFP_KERNEL)?;
        let events = Events { number, mailbox };
        let pending = rdma_ulp::Queue::connect(peer, pd, &config, events, private_data)?;
        let rdma = pending.wait(timeout)?;
        let mut uses = KVec::new();
        for _ in 0..depth {
            uses.push(Atomic::new(0), GFP_KERNEL)?;
        }
        Ok(Self { rdma, uses })
    }

    /// A refusal drops the owner, which ends a block request with `EIO`.
    fn post(&self, tag: u32, request: Request<'_>, command: Command, owner: Owner) -> Result {
        let uses = self.uses.get(tag as usize).ok_or(EINVAL)?;
        let id = (uses.fetch_add(1, Relaxed) << TAG_BITS | tag) as u16;
        let request = request.tag(tag).send(Command::SIZE as u32);
        let request = request.await_answer(id.into());
        self.rdma.post(&request, owner, |draft: Draft<'_>| {
            let capsule = command.encode(id, draft.remote);
            draft.message.copy_from_slice(&capsule);
        })?;
        Ok(())
    }

    /// Sends the command of a block request, which has ended already if this fails.
    pub(crate) fn submit(
        &self,
        command: Command,
        owner: rust_blk::Request,
        signature: Option<&Signature>,
    ) -> Result {
        let request = match owner.operation() {
            rust_blk::Operation::Read => Request::new().expose(Access::RemoteWrite),
            rust_blk::Operation::Write => Request::new().expose(Access::RemoteRead),
            rust_blk::Operation::Flush => Request::new(),
        };
        let request = match signature {
            Some(signature) => request.protect(signature),
            None => request,
        };
        self.post(owner.tag(), request, command, Either::Left(owner))
    }

    /// Sends a command, and sleeps until its answer. Only one may be under way.
    pub(crate) fn call(
        &self,
        command: Command,
        data: Option<(Part, Access)>,
        timeout: Delta,
    ) -> Result<Reply> {
        let request = Request::new();
        let (request, part) = match data {
            Some((part, access)) => (request.expose(access), Some(part)),
            None => (request, None),
        };
        self.post(CALL_TAG, request, command, Either::Right(part))?;
        let outcome = self.rdma.handler().mailbox.take(timeout);
        outcome.inspect_err(|&error| self.abort(error))
    }

    /// Fails with `EBUSY` if the last one has no answer yet.
    pub(crate) fn keep_alive(&self) -> Result {
        let (command, owner) = (Command::keep_alive(), Either::Right(None));
        self.post(KEEP_ALIVE_TAG, Request::new(), command, owner)
    }

    /// Ends the connection, and fails each command once the device has let go of its memory.
    pub(crate) fn abort(&self, cause: Error) {
        self.rdma.abort(cause);
    }
}
