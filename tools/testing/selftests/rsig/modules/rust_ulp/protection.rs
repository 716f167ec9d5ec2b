// SPDX-License-Identifier: GPL-2.0

//! Queues with signature MRs, on the device or on the software path. The other end has plain MRs,
//! and so sees and shapes the bytes on the wire.

use crate::{fixture::*, recorder::*, scattered::Scattered, signatures::crc, Cases};
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rdma_ulp::{
    errno::{EILSEQ, EOPNOTSUPP},
    Access, BadBlock, Caps, Config, Done, Failure, Field, Format, Handler, Message, Notice, Part,
    Pool, Protection, Queue, Request, Signature, SignaturePath, Transfer,
};

pub(crate) const CASES: Cases = cases![
    tuples_are_generated,
    bad_block_fails_only_its_request,
    integrity_payload_is_scattered_apart,
    caps_say_what_is_refused,
    software_path_goes_one_way,
    message_waits_for_the_verdict,
    withheld_message_awaits_its_answer,
    reads_may_split_a_block,
    callbacks_serve_a_stream,
];
pub(crate) const PIPELINING: Cases = cases![device_pipelines];

const BAD_BLOCK: usize = 17;
/// Wider than T10's, and about to carry into its upper bits.
const WIDE_TAG: u64 = 0x1234_ffff_fff8;

pub(crate) fn on_wire(format: Format) -> Signature {
    let wire = Protection {
        app_tag: APP_TAG,
        ref_tag: WIDE_TAG,
        ref_remap: true,
        ..Protection::new(format, BLOCK_SIZE as u32)
    };
    Signature {
        wire: Some(wire),
        ..Signature::default()
    }
}

/// NVMe's, bit by bit.
fn crc64(data: &[u8]) -> u64 {
    !data.iter().fold(u64::MAX, |crc, &byte| {
        (0..8).fold(crc ^ u64::from(byte), |crc, _| {
            (crc >> 1)
                ^ if crc & 1 != 0 {
                    0x9a6c_9329_ac4b_c9b5
                } else {
                    0
                }
        })
    })
}

fn stride(format: Format) -> usize {
    BLOCK_SIZE + format.tuple_size()
}

/// Returns what [`on_wire`] should make of the pattern.
fn wire_image(ends: &Ends, format: Format) -> Result<Part> {
    expect!(crc64(b"123456789"), 0xae8b_1486_0a79_9888);
    let (mut image, mut data) = (ends.zeros(BLOCKS * stride(format), 0)?, pattern());
    for (ref_tag, out) in (WIDE_TAG..).zip(image.data_mut().chunks_mut(stride(format))) {
        let (block, tuple) = out.split_at_mut(BLOCK_SIZE);
        block
            .iter_mut()
            .zip(&mut data)
            .for_each(|(to, byte)| *to = byte);
        let (guard, width) = match format {
            Format::Nvme64 => (crc64(block), 8),
            _ => (crc(block).into(), 2),
        };
        let (guard_field, tags) = tuple.split_at_mut(width);
        let (app_field, ref_field) = tags.split_at_mut(2);
        guard_field.copy_from_slice(&guard.to_be_bytes()[8 - width..]);
        app_field.copy_from_slice(&APP_TAG.to_be_bytes());
        ref_field.copy_from_slice(&ref_tag.to_be_bytes()[8 - ref_field.len()..]);
    }
    Ok(image)
}

/// Returns the image with a bit of one block flipped, and the error that it should cause.
fn damaged_image(ends: &Ends, format: Format) -> Result<(Part, BadBlock)> {
    let (mut image, offset) = (wire_image(ends, format)?, BAD_BLOCK * stride(format));
    let block = &mut image.data_mut()[offset..][..BLOCK_SIZE];
    let guard = |block: &[u8]| match format {
        Format::Nvme64 => crc64(block),
        _ => crc(block).into(),
    };
    let actual = guard(block);
    block[3] ^= 1;
    let bad = BadBlock {
        field: Field::Guard,
        expected: guard(block),
        actual,
        offset: offset as u64,
    };
    Ok((image, bad))
}

/// Runs `case` for T10's format and for a wide one, in software if the device lacks that.
fn in_each_format(config: &Config, case: impl Fn(&Ends, Format) -> Result) -> Result {
    let ends = Ends::with(config, None)?;
    case(&ends, Format::T10Crc)?;
    let caps = ends
        .client
        .device()
        .signature_caps(SignaturePath::Fallback)?;
    if caps.has_format(Format::Nvme64) {
        return case(&ends, Format::Nvme64);
    }
    let signature_mrs = Some(SignaturePath::Software);
    case(
        &Ends::with(
            &Config {
                signature_mrs,
                ..*config
            },
            None,
        )?,
        Format::Nvme64,
    )
}

fn tuples_are_generated() -> Result {
    in_each_format(&CONFIG, |ends, format| {
        let data = pooled(ends.pattern(DATA_LEN)?);
        let command = ends.expose(data, Access::RemoteRead, Some(&on_wire(format)))?;
        let read = [Transfer::read(command.remote)];
        let sink = pooled(ends.zeros(command.remote.len as usize, 0)?);
        let image = as_part(ends.serve(command, Request::new().transfers(&read), sink)?)?;
        expect!(image.data() == wire_image(ends, format)?.data(), true);
        ends.answered().map(drop)
    })
}

fn bad_block_fails_only_its_request() -> Result {
    in_each_format(&CONFIG, |ends, format| {
        let signature = on_wire(format);
        let expose = || {
            ends.expose(
                pooled(ends.zeros(DATA_LEN, 0)?),
                Access::RemoteWrite,
                Some(&signature),
            )
        };
        // In the second round, the MR that had the bad block gets a good one.
        for bad_one in [1, 2] {
            let commands = [expose()?, expose()?, expose()?, expose()?];
            for (index, command) in commands.into_iter().enumerate() {
                let (damaged, bad) = damaged_image(ends, format)?;
                let image = if index == bad_one {
                    damaged
                } else {
                    wire_image(ends, format)?
                };
                let write = [Transfer::write(command.remote)];
                let mut request = Request::new().transfers(&write);
                if index >= 2 {
                    request = request.notice(Notice::Invalidate(command.remote.key));
                }
                ends.serve(command, request, pooled(image))?;
                if index != bad_one {
                    expect!(is_pattern(&as_part(ends.answered()?)?), true);
                    continue;
                }
                let (_, failure) = (ends.near().seen()?, ends.near().failure()?);
                expect!((failure.tag, failure.reply), (command.tag, Some(7)));
                expect!((failure.error, failure.bad_block), (EILSEQ, Some(bad)));
            }
        }
        Ok(())
    })
}

fn integrity_payload_is_scattered_apart() -> Result {
    in_each_format(&CONFIG, |ends, format| {
        let signature = Signature {
            mem: on_wire(format).wire,
            ..on_wire(format)
        };
        let tuples_len = BLOCKS * format.tuple_size();
        let pages = Scattered::new(&[512, 1536, DATA_LEN - 2048], &[48, tuples_len - 48])?;
        let command = ends.expose(borrowed(pages), Access::RemoteWrite, Some(&signature))?;
        let write = [Transfer::write(command.remote)];
        let image = pooled(wire_image(ends, format)?);
        let image = as_part(ends.serve(command, Request::new().transfers(&write), image)?)?;
        let mut pages = as_scattered(ends.answered()?)?;
        let tuples = || {
            image
                .data()
                .chunks(stride(format))
                .flat_map(|block| &block[BLOCK_SIZE..])
        };
        expect!(
            pages
                .data
                .iter()
                .flatten()
                .copied()
                .eq(pattern().take(DATA_LEN)),
            true
        );
        expect!(pages.integrity.iter().flatten().eq(tuples()), true);

        // They go back out, with the first block's reference tag damaged, into a pooled part.
        pages.integrity[0][format.tuple_size() - 1] ^= 1;
        let command = ends.expose(borrowed(pages), Access::RemoteRead, Some(&signature))?;
        let (read, sink) = (
            [Transfer::read(command.remote)],
            ends.zeros(DATA_LEN, tuples_len)?,
        );
        let request = Request::new().transfers(&read).protect(&signature);
        ends.server.post(&request, pooled(sink), |_| ())?;
        let far = ends.far().failure()?;
        ends.client.answer(command.tag, command.id, 0)?;
        let near = ends.near().failure()?;

        let expected = WIDE_TAG & (u64::MAX >> (64 - format.tags_bits()));
        let bad = BadBlock {
            field: Field::RefTag,
            expected,
            actual: expected ^ 1,
            offset: 0,
        };
        expect!([near.bad_block, far.bad_block], [Some(bad); 2]);
        expect!(as_scattered(near.owner)?.failure, Some(EILSEQ));
        let stored = as_part(far.owner)?;
        let skipped = format.tuple_size();
        expect!(
            stored
                .integrity()
                .iter()
                .skip(skipped)
                .eq(tuples().skip(skipped)),
            true
        );
        Ok(())
    })
}

fn caps_say_what_is_refused() -> Result {
    let ends = Ends::new()?;
    let device = ends.client.device();
    let caps = device.signature_caps(SignaturePath::Fallback)?;
    expect!(caps.has(Caps::SOFTWARE), !device.has_signatures());
    let own = device.signature_caps(SignaturePath::Device);
    expect!(own.err(), (!device.has_signatures()).then_some(EOPNOTSUPP));
    let software = device.signature_caps(SignaturePath::Software)?;
    expect!(
        (software.formats, software.has(Caps::PIPELINING)),
        (Caps::ALL.formats, false)
    );
    expect!(
        caps.max_reg_descriptors.min(device.max_plain_pages()) >= 256,
        true
    );

    for format in Format::ALL {
        let data = pooled(ends.pattern(DATA_LEN)?);
        let exposed = ends.expose(data, Access::RemoteRead, Some(&on_wire(format)));
        if !caps.has_format(format) {
            expect_error!(exposed, EOPNOTSUPP);
            continue;
        }
        expect!(exposed?.remote.len as usize, BLOCKS * stride(format));
        ends.serve(exposed?, Request::new(), None)?;
        ends.answered()?;
    }
    Ok(())
}

fn software_path_goes_one_way() -> Result {
    let config = Config {
        signature_mrs: Some(SignaturePath::Software),
        max_wire_length: 520,
        ..CONFIG
    };
    let (ends, signature) = (Ends::with(&config, None)?, on_wire(Format::T10Crc));
    let expose = |len, access| ends.expose(pooled(ends.pattern(len)?), access, Some(&signature));
    expect_error!(expose(512, Access::RemoteReadWrite), EINVAL);
    expect_error!(expose(1024, Access::RemoteRead), ENOMEM);
    // Blocks that never arrive are left alone.
    ends.serve(expose(512, Access::RemoteWrite)?, Request::new(), None)?;
    expect!(is_pattern(&as_part(ends.answered()?)?), true);
    Ok(())
}

/// The server reads and writes with good and bad blocks, several at once, each with its message.
fn expect_only_good_messages(ends: &Ends, format: Format) -> Result {
    const IS_BAD: [bool; DEPTH as usize] = [false, true, true, false];

    let image = |is_bad| match is_bad {
        true => damaged_image(ends, format).map(|(image, _)| pooled(image)),
        false => wire_image(ends, format).map(pooled),
    };
    for is_read in [true, false] {
        let signature = Signature {
            mem: on_wire(format).wire.filter(|_| !is_read),
            ..on_wire(format)
        };
        let mut jobs = KVec::new();
        for is_bad in IS_BAD {
            let job = match is_read {
                true => {
                    let command = ends.expose(image(is_bad)?, Access::RemoteRead, None)?;
                    (
                        command,
                        Transfer::read(command.remote),
                        pooled(ends.zeros(DATA_LEN, 0)?),
                    )
                }
                false => {
                    let sink = pooled(ends.zeros(BLOCKS * stride(format), 0)?);
                    let command = ends.expose(sink, Access::RemoteWrite, None)?;
                    (command, Transfer::write(command.remote), image(is_bad)?)
                }
            };
            jobs.push(job, GFP_KERNEL)?;
        }
        let mut bad_commands = KVec::new();
        for ((command, transfer, memory), is_bad) in jobs.into_iter().zip(IS_BAD) {
            let transfers = [transfer];
            let request = Request::new()
                .tag(command.tag)
                .transfers(&transfers)
                .protect(&signature);
            (ends.server).post(&request.send(NOTE_LEN), memory, |draft| {
                command.answered(7).write(draft)
            })?;
            if is_bad {
                bad_commands.push(command, GFP_KERNEL)?;
            }
        }

        let bad = damaged_image(ends, format)?.1;
        for _ in IS_BAD {
            let (tag, found) = match ends.far().verdict()? {
                Ok(done) => (done.tag, None),
                Err(failure) => (failure.tag, failure.bad_block),
            };
            let is_bad = bad_commands.iter().any(|command| command.tag == tag);
            expect!(found, is_bad.then_some(bad));
        }
        // The two good answers have come, and the other requests still wait for theirs.
        ends.answered()?;
        ends.answered()?;
        for command in bad_commands {
            expect!(ends.near().untaken(), [0; 3]);
            ends.serve(command, Request::new(), None)?;
            ends.answered()?;
        }
        expect!(ends.near().untaken(), [0; 3]);
    }
    Ok(())
}

fn message_waits_for_the_verdict() -> Result {
    for pipelining in [false, true] {
        in_each_format(
            &Config {
                pipelining,
                ..CONFIG
            },
            expect_only_good_messages,
        )?;
    }
    Ok(())
}

fn withheld_message_awaits_its_answer() -> Result {
    let ends = Ends::with(
        &Config {
            pipelining: true,
            ..CONFIG
        },
        None,
    )?;
    let (format, signature) = (Format::T10Crc, on_wire(Format::T10Crc));
    for (image, is_bad) in [
        (damaged_image(&ends, format)?.0, true),
        (wire_image(&ends, format)?, false),
    ] {
        let read = [Transfer::read(
            ends.expose(pooled(image), Access::RemoteRead, None)?.remote,
        )];
        let request = Request::new()
            .transfers(&read)
            .protect(&signature)
            .send(1)
            .await_answer(3);
        let tag = ends
            .server
            .post(&request, pooled(ends.zeros(DATA_LEN, 0)?), |_| ())?;
        if is_bad {
            expect!(ends.far().failure()?.error, EILSEQ);
            continue;
        }
        expect!((ends.near().seen()?.len, ends.far().untaken()), (1, [0; 3]));
        ends.server.answer(tag, 3, 7)?;
        expect!(is_pattern(&as_part(ends.far().done()?.owner)?), true);
    }
    expect!(ends.near().untaken(), [0; 3]);
    Ok(())
}

fn reads_may_split_a_block() -> Result {
    const CUT: u32 = 5000;

    let config = Config {
        pipelining: true,
        ..CONFIG
    };
    let (ends, signature) = (Ends::with(&config, None)?, on_wire(Format::T10Crc));
    let image = pooled(wire_image(&ends, Format::T10Crc)?);
    let command = ends.expose(image, Access::RemoteRead, None)?;
    let (mut head, mut tail) = (command.remote, command.remote);
    head.len = CUT;
    (tail.address, tail.len) = (tail.address + u64::from(CUT), tail.len - CUT);
    let reads = [Transfer::read(head), Transfer::read(tail).at(CUT)];
    let request = Request::new().transfers(&reads).protect(&signature);
    let stored = ends.serve(command, request, pooled(ends.zeros(DATA_LEN, 0)?))?;
    expect!(is_pattern(&as_part(stored)?), true);
    ends.answered().map(drop)
}

fn device_pipelines() -> Result {
    expect!(Ends::new()?.server.is_pipelined(), false);
    expect!(
        Ends::with(
            &Config {
                pipelining: true,
                ..CONFIG
            },
            None
        )?
        .server
        .is_pipelined(),
        true
    );
    Ok(())
}

/// A target that works only in its callbacks. It reads each command's blocks, and answers 0 or 1.
struct Target {
    pool: Pool,
    /// The tag and the identifier of the command that each of its tags serves.
    commands: [[Atomic<u32>; 2]; Self::REQUESTS],
}

impl Target {
    /// An answer's acknowledgement may come after the next command.
    const REQUESTS: usize = 4 * DEPTH as usize;
}

impl Handler for Target {
    type Owner = Option<Part>;
    type Reply = ();

    fn received(&self, queue: &Queue<Self>, message: Message<'_, Self>) {
        let command = Note::read(message.bytes());
        let (read, signature) = ([Transfer::read(command.remote)], on_wire(Format::T10Crc));
        let request = Request::new()
            .transfers(&read)
            .protect(&signature)
            .send(NOTE_LEN);
        let request = request.notice(Notice::Invalidate(command.remote.key));
        let posted = queue.post(&request, self.pool.take(DATA_LEN, 0).ok(), |draft| {
            let [tag, id] = &self.commands[draft.tag as usize];
            tag.store(command.tag, Relaxed);
            id.store(command.id, Relaxed);
            command.answered(0).write(draft);
        });
        if let Err(refused) = posted {
            queue.abort(refused.error);
        }
    }

    fn completed(&self, queue: &Queue<Self>, verdict: Result<Done<Self>, Failure<Self>>) {
        match verdict {
            Ok(Done {
                owner: Some(part), ..
            }) if !is_pattern(&part) => queue.abort(EDOM),
            Ok(_) => {}
            Err(failure) => {
                let [tag, id] = self.commands[failure.tag as usize]
                    .each_ref()
                    .map(|n| n.load(Relaxed));
                let answer = Note {
                    tag,
                    id,
                    status: Some(1),
                    remote: NOWHERE,
                };
                let _ = queue.post(&Request::new().send(NOTE_LEN), None, |draft| {
                    answer.write(draft)
                });
            }
        }
    }
}

fn callbacks_serve_a_stream() -> Result {
    const COMMANDS: u32 = 100;

    let ends = Ends::new()?;
    let images = [
        wire_image(&ends, Format::T10Crc)?,
        damaged_image(&ends, Format::T10Crc)?.0,
    ];
    let target = Target {
        pool: Pool::new(Target::REQUESTS, DATA_LEN)?,
        commands: core::array::from_fn(|_| [0, 0].map(Atomic::new)),
    };
    let config = Config {
        requests: Target::REQUESTS as u32,
        pipelining: true,
        ..CONFIG
    };
    let (client, _server, _) = connect([&CONFIG, &config], (Recorder::new()?, target), None)?;

    let mut statuses = [0; DEPTH as usize];
    let mut free_tags = 0..DEPTH;
    for id in 0..COMMANDS + DEPTH {
        let tag = match free_tags.next() {
            Some(tag) => tag,
            None => {
                let (_, done) = (client.handler().seen()?, client.handler().done()?);
                expect!(done.reply, Some(statuses[done.tag as usize]));
                done.tag
            }
        };
        if id < COMMANDS {
            let (status, mut image) = (u32::from(id % 7 == 3), ends.zeros(WIRE_LEN, 0)?);
            statuses[tag as usize] = status;
            image
                .data_mut()
                .copy_from_slice(images[status as usize].data());
            let request = Request::new().tag(tag).expose(Access::RemoteRead);
            let request = request.send(NOTE_LEN).await_answer(id);
            client.post(&request, pooled(image), |draft| {
                Note::command(&draft, id).write(draft)
            })?;
        }
    }
    Ok(())
}
