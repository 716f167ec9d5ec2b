// SPDX-License-Identifier: GPL-2.0

//! Bounds, faults, and packets that do not continue where the last one ended.

use crate::{
    harness::{between, noise, t10, torn, Region, TableCrc},
    reference::Image,
};
use pi::{AccessError, Fault, Layout, Memory, Outcome, Transform};

/// Four 512-byte blocks, protected in memory and on the wire, and their wire stream.
fn pass_through() -> (Region, Vec<u8>) {
    let domain = Some(t10(512));
    let image = Image::protect(domain, &noise(7, 2048));
    (
        Region::flat(&between(domain, domain), &image),
        image.stream(),
    )
}

fn traffic(region: &Region) -> usize {
    let lists = [&region.data, &region.prot].into_iter();
    lists.map(|list| list.bytes_read + list.bytes_written).sum()
}

#[test]
fn an_access_out_of_range_touches_nothing() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.receive(&stream, 0..100), Outcome::default());
    let before = traffic(&region);

    for (offset, len) in [(0, 2081), (2080, 1), (2081, 0), (usize::MAX, 2)] {
        let mut bytes = vec![0xee; len];
        let refused = Err(AccessError::OutOfRange);
        assert_eq!(region.try_send(offset, &mut bytes, false), refused);
        assert_eq!(region.try_receive(offset, &bytes), refused);
        assert_eq!(bytes, vec![0xee; len]);
    }
    assert_eq!(traffic(&region), before);
    assert_eq!(region.receive(&stream, 100..520).first_error, None);
}

#[test]
fn an_empty_access_is_not_a_jump() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.receive(&stream, 0..100), Outcome::default());
    for offset in [0, 700, 2080] {
        assert_eq!(region.try_receive(offset, &[]), Ok(Outcome::default()));
        assert_eq!(region.send(offset..offset, false).1, Outcome::default());
    }
    assert_eq!(region.data.bytes_read, 0);
    assert_eq!(region.receive(&stream, 100..520).first_error, None);
}

#[test]
fn a_call_that_faults_can_be_repeated() {
    for data_faults in [false, true] {
        let (mut region, stream) = pass_through();
        assert_eq!(
            region.receive(&stream, 0..100),
            region.send(0..100, false).1
        );

        (region.data.faulty, region.prot.faulty) = (data_faults, !data_faults);
        let fault = Err(AccessError::Fault);
        assert_eq!(region.try_send(100, &mut [0; 1000], false), fault);
        assert_eq!(region.try_receive(100, &stream[100..]), fault);

        (region.data.faulty, region.prot.faulty) = (false, false);
        let clean = Outcome {
            checked: 4,
            ..Outcome::default()
        };
        assert_eq!(region.receive(&stream, 100..2080), clean);
        assert_eq!(region.send(100..2080, false), (stream[100..].into(), clean));
    }
}

#[test]
fn a_stripped_block_is_checked_with_its_last_data_byte() {
    let mut image = Image::protect(Some(t10(512)), &noise(7, 512));
    image.payload[0] ^= 1;
    let mut region = Region::flat(&between(Some(t10(512)), None), &image);
    assert_eq!(region.send(0..511, false).1, Outcome::default());
    assert_eq!(region.send(511..512, false).1.guard_errors, 1);
    assert_eq!(region.send(511..512, true).1, Outcome::default());
}

#[test]
fn a_jump_reads_again_only_the_start_of_its_block() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.send(1340..1350, true).0, stream[1340..1350]);
    assert_eq!(traffic(&region), 310);
}

#[test]
fn sending_and_receiving_keep_separate_cursors() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.receive(&stream, 0..515), Outcome::default());
    assert_eq!(region.send(600..1200, false).0, stream[600..1200]);
    assert_eq!(region.receive(&stream, 515..1040).first_error, None);
    assert_eq!(region.transform.incomplete_block(), None);
}

#[test]
fn a_block_is_incomplete_until_its_last_tuple_byte() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.transform.incomplete_block(), None);
    for (packet, incomplete) in [
        (0..521, Some(torn(520))),
        (521..1032, Some(torn(520))),
        (1032..1039, Some(torn(520))),
        (1039..1040, None),
    ] {
        assert_eq!(region.receive(&stream, packet).first_error, None);
        assert_eq!(region.transform.incomplete_block(), incomplete);
    }
}

#[test]
fn a_jump_reports_each_block_that_it_tears() {
    for (first, second, errors, first_error) in [
        // Away from a block: to a boundary, to its own start, into itself, into another.
        (520..600, 1560..2080, 1, Some(torn(520))),
        (520..600, 520..1040, 1, Some(torn(520))),
        (520..600, 601..1040, 1, Some(torn(520))),
        (520..600, 1600..2080, 2, Some(torn(520))),
        // Away from a block that was reported when it was entered.
        (530..600, 1560..2080, 0, None),
        // A duplicate of the end of a tuple.
        (0..520, 519..520, 1, Some(torn(0))),
    ] {
        let (mut region, stream) = pass_through();
        let entered_inside = first.start % 520 != 0;
        let outcome = region.receive(&stream, first);
        assert_eq!(outcome.guard_errors, u64::from(entered_inside));
        let outcome = region.receive(&stream, second);
        assert_eq!(
            (outcome.guard_errors, outcome.first_error),
            (errors, first_error)
        );
    }
}

#[test]
fn a_torn_block_fails_its_next_check_even_if_its_data_is_right() {
    let (mut region, stream) = pass_through();
    assert_eq!(region.receive(&stream, 600..2080).guard_errors, 1);
    let (_, outcome) = region.send(region.all(), false);
    assert_eq!(outcome.guard_errors, 1);
    assert_eq!(outcome.first_error.unwrap().offset, 520);
}

#[test]
fn the_end_of_the_longest_layout_is_reachable() {
    struct Zeros;

    impl Memory for Zeros {
        fn read(&mut self, _: usize, dst: &mut [u8]) -> Result<(), Fault> {
            dst.fill(0);
            Ok(())
        }

        fn write(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
            Err(Fault)
        }
    }

    let blocks = usize::MAX / 520;
    let layout = Layout::new(&between(None, Some(t10(512))), blocks * 512, 0).unwrap();
    let mut tuple = [0; 8];
    let mut transform = Transform::new(layout, TableCrc);
    let sent = transform.send(blocks * 520 - 8, &mut tuple, false, &mut Zeros, &mut Zeros);
    assert_eq!(sent.unwrap().generated, 1);
    assert_eq!(tuple[4..], ((blocks + 99) as u32).to_be_bytes());
}

#[test]
fn a_slice_is_memory_with_bounds() {
    let memory = &mut [1u8, 2, 3, 4][..];
    let mut bytes = [0; 3];
    assert_eq!(memory.write(2, &[8, 9]), Ok(()));
    assert_eq!(memory.read(1, &mut bytes), Ok(()));
    assert_eq!(bytes, [2, 8, 9]);
    assert_eq!(memory.read(2, &mut bytes), Err(Fault));
    assert_eq!(memory.write(usize::MAX, &bytes), Err(Fault));
}
