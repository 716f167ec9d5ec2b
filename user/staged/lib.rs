// SPDX-License-Identifier: GPL-2.0

//! [`pi::staged`] behind the C interface of `../lib/staged.h`.

#![no_std]
#![warn(clippy::undocumented_unsafe_blocks)]

mod list;
mod tables;

use core::{
    ffi::{c_int, c_uint},
    fmt::{self, Display, Write},
    slice,
};
use list::{List, Sge};
use pi::{
    staged::{Marker, Stage},
    vector::{list::Vectored, Path, Unit},
    AccessError, Caps, Layout, Memory, Outcome, Transform,
};
use tables::Tables;

const FILL: c_uint = 0;
const MARK: c_uint = 1;
const EMPTY: c_uint = 2;

/// `struct rsig_staged`.
#[repr(C)]
pub struct Staged {
    signature: *const [u8; abi::SIGNATURE_SIZE],
    sges: *const Sge,
    num_data: u16,
    num_pi: u16,
    vector: c_uint,
    buffer: *mut u8,
    capacity: u32,
    marker: Marker,
}

/// `struct rsig_ib_key_error`.
#[repr(C)]
struct KeyError {
    kind: u32,
    reserved: u32,
    expected: u64,
    actual: u64,
    offset: u64,
}

/// `struct rsig_staged_result`.
#[repr(C)]
pub struct Report {
    error: KeyError,
    wire_length: u32,
    cause: [u8; 124],
}

/// `enum rsig_staged_status`.
enum Status {
    Done,
    Invalid,
    Unsupported,
    TooLong,
}

/// The room that is left for a text.
struct Text<'a>(&'a mut [u8]);

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = core::mem::take(&mut self.0);
        let (used, rest) = room.split_at_mut_checked(text.len()).ok_or(fmt::Error)?;
        used.copy_from_slice(text.as_bytes());
        self.0 = rest;
        Ok(())
    }
}

impl Report {
    fn refuse(&mut self, status: Status, cause: impl Display) -> Status {
        let [text @ .., _terminator] = &mut self.cause;
        // What fits is enough.
        let _ = write!(Text(text), "{cause}");
        status
    }
}

fn take_step(
    step: c_uint,
    marker: Marker,
    layout: Layout,
    lists: (&mut impl Memory, &mut List<'_>),
    wire: &mut List<'_>,
) -> Result<Outcome, AccessError> {
    let stage = Stage {
        transform: Transform::new(layout, Tables),
        lists,
        wire,
        scratch: &mut [0; 4096],
    };
    match step {
        FILL => stage.fill(),
        MARK => stage.mark(marker).map(|()| Outcome::default()),
        _ => stage.empty(marker),
    }
}

/// # Safety
///
/// As for [`rsig_staged_run`].
unsafe fn run(staged: &Staged, step: c_uint, report: &mut Report) -> Result<(), Status> {
    let (num_data, num_pi) = (usize::from(staged.num_data), usize::from(staged.num_pi));
    let buffer = [Sge {
        address: staged.buffer as usize as u64,
        length: staged.capacity,
        key: 0,
    }];
    let paths = [
        None,
        Some(Path::Avx2),
        Some(Path::WideAvx2),
        Some(Path::Avx512),
    ];
    // SAFETY: By the safety requirements. A process owns its vector registers.
    let (signature, mut data, mut prot, mut wire, unit) = unsafe {
        let (data, prot) = slice::from_raw_parts(staged.sges, num_data + num_pi).split_at(num_data);
        (
            &*staged.signature,
            List::new(data, step == EMPTY),
            List::new(prot, step == EMPTY),
            List::new(&buffer, true),
            paths[staged.vector as usize].map(|path| Unit::new(path)),
        )
    };

    let signature = abi::signature(signature).map_err(|why| report.refuse(Status::Invalid, why))?;
    let layout = Layout::new(&signature, data.len(), prot.len()).map_err(|why| {
        let is_valid = why.is_unsupported();
        report.refuse(
            if is_valid {
                Status::Unsupported
            } else {
                Status::Invalid
            },
            why,
        )
    })?;
    if layout.wire_len() > wire.len() {
        return Err(report.refuse(Status::TooLong, "the wire is longer than max_wire_length"));
    }
    report.wire_length = layout.wire_len() as u32;

    let outcome = match unit {
        Some(unit) => {
            let lists = (&mut Vectored::new(unit, &mut data), &mut prot);
            take_step(step, staged.marker, layout, lists, &mut wire)
        }
        None => take_step(
            step,
            staged.marker,
            layout,
            (&mut data, &mut prot),
            &mut wire,
        ),
    };
    let outcome = outcome.map_err(|_| report.refuse(Status::Invalid, "a list is out of reach"))?;
    if let Some(block) = outcome.first_error {
        report.error = KeyError {
            kind: abi::key_error_type(block.field),
            reserved: 0,
            expected: block.expected,
            actual: block.actual,
            offset: block.offset,
        };
    }
    Ok(())
}

/// Takes one step of a transfer. `report` must be zeroed.
///
/// # Safety
///
/// All that `staged` points to must be valid to read, and its buffer to write. So must the memory
/// of its lists, for the step that empties the buffer. The CPU must have its `vector` path.
#[no_mangle]
pub unsafe extern "C" fn rsig_staged_run(
    staged: &Staged,
    step: c_uint,
    report: &mut Report,
) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { run(staged, step, report) }
        .err()
        .unwrap_or(Status::Done) as c_int
}

/// Fills a `struct rsig_ib_sig_caps`.
#[no_mangle]
pub extern "C" fn rsig_staged_caps(caps: &mut [u32; 4]) {
    let all = Caps::ALL;
    *caps = [
        all.formats,
        all.block_sizes,
        all.features,
        all.max_meta_size,
    ];
}

#[cfg(freestanding)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    extern "C" {
        fn abort() -> !;
    }
    // SAFETY: It has no requirements.
    unsafe { abort() }
}
