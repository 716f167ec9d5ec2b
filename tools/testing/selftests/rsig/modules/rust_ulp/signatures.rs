// SPDX-License-Identifier: GPL-2.0

//! Signature MRs. The other end uses plain buffers, and so sees and shapes the bytes on the wire.

use crate::{fixture::*, Cases};
use kernel::prelude::*;
use rdma_ulp::{
    errno::{ECONNRESET, EOPNOTSUPP},
    Access, Attrs, BlockError, Buffer, Buffers, Corrupt, Cq, Dif, ErrorKind, Notice, Pd,
    SignatureMr,
};

pub(crate) const CASES: Cases = cases![
    send_and_remote_read_generate_tuples,
    receive_reports_each_field,
    remote_write_reports_each_field,
    read_and_write_pass_separate_tuples,
    mr_is_clean_again_after_an_error,
    rights_are_enforced,
    checked_key_is_dead,
    dropped_registration_is_dead,
    dropped_transfer_frees_its_mr,
    key_outlives_its_connection_but_not_its_buffers,
    refused_registration_spares_the_connection,
    registrations_are_bounded,
    finished_read_is_checked_behind_a_stuck_send,
    pd_takes_several_cqs,
    refusals_give_everything_back,
    revoked_key_waits_out_a_stuck_send,
    send_invalidates_the_peers_key,
];

const BAD_BLOCK: usize = 17;
/// Each field, with where it lies in a tuple.
const FIELDS: [(ErrorKind, usize, usize); 3] = [
    (ErrorKind::Guard, 0, 2),
    (ErrorKind::AppTag, 2, 4),
    (ErrorKind::RefTag, 4, 8),
];

fn big_endian(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum, &b| (sum << 8) | u32::from(b))
}

pub(crate) fn crc(data: &[u8]) -> u16 {
    data.iter().fold(0, |crc, &byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ if crc & 0x8000 != 0 { 0x8bb7 } else { 0 }
        })
    })
}

/// Returns what [`on_wire`] should make of the pattern.
fn wire_image(pair: &Pair) -> Result<Buffer> {
    let (data, mut image) = (pair.pattern(DATA_LEN)?, pair.zeros(WIRE_LEN)?);
    let blocks = data.chunks(BLOCK_SIZE).zip(image.chunks_mut(STRIDE));
    for (ref_tag, (block, out)) in (REF_TAG..).zip(blocks) {
        let (copy, tuple) = out.split_at_mut(BLOCK_SIZE);
        copy.copy_from_slice(block);
        tuple[..2].copy_from_slice(&crc(block).to_be_bytes());
        tuple[2..4].copy_from_slice(&APP_TAG.to_be_bytes());
        tuple[4..].copy_from_slice(&ref_tag.to_be_bytes());
    }
    Ok(image)
}

/// Returns the image with one bad field, and the error that it should cause.
fn damaged_image(pair: &Pair, field: (ErrorKind, usize, usize)) -> Result<(Buffer, BlockError)> {
    let (kind, start, end) = field;
    let mut image = wire_image(pair)?;
    let field = &mut image[BAD_BLOCK * STRIDE + BLOCK_SIZE..][start..end];
    let expected = big_endian(field);
    field[0] ^= 0x40;
    let error = BlockError {
        kind,
        expected,
        actual: big_endian(field),
        offset: (BAD_BLOCK * STRIDE) as u64,
    };
    Ok((image, error))
}

/// Judges the check of a registration that should hold the pattern. `bad` has the error and its
/// key.
fn expect_verdict(
    pair: &Pair,
    (mr, verdict): (SignatureMr, Result<Buffers, Corrupt>),
    bad: Option<(BlockError, u32)>,
) -> Result<SignatureMr> {
    let error = verdict.as_ref().err().map(Corrupt::error);
    expect!(error.map(|error| (error.block, error.key)), bad);
    let buffers = verdict.unwrap_or_else(Corrupt::into_buffers);
    expect!(*buffers.data == *pair.pattern(DATA_LEN)?, true);
    Ok(mr)
}

fn send_and_remote_read_generate_tuples() -> Result {
    let pair = Pair::new()?;
    let source = pair.expose(pair.pattern(DATA_LEN)?, Access::Local)?;
    let receive = pair.client.receive(pair.zeros(WIRE_LEN)?)?;
    let (source, sent) = source.send()?.wait(LONG)?;
    expect!(sent, WIRE_LEN);
    expect_verdict(&pair, source.check(LONG)?, None)?;

    let source = pair.expose(pair.pattern(DATA_LEN)?, Access::RemoteRead)?;
    let read = pair.client.read(pair.zeros(WIRE_LEN)?, source.remote())?;
    for transfer in [receive, read] {
        let (buffer, len) = transfer.wait(LONG)?;
        expect!(len, WIRE_LEN);
        expect!(*buffer == *wire_image(&pair)?, true);
    }
    expect_verdict(&pair, source.check(LONG)?, None).map(drop)
}

fn receive_reports_each_field() -> Result {
    let pair = Pair::new()?;
    let mut mr = SignatureMr::new(&pair.pd)?;
    for field in FIELDS {
        let (image, error) = damaged_image(&pair, field)?;
        // The message is already waiting when the handover is posted.
        let send = pair.client.send(image, WIRE_LEN)?;
        let data = pair.zeros(DATA_LEN)?.into();
        let sink = pair.server.register(mr, &on_wire(), data, Access::Local)?;
        let bad = Some((error, sink.remote().key));
        let (sink, len) = sink.receive(LONG)?.wait(LONG)?;
        expect!(len, WIRE_LEN);
        send.wait(LONG)?;
        mr = expect_verdict(&pair, sink.check(LONG)?, bad)?;
    }
    Ok(())
}

fn remote_write_reports_each_field() -> Result {
    let pair = Pair::new()?;
    for field in FIELDS {
        let (image, error) = damaged_image(&pair, field)?;
        let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
        pair.client.write(image, sink.remote())?.wait(LONG)?;
        let bad = Some((error, sink.remote().key));
        expect_verdict(&pair, sink.check(LONG)?, bad)?;
    }
    Ok(())
}

fn read_and_write_pass_separate_tuples() -> Result {
    let pair = Pair::new()?;
    let attrs = Attrs {
        mem: on_wire().wire,
        ..on_wire()
    };
    let buffers = Buffers {
        data: pair.zeros(DATA_LEN)?,
        prot: Some(pair.zeros(WIRE_LEN - DATA_LEN)?),
    };
    let source = pair.expose(pair.pattern(DATA_LEN)?, Access::RemoteRead)?;
    let mr = SignatureMr::new(&pair.pd)?;
    let local = pair.client.register(mr, &attrs, buffers, Access::Local)?;
    let (mr, buffers) = local.read(source.remote())?.wait(LONG)?.0.check(LONG)?;
    let (buffers, image) = (buffers?, wire_image(&pair)?);
    let tuples = buffers.prot.as_ref().ok_or(EDOM)?.chunks(8);
    expect!(
        tuples.eq(image.chunks(STRIDE).map(|block| &block[BLOCK_SIZE..])),
        true
    );

    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteReadWrite)?;
    let local = pair.client.register(mr, &attrs, buffers, Access::Local)?;
    let (local, _) = local.write(sink.remote())?.wait(LONG)?;
    expect_verdict(&pair, local.check(LONG)?, None)?;
    expect_verdict(&pair, sink.check(LONG)?, None).map(drop)
}

fn mr_is_clean_again_after_an_error() -> Result {
    let pair = Pair::new()?;
    let mut mr = SignatureMr::new(&pair.pd)?;
    // More rounds than the send queue has entries.
    for round in 0..32 {
        let (image, error) = match round % 2 {
            0 => damaged_image(&pair, FIELDS[0]).map(|(image, error)| (image, Some(error)))?,
            _ => (wire_image(&pair)?, None),
        };
        let (data, access) = (pair.zeros(DATA_LEN)?.into(), Access::RemoteWrite);
        let sink = pair.server.register(mr, &on_wire(), data, access)?;
        sink.settle(LONG)?;
        pair.client.write(image, sink.remote())?.wait(LONG)?;
        let bad = error.map(|error| (error, sink.remote().key));
        mr = expect_verdict(&pair, sink.check(LONG)?, bad)?;
    }
    Ok(())
}

fn rights_are_enforced() -> Result {
    for (access, write) in [
        (Access::Local, false),
        (Access::Local, true),
        (Access::RemoteRead, true),
        (Access::RemoteWrite, false),
    ] {
        let pair = Pair::new()?;
        let exposed = pair.expose(pair.zeros(DATA_LEN)?, access)?;
        let transfer = match write {
            true => pair.client.write(wire_image(&pair)?, exposed.remote()),
            false => pair.client.read(pair.zeros(WIRE_LEN)?, exposed.remote()),
        };
        expect_error!(transfer?.wait(LONG), EACCES);
    }
    Ok(())
}

fn checked_key_is_dead() -> Result {
    let pair = Pair::new()?;
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let remote = sink.remote();
    let (_mr, buffers) = sink.check(LONG)?;
    let write = pair.client.write(wire_image(&pair)?, remote)?;
    expect_error!(write.wait(LONG), EACCES);
    expect!(buffers?.data.iter().all(|&byte| byte == 0), true);
    Ok(())
}

fn dropped_registration_is_dead() -> Result {
    let pair = Pair::new()?;
    let remote = (pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?).remote();
    pair.expect_alive()?;
    let write = pair.client.write(wire_image(&pair)?, remote)?;
    expect_error!(write.wait(LONG), EACCES);
    Ok(())
}

fn dropped_transfer_frees_its_mr() -> Result {
    let pair = Pair::new()?;
    let far = pair.client.receive(pair.zeros(8)?)?;
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::Local)?;
    drop(sink.receive(LONG)?);
    expect_error!(far.wait(LONG), ECONNRESET);
    Ok(())
}

/// A dead connection cannot invalidate its keys, and others in the PD can still use them.
fn key_outlives_its_connection_but_not_its_buffers() -> Result {
    let pair = Pair::new()?;
    let other = Pair::at(LOCAL, Some(&pair))?;
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let remote = sink.remote();
    let write = || other.client.write(wire_image(&other)?, remote)?.wait(LONG);
    drop(pair);
    write()?;
    expect_error!(sink.check(LONG), ECONNRESET);
    expect_error!(write(), EACCES);
    Ok(())
}

fn refused_registration_spares_the_connection() -> Result {
    let pair = Pair::new()?;
    let register = |pd: &Pd, attrs: &Attrs, len| {
        let (mr, data) = (SignatureMr::new(pd)?, pair.zeros(len)?.into());
        pair.client.register(mr, attrs, data, Access::Local)
    };
    let odd_interval = Attrs {
        wire: Some(Dif {
            interval: 1024,
            ..Dif::default()
        }),
        ..on_wire()
    };
    let other_pd = Pd::new(pair.device())?;
    expect_error!(register(&pair.pd, &odd_interval, DATA_LEN), EOPNOTSUPP);
    expect_error!(register(&pair.pd, &on_wire(), DATA_LEN + 1), EINVAL);
    expect_error!(register(&other_pd, &on_wire(), DATA_LEN), EXDEV);

    let longer = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let shorter = register(&pair.pd, &on_wire(), BLOCK_SIZE)?;
    expect_error!(shorter.write(longer.remote()), EINVAL);
    pair.expect_alive()
}

fn registrations_are_bounded() -> Result {
    let pair = Pair::new()?;
    let expose = || pair.expose(pair.zeros(BLOCK_SIZE)?, Access::Local);
    let mut held = KVec::new();
    for _ in 0..DEPTH {
        held.push(expose()?, GFP_KERNEL)?;
    }
    expect_error!(expose(), EAGAIN);
    drop(held.pop());
    expose().map(drop)
}

fn finished_read_is_checked_behind_a_stuck_send() -> Result {
    let pair = Pair::new()?;
    let source = pair.expose(pair.pattern(DATA_LEN)?, Access::RemoteRead)?;
    let mut mr = SignatureMr::new(&pair.pd)?;
    // Each round but the first must invalidate the last one's key.
    for _ in 0..3 {
        let data = pair.zeros(DATA_LEN)?.into();
        let sink = pair.client.register(mr, &on_wire(), data, Access::Local)?;
        let (sink, _) = sink.read(source.remote())?.wait(LONG)?;
        // The server has no receive yet.
        let stuck = pair.client.send(pair.zeros(8)?, 8)?;
        mr = expect_verdict(&pair, sink.check(SHORT)?, None)?;
        pair.server.receive(pair.zeros(8)?)?.wait(LONG)?;
        stuck.wait(LONG)?;
    }
    Ok(())
}

fn pd_takes_several_cqs() -> Result {
    let mut first = Pair::new()?;
    first.cq = Cq::new(first.device(), 2 * DEPTH)?;
    let second = Pair::at(LOCAL, Some(&first))?;
    let mut mr = SignatureMr::new(&first.pd)?;
    for pair in [&first, &second] {
        let (image, error) = damaged_image(pair, FIELDS[0])?;
        let (data, access) = (pair.zeros(DATA_LEN)?.into(), Access::RemoteWrite);
        let sink = pair.server.register(mr, &on_wire(), data, access)?;
        sink.settle(LONG)?;
        pair.client.write(image, sink.remote())?.wait(LONG)?;
        let bad = Some((error, sink.remote().key));
        mr = expect_verdict(pair, sink.check(LONG)?, bad)?;
    }
    Ok(())
}

/// Returns what a call gave back with `EAGAIN`.
fn given_back<T, U>(result: Result<T, rdma_ulp::Refused<U>>) -> Result<U> {
    let refused = result.err().ok_or(EDOM)?;
    expect!(refused.error, EAGAIN);
    Ok(refused.value)
}

fn refusals_give_everything_back() -> Result {
    let pair = Pair::new()?;
    let (mut keys, mut sends, mut receives) = (KVec::new(), KVec::new(), KVec::new());
    for _ in 0..DEPTH {
        keys.push(
            pair.expose(pair.zeros(BLOCK_SIZE)?, Access::Local)?,
            GFP_KERNEL,
        )?;
    }
    let (mr, io) = (SignatureMr::new(&pair.pd)?, pair.pattern(DATA_LEN)?.into());
    let (mr, io) = given_back(pair.server.try_register(mr, &on_wire(), io, Access::Local))?;
    drop(keys);
    let source = pair
        .server
        .try_register(mr, &on_wire(), io, Access::Local)?;

    for _ in 0..DEPTH {
        sends.push(pair.server.write(pair.zeros(1)?, NOWHERE)?, GFP_KERNEL)?;
        receives.push(pair.server.receive_empty()?, GFP_KERNEL)?;
    }
    let buffer = given_back(pair.server.try_send(pair.zeros(WIRE_LEN)?, 1, None))?;
    let buffer = given_back(pair.server.try_read(buffer, NOWHERE))?;
    let buffer = given_back(pair.server.try_write(buffer, NOWHERE, None))?;
    let buffer = given_back(pair.server.try_receive(buffer))?;
    let remote = source.remote();
    let source = given_back(source.try_send(None))?;
    let source = given_back(source.try_read(remote))?;
    let source = given_back(source.try_write(remote, None))?;
    let source = given_back(source.try_receive(LONG))?;
    sends
        .into_iter()
        .try_for_each(|send| send.wait(LONG).map(drop))?;

    let receive = pair.client.try_receive(buffer)?;
    expect_verdict(
        &pair,
        source.try_send(None)?.wait(LONG)?.0.check(LONG)?,
        None,
    )?;
    expect!(*receive.wait(LONG)?.0 == *wire_image(&pair)?, true);
    Ok(())
}

fn revoked_key_waits_out_a_stuck_send() -> Result {
    let pair = Pair::new()?;
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    pair.client
        .write(wire_image(&pair)?, sink.remote())?
        .wait(LONG)?;
    let stuck = pair.server.send(pair.zeros(8)?, 8)?;
    let mut sink = sink.revoke();
    expect!(sink.poll(SHORT), false);
    pair.client.receive(pair.zeros(8)?)?.wait(LONG)?;
    stuck.wait(LONG)?;
    expect!(sink.poll(LONG), true);
    expect_verdict(&pair, sink.check(SHORT)?, None).map(drop)
}

fn send_invalidates_the_peers_key() -> Result {
    let pair = Pair::new()?;
    let sink = pair.expose(pair.zeros(DATA_LEN)?, Access::RemoteWrite)?;
    let (receive, notice) = (
        pair.server.receive_empty()?,
        Notice::Invalidate(sink.remote().key),
    );
    pair.client
        .try_send(pair.zeros(1)?, 0, Some(notice))?
        .wait(LONG)?;
    receive.wait(LONG)?;
    let write = pair.client.write(wire_image(&pair)?, sink.remote())?;
    expect_error!(write.wait(LONG), EACCES);
    Ok(())
}
