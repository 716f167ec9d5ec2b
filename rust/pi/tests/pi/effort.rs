// SPDX-License-Identifier: GPL-2.0

//! How much CRC work a transfer does, which no result shows.

use crate::{
    harness::{attrs, dif},
    reference,
};
use pi::{Attrs, Crcs, Layout, Transform};
use std::cell::RefCell;

/// Records the length of each call.
impl Crcs for &Calls {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        self.0.borrow_mut().push(bytes.len());
        reference::crc16(crc, bytes)
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        reference::crc32(crc, bytes)
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        reference::crc32c(crc, bytes)
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        reference::crc64(crc, bytes)
    }
}

#[derive(Default)]
struct Calls(RefCell<Vec<usize>>);

/// The CRC calls of sending two blocks in one packet, and then of receiving them.
fn crc_calls(attrs: Attrs) -> Vec<usize> {
    let (mut data, mut prot) = (vec![0; 1024], vec![0; attrs.mem.map_or(0, |_| 16)]);
    let (data, prot) = (data.as_mut_slice(), prot.as_mut_slice());
    let layout = Layout::new(&(&attrs).try_into().unwrap(), data.len(), prot.len()).unwrap();
    let (calls, mut packet) = (Calls::default(), vec![0; layout.wire_len()]);
    let mut transform = Transform::new(layout, &calls);
    let _ = transform.send(0, &mut packet, false, data, prot).unwrap();
    let _ = transform.receive(0, &packet, data, prot).unwrap();
    calls.0.take()
}

#[test]
fn each_block_takes_one_call_in_each_direction() {
    let dif = Some(dif(512));
    for (mem, wire) in [(dif, dif), (dif, None), (None, dif)] {
        assert_eq!(crc_calls(attrs(mem, wire)), [512; 4]);
    }
}

#[test]
fn a_guard_that_is_copied_unchecked_is_not_computed() {
    let dif = Some(dif(512));
    let tags_only = Attrs {
        check_mask: Attrs::CHECK_APP_TAG | Attrs::CHECK_REF_TAG,
        ..attrs(dif, dif)
    };
    assert_eq!(crc_calls(tags_only), []);
}
