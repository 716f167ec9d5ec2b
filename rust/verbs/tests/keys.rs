// SPDX-License-Identifier: GPL-2.0

//! Rights and keys.

use verbs::{same_mr, with_tag, Access};

#[test]
fn a_registration_takes_only_rights_that_make_sense() {
    let accepted = |flags| Access::from_raw(flags).check_for_signature_mr().is_ok();
    for flags in 0..256 {
        assert_eq!(accepted(flags), [0, 1, 3, 4, 5, 7].contains(&flags));
        assert_eq!(accepted(flags | (1 << 20)), accepted(flags));
    }
}

#[test]
fn a_tag_changes_the_key_but_not_its_mr() {
    assert_eq!(with_tag(0x1234_5678, 0xffff_ff9a), 0x1234_569a);
    assert!(same_mr(0x1234_5678, 0x1234_569a) && !same_mr(0x1234_5678, 0x1234_5778));
}
