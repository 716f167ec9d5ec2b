// SPDX-License-Identifier: GPL-2.0

//! The model against `pi`.

use crate::{
    bench::{Bench, Hash},
    cases::Case,
};
use mlx5::driver::SignatureError;
use pi::{BlockError, ErrorKind, Layout, Transform};

/// Moves a whole registration through the model and through `pi`, and returns the first bad block.
pub(crate) fn compare(bench: &mut Bench, case: &Case, sending: bool) -> Option<ErrorKind> {
    let key = case.handover.key;
    bench.register(case).unwrap();
    let (mut data, mut prot) = (bench.host.gather(&case.data), bench.host.gather(&case.prot));
    let signature = (&case.handover.attrs).try_into().unwrap();
    let layout = Layout::new(&signature, data.len(), prot.len()).unwrap();
    assert_eq!(bench.device.registration(), Some((key, layout.wire_len())));

    let before = bench.host.memory.borrow().clone();
    let mut reference = Transform::new(layout, Hash);
    let (mut offset, mut first_error) = (0, None);
    while offset < layout.wire_len() {
        let len = bench.random.pick(&[5, 256, 1024, 4096]);
        let mut payload = bench.random.bytes(len.min(layout.wire_len() - offset));
        let (transfer, expected) = if sending {
            let mut wanted = payload.clone();
            let expected = reference.send(offset, &mut wanted, false, &mut *data, &mut *prot);
            let transfer = bench.device.send(offset, &mut payload, false, &bench.host);
            assert_eq!(payload, wanted, "{case:?}");
            (transfer, expected)
        } else {
            let expected = reference.receive(offset, &payload, &mut *data, &mut *prot);
            (
                bench.device.receive(offset, &payload, &bench.host),
                expected,
            )
        };
        let (transfer, expected) = (transfer.unwrap(), expected.unwrap());
        assert_eq!(transfer.outcome, expected, "{case:?}");
        let is_first = first_error.is_none() && expected.first_error.is_some();
        assert_eq!(transfer.cqe.is_some(), is_first);
        transfer.cqe.map(|cqe| bench.driver.complete(&cqe));
        first_error = first_error.or(expected.first_error.map(BlockError::from));
        offset += payload.len();
    }

    // The gaps between the buffers must be as they were.
    let after = bench.host.memory.replace(before);
    bench.host.scatter(&case.data, &data);
    bench.host.scatter(&case.prot, &prot);
    assert!(after == *bench.host.memory.borrow(), "{case:?}");

    bench.invalidate(key);
    let expected = first_error.map(|block| SignatureError { block, key });
    assert_eq!(bench.driver.has_error(), expected.is_some());
    assert_eq!(bench.driver.check(key), expected, "{case:?}");
    assert_eq!(bench.driver.check(key), None);
    first_error.map(|block| block.kind)
}
