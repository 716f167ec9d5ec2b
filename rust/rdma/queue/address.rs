// SPDX-License-Identifier: GPL-2.0

//! The addresses of peers.

use crate::{
    bindings,
    errno::ENETUNREACH,
    log,
    net::{Interface, NetDevice},
    owner::Owner,
};
use core::net::{IpAddr, Ipv6Addr};
use kernel::{error::from_err_ptr, prelude::*, sync::rcu};

/// The number of the only port.
pub(crate) const PORT: u32 = 1;

const MAX_SERVICE_LEVEL: u8 = 15;

/// The way to a peer (`struct rdma_ah_attr`). Both addresses are of one family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AddressVector {
    /// The local address.
    pub source: IpAddr,
    /// The peer's address.
    pub destination: IpAddr,
    /// The interface that has the local address: the link's own, or a VLAN on it.
    pub interface: Interface,
    /// That interface's MAC address.
    pub source_mac: [u8; 6],
    /// The next hop's MAC address.
    pub destination_mac: [u8; 6],
    /// The IPv6 flow label, which also picks the UDP source port.
    pub flow_label: u32,
    /// The TTL or hop limit.
    pub hop_limit: u8,
    /// The TOS byte or traffic class.
    pub traffic_class: u8,
    /// The packet priority that gives the service level on that interface.
    pub priority: u8,
    service_level: u8,
    source_index: u8,
}

impl AddressVector {
    /// # Safety
    ///
    /// `raw` must be as the core passes it to a RoCE provider: with a source GID entry held.
    pub(crate) unsafe fn from_raw(
        raw: &bindings::rdma_ah_attr,
        netdev: &NetDevice,
        owner: Owner,
    ) -> Result<Self> {
        let entry = raw.grh.sgid_attr;
        if entry.is_null() || raw.type_ != bindings::RDMA_AH_ATTR_TYPE_ROCE {
            return Err(log::refuse(EINVAL, "the address vector is not RoCE"));
        }
        if raw.sl > MAX_SERVICE_LEVEL && owner == Owner::User {
            return Err(log::refuse(EINVAL, "sl is out of range"));
        }
        let (interface, source_mac, priority) = {
            let _rcu = rcu::read_lock();
            // SAFETY: The entry is held.
            let source = from_err_ptr(unsafe { bindings::rdma_read_gid_attr_ndev_rcu(entry) })?;
            // SAFETY: The entry's device stays alive until the RCU section ends.
            let source = unsafe { NetDevice::from_raw(source) };
            if !netdev.carries(source) {
                log::complain(
                    owner,
                    fmt!("the source address is not on the link's network device or a VLAN of it"),
                );
                return Err(ENETUNREACH);
            }
            (source.interface(), source.mac(), source.priority(raw.sl))
        };
        // SAFETY: The entry is held, and any bytes are a valid GID or MAC address.
        let (source, destination, destination_mac) = unsafe {
            (
                (*entry).gid.raw,
                raw.grh.dgid.raw,
                raw.__bindgen_anon_1.roce.dmac,
            )
        };
        let [source, destination] =
            [source, destination].map(|gid| Ipv6Addr::from(gid).to_canonical());
        if source.is_ipv4() != destination.is_ipv4() {
            return Err(log::refuse(EINVAL, "the GIDs are of different IP families"));
        }
        Ok(Self {
            source,
            destination,
            interface,
            source_mac,
            destination_mac,
            flow_label: raw.grh.flow_label,
            hop_limit: raw.grh.hop_limit,
            traffic_class: raw.grh.traffic_class,
            priority,
            service_level: raw.sl,
            source_index: raw.grh.sgid_index,
        })
    }

    /// As for any query, the result holds no GID entry.
    pub(crate) fn to_raw(self) -> bindings::rdma_ah_attr {
        let mut raw = bindings::rdma_ah_attr {
            sl: self.service_level,
            port_num: PORT,
            ah_flags: bindings::IB_AH_GRH as u8,
            type_: bindings::RDMA_AH_ATTR_TYPE_ROCE,
            ..Default::default()
        };
        raw.grh.dgid.raw = match self.destination {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        };
        raw.grh.sgid_index = self.source_index;
        raw.grh.flow_label = self.flow_label;
        raw.grh.hop_limit = self.hop_limit;
        raw.grh.traffic_class = self.traffic_class;
        raw.__bindgen_anon_1.roce.dmac = self.destination_mac;
        raw
    }

    /// Returns the UDP source port for packets between two QPs.
    pub fn source_port(&self, local_qpn: u32, remote_qpn: u32) -> u16 {
        // SAFETY: It only computes.
        unsafe { bindings::shim_rdma_get_udp_sport(self.flow_label, local_qpn, remote_qpn) }
    }
}

/// Where a datagram goes.
#[derive(Clone, Copy)]
pub struct Destination {
    /// The way to the peer.
    pub address: AddressVector,
    /// The peer's QP number.
    pub qpn: u32,
    /// The key that the peer's QP expects.
    pub qkey: u32,
}
