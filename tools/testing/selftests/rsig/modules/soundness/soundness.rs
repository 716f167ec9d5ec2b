// SPDX-License-Identifier: GPL-2.0

//! Ways in which a safe provider might corrupt memory, and which `rdma` refuses to compile.
//!
//! Each function is right as it stands. `--cfg mistakes` adds the attempts, and the test expects
//! exactly the errors in the comments. Nothing here runs, nor is linked.

#![forbid(unsafe_code)]
#![expect(dead_code)]

use kernel::{
    prelude::*,
    sync::Arc,
    workqueue::{RawDelayedWorkItem, RawWorkItem},
};
use pi::Memory;
use rdma::{
    consumer::{MrKind, OwnedMr, Pd},
    debugfs::{Dir, Settings},
    id_table::IdTable,
    memory::{Attachment, Lists, Mapped, SignatureMr},
    provider::Provider,
    queue::{Promise, QpEvent, QpLock, Queues},
    workqueue::QueueRef,
};
use verbs::{Data, Room, Status};

module! {
    type: Soundness,
    name: "soundness",
    description: "Compile-time tests of the safe layer for providers",
    license: "GPL",
}

struct Soundness;

impl kernel::Module for Soundness {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

/// Writing to an address of one's own choice, under the local DMA key.
fn write_anywhere<A: Attachment>(queues: &Queues<A>) -> Result<(), Status> {
    #[cfg(mistakes)]
    let _ = &queues.keys; // error[E0616]: field `keys` of struct `Queues` is private
    #[cfg(mistakes)]
    let _: rdma::memory::Keys<'_, A>; // error[E0603]: struct `Keys` is private
    queues.scatter_receive(0, Data::one(&[1].as_slice()), true)
}

/// Keeping a registration's memory beyond the payload that it was opened for.
fn keep_lists(lists: &mut Lists<'_>, kept: &mut Option<Lists<'static>>) -> Result<(), pi::Fault> {
    #[cfg(mistakes)]
    core::mem::swap(lists, kept.as_mut().unwrap()); // error[E0521]: borrowed data escapes
    *kept = None;
    lists.data.write(0, &[1])
}

/// Finding the addresses in a list that is being mapped.
fn keep_mapping(data: Mapped<'_>) -> u32 {
    #[cfg(mistakes)]
    let _ = data.source; // error[E0616]: field `source` of struct `Mapped` is private
    data.size()
}

/// Using the queues without their lock, while the QP may be reset or destroyed.
fn keep_queues<A: Attachment>(lock: &QpLock<A, ()>) {
    #[cfg(mistakes)]
    lock.with(|(), queues| queues); // error: lifetime may not live long enough
    lock.with(|(), queues| queues.raise(QpEvent::Fatal));
}

/// Completing a request on one thread while another copies its buffer.
fn share_queues<A: Attachment>(queues: &Queues<A>) {
    trait Shared {
        fn lend_to_thread(&self) {}
    }
    impl<T: Sync> Shared for T {}

    #[cfg(mistakes)]
    queues.lend_to_thread(); // error[E0599]: the method `lend_to_thread` exists
    queues.state().lend_to_thread();
}

/// Reaching, from within a copy, what only one thread may have: as the queues, to complete it.
fn complete_while_copying<A: Attachment>(queues: &Queues<A>) -> Result<(), Status> {
    #[cfg(mistakes)]
    {
        use pi::vector::{Span, Unit};
        let stored = core::cell::Cell::new(true);
        let copier = |_: Unit<'_>, _, _: &mut [u8], _: &Span<'_>| stored.get();
        queues.gather(0, 0, Room::new(&mut []), false, copier)?; // error[E0277]: `Cell<bool>`
    }
    queues.gather(0, 0, Room::new(&mut []), false, |_, _, _, _| false)
}

/// Making up a completion, whose identifier the core would call through.
fn forge_completion<A: Attachment>(queues: &Queues<A>) {
    #[cfg(mistakes)]
    let _: rdma::queue::Ticket; // error[E0603]: struct `Ticket` is private
    queues.complete_send(Status::Success);
}

/// Making the same completion twice.
fn repeat_completion(promise: Promise) {
    let _ = promise.keep(Status::Success);
    #[cfg(mistakes)]
    let _ = promise.keep(Status::Success); // error[E0382]: use of moved value: `promise`
}

/// Claiming another driver's ID, so that its devices are taken for one's own.
fn claim_driver_id<P: Provider>() -> [u8; 2] {
    #[cfg(mistakes)]
    let _ = P::DRIVER_ID; // error[E0599]: no associated item named `DRIVER_ID`
    P::TAG
}

/// Holding a CQ, to call its handler as it is freed.
fn notify_dying_cq<A: Attachment>(queues: &Queues<A>) {
    #[cfg(mistakes)]
    let _: rdma::queue::Cq; // error[E0603]: struct `Cq` is private
    queues.notify();
}

/// Queueing work whose timer outlives the queue.
fn delay_work<W: RawWorkItem<0> + RawDelayedWorkItem<0> + Send + 'static>(
    queue: QueueRef,
    work: W,
) {
    #[cfg(mistakes)]
    let _ = queue.enqueue_delayed(work, 1000); // error[E0599]: no method named `enqueue_delayed`
    let _ = queue.enqueue(work);
}

/// Forgetting a file that shows a local variable.
fn show_local(dir: impl Fn() -> Dir) -> Result {
    let local = 0;
    #[cfg(mistakes)]
    let _ = Settings::new(dir(), Arc::new(&local, GFP_KERNEL)?); // error[E0597]: `local` does not
    core::mem::forget(Settings::new(dir(), Arc::new(local, GFP_KERNEL)?));
    Ok(())
}

/// Telling a consumer that more was mapped than its list has.
fn overstate_mapping(mr: &dyn SignatureMr, list: Mapped<'_>) -> Result {
    #[cfg(mistakes)]
    let (_entries, _length) = mr.map(list, list)?; // error[E0308]: mismatched types
    mr.map(list, list)
}

/// Keeping an MR beyond its PD.
fn keep_mr(pd: &Pd) -> Result<OwnedMr<'_>> {
    #[cfg(mistakes)]
    let _: OwnedMr<'static> = pd.alloc_mr(MrKind::Plain, 1)?; // error: lifetime may not live
    pd.alloc_mr(MrKind::Plain, 1)
}

/// Making a table whose RCU callbacks nothing waits for.
fn outlive_module(workqueue: QueueRef) -> Result<Arc<IdTable<u8>>> {
    #[cfg(mistakes)]
    let _ = IdTable::<u8>::new(); // error[E0061]: this function takes 1 argument
    IdTable::new(workqueue)
}

/// Taking a table for one of a supertype, and inserting what its other users would misuse.
fn widen_table(table: &IdTable<fn(&u8)>) -> &IdTable<fn(&u8)> {
    #[cfg(mistakes)]
    let _: &IdTable<fn(&'static u8)> = table; // error[E0308]: mismatched types
    table
}
