// SPDX-License-Identifier: GPL-2.0

//! Devices come and go. The test makes the change once a case has logged that it is ready.

use crate::{fixture::*, Cases};
use core::{mem::forget, net::Ipv4Addr};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
    time::delay::fsleep,
};
use rdma_ulp::{
    Access, Buffer, Client, Cq, Device, Listener, Pd, Peer, Qp, Registration, SignatureMr,
    WildcardListener,
};

pub(crate) const IDLE: Cases = cases![removal_revokes_held_and_forgotten_handles];
pub(crate) const BUSY: Cases = cases![removal_stops_traffic];
pub(crate) const ARRIVAL: Cases = cases![second_device_arrives_and_stays_apart];
pub(crate) const FORGET: Cases = cases![
    forget_one_of_everything,
    forget_a_wildcard_listener,
    forget_a_client
];

/// Counts only the calls during which the device works.
struct Census {
    added: Atomic<u32>,
    removed: Atomic<u32>,
}

impl Census {
    fn register() -> Result<(Arc<Self>, Registration)> {
        let (added, removed) = (Atomic::new(0), Atomic::new(0));
        let census = Arc::new(Self { added, removed }, GFP_KERNEL)?;
        Ok((census.clone(), Registration::new(census)?))
    }

    fn counts(&self) -> (u32, u32) {
        (self.added.load(Relaxed), self.removed.load(Relaxed))
    }
}

impl Client for Census {
    fn add(&self, device: &Device) {
        self.added.add(u32::from(Pd::new(device).is_ok()), Relaxed);
    }

    fn remove(&self, device: &Device) {
        self.removed
            .add(u32::from(Pd::new(device).is_ok()), Relaxed);
    }
}

fn forget_one_of_everything() -> Result {
    let pair = Pair::new()?;
    forget(pair.client.receive(pair.zeros(8)?)?);
    forget(pair.client.send(pair.zeros(8)?, 8)?);
    forget(pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?);
    forget(SignatureMr::new(&pair.pd)?);
    forget(pair.zeros(8)?);
    forget(pair);
    let address = fresh_address(LOCAL);
    forget(Listener::bind(address)?);
    forget(dial(address)?);
    Ok(())
}

/// No device's removal ends this one.
fn forget_a_wildcard_listener() -> Result {
    WildcardListener::bind(([0; 4], 0).into()).map(forget)
}

struct Forgotten;

impl Client for Forgotten {
    fn add(&self, _: &Device) {}

    fn remove(&self, _: &Device) {
        pr_info!("a forgotten client has lost its device\n");
    }
}

fn forget_a_client() -> Result {
    Registration::new(Arc::new(Forgotten, GFP_KERNEL)?).map(forget)
}

fn removal_revokes_held_and_forgotten_handles() -> Result {
    let (early, registration) = Census::register()?;
    drop(registration);
    let (census, _registration) = Census::register()?;
    expect!(census.counts(), (1, 0));

    forget_one_of_everything()?;
    let pair = Pair::new()?;
    let listener = Listener::bind(fresh_address(LOCAL))?;
    let exposed = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let receive = pair.server.receive(pair.zeros(8)?)?;
    let (kept, unsent) = (pair.pattern(8)?, pair.zeros(8)?);

    pr_info!("ready\n");
    expect_error!(receive.wait(LONG), ENODEV);
    expect_error!(listener.next(LONG), ENODEV);
    expect_error!(exposed.check(LONG), ENODEV);
    expect_error!(pair.client.send(unsent, 8), ENODEV);
    expect_error!(pair.zeros(8), ENODEV);
    expect_error!(Pd::new(pair.device()), ENODEV);
    expect_error!(Cq::new(pair.device(), 1), ENODEV);
    expect_error!(SignatureMr::new(&pair.pd), ENODEV);
    expect!(&*kept, &[0, 1, 2, 3, 4, 5, 6, 7]);
    expect!(census.counts(), (1, 1));
    expect!(early.counts(), (1, 1));
    Ok(())
}

fn write_once(pair: &Pair) -> Result {
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let (mr, data) = (SignatureMr::new(&pair.pd)?, pair.pattern(DATA_LEN)?.into());
    let source = pair.client.register(mr, &on_wire(), data, Access::Local)?;
    source.write(sink.remote())?.wait(LONG)?.0.check(LONG)?.1?;
    sink.check(LONG)?.1?;
    Ok(())
}

fn removal_stops_traffic() -> Result {
    let pair = Pair::new()?;
    write_once(&pair)?;
    pr_info!("ready\n");
    let outcome = (0..1_000_000).try_for_each(|_| write_once(&pair));
    expect_error!(outcome, ENODEV);
    Ok(())
}

fn second_device_arrives_and_stays_apart() -> Result {
    let (census, registration) = Census::register()?;
    let pair = Pair::new()?;
    pr_info!("ready\n");
    let address = fresh_address(Ipv4Addr::new(203, 0, 113, 1).into());
    let mut attempts = (0..LONG.as_millis() / SHORT.as_millis()).map(|_| {
        fsleep(SHORT);
        Listener::bind(address)
    });
    let listener = attempts.find_map(Result::ok).ok_or(ETIMEDOUT)?;
    drop(registration);
    expect!(census.counts(), (2, 2));

    let other = listener.device();
    expect_error!(pair.client.send(Buffer::new(other, 8)?, 8), EXDEV);
    let foreign = Buffer::new(other, DATA_LEN)?;
    expect_error!(pair.expose(foreign, Access::Local), EXDEV);
    let peer = Peer::resolve(fresh_address(LOCAL), LONG)?;
    expect_error!(Qp::new(peer, &pair.pd, &Cq::new(other, 1)?, 1), EXDEV);
    pair.expect_alive()
}
