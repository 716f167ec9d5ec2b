// SPDX-License-Identifier: GPL-2.0

//! Two ends on different devices, so that packets cross a network.

use crate::{fixture::*, Cases};
use kernel::prelude::*;
use rdma_ulp::{Access, Buffer, Corrupt, Cq, ErrorKind, Listener, Pd, Peer, Qp, SignatureMr};

pub(crate) const CASES: Cases = cases![tuples_cross_and_a_bad_one_is_caught];

fn tuples_cross_and_a_bad_one_is_caught() -> Result {
    const BAD_BLOCK: usize = 17;

    let address = fresh_address(LOCAL);
    let listener = Listener::bind(address)?;
    let peer = Peer::resolve(address, LONG)?;
    let (near, far) = (Pd::new(peer.device())?, Pd::new(listener.device())?);
    let (near_cq, far_cq) = (Cq::new(near.device(), 1)?, Cq::new(far.device(), 1)?);
    let client = Qp::new(peer, &near, &near_cq, 1)?.connect()?;
    let server = Qp::new(listener.next(LONG)?, &far, &far_cq, 1)?.connect()?;
    let (client, server) = (client.wait(LONG)?, server.wait(LONG)?);
    let expose = |mr, data: Buffer, access| {
        let registered = server.register(mr, &on_wire(), data.into(), access)?;
        registered.settle(LONG).map(|()| registered)
    };

    let mut data = Buffer::new(far.device(), DATA_LEN)?;
    data.fill(0x5a);
    let source = expose(SignatureMr::new(&far)?, data, Access::RemoteRead)?;
    let image = Buffer::new(near.device(), WIRE_LEN)?;
    let (mut image, _) = client.read(image, source.remote())?.wait(LONG)?;
    let (mr, sent) = source.check(LONG)?;
    sent?;

    image[BAD_BLOCK * STRIDE + BLOCK_SIZE] ^= 1;
    let sink = expose(
        mr,
        Buffer::new(far.device(), DATA_LEN)?,
        Access::RemoteWrite,
    )?;
    client.write(image, sink.remote())?.wait(LONG)?;
    let (_, verdict) = sink.check(LONG)?;
    let error = verdict.as_ref().err().map(|corrupt| corrupt.error().block);
    expect!(
        error.map(|error| (error.kind, error.offset)),
        Some((ErrorKind::Guard, (BAD_BLOCK * STRIDE) as u64))
    );
    let stored = verdict.unwrap_or_else(Corrupt::into_buffers);
    expect!(stored.data.iter().all(|&byte| byte == 0x5a), true);
    Ok(())
}
