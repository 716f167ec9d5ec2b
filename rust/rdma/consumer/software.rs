// SPDX-License-Identifier: GPL-2.0

//! Signature MRs that are plain ones over a buffer, as `include/rdma/ib_sig.h` describes them.
//!
//! Their state hangs from `sig_attrs`, which the core leaves null in any other plain MR.

use super::{device::Device, statistics::SOFTWARE_COUNTS};
use crate::{
    bindings, log,
    memory::{Borrowed, List, Lists, PageList, WireBuffer},
    random::random_u64,
    signature::Finding,
    trace,
    transform::{KernelCrc, Transform},
};
use core::{cell::UnsafeCell, ptr::null_mut};
use kernel::{
    prelude::*,
    sync::atomic::{Acquire, AtomicFlag, Release},
};
use pi::{
    staged::{Marker, Scratch, Stage},
    AccessError, Layout, Outcome,
};

/// Which way a handover's bytes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From memory to the wire.
    Outgoing,
    /// From the wire to memory.
    Incoming,
}

#[repr(C)]
struct Shared {
    /// Unused, but what a `sig_attrs` must point to.
    attrs: UnsafeCell<bindings::ib_sig_attrs>,
    /// A lock that nobody waits for, so that a long copy turns no interrupts off.
    is_busy: AtomicFlag,
    state: UnsafeCell<State>,
}

struct State {
    wire: WireBuffer,
    max_wire_length: usize,
    scratch: KBox<Scratch>,
    lists: Borrowed,
    /// The incoming handover that has not been checked. `lists` are lent for it.
    awaited: Option<(Layout, Marker)>,
    key: u32,
    first_error: Option<Finding>,
}

/// Makes `mr` a signature MR. May sleep.
///
/// # Safety
///
/// `mr` must be a new plain MR with room for `wire_length` bytes, and be freed through [`detach`].
pub(super) unsafe fn attach(
    mr: *mut bindings::ib_mr,
    descriptors: u32,
    wire_length: u32,
) -> Result {
    let state = State {
        // SAFETY: The MR keeps its device registered, and its PD does for a moment longer.
        wire: unsafe { WireBuffer::new((*mr).device, wire_length) }?,
        max_wire_length: wire_length as usize,
        scratch: KBox::init(pin_init::init_zeroed(), GFP_KERNEL)?,
        lists: Borrowed::new(descriptors)?,
        awaited: None,
        key: 0,
        first_error: None,
    };
    let shared = Shared {
        attrs: UnsafeCell::new(pin_init::zeroed()),
        is_busy: AtomicFlag::new(false),
        state: UnsafeCell::new(state),
    };
    let shared = KBox::into_raw(KBox::new(shared, GFP_KERNEL)?);
    // SAFETY: Nobody else has the MR yet.
    unsafe { (*mr).sig_attrs = shared.cast() };
    Ok(())
}

/// # Safety
///
/// `mr` must be allocated.
unsafe fn shared_of(mr: *mut bindings::ib_mr) -> Option<*mut Shared> {
    // SAFETY: By the safety requirements.
    let (kind, shared) = unsafe { ((*mr).type_, (*mr).sig_attrs) };
    (kind == bindings::IB_MR_TYPE_MEM_REG && !shared.is_null()).then_some(shared.cast())
}

/// Calls `free`, and if that succeeds drops what [`attach`] may have given `mr`.
///
/// # Safety
///
/// `mr` must be allocated and have no other user. `free` must destroy it, or fail.
pub(super) unsafe fn detach(mr: *mut bindings::ib_mr, free: impl FnOnce() -> Result) -> Result {
    // SAFETY: By the safety requirements. The buffer goes only once the device has let go of it.
    unsafe {
        let Some(shared) = shared_of(mr) else {
            return free();
        };
        // Or the core would free it.
        (*mr).sig_attrs = null_mut();
        free().inspect_err(|_| (*mr).sig_attrs = shared.cast())?;
        drop(KBox::from_raw(shared));
    }
    Ok(())
}

/// The exclusive use of such an MR.
///
/// # Invariants
///
/// `shared` is that of `raw`, which is allocated during `'a`. This has set its `is_busy`.
pub struct SoftwareMr<'a> {
    raw: *mut bindings::ib_mr,
    shared: &'a Shared,
}

impl SoftwareMr<'_> {
    /// # Safety
    ///
    /// `raw` must be allocated while the result lives.
    pub(super) unsafe fn from_raw(raw: *mut bindings::ib_mr) -> Result<Option<Self>> {
        // SAFETY: By the safety requirements; `shared` lives as long as the MR.
        let Some(shared) = (unsafe { shared_of(raw).map(|shared| &*shared) }) else {
            return Ok(None);
        };
        if shared.is_busy.xchg(true, Acquire) {
            return Err(log::refuse_request(EBUSY, "calls on one MR overlap"));
        }
        // INVARIANT: It was clear.
        Ok(Some(Self { raw, shared }))
    }

    fn state(&mut self) -> &mut State {
        // SAFETY: By the type invariant nobody else reaches it.
        unsafe { &mut *self.shared.state.get() }
    }

    /// Fills or marks the buffer, and makes it the next registration, which will have `key`. The
    /// sizes of `lists` must be those of `layout`. Does not sleep.
    ///
    /// # Safety
    ///
    /// The consumer must be preparing a handover of `lists` in this direction.
    pub unsafe fn map(
        &mut self,
        layout: Layout,
        lists: [PageList<'_>; 2],
        direction: Direction,
        key: u32,
    ) -> Result {
        let (raw, state) = (self.raw, self.state());
        if !state.lists.has_room_for(lists) {
            return Err(log::refuse_request(
                ENOMEM,
                "data_sg or prot_sg has more entries than the MR",
            ));
        }
        if layout.wire_len() > state.max_wire_length {
            return Err(log::refuse_request(
                ENOMEM,
                "the wire is longer than the MR's max_wire_length",
            ));
        }
        (state.awaited, state.key) = (None, key);
        state.lists.set(lists).ok_or(EINVAL)?;
        // SAFETY: The MR is ours by the type invariant, and `detach` keeps the order.
        unsafe { state.wire.map_into(raw, layout.wire_len()) }
            .map_err(|error| log::refuse_request(error, "the device refuses the MR's buffer"))?;
        // SAFETY: A handover lends its lists.
        unsafe {
            if direction == Direction::Outgoing {
                let outcome = state.pass(layout, false, |stage| stage.fill())?;
                self.record(&outcome);
            } else {
                let marker = random_u64().to_ne_bytes();
                state.pass(layout, false, |stage| stage.mark(marker))?;
                state.awaited = Some((layout, marker));
            }
        }
        Ok(())
    }

    /// Stores what has arrived, and returns and forgets the first error.
    ///
    /// # Safety
    ///
    /// The lists of an incoming handover that has not been checked must still be lent.
    pub(super) unsafe fn check(&mut self) -> Result<Option<Finding>> {
        if let Some((layout, marker)) = self.state().awaited.take() {
            // SAFETY: By the safety requirements; such lists are lent for writing.
            let outcome = unsafe { self.state().pass(layout, true, |stage| stage.empty(marker)) }?;
            self.record(&outcome);
        }
        Ok(self.state().first_error.take())
    }

    fn record(&mut self, outcome: &Outcome) {
        SOFTWARE_COUNTS.add(outcome);
        if let Some(block) = outcome.first_error {
            let state = self.state();
            let finding = Finding {
                block,
                key: state.key,
            };
            state.first_error.get_or_insert(finding);
            // SAFETY: An MR keeps its device registered.
            let device = unsafe { Device::from_raw((*self.raw).device) };
            trace::signature_error(&device.name(), finding);
        }
    }
}

impl Drop for SoftwareMr<'_> {
    fn drop(&mut self) {
        self.shared.is_busy.store(false, Release);
    }
}

impl State {
    /// # Safety
    ///
    /// As for [`Borrowed::open`].
    unsafe fn pass<T>(
        &mut self,
        layout: Layout,
        writable: bool,
        f: impl FnOnce(Stage<'_, KernelCrc, Lists<'_>, List<'_>>) -> Result<T, AccessError>,
    ) -> Result<T> {
        // SAFETY: By the safety requirements.
        let (lists, scratch) = (unsafe { self.lists.open(writable) }, &mut *self.scratch);
        let result = self.wire.with(layout.wire_len(), |wire| {
            let transform = Transform::new(layout, KernelCrc);
            f(Stage {
                transform,
                lists,
                wire,
                scratch,
            })
        });
        result.map_err(|_| EFAULT)
    }
}
