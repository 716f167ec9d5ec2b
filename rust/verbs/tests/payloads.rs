// SPDX-License-Identifier: GPL-2.0

//! Payloads that are cut anywhere.

use verbs::{Data, Room};

const BYTES: [u8; 9] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

#[test]
fn any_range_of_data_has_its_own_bytes() {
    let parts = [&BYTES[..4], &BYTES[4..5], &BYTES[5..]];
    for (start, len) in (0..9).flat_map(|start| (1..12).map(move |len| (start, len))) {
        let mut data = Data::new(&parts);
        data.advance(start / 2);
        data.advance(start - start / 2);
        let (front, expected) = (data.front(len), &BYTES[start..9.min(start + len)]);
        assert_eq!(front.len(), expected.len());
        assert_eq!(Vec::from_iter(front.parts()).concat(), expected);

        let mut seen = Vec::<u8>::new();
        let each = front.try_each(|offset, part| (offset == seen.len()).then(|| seen.extend(part)));
        assert_eq!((each, &seen[..]), (Some(()), expected));
    }
}

#[test]
fn any_range_of_a_room_reaches_only_its_own_bytes() {
    for (start, len) in (0..9).flat_map(|start| (1..12).map(move |len| (start, len))) {
        let mut bytes = [0xee; 9];
        let mut parts = Vec::from_iter(bytes.chunks_mut(4));
        let mut room = Room::new(&mut parts);
        room.advance(start);
        let each = room.front(len).try_each(|number, offset, part| {
            part.copy_from_slice(&BYTES[start + offset..][..part.len()]);
            (number == (start + offset) / 4).then_some(())
        });
        assert_eq!(each, Some(()));
        let is_filled = |at: usize| (start..start + len).contains(&at);
        assert_eq!(
            bytes,
            BYTES.map(|at| if is_filled(at.into()) { at } else { 0xee })
        );
    }
}

#[test]
fn nothing_is_left_beyond_the_end() {
    let parts = [&BYTES[..4], &BYTES[4..]];
    for len in [9, 10, usize::MAX] {
        let mut data = Data::new(&parts);
        data.advance(len);
        assert!(data.is_empty() && data.parts().next().is_none());
    }
}
