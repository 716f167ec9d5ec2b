// SPDX-License-Identifier: GPL-2.0

//! C verbs objects, and the Rust values behind them.

use super::{quota::Quotas, traits::Provider};
use crate::{
    bindings,
    memory::{self, KeyTable, PdId, SignatureMr},
    net::{Membership, NetDevice},
    owner::Owner,
    queue::{AddressVector, Cq, Posting, QpLock, Srq, Target},
};
use core::{cell::Cell, mem::MaybeUninit, net::Ipv6Addr};
use kernel::{
    prelude::*,
    rbtree::RBTree,
    sync::{aref::ARef, atomic::Atomic, Arc, Mutex},
    types::Opaque,
};

/// The allocation behind a `*mut C`: the core is told this type's size, and uses its start.
#[repr(C)]
pub(super) struct Object<C, T> {
    raw: Opaque<C>,
    value: MaybeUninit<T>,
}

impl<C, T> Object<C, T> {
    /// The size to allocate. The core's `kzalloc` aligns for `C` and for pointers, and no more.
    pub(super) const SIZE: usize = {
        assert!(align_of::<T>() <= align_of::<u64>());
        size_of::<Self>()
    };

    fn slot(raw: *mut C) -> *mut T {
        raw.wrapping_byte_add(core::mem::offset_of!(Self, value))
            .cast()
    }

    /// Stores the value.
    ///
    /// # Safety
    ///
    /// `raw` must start an allocation of `SIZE` bytes that has no value and no other user yet.
    pub(super) unsafe fn init(raw: *mut C, value: T) {
        // SAFETY: By the safety requirements.
        unsafe { Self::slot(raw).write(value) };
    }

    /// Borrows the value.
    ///
    /// # Safety
    ///
    /// `raw` must have been given to `init`, and not be given to `take` during `'a`.
    pub(super) unsafe fn get<'a>(raw: *mut C) -> &'a T {
        // SAFETY: By the safety requirements.
        unsafe { &*Self::slot(raw) }
    }

    /// Moves the value out.
    ///
    /// # Safety
    ///
    /// `raw` must have been given to `init`, and the value must not be used again.
    pub(super) unsafe fn take(raw: *mut C) -> T {
        // SAFETY: By the safety requirements.
        unsafe { Self::slot(raw).read() }
    }
}

pub(super) struct Device<P: Provider> {
    pub(super) provider: P,
    pub(super) netdev: ARef<NetDevice>,
    pub(super) quotas: Quotas,
    pub(super) keys: KeyTable<P::Attachment>,
}

pub(super) struct Pd<P: Provider> {
    pub(super) id: PdId,
    pub(super) owner: Owner,
    pub(super) value: P::Pd,
    /// The first of the MRs that the core has given up while they were held.
    pub(super) orphans: Atomic<*mut c_void>,
}

pub(super) struct Ah {
    pub(super) address: AddressVector,
    pub(super) owner: Owner,
}

/// A QP's place in a multicast group.
pub(super) struct Attachment {
    pub(super) _membership: Membership,
    /// The core counts each call as a user of the QP, though ib_uverbs makes only one for a group
    /// and a LID.
    pub(super) times: u32,
}

/// The multicast groups of a UD QP.
pub(super) type Groups = Pin<KBox<Mutex<RBTree<Ipv6Addr, Attachment>>>>;

pub(super) struct Qp<P: Provider> {
    pub(super) consumer: Target<bindings::ib_qp>,
    pub(super) lock: QpLock<P::Attachment, P::Context>,
    pub(super) value: P::Qp,
    pub(super) posting: Arc<Posting>,
    pub(super) groups: Option<Groups>,
}

pub(super) struct Signature {
    pub(super) provider: KBox<dyn SignatureMr>,
    /// What stands for the MR's `sig_attrs` if it `has_wide`. Like those, both are its consumer's to
    /// guard. An `Option` would be copied whole for each I/O.
    pub(super) wide: Cell<pi::Signature>,
    pub(super) has_wide: Cell<bool>,
}

pub(super) struct Mr<P: Provider> {
    pub(super) memory: memory::Mr<P::Attachment>,
    /// That of a module's signature MR.
    pub(super) signature: Option<KBox<Signature>>,
    /// Whose quota it takes, unless it is a DMA MR.
    pub(super) counted: Option<Owner>,
    pub(super) next_orphan: Atomic<*mut c_void>,
}

pub(super) type DeviceObject<P> = Object<bindings::ib_device, Device<P>>;
pub(super) type PdObject<P> = Object<bindings::ib_pd, Pd<P>>;
pub(super) type AhObject = Object<bindings::ib_ah, Ah>;
pub(super) type CqObject = Object<bindings::ib_cq, (Target<bindings::ib_cq>, Cq)>;
pub(super) type SrqObject = Object<bindings::ib_srq, (Target<bindings::ib_srq>, Srq)>;
pub(super) type QpObject<P> = Object<bindings::ib_qp, Qp<P>>;
pub(super) type MwObject<P> = Object<bindings::ib_mw, memory::Mr<<P as Provider>::Attachment>>;
pub(super) type MrObject<P> = Object<bindings::ib_mr, Mr<P>>;
