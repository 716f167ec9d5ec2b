// SPDX-License-Identifier: GPL-2.0

//! One pair of NVMe queues, which is one RDMA connection: commands go out, and answers come back.

use crate::capsule::{Answer, Command};
use kernel::{
    new_condvar,
    prelude::*,
    sync::{CondVar, CondVarTimeoutResult},
    time::{msecs_to_jiffies, Delta},
};
use rdma_ulp::{
    errno::{ECANCELED, ECONNABORTED},
    new_spinlock_irq, Access, Config, Done, Draft, Either, Failure, Handler, Message, OwnedQueue,
    Part, Pd, Peer, Refused, Request, Signature, SpinLockIrq,
};

/// Whose memory a command has: the block layer's, our own, or nobody's.
type Owner = Either<rust_blk::Request, Option<Part>>;

/// The commands that are not the block layer's are told apart by their tags.
const CALL_TAG: u32 = 0;
const KEEP_ALIVE_TAG: u32 = 1;
pub(crate) const ADMIN_DEPTH: u16 = 2;

/// Where the answer to a [`Queue::call`] waits for the caller.
#[pin_data]
struct Mailbox {
    #[pin]
    outcome: SpinLockIrq<Option<Result<(Answer, Option<Part>)>>>,
    #[pin]
    filled: CondVar,
}

impl Mailbox {
    fn put(&self, outcome: Result<(Answer, Option<Part>)>) {
        *self.outcome.lock() = Some(outcome);
        self.filled.notify_one();
    }

    fn take(&self, timeout: Delta) -> Result<(Answer, Option<Part>)> {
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
        let answer = Answer::decode(message.bytes());
        if answer.is_none_or(|answer| message.answer(answer.id.into(), 0, answer).is_err()) {
            queue.abort(EBADMSG);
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

pub(crate) struct Queue(OwnedQueue<Events>);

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
        Ok(Self(pending.wait(timeout)?))
    }

    fn post(
        &self,
        request: Request<'_>,
        command: Command,
        owner: Owner,
    ) -> Result<u32, Refused<Owner>> {
        let request = request.send(Command::SIZE as u32).await_answer(0);
        self.0.post(&request, owner, |draft: Draft<'_>| {
            let capsule = command.encode(draft.tag as u16, draft.remote);
            draft.message.copy_from_slice(&capsule);
        })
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
        self.post(request, command, Either::Left(owner))?;
        Ok(())
    }

    /// Sends a command, and sleeps until its answer. Only one may be under way.
    pub(crate) fn call(
        &self,
        command: Command,
        data: Option<(Part, Access)>,
        timeout: Delta,
    ) -> Result<(Answer, Option<Part>)> {
        let request = Request::new().tag(CALL_TAG);
        let (request, part) = match data {
            Some((part, access)) => (request.expose(access), Some(part)),
            None => (request, None),
        };
        self.post(request, command, Either::Right(part))?;
        let outcome = self.0.handler().mailbox.take(timeout);
        outcome.inspect_err(|&error| self.abort(error))
    }

    /// Fails with `EBUSY` if the last one has no answer yet.
    pub(crate) fn keep_alive(&self) -> Result {
        let request = Request::new().tag(KEEP_ALIVE_TAG);
        self.post(request, Command::keep_alive(), Either::Right(None))?;
        Ok(())
    }

    /// Ends the connection, and fails each command once the device has let go of its memory.
    pub(crate) fn abort(&self, cause: Error) {
        self.0.abort(cause);
    }
}
