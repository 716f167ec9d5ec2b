// SPDX-License-Identifier: GPL-2.0

//! How much CRC work a transfer does, which no result shows.

use crate::{
    harness::{between, t10, type1},
    reference,
};
use pi::{Crcs, Format, Layout, Masks, Protection, Signature, Transform};
use std::cell::RefCell;

/// Records the length of each call.
impl Crcs for &Calls {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        self.0.borrow_mut().push(bytes.len());
        reference::crc16(crc, bytes)
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        self.0.borrow_mut().push(bytes.len());
        reference::crc32(crc, bytes)
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        self.0.borrow_mut().push(bytes.len());
        reference::crc32c(crc, bytes)
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        self.0.borrow_mut().push(bytes.len());
        reference::crc64(crc, bytes)
    }
}

#[derive(Default)]
struct Calls(RefCell<Vec<usize>>);

/// The CRC calls of sending two blocks in one packet, and then of receiving them.
fn crc_calls(signature: Signature) -> Vec<usize> {
    let image = reference::Image::protect(signature.mem, &[0; 1024]);
    let (mut prot, mut data) = (image.metas.concat(), image.payload);
    let (data, prot) = (data.as_mut_slice(), prot.as_mut_slice());
    let layout = Layout::new(&signature, data.len(), prot.len()).unwrap();
    let (calls, mut packet) = (Calls::default(), vec![0; layout.wire_len()]);
    let mut transform = Transform::new(layout, &calls);
    let _ = transform.send(0, &mut packet, false, data, prot).unwrap();
    let _ = transform.receive(0, &packet, data, prot).unwrap();
    calls.0.take()
}

#[test]
fn each_block_takes_one_call_in_each_direction() {
    let domain = Some(t10(512));
    for (mem, wire) in [(domain, domain), (domain, None), (None, domain)] {
        assert_eq!(crc_calls(between(mem, wire)), [512; 4]);
    }
}

#[test]
fn a_guard_that_is_copied_unchecked_is_not_computed() {
    let check = Masks {
        guard: 0,
        ..Masks::ALL
    };
    for format in Format::ALL {
        let tags_only = Some(Protection {
            check,
            ..type1(format, 512)
        });
        assert_eq!(crc_calls(between(tags_only, tags_only)), []);
    }
}

#[test]
fn a_guard_that_two_formats_share_is_computed_once() {
    for (mem, wire) in [
        (Format::Nvme32, Format::Crc32c),
        (Format::Crc64, Format::Nvme64),
    ] {
        let signature = between(Some(type1(mem, 512)), Some(type1(wire, 512)));
        assert_eq!(crc_calls(signature), [512; 4]);
    }
}
