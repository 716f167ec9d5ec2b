// SPDX-License-Identifier: GPL-2.0

//! Error injection, through debugfs. While it is off, a packet costs it one load of a flag.

mod shape;

mod rule;

pub(crate) use rule::Side;
pub(crate) use shape::WireShape;

use core::ops::Range;
use kernel::{
    fmt::{self, Write},
    prelude::*,
    sync::{
        atomic::{Atomic, AtomicFlag, Relaxed},
        Arc,
    },
};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    debugfs::{Dir, Setting, Settings},
    log,
};
use rule::Rule;

#[pin_data]
pub(crate) struct Injector {
    #[pin]
    pub(crate) corruption: Corruption,
    pub(crate) loss: Loss,
}

impl Injector {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let injector = pin_init!(Self {
            corruption <- pin_init!(Corruption {
                rule <- new_spinlock_irq!(None),
                armed: AtomicFlag::new(false),
            }),
            loss: Loss(Atomic::new(0)),
        });
        Arc::pin_init(injector, GFP_KERNEL)
    }

    pub(crate) fn publish(this: Arc<Self>, dir: Dir) -> Settings<Self> {
        let settings = Settings::new(dir, this);
        settings.add(c"corrupt", |injector| &injector.corruption);
        settings.add(c"drop_packet", |injector| &injector.loss);
        settings
    }
}

/// Flips bits in the wire stream of signature MRs.
#[pin_data]
pub(crate) struct Corruption {
    #[pin]
    rule: SpinLockIrq<Option<Rule>>,
    /// Whether there is a rule.
    armed: AtomicFlag,
}

impl Corruption {
    fn choose(&self, side: Side, shape: WireShape, bytes: &Range<usize>) -> Option<usize> {
        if !self.armed.load(Relaxed) {
            return None;
        }
        let mut slot = self.rule.lock();
        let rule = Option::as_mut(&mut slot)?;
        let victim = rule.strike(side, shape, bytes);
        if rule.is_spent() {
            *slot = None;
            self.armed.store(false, Relaxed);
        }
        victim
    }
}

impl Setting for Corruption {
    fn show(&self, to: &mut dyn Write) -> fmt::Result {
        match &*self.rule.lock() {
            Some(rule) => rule.show(to),
            None => to.write_str("off"),
        }
    }

    fn store(&self, text: &str) -> Result {
        let rule = Rule::parse(text).map_err(|cause| {
            log::warn(fmt!("corrupt: {cause}"));
            EINVAL
        })?;
        let mut slot = self.rule.lock();
        self.armed.store(rule.is_some(), Relaxed);
        *slot = rule;
        Ok(())
    }
}

/// What [`Corruption`] has done to one direction of one registration.
///
/// A transfer is hit at most once, so that injections and failed I/Os can be matched up. The place
/// is kept so that a retransmission is as bad as the packet that it replaces.
#[derive(Clone, Copy, Default)]
pub(crate) struct Damage(Option<usize>);

impl Damage {
    /// Returns which byte of a new packet to flip, if any. It has `bytes` of the wire stream.
    pub(crate) fn inflict(
        &mut self,
        corruption: &Corruption,
        side: Side,
        shape: WireShape,
        bytes: Range<usize>,
    ) -> Option<usize> {
        // Passing the place again is the start of another transfer.
        if self.0.is_none_or(|offset| bytes.contains(&offset)) {
            self.0 = corruption.choose(side, shape, &bytes);
        }
        self.repeat(bytes)
    }

    /// Returns which byte of a retransmitted packet to flip, if any.
    pub(crate) fn repeat(&self, bytes: Range<usize>) -> Option<usize> {
        let offset = self.0.filter(|offset| bytes.contains(offset))?;
        Some(offset - bytes.start)
    }
}

/// Counts down the packets that the device sends, to drop one.
pub(crate) struct Loss(Atomic<u32>);

impl Loss {
    #[inline]
    pub(crate) fn is_armed(&self) -> bool {
        self.0.load(Relaxed) > 0
    }

    /// Returns whether to drop the packet that is being sent.
    pub(crate) fn strikes(&self) -> bool {
        let mut left = self.0.load(Relaxed);
        while left > 0 {
            match self.0.cmpxchg(left, left - 1, Relaxed) {
                Ok(_) => return left == 1,
                Err(current) => left = current,
            }
        }
        false
    }
}

impl Setting for Loss {
    fn show(&self, to: &mut dyn Write) -> fmt::Result {
        to.write_fmt(fmt!("{}", self.0.load(Relaxed)))
    }

    fn store(&self, text: &str) -> Result {
        let nth = if text.eq_ignore_ascii_case("off") {
            0
        } else {
            text.parse().map_err(|_| {
                log::warn(fmt!("drop_packet: expected a number, or off"));
                EINVAL
            })?
        };
        self.0.store(nth, Relaxed);
        Ok(())
    }
}
