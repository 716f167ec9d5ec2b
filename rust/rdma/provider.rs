// SPDX-License-Identifier: GPL-2.0

//! Software RoCEv2 providers: `struct ib_device_ops` as traits.
//!
//! Such a device has one port over an Ethernet device, is made by `rdma link add`, uses virtual
//! DMA and serves kernel consumers only. A module implements [`Provider`] and holds a
//! [`Registration`].
//!
//! Each verbs object has a Rust value, which is created with it and dropped when the consumer
//! destroys it. Both may sleep, except for an address handle.

mod address;
mod attribute;
mod cq;
mod device;
mod mr;
pub mod mr_counter;
mod object;
mod pd;
mod qp;
mod qp_attrs;
mod quota;
mod registration;
mod srq;
mod upcall;
mod work_request;

pub use address::AddressVector;
pub use cq::{Arm, CompletionQueue};
pub use device::{CounterName, Limits};
pub use mr::{Mapping, MemoryRegion};
pub use qp::{QpCaps, QpInit, QpKind, QueuePair};
pub use qp_attrs::{QpAttrs, QpChange, QpState};
pub use quota::Quotas;
pub use registration::Registration;
pub use srq::{SharedReceiveQueue, SrqCaps};
pub use upcall::{CqEvents, QpEvent, QpEvents, SrqEvents};
pub use work_request::{
    Chain, Notice, RecvChain, RecvWr, RegisterWr, Remote, SendChain, SendFlags, SendOp, SendWr, Sge,
};

use crate::{access::Access, dma::AllMemory, net::NetDevice};
use kernel::prelude::*;

/// The number of the only port.
pub(crate) const PORT: u32 = 1;

/// The only partition key: the default partition, with full membership.
pub const DEFAULT_PKEY: u16 = 0xffff;

/// The kind and size of an MR to create.
pub enum MrInit {
    /// The MR behind a PD's local DMA key and its unsafe global key.
    Dma(AllMemory, Access),
    /// A fast-registration MR.
    Fast {
        /// The most entries in its list.
        entries: u32,
        /// Whether the list may have gaps.
        gaps: bool,
    },
    /// A signature MR.
    Signature {
        /// The memory of its PD's local DMA key, under which hardware descriptors name buffers.
        memory: AllMemory,
        /// The most entries in its data list.
        data_entries: u32,
        /// The most entries in its protection list.
        prot_entries: u32,
    },
}

/// One device. The value is dropped after the device's last consumer has gone.
pub trait Provider: Sized + Send + Sync + 'static {
    /// The word after `type` in `rdma link add`.
    const LINK_TYPE: &'static CStr;
    /// A value of `enum rdma_driver_id` that no other driver has.
    const DRIVER_ID: u32;
    /// Mixed into the middle of the node GUID, which is otherwise the MAC address. It must set this
    /// driver apart from others, because consumers tell devices apart by GUID.
    const GUID_FILLER: [u8; 2];
    /// What the device advertises.
    const LIMITS: Limits;
    /// The counters in `rdma statistic`.
    const COUNTERS: &'static [CounterName];
    /// The name of a read-only file in the device's sysfs directory.
    const ATTRIBUTE: &'static CStr;

    /// What all devices of the module share.
    type Driver: Send + Sync;
    /// A protection domain.
    type Pd: Send + Sync;
    /// An address handle.
    type Ah: Send + Sync;
    /// A completion queue.
    type Cq: CompletionQueue;
    /// A queue pair.
    type Qp: QueuePair<Self>;
    /// A shared receive queue.
    type Srq: SharedReceiveQueue<Self>;
    /// A memory region.
    type Mr: MemoryRegion;

    /// Creates a device on `netdev`, or fails with `EEXIST` while that has one. May sleep.
    fn new(driver: &Self::Driver, name: &CStr, netdev: &NetDevice) -> Result<Self>;

    /// Tells the device its name, as it is registered and whenever that may have changed. The name
    /// is unique in its network namespace, and `index` everywhere. May sleep.
    fn named(&self, driver: &Self::Driver, name: &CStr, index: u32);

    /// Returns the device's network device.
    fn netdev(&self) -> &NetDevice;

    /// Tells the device that its network device is going, before its consumers are removed. May
    /// sleep, but the RTNL lock is held.
    fn netdev_lost(&self);

    /// Returns the counts that hold the device to `LIMITS`.
    fn quotas(&self) -> &Quotas;

    /// Returns the value of `COUNTERS[index]`.
    fn counter(&self, index: usize) -> u64;

    /// Returns the line in the file `ATTRIBUTE`.
    fn attribute(&self) -> &CStr;

    /// Creates a protection domain for the module named `owner`. May sleep.
    fn create_pd(&self, owner: &CStr) -> Result<Self::Pd>;

    /// Destroys a protection domain. May sleep.
    fn destroy_pd(&self, pd: Self::Pd);

    /// Creates an address handle. Neither this nor its destructor may sleep.
    fn create_ah(&self, address: &AddressVector) -> Result<Self::Ah>;

    /// Creates a queue for `entries` completions. May sleep.
    fn create_cq(&self, entries: u32, events: CqEvents) -> Result<Self::Cq>;

    /// Creates a queue pair in the reset state. May sleep.
    fn create_qp(&self, pd: &Self::Pd, init: QpInit<'_, Self>) -> Result<Self::Qp>;

    /// Creates a shared receive queue, whose limit is not armed. May sleep.
    fn create_srq(&self, pd: &Self::Pd, caps: SrqCaps, events: SrqEvents) -> Result<Self::Srq>;

    /// Creates a memory region. May sleep.
    fn create_mr(&self, pd: &Self::Pd, init: MrInit) -> Result<Self::Mr>;
}
