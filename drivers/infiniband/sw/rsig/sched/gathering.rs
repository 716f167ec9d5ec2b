// SPDX-License-Identifier: GPL-2.0

//! Whether a module's post should run its QP, or leave that to the worker.
//!
//! Sending at once is quickest for a consumer that then waits. One that has more to post does
//! better to go on, and to let its requests share a batch. Nothing tells the two apart beforehand:
//! a near peer answers before the next post. So now and then some posts are left to the worker, and
//! that continues for as long as more posts come before the worker has finished.
//!
//! A post that finds earlier requests unanswered waits too.

/// The posts of one trial. A worker that has long slept preempts the first few posters.
const TRIAL: u8 = 16;
/// How many posts in a row may stay alone, once one has not.
const PATIENCE: u8 = 64;
/// The pause between trials doubles, until they stay out of a 99th percentile.
const SHORTEST_PAUSE: u16 = 64;
const LONGEST_PAUSE: u16 = 2048;

pub(super) struct Gathering {
    /// The end of the send queue, as last seen.
    next_send: u32,
    to_defer: u8,
    until_trial: u16,
    pause: u16,
}

impl Gathering {
    pub(super) fn new() -> Self {
        Self {
            next_send: 0,
            to_defer: 0,
            until_trial: SHORTEST_PAUSE,
            pause: SHORTEST_PAUSE,
        }
    }

    /// Notes a post that has found the QP idle, and returns whether it should wait for the worker.
    #[inline]
    pub(super) fn defers_post(&mut self, next_send: u32, awaits_answer: bool) -> bool {
        self.next_send = next_send;
        if self.to_defer > 0 {
            self.to_defer -= 1;
            return true;
        }
        self.until_trial -= 1;
        if self.until_trial == 0 {
            self.pause = LONGEST_PAUSE.min(2 * self.pause);
            (self.to_defer, self.until_trial) = (TRIAL, self.pause);
        }
        awaits_answer
    }

    /// Notes the end of a run by the worker. Any post during its turn counts, since it has saved a
    /// wake-up, even one that a handler makes.
    pub(super) fn collected(&mut self, next_send: u32) {
        if core::mem::replace(&mut self.next_send, next_send) != next_send {
            (self.to_defer, self.until_trial) = (PATIENCE, SHORTEST_PAUSE);
            self.pause = SHORTEST_PAUSE;
        }
    }
}
