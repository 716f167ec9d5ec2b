// SPDX-License-Identifier: GPL-2.0

//! Objects under random 24-bit identifiers, found without taking a lock.
//!
//! The `kernel` crate's `XArray` locks for every lookup, so this wraps the C one.

use crate::{bindings, random::random_u32, workqueue::QueueRef};
use kernel::{
    error::to_result,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        rcu, Arc,
    },
    types::{Opaque, ScopeGuard},
};

const ID_MASK: u32 = (1 << 24) - 1;
/// Only the low bits index the array, which keeps a sparse table under 3 MiB.
const INDEX_MASK: u32 = (1 << 18) - 1;
/// The most entries in a table. Even then, a random index is free every fourth try.
pub const CAPACITY: u32 = (INDEX_MASK + 1) / 4 * 3;

#[repr(C)]
struct Node<T> {
    rcu: Opaque<bindings::callback_head>,
    id: u32,
    value: Arc<T>,
    /// Dropped last. It keeps the module until the RCU callback has run.
    _workqueue: QueueRef,
}

/// A table of shared objects.
///
/// An object's last reference may be dropped from an RCU callback, so `T`'s destructor must not
/// sleep.
///
/// # Invariants
///
/// Each entry of `nodes` is a leaked `KBox<Node<T>>`, freed a grace period after its removal.
#[pin_data(PinnedDrop)]
pub struct IdTable<T> {
    #[pin]
    nodes: Opaque<bindings::xarray>,
    len: Atomic<u32>,
    workqueue: QueueRef,
    /// Invariant in `T`, since a shared table takes values.
    _values: core::marker::PhantomData<*mut Arc<T>>,
}

// SAFETY: The XArray does its own locking, and values only leave the table as `Arc<T>`.
unsafe impl<T: Send + Sync> Send for IdTable<T> {}
// SAFETY: As for `Send`.
unsafe impl<T: Send + Sync> Sync for IdTable<T> {}

impl<T: Send + Sync + 'static> IdTable<T> {
    /// Creates an empty table. The owner of `workqueue` will wait for its last object to be dropped.
    pub fn new(workqueue: QueueRef) -> Result<Arc<Self>> {
        let table = pin_init!(Self {
            // SAFETY: `slot` is valid for writes and pinned.
            nodes <- Opaque::ffi_init(|slot| unsafe { bindings::shim_xa_init(slot) }),
            len: Atomic::new(0),
            workqueue,
            _values: core::marker::PhantomData,
        });
        Arc::pin_init(table, GFP_KERNEL)
    }

    /// Adds `value` under an unpredictable identifier, which is never 0, 1 or all ones: those are
    /// special as QP numbers. Fails with `ENOMEM` if the table is full. May sleep.
    pub fn insert(self: &Arc<Self>, value: Arc<T>) -> Result<Entry<T>> {
        loop {
            let id = random_u32() & ID_MASK;
            if id & INDEX_MASK > 1 && id != ID_MASK {
                match self.insert_at(id, value.clone()) {
                    Err(EBUSY) => {}
                    result => return result,
                }
            }
        }
    }

    /// Adds `value` under `id`. Fails with `EBUSY` if that is taken. May sleep.
    pub fn insert_at(self: &Arc<Self>, id: u32, value: Arc<T>) -> Result<Entry<T>> {
        let uncount = ScopeGuard::new(|| {
            self.len.fetch_sub(1, Relaxed);
        });
        if self.len.fetch_add(1, Relaxed) >= CAPACITY {
            return Err(ENOMEM);
        }
        let node = Node {
            rcu: Opaque::zeroed(),
            id,
            value,
            _workqueue: self.workqueue.clone(),
        };
        let node = KBox::into_raw(KBox::new(node, GFP_KERNEL)?);
        // SAFETY: `nodes` is initialised, and `node` is an aligned pointer.
        // INVARIANT: On success the table owns `node`.
        let status = unsafe { bindings::shim_xa_insert(self.nodes.get(), index(id), node.cast()) };
        if let Err(error) = to_result(status) {
            // SAFETY: `node` came from `into_raw` above and was never published.
            drop(unsafe { KBox::from_raw(node) });
            return Err(error);
        }
        uncount.dismiss();
        // INVARIANT: The node was just inserted, and no other `Entry` names its index.
        Ok(Entry {
            table: self.clone(),
            id,
        })
    }

    /// Finds the object under `id`. Callable in any context.
    pub fn get(&self, id: u32) -> Option<Arc<T>> {
        self.borrow(id, &rcu::read_lock()).cloned()
    }

    /// The same without a reference of its own.
    #[inline(always)]
    pub fn borrow<'a>(&'a self, id: u32, _rcu: &'a rcu::Guard) -> Option<&'a Arc<T>> {
        // SAFETY: `nodes` is initialised.
        let node = unsafe { bindings::xa_load(self.nodes.get(), index(id)) };
        // SAFETY: By the type invariant it is null or a node that outlives this RCU section.
        let node = unsafe { node.cast::<Node<T>>().as_ref() }?;
        (node.id == id).then_some(&node.value)
    }

    /// Yields the objects, and holds no lock in between. It may miss those added meanwhile.
    pub fn values(&self) -> impl Iterator<Item = Arc<T>> + '_ {
        let mut next = 0;
        core::iter::from_fn(move || {
            let _rcu = rcu::read_lock();
            // SAFETY: `nodes` is initialised.
            let node = unsafe { bindings::shim_xa_find(self.nodes.get(), &mut next) };
            // SAFETY: By the type invariant it is null or a node that outlives this RCU section.
            let node = unsafe { node.cast::<Node<T>>().as_ref() }?;
            next += 1;
            Some(node.value.clone())
        })
    }
}

#[pinned_drop]
impl<T> PinnedDrop for IdTable<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `nodes` is initialised. It is empty, since each `Entry` keeps the table alive.
        unsafe { bindings::xa_destroy(self.nodes.get()) };
    }
}

fn index(id: u32) -> usize {
    (id & INDEX_MASK) as usize
}

/// An object's place in a table. Dropping it, in process context, removes the object.
///
/// # Invariants
///
/// `table` holds a node at the index of `id`, which only this entry removes.
pub struct Entry<T> {
    table: Arc<IdTable<T>>,
    id: u32,
}

impl<T> Entry<T> {
    /// Returns the object's identifier.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// # Safety
    ///
    /// `head` must be that of a leaked `KBox<Node<T>>` that nothing else can reach.
    unsafe extern "C" fn free_node(head: *mut bindings::callback_head) {
        // SAFETY: By the safety requirements; the head is the node's first field.
        drop(unsafe { KBox::from_raw(head.cast::<Node<T>>()) });
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant this yields our node, whose first field is its RCU head.
        // After a grace period no reader can hold it, as `free_node` requires.
        unsafe {
            let node = bindings::xa_erase(self.table.nodes.get(), index(self.id));
            bindings::call_rcu(node.cast(), Some(Self::free_node));
        }
        self.table.len.fetch_sub(1, Relaxed);
    }
}
