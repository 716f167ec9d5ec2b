// SPDX-License-Identifier: GPL-2.0

//! Connections from the guest to itself, and blocks to move over them.

use core::net::{IpAddr, Ipv4Addr, SocketAddr};
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    time::Delta,
};
use rdma_ulp::{
    parameter, Access, Attrs, Buffer, Connecting, Connection, Cq, Device, Dif, Listener, Pd, Peer,
    Qp, Registered, Remote, SignatureMr,
};

/// Only keeps a broken run from hanging.
pub(crate) const LONG: Delta = Delta::from_secs(60);
/// For waits that must run out.
pub(crate) const SHORT: Delta = Delta::from_millis(100);
pub(crate) const DEPTH: u32 = 4;
pub(crate) const LOCAL: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));

/// A write of no bytes needs no key.
pub(crate) const NOWHERE: Remote = Remote {
    address: 0,
    len: 0,
    key: 0,
};

pub(crate) const BLOCKS: usize = 24;
pub(crate) const BLOCK_SIZE: usize = 512;
pub(crate) const DATA_LEN: usize = BLOCKS * BLOCK_SIZE;
pub(crate) const STRIDE: usize = BLOCK_SIZE + 8;
pub(crate) const WIRE_LEN: usize = BLOCKS * STRIDE;
pub(crate) const APP_TAG: u16 = 0x1234;
pub(crate) const REF_TAG: u32 = 0x0a0b_0c00;

/// Returns an address whose port no other case uses, even one that leaks its listener.
pub(crate) fn fresh_address(ip: IpAddr) -> SocketAddr {
    static NEXT: Atomic<u32> = Atomic::new(0);
    let first = 10_000 + 100 * parameter::<usize>(crate::module_parameters::first.value()) as u32;
    SocketAddr::new(ip, (first + NEXT.fetch_add(1, Relaxed)) as u16)
}

/// Starts to connect, with a PD and a CQ that only the QP keeps alive.
pub(crate) fn dial(address: SocketAddr) -> Result<Connecting> {
    let peer = Peer::resolve(address, LONG)?;
    let (pd, cq) = (Pd::new(peer.device())?, Cq::new(peer.device(), 1)?);
    Qp::new(peer, &pd, &cq, 1)?.connect()
}

pub(crate) struct Pair {
    pub(crate) client: Connection,
    pub(crate) server: Connection,
    pub(crate) pd: Pd,
    pub(crate) cq: Cq,
}

impl Pair {
    pub(crate) fn new() -> Result<Self> {
        Self::at(LOCAL, None)
    }

    /// Connects over `ip`, in the PD of a `sibling` or else in a new one.
    pub(crate) fn at(ip: IpAddr, sibling: Option<&Self>) -> Result<Self> {
        let address = fresh_address(ip);
        let listener = Listener::bind(address)?;
        let device = listener.device();
        let (pd, cq) = match sibling {
            Some(sibling) => (sibling.pd.clone(), sibling.cq.clone()),
            None => (Pd::new(device)?, Cq::new(device, 4 * DEPTH)?),
        };
        let client = Qp::new(Peer::resolve(address, LONG)?, &pd, &cq, DEPTH)?.connect()?;
        let server = Qp::new(listener.next(LONG)?, &pd, &cq, DEPTH)?.connect()?;
        Ok(Self {
            client: client.wait(LONG)?,
            server: server.wait(LONG)?,
            pd,
            cq,
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.pd.device()
    }

    pub(crate) fn zeros(&self, len: usize) -> Result<Buffer> {
        Buffer::new(self.device(), len)
    }

    pub(crate) fn pattern(&self, len: usize) -> Result<Buffer> {
        let mut buffer = self.zeros(len)?;
        for (index, byte) in buffer.iter_mut().enumerate() {
            *byte = (index % 251) as u8;
        }
        Ok(buffer)
    }

    /// Registers plain memory that has tuples on the wire, and waits until the key works.
    pub(crate) fn expose(&self, data: Buffer, access: Access) -> Result<Registered> {
        let mr = SignatureMr::new(&self.pd)?;
        let registered = self.server.register(mr, &on_wire(), data.into(), access)?;
        registered.settle(LONG)?;
        Ok(registered)
    }

    pub(crate) fn expect_alive(&self) -> Result {
        let receive = self.server.receive(self.zeros(16)?)?;
        self.client.send(self.pattern(16)?, 16)?.wait(LONG)?;
        expect!(*receive.wait(LONG)?.0 == *self.pattern(16)?, true);
        Ok(())
    }
}

/// Plain memory, and fully checked tuples on the wire.
pub(crate) fn on_wire() -> Attrs {
    Attrs {
        mem: None,
        wire: Some(Dif {
            interval: BLOCK_SIZE as u16,
            app_tag: APP_TAG,
            apptag_check_mask: u16::MAX,
            ref_tag: REF_TAG,
            ref_remap: true,
            ..Dif::default()
        }),
        check_mask: u8::MAX,
    }
}
