// SPDX-License-Identifier: GPL-2.0

//! Whether a post should run its QP, or leave that to the worker.
//!
//! Sending at once is quickest for a consumer that then waits. One that has more to post does
//! better to go on, and to let its requests share a batch. Nothing tells the two apart beforehand:
//! a near peer answers before the next post. So now and then a post is left to the worker, and that
//! continues for as long as more posts come before the worker does.

/// Rare enough to stay out of a 99th percentile.
const POSTS_PER_TRIAL: u16 = 256;
/// How many posts in a row may stay alone before posts are sent at once again.
const PATIENCE: u8 = 64;

#[derive(Default)]
pub(super) struct Gathering {
    /// The end of the send queue after the last post that found the QP idle, until the worker runs.
    lone_end: Option<u32>,
    patience: u8,
    posts: u16,
}

impl Gathering {
    /// Notes a post that has found the QP idle, and returns whether it should wait for the worker.
    #[inline]
    pub(super) fn defers(&mut self, next_send: u32) -> bool {
        self.lone_end = Some(next_send);
        self.posts = (self.posts + 1) % POSTS_PER_TRIAL;
        self.patience = self.patience.saturating_sub(1);
        self.patience > 0 || self.posts == 0
    }

    /// Notes the end of a run by the worker. Only its first counts: a post that comes later may be
    /// the consumer's reply to an answer.
    pub(super) fn collected(&mut self, next_send: u32) {
        if self.lone_end.take().is_some_and(|end| end != next_send) {
            self.patience = PATIENCE;
        }
    }
}
