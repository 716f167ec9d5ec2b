// SPDX-License-Identifier: GPL-2.0

//! Memory windows: keys that show a peer some part of a user MR.

use super::{
    grant::{Denial, QpSerial, Request, Rights},
    rwlock::RwLock,
    segment::Segment,
    user::Hold,
};
use crate::{context::BottomHalvesOff, owner::Owner};
use kernel::prelude::*;
use verbs::{Access, Bind};

/// The two types of window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WindowKind {
    /// Type 1. Each QP of its PD may use it, and only another binding ends one.
    OfPd,
    /// Type 2B. Only the QP that has bound it may use it, until it is invalidated.
    OfQp,
}

/// # Invariants
///
/// `hold` was made for the bytes of `rights`, which are writable if those let the peer write.
struct View {
    rights: Rights,
    hold: Hold,
    qp: QpSerial,
}

struct State {
    tag: u8,
    view: Option<View>,
}

#[pin_data]
pub(super) struct Window {
    kind: WindowKind,
    /// Locked for each copy, and emptied when the window is destroyed.
    #[pin]
    state: RwLock<Option<State>>,
}

const DESTROYED: Denial = "the window is destroyed";

/// All methods but `new` and `retire` need bottom halves off.
impl Window {
    pub(super) fn new(kind: WindowKind, tag: u8) -> Result<Pin<KBox<Self>>> {
        let window = pin_init!(Self {
            kind,
            state <- RwLock::new(Some(State { tag, view: None })),
        });
        KBox::pin_init(window, Owner::User.flags())
    }

    /// Gives it the low byte of `key`, and has it show what `bind` says. `hold_of` gets the MR's
    /// key and the range.
    pub(super) fn bind(
        &self,
        key: u32,
        bind: &Bind,
        qp: QpSerial,
        hold_of: impl FnOnce(u32, u64, u64) -> Result<Hold, Denial>,
    ) -> Result<(), Denial> {
        let is_zero_based = bind.access.contains(Access::ZERO_BASED);
        let view = match (self.kind, bind.length) {
            (WindowKind::OfPd, _) if is_zero_based => return Err("type 1 cannot be zero-based"),
            (WindowKind::OfPd, 0) => None,
            (WindowKind::OfQp, 0) => return Err("type 2 cannot have a length of 0"),
            (_, length) => {
                let hold = hold_of(bind.mr_key, bind.address, length)?;
                bind.access.check_for_window(hold.access())?;
                let rights = Rights {
                    access: bind.access,
                    iova: if is_zero_based { 0 } else { bind.address },
                    length,
                };
                // INVARIANT: By the two calls above.
                Some(View { rights, hold, qp })
            }
        };
        self.state.write_urgently(|state| {
            let state = state.as_mut().ok_or(DESTROYED)?;
            if self.kind == WindowKind::OfQp && state.view.is_some() {
                return Err("the window is still bound");
            }
            (state.tag, state.view) = (key as u8, view);
            Ok(())
        })
    }

    /// Unbinds it. A peer may do that only through the QP that has bound it. It can be repeated.
    pub(super) fn invalidate(&self, key: u32, peer_of: Option<QpSerial>) -> Result<(), Denial> {
        if self.kind == WindowKind::OfPd {
            return Err("type 1 cannot be invalidated");
        }
        self.state.write_urgently(|state| {
            let state = state.as_mut().ok_or(DESTROYED)?;
            if state.tag != key as u8 {
                return Err("the key is stale");
            }
            if (state.view.as_ref().zip(peer_of)).is_some_and(|(view, qp)| view.qp != qp) {
                return Err("the window is bound to another QP");
            }
            state.view = None;
            Ok(())
        })
    }

    /// As [`UserMemory::with`](super::user::UserMemory::with), for a request that reaches `qp`.
    pub(super) fn with<T>(
        &self,
        request: &Request,
        qp: QpSerial,
        copy: impl FnOnce(Segment) -> T,
    ) -> Result<T, Denial> {
        if !request.access.is_remote() {
            return Err("a window has no local key");
        }
        self.state.read(|state| {
            let state = state.as_ref().ok_or(DESTROYED)?;
            let view = state.view.as_ref().ok_or("the window is not bound")?;
            if self.kind == WindowKind::OfQp && view.qp != qp {
                return Err("the window is bound to another QP");
            }
            let offset = view.rights.admit(state.tag.into(), request)?;
            Segment::at(view.hold.start() + offset, request.length).map(copy)
        })
    }

    /// Waits for the copies in progress, and refuses all later ones.
    pub(super) fn retire(&self) {
        let _bh = BottomHalvesOff::new();
        self.state.write_urgently(Option::take);
    }
}
