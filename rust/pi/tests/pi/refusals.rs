// SPDX-License-Identifier: GPL-2.0

//! What makes a layout, and what does not.

use crate::t10_form::{attrs, dif};
use pi::{
    Dif,
    Domain::{Mem, Wire},
    Layout, Refusal,
};

fn layout(attrs: &pi::Attrs, data: usize, prot: usize) -> Result<Layout, Refusal> {
    Layout::new(&attrs.try_into()?, data, prot)
}

fn wire_len(
    mem: Option<u16>,
    wire: Option<u16>,
    data: usize,
    prot: usize,
) -> Result<usize, Refusal> {
    layout(&attrs(mem.map(dif), wire.map(dif)), data, prot).map(|layout| layout.wire_len())
}

#[test]
fn wire_lengths() {
    assert_eq!(wire_len(None, None, 77, 0), Ok(77));
    assert_eq!(wire_len(None, Some(512), 1024, 0), Ok(1040));
    assert_eq!(wire_len(Some(512), None, 1024, 16), Ok(1024));
    assert_eq!(wire_len(Some(512), None, 1040, 0), Ok(1024));
    assert_eq!(wire_len(Some(4160), Some(4160), 4160, 8), Ok(4168));
    assert_eq!(wire_len(Some(512), Some(4096), 4096, 64), Ok(4104));
    assert_eq!(wire_len(Some(4160), Some(520), 4168, 0), Ok(4224));
}

#[test]
fn intervals() {
    for interval in 0..=u16::MAX {
        let refusal = |domain| match interval {
            0 => Some(Refusal::ZeroInterval(domain)),
            512 | 520 | 4096 | 4160 => None,
            _ => Some(Refusal::UnsupportedInterval(domain)),
        };
        let len = interval.into();
        assert_eq!(wire_len(Some(interval), None, len, 8).err(), refusal(Mem));
        assert_eq!(wire_len(None, Some(interval), len, 0).err(), refusal(Wire));
    }
}

#[test]
fn seeds() {
    for guard_seed in 0..=u16::MAX {
        let dif = Some(Dif {
            guard_seed,
            ..dif(512)
        });
        let refusal = |domain| match guard_seed {
            0 | 0xffff => None,
            _ => Some(Refusal::UnsupportedSeed(domain)),
        };
        assert_eq!(layout(&attrs(dif, None), 512, 8).err(), refusal(Mem));
        assert_eq!(layout(&attrs(None, dif), 512, 0).err(), refusal(Wire));
    }
}

#[test]
fn list_lengths() {
    let huge = usize::MAX - 511;
    for (mem, wire, data, prot, refusal) in [
        (None, None, 0, 0, Refusal::NoData),
        (Some(512), Some(512), 0, 8, Refusal::NoData),
        (Some(512), None, 520, 8, Refusal::PartialBlock(Mem)),
        (Some(512), None, 512, 0, Refusal::PartialBlock(Mem)),
        (None, Some(512), 520, 0, Refusal::PartialBlock(Wire)),
        (Some(512), Some(4096), 512, 8, Refusal::PartialBlock(Wire)),
        (Some(512), None, 1024, 8, Refusal::ProtectionLength),
        (Some(512), None, 1024, 17, Refusal::ProtectionLength),
        (Some(512), None, 1024, 24, Refusal::ProtectionLength),
        (None, Some(512), 512, 8, Refusal::UnusedProtection),
        (None, None, 512, 8, Refusal::UnusedProtection),
        (None, Some(512), huge, 0, Refusal::TooLong),
        (Some(512), None, huge, huge / 64, Refusal::TooLong),
    ] {
        assert_eq!(wire_len(mem, wire, data, prot), Err(refusal));
    }
}

#[test]
fn each_refusal_names_its_field_and_its_class() {
    use Refusal::*;

    let explain = |refusal: Refusal| (refusal.to_string(), refusal.is_unsupported());
    for (domain, name) in [(Mem, "mem"), (Wire, "wire")] {
        for (refusal, message, unsupported) in [
            (UnknownSigType(domain), "@.sig_type is unknown", false),
            (
                UnknownGuardType(domain),
                "@.sig.dif.bg_type is unknown",
                false,
            ),
            (ZeroInterval(domain), "@.sig.dif.pi_interval is zero", false),
            (
                UnsupportedInterval(domain),
                "@.sig.dif.pi_interval is not 512, 520, 4096 or 4160",
                true,
            ),
            (
                UnsupportedSeed(domain),
                "@.sig.dif.bg is not 0 or 0xffff",
                true,
            ),
            (
                PartialBlock(domain),
                "data list is not a whole number of @ blocks",
                false,
            ),
        ] {
            assert_eq!(explain(refusal), (message.replace('@', name), unsupported));
        }
    }
    for (refusal, message) in [
        (NoData, "data list is empty"),
        (TooLong, "data list is too long"),
        (
            ProtectionLength,
            "protection list does not hold one tuple per block",
        ),
        (
            UnusedProtection,
            "protection list is given, but mem has no signature",
        ),
    ] {
        assert_eq!(explain(refusal), (message.into(), false));
    }
}
