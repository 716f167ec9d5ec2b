// SPDX-License-Identifier: GPL-2.0

//! Vector copies that compute nothing.

use crate::harness::{noise, units};
use pi::vector::{Span, Unit};

const MARGIN: usize = 300;

fn unit() -> Unit<'static> {
    let mut units = units().into_iter().flatten();
    units.next().expect("this CPU can run no vector path")
}

#[test]
fn any_length_and_alignment_is_copied_and_nothing_else() {
    let mut source = noise(1, 4500);
    for len in (256..=1100).chain([4095, 4096, 4097]) {
        for (from, to) in [(0, 0), (12, 0), (1, 31), (64, 28)] {
            let bytes = source[from..][..len].to_vec();
            let expected = [vec![0xee; to], bytes.clone(), vec![0xee; MARGIN]].concat();

            let mut room = vec![0xee; expected.len()];
            let span = Span::from(&mut source[from..]);
            assert!(unit().read(&mut room[to..][..len], &span).is_some());
            assert_eq!(room, expected);

            room.fill(0xee);
            let span = Span::from(&mut room[to..]);
            assert!(unit().write(&span, &source[from..][..len]).is_some());
            assert_eq!(room, expected);
        }
    }
}

#[test]
fn a_short_copy_or_a_short_span_is_refused() {
    for (len, available) in [(0, 0), (0, 512), (255, 512), (256, 255), (512, 511)] {
        let (mut memory, mut payload) = (vec![1; available], vec![2; len]);
        let span = Span::from(&mut memory[..]);
        assert!(unit().read(&mut payload, &span).is_none());
        assert!(unit().write(&span, &payload).is_none());
        assert_eq!((memory, payload), (vec![1; available], vec![2; len]));
    }
}

#[test]
fn a_read_only_span_is_only_read() {
    let (mut memory, mut payload) = (noise(2, 512), [0; 512]);
    // SAFETY: The bytes outlive the span.
    let span = unsafe { Span::from_raw(memory.as_mut_ptr(), memory.len(), false) };
    assert!(unit().write(&span, &payload).is_none());
    assert!(unit().read(&mut payload, &span).is_some());
    assert!(memory == noise(2, 512) && payload[..] == memory);
}
