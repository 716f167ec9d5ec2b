// SPDX-License-Identifier: GPL-2.0

//! Making, refusing and ending connections, on any device.

use crate::{fixture::*, Cases};
use core::net::{Ipv4Addr, Ipv6Addr};
use kernel::prelude::*;
use rdma_ulp::{
    errno::{EADDRINUSE, EADDRNOTAVAIL, ECONNREFUSED, ECONNRESET, ENETUNREACH},
    Buffer, Cq, Listener, Pd, Peer, Qp,
};

pub(crate) const CASES: Cases = cases![
    ipv6_connects,
    closed_port_refuses,
    dropped_peer_is_refused,
    dropped_listener_refuses_its_backlog,
    unanswered_connect_times_out,
    idle_listener_times_out,
    bad_addresses_are_refused,
    bad_sizes_are_refused,
    cq_is_not_overcommitted,
    early_receive_gets_first_message,
    unconnected_qp_flushes,
    disconnect_flushes_both_ends,
];

fn ipv6_connects() -> Result {
    Pair::at(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into(), None)?.expect_alive()
}

fn closed_port_refuses() -> Result {
    expect_error!(dial(fresh_address(LOCAL))?.wait(LONG), ECONNREFUSED);
    Ok(())
}

fn dropped_peer_is_refused() -> Result {
    let address = fresh_address(LOCAL);
    let listener = Listener::bind(address)?;
    let connecting = dial(address)?;
    drop(listener.next(LONG)?);
    expect_error!(connecting.wait(LONG), ECONNREFUSED);
    Ok(())
}

fn dropped_listener_refuses_its_backlog() -> Result {
    let address = fresh_address(LOCAL);
    let listener = Listener::bind(address)?;
    let connecting = dial(address)?;
    // Gives the request time to arrive.
    Pair::new()?;
    drop(listener);
    expect_error!(connecting.wait(LONG), ECONNREFUSED);
    Ok(())
}

fn unanswered_connect_times_out() -> Result {
    let address = fresh_address(LOCAL);
    let _listener = Listener::bind(address)?;
    expect_error!(dial(address)?.wait(SHORT), ETIMEDOUT);
    Ok(())
}

fn idle_listener_times_out() -> Result {
    expect_error!(Listener::bind(fresh_address(LOCAL))?.next(SHORT), ETIMEDOUT);
    Ok(())
}

fn bad_addresses_are_refused() -> Result {
    let wildcard = fresh_address(Ipv4Addr::UNSPECIFIED.into());
    expect_error!(Listener::bind(wildcard), EADDRNOTAVAIL);
    let address = fresh_address(LOCAL);
    let _listener = Listener::bind(address)?;
    expect_error!(Listener::bind(address), EADDRINUSE);
    let unrouted = fresh_address(Ipv4Addr::new(198, 51, 100, 1).into());
    expect_error!(Peer::resolve(unrouted, LONG), ENETUNREACH);
    Ok(())
}

fn bad_sizes_are_refused() -> Result {
    let peer = Peer::resolve(fresh_address(LOCAL), LONG)?;
    let device = peer.device().clone();
    expect_error!(Buffer::new(&device, 0), EINVAL);
    expect_error!(Buffer::new(&device, 1 << 30), ENOMEM);
    for depth in [0, 1 << 24, u32::MAX] {
        expect_error!(Cq::new(&device, depth), EINVAL);
    }
    let (pd, cq) = (Pd::new(&device)?, Cq::new(&device, 1)?);
    expect_error!(Qp::new(peer, &pd, &cq, 0), EINVAL);
    Ok(())
}

fn cq_is_not_overcommitted() -> Result {
    let peer = || Peer::resolve(fresh_address(LOCAL), LONG);
    let pd = Pd::new(peer()?.device())?;
    let cq = Cq::new(pd.device(), 3)?;
    let first = Qp::new(peer()?, &pd, &cq, 2)?;
    expect_error!(Qp::new(peer()?, &pd, &cq, 2), ENOSPC);
    drop(first);
    Qp::new(peer()?, &pd, &cq, 3).map(drop)
}

fn early_receive_gets_first_message() -> Result {
    let address = fresh_address(LOCAL);
    let listener = Listener::bind(address)?;
    let device = listener.device();
    let client = dial(address)?;
    let (pd, cq) = (Pd::new(device)?, Cq::new(device, 1)?);
    let server = Qp::new(listener.next(LONG)?, &pd, &cq, 1)?;
    let receive = server.receive(Buffer::new(device, 8)?)?;
    let _server = server.connect()?.wait(LONG)?;
    let client = client.wait(LONG)?;
    client.send(Buffer::new(device, 8)?, 5)?.wait(LONG)?;
    expect!(receive.wait(LONG)?.1, 5);
    Ok(())
}

fn unconnected_qp_flushes() -> Result {
    let peer = Peer::resolve(fresh_address(LOCAL), LONG)?;
    let (pd, cq) = (Pd::new(peer.device())?, Cq::new(peer.device(), 1)?);
    let qp = Qp::new(peer, &pd, &cq, 1)?;
    let receive = qp.receive(Buffer::new(pd.device(), 8)?)?;
    drop((pd, cq, qp));
    expect_error!(receive.wait(LONG), ECONNRESET);
    Ok(())
}

fn disconnect_flushes_both_ends() -> Result {
    let pair = Pair::new()?;
    let near = pair.client.receive(pair.zeros(8)?)?;
    let far = pair.server.receive(pair.zeros(8)?)?;
    let late = pair.zeros(8)?;
    drop(pair.client);
    expect_error!(far.wait(LONG), ECONNRESET);
    expect_error!(near.wait(LONG), ECONNRESET);
    expect_error!(pair.server.send(late, 8)?.wait(LONG), ECONNRESET);
    Ok(())
}
