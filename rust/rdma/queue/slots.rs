// SPDX-License-Identifier: GPL-2.0

//! A ring with two ends that need no common lock: one fills its slots, and the other empties them.
//!
//! Indices are consecutive, and wrap at 2^32.

use core::{cell::Cell, slice};
use kernel::{
    alloc::Flags,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Release},
        Arc,
    },
};

/// How many slots there are, and what each has besides its head.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) depth: u32,
    pub(super) parts: u32,
    pub(super) bytes: u32,
}

/// What a full slot holds.
pub(super) struct Slot<'a, H, P> {
    pub(super) head: &'a H,
    pub(super) parts: &'a [P],
    pub(super) bytes: &'a [u8],
}

/// A slot that is being filled.
pub(super) struct Vacancy<'a, H, P> {
    pub(super) head: &'a mut H,
    pub(super) parts: &'a mut [P],
    pub(super) bytes: &'a mut [u8],
}

/// The indices that each end has last told the other, and the owners of the memory.
struct Shared<H, P> {
    next: Atomic<u32>,
    oldest: Atomic<u32>,
    _memory: (KVVec<H>, KVVec<P>, KVVec<u8>),
}

/// # Invariants
///
/// The pointers are to the memory of `shared`, which has `shape`, and which nothing else reaches.
/// All of it is initialised.
#[derive(Clone)]
struct Memory<H, P> {
    heads: *mut H,
    parts: *mut P,
    bytes: *mut u8,
    shape: Shape,
    shared: Arc<Shared<H, P>>,
}

// SAFETY: Its ends lend its values to one thread each, or shared to both.
unsafe impl<H: Send + Sync, P: Send + Sync> Send for Memory<H, P> {}

impl<H, P> Memory<H, P> {
    /// Returns the place that is `count` after `place`. Neither may exceed the depth.
    #[inline(always)]
    fn after(&self, place: u32, count: u32) -> u32 {
        let sum = place + count;
        sum.checked_sub(self.shape.depth).unwrap_or(sum)
    }

    /// # Safety
    ///
    /// `place` must be below the depth and have been filled. Nothing may write to it meanwhile.
    #[inline(always)]
    unsafe fn slot(&self, place: u32) -> Slot<'_, H, P> {
        let [place, parts, bytes] = [place, self.shape.parts, self.shape.bytes].map(|n| n as usize);
        // SAFETY: By the safety requirements and the type invariant.
        unsafe {
            Slot {
                head: &*self.heads.add(place),
                parts: slice::from_raw_parts(self.parts.add(place * parts), parts),
                bytes: slice::from_raw_parts(self.bytes.add(place * bytes), bytes),
            }
        }
    }
}

/// Makes an empty ring.
pub(super) fn new<H: Copy + Default, P: Copy + Default>(
    shape: Shape,
    flags: Flags,
) -> Result<(Filler<H, P>, Emptier<H, P>)> {
    // Two places must add up without overflow.
    let depth = usize::try_from(i32::try_from(shape.depth)?)?;
    let for_all = |each: u32| depth.checked_mul(each as usize).ok_or(ENOMEM);
    let mut heads = KVVec::from_elem(H::default(), depth, flags)?;
    let mut parts = KVVec::from_elem(P::default(), for_all(shape.parts)?, flags)?;
    let mut bytes = KVVec::from_elem(0, for_all(shape.bytes)?, flags)?;
    // INVARIANT: Moving the vectors leaves their memory in place, and they are not used again.
    let memory = Memory {
        heads: heads.as_mut_ptr(),
        parts: parts.as_mut_ptr(),
        bytes: bytes.as_mut_ptr(),
        shape,
        shared: Arc::new(
            Shared {
                next: Atomic::new(0),
                oldest: Atomic::new(0),
                _memory: (heads, parts, bytes),
            },
            flags,
        )?,
    };
    // INVARIANT: No slot is full.
    let filler = Filler {
        memory: memory.clone(),
        next: 0,
        place: 0,
        len: 0,
        withheld: 0,
    };
    let emptier = Emptier {
        memory,
        oldest: 0,
        place: 0,
        len: Cell::new(0),
    };
    Ok((filler, emptier))
}

/// The only end that writes to slots, unless it lends itself to the other.
///
/// # Invariants
///
/// Index `next` is not behind the one in `shared`, and will be at `place`. The `len` slots before
/// that have been filled, and the other end is done with all the rest.
pub(super) struct Filler<H, P> {
    memory: Memory<H, P>,
    next: u32,
    place: u32,
    len: u32,
    /// How many empty slots count as full.
    pub(super) withheld: u32,
}

impl<H: Copy, P> Filler<H, P> {
    pub(super) fn shape(&self) -> Shape {
        self.memory.shape
    }

    /// Returns the index that the next slot will have.
    pub(super) fn next(&self) -> u32 {
        self.next
    }

    /// Returns how many slots are full.
    #[inline]
    pub(super) fn len(&mut self) -> u32 {
        // INVARIANT: This pairs with the store that follows the last read of a slot.
        self.len = (self.next).wrapping_sub(self.memory.shared.oldest.load(Acquire));
        self.len
    }

    /// Returns whether `count` slots are empty, and not withheld.
    #[inline(always)]
    pub(super) fn has_room(&mut self, count: u32) -> bool {
        let (depth, count) = (self.shape().depth, count.saturating_add(self.withheld));
        count <= depth - self.len || count <= depth - self.len()
    }

    /// Returns the head that was the oldest a moment ago.
    #[inline]
    pub(super) fn oldest(&mut self) -> Option<&H> {
        let len = self.len();
        let place = self.memory.after(self.place, self.shape().depth - len);
        // SAFETY: By the type invariant, as it is one of the last `len`.
        (len > 0).then(|| unsafe { self.memory.slot(place) }.head)
    }

    /// Adds a slot, unless the ring is full or `fill` fails. It starts as whatever it was.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        fill: impl FnOnce(Vacancy<'_, H, P>) -> Result,
    ) -> Option<Result> {
        self.has_room(1).then_some(())?;
        let (memory, shape) = (&self.memory, self.memory.shape);
        let [place, parts, bytes] = [self.place, shape.parts, shape.bytes].map(|n| n as usize);
        // SAFETY: There is room, so by the type invariant the slot at `place` is ours alone.
        let vacancy = unsafe {
            Vacancy {
                head: &mut *memory.heads.add(place),
                parts: slice::from_raw_parts_mut(memory.parts.add(place * parts), parts),
                bytes: slice::from_raw_parts_mut(memory.bytes.add(place * bytes), bytes),
            }
        };
        Some(fill(vacancy).inspect(|()| {
            // INVARIANT: It has been filled.
            self.next = self.next.wrapping_add(1);
            self.place = memory.after(self.place, 1);
            self.len += 1;
        }))
    }

    /// Shows the other end all that has been pushed.
    #[inline]
    pub(super) fn publish(&self) {
        self.memory.shared.next.store(self.next, Release);
    }
}

/// The end that reads slots, oldest first.
///
/// # Invariants
///
/// Index `oldest` is the one in `shared`, and is at `place`. The `len` slots from there on have
/// been filled, and the other end will not write to them.
pub(super) struct Emptier<H, P> {
    memory: Memory<H, P>,
    oldest: u32,
    place: u32,
    len: Cell<u32>,
}

impl<H: Copy, P> Emptier<H, P> {
    /// Returns the index of the oldest slot, or of the next one if none is full.
    pub(super) fn oldest(&self) -> u32 {
        self.oldest
    }

    /// Returns how many slots are full.
    #[inline]
    pub(super) fn len(&self) -> u32 {
        // INVARIANT: This pairs with the store that follows the filling of a slot.
        (self.len).set((self.memory.shared.next.load(Acquire)).wrapping_sub(self.oldest));
        self.len.get()
    }

    #[inline(always)]
    fn place_of(&self, index: u32) -> Option<u32> {
        let age = index.wrapping_sub(self.oldest);
        (age < self.len.get() || age < self.len()).then(|| self.memory.after(self.place, age))
    }

    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<Slot<'_, H, P>> {
        // SAFETY: By the type invariant, which lasts while `self` is borrowed.
        (self.place_of(index)).map(|place| unsafe { self.memory.slot(place) })
    }

    /// Empties the oldest slot, and returns what `last_look` makes of it.
    #[inline(always)]
    pub(super) fn pop<T>(&mut self, last_look: impl FnOnce(&H) -> T) -> Option<T> {
        let result = last_look(self.get(self.oldest)?.head);
        // INVARIANT: It was one of the `len`.
        self.oldest = self.oldest.wrapping_add(1);
        self.place = self.memory.after(self.place, 1);
        *self.len.get_mut() -= 1;
        self.memory.shared.oldest.store(self.oldest, Release);
        Some(result)
    }

    fn is_end_of(&self, filler: &Filler<H, P>) -> bool {
        Arc::ptr_eq(&self.memory.shared, &filler.memory.shared)
    }

    /// Lends a head for changes, which needs this ring's other end too.
    pub(super) fn head_mut<'a>(
        &'a mut self,
        filler: &'a mut Filler<H, P>,
        index: u32,
    ) -> Option<&'a mut H> {
        let place = self.place_of(index).filter(|_| self.is_end_of(filler))?;
        // SAFETY: It has been filled, and both ends are exclusively borrowed.
        Some(unsafe { &mut *self.memory.heads.add(place as usize) })
    }

    /// Empties all slots, and the next gets the index that the oldest had. It does nothing unless
    /// `filler` is this ring's other end.
    pub(super) fn clear(&mut self, filler: &mut Filler<H, P>) {
        if self.is_end_of(filler) {
            // INVARIANT: For both, no slot is full.
            (filler.next, filler.place, filler.len) = (self.oldest, self.place, 0);
            self.len.set(0);
            filler.publish();
        }
    }
}
