// SPDX-License-Identifier: GPL-2.0

//! `Attrs`, and the way between it and `Signature`.

use crate::cases::for_all;
use crate::reference::{compared, Transfer};
use pi::{
    Attrs, BadBlock, BlockError, Caps, Dif, ErrorKind, Field, Format, GuardType, Layout, Masks,
    Protection, Signature,
};
use proptest::prelude::*;

/// Type 1 protection with a CRC guard.
pub(crate) fn dif(interval: u16) -> Dif {
    Dif {
        interval,
        app_tag: 0x1234,
        ref_tag: 100,
        ref_remap: true,
        apptag_check_mask: 0xffff,
        ..Dif::default()
    }
}

/// Attributes that check every field.
pub(crate) fn attrs(mem: Option<Dif>, wire: Option<Dif>) -> Attrs {
    Attrs {
        mem,
        wire,
        check_mask: Attrs::CHECK_GUARD | Attrs::CHECK_APP_TAG | Attrs::CHECK_REF_TAG,
    }
}

#[test]
fn each_setting_has_its_counterpart() {
    let wire = Dif {
        guard_type: GuardType::IpChecksum,
        guard_seed: 0xffff,
        ref_escape: true,
        apptag_check_mask: 0x0180,
        ..dif(520)
    };
    let attrs = Attrs {
        check_mask: 0xb9,
        ..attrs(None, Some(wire))
    };
    let expected = Protection {
        app_tag: 0x1234,
        ref_tag: 100,
        check: Masks {
            guard: 0xff00,
            storage_tag: 0,
            ref_tag: 0xff00_00ff,
            app_tag: 0x0180,
        },
        ref_remap: true,
        ref_escape: true,
        invert_seed: true,
        ..Protection::new(Format::T10Checksum, 520)
    };
    let signature = Signature::try_from(&attrs).unwrap();
    assert_eq!(
        signature,
        Signature {
            wire: Some(expected),
            ..Signature::default()
        }
    );
    assert_eq!(signature.to_t10(), Some(attrs));
}

#[test]
fn any_check_mask_comes_back() {
    for check_mask in 0..=u8::MAX {
        let escaping = Dif {
            app_escape: true,
            ..dif(4160)
        };
        let attrs = Attrs {
            check_mask,
            ..attrs(Some(dif(512)), Some(escaping))
        };
        let signature = Signature::try_from(&attrs).unwrap();
        let back = signature.to_t10().unwrap();
        assert_eq!(back.check_mask, check_mask);
        assert_eq!(Signature::try_from(&back), Ok(signature));
    }
}

#[test]
fn what_has_a_t10_form_does_the_same_in_it() {
    let converted = std::cell::Cell::new(0);
    for_all(any::<u16>(), |mut case, mask| {
        // Leave few other obstacles, or hardly any case would have such a form.
        for domain in [&mut case.signature.mem, &mut case.signature.wire]
            .into_iter()
            .flatten()
        {
            if mask % 4 != 0 {
                let app_tag = domain.check.app_tag;
                domain.check = Masks {
                    app_tag,
                    ..Masks::from_byte_mask(Format::T10Crc, 0, mask)
                };
                domain.storage_tag_bits = *domain.format.storage_tag_bits().start();
            }
        }
        let (signature, attrs) = (case.signature, case.signature.to_t10());
        prop_assert_eq!(attrs.is_some(), Caps::T10.admits(&signature).is_ok());
        let Some(attrs) = attrs else { return Ok(()) };
        converted.set(converted.get() + usize::from(attrs.mem.or(attrs.wire).is_some()));

        let back = Signature::try_from(&attrs).unwrap();
        let all_compared = |s: Signature| [s.mem, s.wire].map(|p| p.as_ref().map(compared));
        prop_assert_eq!(all_compared(back), all_compared(signature));
        let (mem, wire) = (case.input(signature.mem), case.input(signature.wire));
        let results = |s| {
            [Transfer::send(s, &mem), Transfer::receive(s, &wire)]
                .map(|t| (t.outcome(&(0..usize::MAX)), t.output))
        };
        prop_assert!(results(&back) == results(&signature));
        Ok(())
    });
    assert!(converted.get() > 20);
}

#[test]
fn an_error_is_cut_to_32_bits_and_has_no_storage_tag() {
    use ErrorKind::{AppTag, Guard, RefTag};

    for (field, kind) in Field::ALL.into_iter().zip([Guard, AppTag, RefTag, RefTag]) {
        let block = BadBlock {
            field,
            expected: 0x1_0000_0002,
            actual: 0x3_0000_0004,
            offset: 1 << 40,
        };
        let error = BlockError {
            kind,
            expected: 2,
            actual: 4,
            offset: 1 << 40,
        };
        assert_eq!(BlockError::from(block), error);
        assert_eq!(BlockError::from(BadBlock::from(error)), error);
    }
}

#[test]
fn a_retagged_layout_equals_a_new_one() {
    let usual = dif(512);
    let difs = [
        usual,
        Dif {
            ref_tag: 0,
            ..usual
        },
        Dif {
            ref_tag: u32::MAX,
            ..usual
        },
        Dif {
            guard_type: GuardType::IpChecksum,
            ..usual
        },
        Dif {
            interval: 4096,
            ..usual
        },
        Dif {
            guard_seed: 0xffff,
            ..usual
        },
        Dif {
            app_tag: 1,
            ..usual
        },
        Dif {
            ref_remap: false,
            ..usual
        },
        Dif {
            app_escape: true,
            ..usual
        },
        Dif {
            app_escape: true,
            ref_escape: true,
            ..usual
        },
        Dif {
            apptag_check_mask: 1,
            ..usual
        },
    ];
    let domains = || difs.map(Some).into_iter().chain([None]);
    let pairs = domains().flat_map(|mem| domains().map(move |wire| attrs(mem, wire)));
    let all: Vec<_> = (pairs.flat_map(|it| {
        [
            it,
            Attrs {
                check_mask: 0xc0,
                ..it
            },
        ]
    }))
    .collect();
    let lay_out = |attrs: &Attrs| {
        let mut layout = Layout::default();
        let prot_len = attrs
            .mem
            .map_or(0, |mem| 4096 / usize::from(mem.interval) * 8);
        layout.set_t10(attrs, 4096, prot_len).unwrap();
        layout
    };
    let mut retagged = 0;
    for (earlier, later) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
        let mut layout = lay_out(earlier);
        let has = layout.retag(earlier, later);
        assert_eq!(layout, lay_out(if has { later } else { earlier }));
        retagged += usize::from(has && earlier != later);
    }
    assert!(retagged > 0);
}
