// SPDX-License-Identifier: GPL-2.0

//! Mistakes that `rdma_ulp` refuses to compile. Nothing here runs.
//!
//! Each function is right as it stands. `--cfg mistakes` makes one mistake in each, and
//! the test `rust-mistakes` expects exactly the errors in the comments.

#![forbid(unsafe_code)]

pub mod queues;

use kernel::{prelude::*, time::Delta};
use rdma_ulp::{
    Access, Attrs, Buffer, Buffers, Connection, Pending, Qp, Registered, Remote, SignatureMr,
    Unchecked,
};

module! {
    type: Mistakes,
    name: "rust_mistakes",
    description: "Compile-time tests of the Rust API for ULPs",
    license: "GPL",
}

struct Mistakes;

impl kernel::Module for Mistakes {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

const TIMEOUT: Delta = Delta::from_secs(1);

/// Freeing buffers that are still registered.
pub fn free_registered(to: &Connection, mr: SignatureMr, attrs: &Attrs, io: Buffers) -> Result {
    let registered = to.register(mr, attrs, io, Access::RemoteWrite)?;
    #[cfg(mistakes)]
    drop(io); // error[E0382]: use of moved value: `io`
    let (_, io) = registered.check(TIMEOUT)?;
    drop(io);
    Ok(())
}

/// Freeing a buffer that is still posted.
pub fn free_posted(to: &Connection, buffer: Buffer) -> Result {
    let pending = to.receive(buffer)?;
    #[cfg(mistakes)]
    drop(buffer); // error[E0382]: use of moved value: `buffer`
    let (buffer, _) = pending.wait(TIMEOUT)?;
    drop(buffer);
    Ok(())
}

/// Registering an MR again without checking it.
pub fn reuse(to: &Connection, mr: SignatureMr, attrs: &Attrs, io: [Buffers; 2]) -> Result {
    let [first, second] = io;
    let registered = to.register(mr, attrs, first, Access::RemoteWrite)?;
    #[cfg(not(mistakes))]
    let (mr, _) = registered.check(TIMEOUT)?;
    let again = to.register(mr, attrs, second, Access::Local); // error[E0382]: use of moved value
    again.map(drop)
}

/// Taking the MR out of a registration, to the same end.
pub fn extract_mr(registered: Registered) -> Result<SignatureMr> {
    #[cfg(mistakes)]
    return Ok(registered.mr); // error[E0616]: field `mr` of struct `Registered` is private
    Ok(registered.check(TIMEOUT)?.0)
}

/// Making a second transfer without checking the first.
pub fn transfer_twice(registered: Registered, to: Remote) -> Result {
    let (done, _) = registered.write(to)?.wait(TIMEOUT)?;
    #[cfg(mistakes)]
    done.write(to)?; // error[E0599]: no method named `write` found for struct `Unchecked`
    done.check(TIMEOUT).map(drop)
}

/// Asking for the status while the transfer is in flight.
pub fn check_early(pending: Pending<Unchecked>) -> Result {
    #[cfg(mistakes)]
    pending.check(TIMEOUT)?; // error[E0599]: no method named `check` found for struct
    pending.wait(TIMEOUT)?.0.check(TIMEOUT).map(drop)
}

/// Reading data after its transfer, but before its status.
pub fn read_unchecked(pending: Pending<Unchecked>) -> Result<u8> {
    let (done, _) = pending.wait(TIMEOUT)?;
    #[cfg(mistakes)]
    return Ok(done.data[0]); // error[E0609]: no field `data` on type `Unchecked`
    Ok(done.check(TIMEOUT)?.1?.data[0])
}

/// Reading data that the peer may be writing.
pub fn read_exposed(registered: Registered) -> Result<u8> {
    #[cfg(mistakes)]
    let io = registered.buffers; // error[E0616]: field `buffers` of struct `Registered` is private
    Ok(registered.check(TIMEOUT)?.1?.data[0])
}

/// Reading data through a reference from before the handover.
pub fn read_alias(to: &Connection, mr: SignatureMr, attrs: &Attrs, io: Buffers) -> Result<u8> {
    #[cfg(mistakes)]
    let alias = &io.data[0];
    let access = Access::RemoteWrite;
    let registered = to.register(mr, attrs, io, access)?; // error[E0505]: cannot move out of `io`
    #[cfg(not(mistakes))]
    let alias = &registered.check(TIMEOUT)?.1?.data[0];
    Ok(*alias)
}

/// Asking for the status, and then ignoring it.
pub fn ignore_verdict(done: Unchecked) -> Result<u8> {
    let (_, verdict) = done.check(TIMEOUT)?;
    #[cfg(mistakes)]
    return Ok(verdict.data[0]); // error[E0609]: no field `data` on type
    Ok(verdict?.data[0])
}

/// Sending before the connection is up.
pub fn send_early(qp: Qp, buffer: Buffer) -> Result<Pending<Buffer>> {
    #[cfg(not(mistakes))]
    let qp = qp.connect()?.wait(TIMEOUT)?;
    qp.send(buffer, 1) // error[E0599]: no method named `send` found for struct `Qp`
}
