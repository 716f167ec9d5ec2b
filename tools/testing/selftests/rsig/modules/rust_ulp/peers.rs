// SPDX-License-Identifier: GPL-2.0

//! What peers learn of each other as they connect, and wildcard listeners.

use crate::{fixture::*, recorder::*, Cases};
use core::net::{Ipv4Addr, SocketAddr};
use kernel::{prelude::*, time::delay::fsleep};
use rdma_ulp::{
    errno::{EADDRNOTAVAIL, ECONNREFUSED},
    Cq, Listener, Pd, Peer, PendingQueue, Qp, Queue, WildcardListener,
};

pub(crate) const CASES: Cases = cases![
    private_data_goes_both_ways,
    blocking_calls_have_private_data,
    refusal_says_why,
    overlong_private_data_is_refused,
    wildcard_listener_names_both_addresses,
];
pub(crate) const REMOVAL: Cases = cases![removal_takes_its_peers_from_a_wildcard];

const ANY: (Ipv4Addr, u16) = (Ipv4Addr::UNSPECIFIED, 0);

fn resolve(port: u16) -> Result<Peer> {
    Peer::resolve_in_callers_namespace((LOCAL, port).into(), LONG)
}

fn offer(peer: Peer, private_data: &[u8]) -> Result<PendingQueue<Recorder>> {
    let pd = Pd::new(peer.device())?;
    Queue::connect(peer, &pd, &CONFIG, Recorder::new()?, private_data)
}

fn listen() -> Result<(Listener, u16)> {
    let listener = Listener::bind((LOCAL, 0).into())?;
    let port = listener.address().port();
    Ok((listener, port))
}

fn private_data_goes_both_ways() -> Result {
    let (listener, port) = listen()?;
    let client = offer(resolve(port)?, &[1; 56])?;
    let peer = listener.next(LONG)?;
    expect!(peer.private_data(), &[1; 56]);
    let server = offer(peer, &[2; 196])?;
    let (client, _server) = (client.wait(LONG)?, server.wait(LONG)?);
    expect!(client.peer().private_data(), &[2; 196]);
    Ok(())
}

fn blocking_calls_have_private_data() -> Result {
    let offer = |peer: Peer, data: &[u8]| {
        let (pd, cq) = (Pd::new(peer.device())?, Cq::new(peer.device(), 1)?);
        Qp::new(peer, &pd, &cq, 1)?.connect_with(data)
    };
    let (listener, port) = listen()?;
    let client = offer(resolve(port)?, b"may I")?;
    let server = offer(listener.next(LONG)?, b"yes")?;
    let (client, server) = (client.try_wait(LONG)?, server.wait(LONG)?);
    expect!(server.peer().private_data().starts_with(b"may I\0"), true);
    expect!(client.peer().private_data().starts_with(b"yes\0"), true);
    Ok(())
}

fn refusal_says_why() -> Result {
    let (listener, port) = listen()?;
    let client = offer(resolve(port)?, &[])?;
    listener.next(LONG)?.reject(&[3; 148])?;
    let failure = client.wait(LONG).err().ok_or(EDOM)?;
    expect!(
        (failure.error, &*failure.reject_data),
        (ECONNREFUSED, &[3; 148][..])
    );

    drop(listener);
    let failure = offer(resolve(port)?, &[])?.wait(LONG).err().ok_or(EDOM)?;
    expect!(
        (failure.error, failure.reject_data.len()),
        (ECONNREFUSED, 0)
    );
    expect_error!(resolve(port)?.reject(&[]), EINVAL);
    Ok(())
}

fn overlong_private_data_is_refused() -> Result {
    let (listener, port) = listen()?;
    expect_error!(offer(resolve(port)?, &[0; 57]), EINVAL);
    expect_error!(offer(resolve(port)?, &[0; 256]), EINVAL);
    let client = offer(resolve(port)?, &[])?;
    expect_error!(offer(listener.next(LONG)?, &[0; 197]), EINVAL);
    expect!(client.wait(LONG).err().map(Error::from), Some(ECONNREFUSED));
    Ok(())
}

fn wildcard_listener_names_both_addresses() -> Result {
    expect_error!(WildcardListener::bind((LOCAL, 0).into()), EINVAL);
    let listener = WildcardListener::bind(ANY.into())?;
    expect_error!(WildcardListener::bind(listener.address()), EADDRNOTAVAIL);
    expect_error!(listener.next(SHORT), ETIMEDOUT);

    let port = listener.address().port();
    let client = offer(resolve(port)?, &[])?;
    let server = offer(listener.next(LONG)?, &[])?;
    let (client, server) = (client.wait(LONG)?, server.wait(LONG)?);
    let (near, far) = (client.peer(), server.peer());
    expect!(
        [near.address(), far.local_address()],
        [SocketAddr::new(LOCAL, port); 2]
    );
    expect!(far.address(), near.local_address());
    expect!(far.address().ip(), Ipv4Addr::new(192, 0, 2, 2));

    let late = offer(resolve(port)?, &[])?;
    drop(listener);
    expect!(late.wait(LONG).err().map(Error::from), Some(ECONNREFUSED));
    Ok(())
}

/// The removal would wait for ever for a peer that stayed in the backlog.
fn removal_takes_its_peers_from_a_wildcard() -> Result {
    let listener = WildcardListener::bind(ANY.into())?;
    let port = listener.address().port();
    let _clients = [offer(resolve(port)?, &[])?, offer(resolve(port)?, &[])?];
    let device = listener.next(LONG)?.device().clone();
    fsleep(SHORT);
    pr_info!("ready\n");
    eventually(|| Pd::new(&device).err())?;
    expect_error!(listener.next(SHORT), ETIMEDOUT);
    Ok(())
}
