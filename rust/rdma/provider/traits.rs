// SPDX-License-Identifier: GPL-2.0

//! What a provider implements.

use super::limits::Limits;
use crate::{
    extension::Counts,
    memory::{Attachment, Entries, Offload, SignatureMr},
    net::NetDevice,
    owner::Owner,
    queue::{Promise, QpAttrs, QpCaps, QpLock, Queues},
    statistics::CounterName,
    workqueue::QueueRef,
};
use core::net::IpAddr;
use kernel::{error::VTABLE_DEFAULT_ERROR, prelude::*};
use verbs::{Access, QpState};

/// One device. The value is dropped after the device's last consumer has gone.
///
/// Each verbs object's value is created with it, and dropped when the consumer destroys it. Both
/// may sleep.
#[vtable]
pub trait Provider: Sized + Send + Sync + 'static {
    /// The word after `type` in `rdma link add`.
    const LINK_TYPE: &'static CStr;
    /// Sets this driver apart from others. It is mixed into the node GUID, by which consumers tell
    /// devices apart, and makes a driver ID far above those of the in-tree drivers.
    const TAG: [u8; 2];
    /// What the device advertises.
    const LIMITS: Limits;
    /// The counters in `rdma statistic`.
    const COUNTERS: &'static [CounterName];
    /// The name of a read-only file in the device's sysfs directory.
    const ATTRIBUTE: &'static CStr;

    /// What all devices of the module share.
    type Driver: Send + Sync;
    /// What it keeps with each protection domain.
    type Pd: Send + Sync;
    /// What it keeps with each MR.
    type Attachment: Attachment;
    /// What it keeps under each QP's lock.
    type Context: Send;
    /// What it keeps with each QP besides.
    type Qp: QueuePair<Self::Attachment, Self::Context>;

    /// Creates a device on `netdev`, or fails with `EEXIST` while that has one. May sleep.
    fn new(driver: &Self::Driver, name: &CStr, netdev: &NetDevice) -> Result<Self>;

    /// Returns a queue whose owner goes with the module, and so can wait for RCU callbacks.
    fn workqueue(&self) -> QueueRef;

    /// Tells the device its name, as it is registered and whenever that may have changed. The name
    /// is unique in its network namespace, and `index` everywhere. May sleep.
    fn named(&self, driver: &Self::Driver, name: &CStr, index: u32);

    /// Tells the device that its network device is going, before its consumers are removed. May
    /// sleep, but the RTNL lock is held.
    fn netdev_lost(&self);

    /// Tells the device that the core is giving it to its clients. May sleep.
    fn joining(&self) {}

    /// Tells the device that the core is taking it from its clients. Those that were loaded before
    /// this module have not heard of that yet. May sleep.
    fn leaving(&self) {}

    /// Returns the value of `COUNTERS[index]`.
    fn counter(&self, index: usize) -> u64;

    /// Returns the line in the file `ATTRIBUTE`.
    fn attribute(&self) -> &CStr;

    /// Creates a protection domain for a program, or for the module named `module`.
    fn create_pd(&self, owner: Owner, module: &CStr) -> Result<Self::Pd>;

    /// Destroys a protection domain.
    fn destroy_pd(&self, pd: Self::Pd);

    /// Creates a queue pair in the reset state. The context will be put into `lock`.
    fn create_qp(
        &self,
        pd: &Self::Pd,
        caps: &QpCaps,
        lock: QpLock<Self::Attachment, Self::Context>,
    ) -> Result<(Self::Qp, Self::Context)>;

    /// Returns what its signature MRs can do. It must refuse the handovers that need more.
    fn signature_caps(&self) -> pi::Caps {
        pi::Caps::T10
    }

    /// Creates both halves of a signature MR. Without this, the device offers no signatures.
    fn create_signature_mr(
        &self,
        _pd: &Self::Pd,
        _most: Entries,
    ) -> Result<(KBox<dyn SignatureMr>, KBox<dyn Offload>)> {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Creates a counter of the accesses that need a right in `counted`. Without this, the device
    /// offers no MR counters.
    fn create_mr_counter(
        &self,
        _owner: Owner,
        _counted: Access,
    ) -> Result<KBox<dyn MrCounter<Self::Attachment>>> {
        build_error!(VTABLE_DEFAULT_ERROR)
    }
}

/// Fills its argument from the start of a SEND's first SGE, if that is long enough and has a DMA
/// key.
pub type Command<'a> = &'a dyn Fn(&mut [u8]) -> Option<()>;

/// A queue pair whose context is a `C`.
pub trait QueuePair<A: Attachment, C>: Send + Sync {
    /// What tells it of new work.
    type Doorbell: Doorbell;

    /// Returns its number, in 24 bits. That of the GSI QP is 1, whatever this says.
    fn number(&self) -> u32;

    /// Prepares for a valid transition, which is then made unless this fails. One to the error or
    /// the reset state is always made, and a QP is reset as it is destroyed. Called under the
    /// [`QpLock`].
    fn enter(&self, context: &mut C, queues: &Queues<A>, state: QpState, attrs: &QpAttrs)
        -> Result;

    /// Has a UD QP get the packets of a multicast `group` that it is not yet in. May sleep.
    fn attach(&self, group: IpAddr) -> Result;

    /// Undoes [`Self::attach`]. May sleep.
    fn detach(&self, group: IpAddr);

    /// Sees a module's SEND on a connection before it is queued. An error fails the post. Called with
    /// interrupts off.
    fn screen(&self, command: Command<'_>) -> Result;

    /// Returns its doorbell. Called in any context.
    fn doorbell(&self) -> Self::Doorbell;
}

/// It stands apart from its QP, which the completion of a request may let the consumer destroy
/// before the post has returned.
pub trait Doorbell {
    /// Says that there may be sends to serve or receives to flush. Called in any context, within a
    /// verb: so it must call no handler but the core's.
    fn ring(self);
}

/// A counter of the remote accesses to MRs. All methods are called in any context.
pub trait MrCounter<A>: Send + Sync {
    /// Starts to count an MR of the same device.
    fn bind(&self, mr: &A) -> Result;

    /// Stops counting it.
    fn unbind(&self, mr: &A) -> Result;

    /// Returns the totals.
    fn read(&self) -> Counts;

    /// Asks for one completion. A provider refuses by giving the promise back.
    fn arm(&self, threshold: Counts, promise: Promise) -> Result<(), (Error, Promise)>;
}
