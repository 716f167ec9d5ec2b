// SPDX-License-Identifier: GPL-2.0

//! T10-PI offload in three steps, over a connection from this host to itself.
//!
//! An initiator with plain memory writes blocks to a target that keeps their tuples, and reads them
//! back after one has been damaged. Loading fails unless every verdict is right. In `make vm`:
//!
//! ```text
//! modprobe -a dummy rdma_rsig
//! ip link add d0 up type dummy
//! ip address add 192.0.2.1/24 dev d0
//! rdma link add rsig0 type rsig netdev d0
//! modprobe rust_sig_sample ipv4=0xc0000201    # 192.0.2.1
//! dmesg | tail -n 3
//! ```

#![forbid(unsafe_code)]

use core::net::{Ipv4Addr, SocketAddr};
use kernel::{prelude::*, time::Delta};
use rdma_ulp::{
    parameter, Access, Attrs, Buffer, Buffers, Connection, Cq, Dif, ErrorKind, Listener, Pd, Peer,
    Qp, SignatureMr,
};

module! {
    type: Sample,
    name: "rust_sig_sample",
    description: "T10-PI offload in three steps, in safe Rust",
    license: "GPL",
    params: {
        ipv4: u32 {
            default: 0,
            description: "A local address of an RDMA device, such as 0xc0000201 for 192.0.2.1",
        },
        port: u16 {
            default: 18515,
            description: "A free rdma_cm port",
        },
    },
}

const TIMEOUT: Delta = Delta::from_secs(30);
const BLOCKS: usize = 8;
const BLOCK_SIZE: usize = 512;
const TUPLE_SIZE: usize = 8;
const BAD_BLOCK: usize = 5;

struct Sample;

impl kernel::Module for Sample {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let ip = Ipv4Addr::from_bits(parameter(module_parameters::ipv4.value()));
        let address = SocketAddr::from((ip, parameter(module_parameters::port.value())));
        let listener = Listener::bind(address)
            .inspect_err(|_| pr_err!("cannot listen; is ipv4= an RDMA device's address?\n"))?;
        run(&listener, address)?;
        Ok(Self)
    }
}

/// Returns both ends of a connection to `listener`.
fn connect(listener: &Listener, address: SocketAddr, pd: &Pd) -> Result<(Connection, Connection)> {
    let cq = Cq::new(pd.device(), 2)?;
    let initiator = Qp::new(Peer::resolve(address, TIMEOUT)?, pd, &cq, 1)?.connect()?;
    let target = Qp::new(listener.next(TIMEOUT)?, pd, &cq, 1)?.connect()?;
    Ok((initiator.wait(TIMEOUT)?, target.wait(TIMEOUT)?))
}

/// Returns the initiator's attributes and the target's. Both have type 1 tuples on the wire.
fn formats() -> (Attrs, Attrs) {
    let dif = Some(Dif {
        interval: BLOCK_SIZE as u16,
        ref_tag: 1000,
        ref_remap: true,
        ..Dif::default()
    });
    let initiator = Attrs {
        wire: dif,
        check_mask: Attrs::CHECK_GUARD | Attrs::CHECK_REF_TAG,
        ..Attrs::default()
    };
    let target = Attrs {
        mem: dif,
        ..initiator
    };
    (initiator, target)
}

fn run(listener: &Listener, address: SocketAddr) -> Result {
    let device = listener.device();
    let pd = Pd::new(device)?;
    let (plain, protected) = formats();

    // Step 1: create the MRs, once.
    let (initiator_mr, target_mr) = (SignatureMr::new(&pd)?, SignatureMr::new(&pd)?);

    let (initiator, target) = connect(listener, address, &pd)?;
    let mut data = Buffer::new(device, BLOCKS * BLOCK_SIZE)?;
    for (index, byte) in data.iter_mut().enumerate() {
        *byte = (index % 251) as u8;
    }
    let disk = Buffers {
        data: Buffer::new(device, BLOCKS * BLOCK_SIZE)?,
        prot: Some(Buffer::new(device, BLOCKS * TUPLE_SIZE)?),
    };

    // Step 2: hand the buffers over, and transfer. A real target would send its key in a message,
    // and then need not settle.
    let sink = target.register(target_mr, &protected, disk, Access::RemoteWrite)?;
    sink.settle(TIMEOUT)?;
    let source = initiator.register(initiator_mr, &plain, data.into(), Access::Local)?;
    let (source, _) = source.write(sink.remote())?.wait(TIMEOUT)?;

    // Step 3: check. Nothing else gives back the MRs and the buffers.
    let (initiator_mr, sent) = source.check(TIMEOUT)?;
    let (target_mr, stored) = sink.check(TIMEOUT)?;
    let (sent, mut disk) = (sent?, stored?);
    if *sent.data != *disk.data {
        pr_err!("the target has other data than was written\n");
        return Err(EIO);
    }
    pr_info!("wrote {BLOCKS} clean blocks\n");

    // Steps 2 and 3 again, with the same MRs, after a bit has flipped on the "disk".
    *disk.data.get_mut(BAD_BLOCK * BLOCK_SIZE).ok_or(EINVAL)? ^= 1;
    let source = target.register(target_mr, &protected, disk, Access::RemoteRead)?;
    source.settle(TIMEOUT)?;
    let sink = initiator.register(initiator_mr, &plain, sent, Access::Local)?;
    let (sink, _) = sink.read(source.remote())?.wait(TIMEOUT)?;

    let (_, sent) = source.check(TIMEOUT)?;
    let (_, received) = sink.check(TIMEOUT)?;
    for (end, verdict) in [("target", sent), ("initiator", received)] {
        let Err(corrupt) = verdict else {
            pr_err!("the {end} missed the bad block\n");
            return Err(EIO);
        };
        let error = corrupt.error().block;
        let block = error.offset as usize / (BLOCK_SIZE + TUPLE_SIZE);
        if (error.kind, block) != (ErrorKind::Guard, BAD_BLOCK) {
            pr_err!("the {end} reports the wrong error: {error:?}\n");
            return Err(EIO);
        }
        pr_info!("the {end} found a bad guard in block {block}\n");
    }
    Ok(())
}
