// SPDX-License-Identifier: GPL-2.0

//! The offsets, sizes and constants of `rsig-abi.h`, from a program that gcc builds.

use std::{collections::BTreeMap, fs, ops::Range, path::Path, process::Command, sync::LazyLock};

const HEADER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../include/uapi/rdma/rsig-abi.h"
);

/// Each line has a structure, less its prefix, and some of its fields.
const FIELDS: &str = "
    sge addr length lkey
    recv wr_id num_sge reserved
    domain type guard flags block_size guard_seed ref_tag app_tag app_tag_check_mask reserved
    domain_ex format storage_tag_bits flags block_size meta_size app_tag app_tag_mask reserved
    domain_ex storage_tag ref_tag guard_mask storage_tag_mask ref_tag_mask
    signature mem wire flags copy_mask reserved
    send wr_id opcode flags num_sge inline_len reserved
    send message.remote_addr message.rkey message.imm_data message.invalidate_rkey
    send message.ah_index message.remote_qpn message.remote_qkey message.reserved
    send atomic.remote_addr atomic.rkey atomic.reserved atomic.compare_add atomic.swap
    send flush.remote_addr flush.rkey flush.length flush.placement flush.selectivity flush.reserved
    send bind.addr bind.length bind.rkey bind.mr_lkey bind.access bind.reserved
    send configure.key configure.access configure.num_data configure.check_mask configure.reserved";

fn source() -> String {
    let mut prints = String::new();
    let mut print = |name: &str, value: String| {
        prints += &format!("printf(\"{name} %zu\\n\", (size_t){value});\n");
    };
    for line in FIELDS.trim().lines() {
        let (name, fields) = line.trim().split_once(' ').unwrap();
        let c_type = format!("struct rsig_ib_{name}");
        print(name, format!("sizeof({c_type})"));
        for field in fields.split(' ') {
            let path = format!("{name}.{field}");
            print(&format!("&{path}"), format!("offsetof({c_type}, {field})"));
            print(&path, format!("sizeof((({c_type} *)0)->{field})"));
        }
    }
    let header = fs::read_to_string(HEADER).unwrap();
    for word in header.split(|c: char| c != '_' && !c.is_alphanumeric()) {
        if let Some(name) = word.strip_prefix("RSIG_IB_") {
            print(name, word.into());
        }
    }
    let includes = format!("#include <stddef.h>\n#include <stdio.h>\n#include \"{HEADER}\"");
    format!("{includes}\nint main(void)\n{{\n{prints}}}\n")
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

static NUMBERS: LazyLock<BTreeMap<String, usize>> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("abi-header");
    let file = program.with_extension("c");
    fs::write(&file, source()).unwrap();
    output_of(Command::new("gcc").arg("-o").args([&program, &file]));
    let numbers = output_of(&mut Command::new(program));
    let pairs = numbers.lines().map(|line| line.split_once(' ').unwrap());
    pairs
        .map(|(name, value)| (name.into(), value.parse().unwrap()))
        .collect()
});

fn number(name: &str) -> usize {
    *(NUMBERS.get(name)).unwrap_or_else(|| panic!("{name} is unknown"))
}

/// Returns `RSIG_IB_<name>`.
pub(crate) fn constant(name: &str) -> u64 {
    number(name) as u64
}

/// Returns the rest of the names of the constants with `prefix`.
pub(crate) fn names(prefix: &'static str) -> impl Iterator<Item = &'static str> {
    NUMBERS
        .keys()
        .filter_map(move |name| name.strip_prefix(prefix))
}

/// A `struct rsig_ib_<name>`.
#[derive(Clone)]
pub(crate) struct Structure {
    name: &'static str,
    pub(crate) bytes: Vec<u8>,
}

impl Structure {
    pub(crate) fn zeroed(name: &'static str) -> Self {
        let bytes = vec![0; number(name)];
        Self { name, bytes }
    }

    pub(crate) fn place(&self, field: &str) -> Range<usize> {
        let path = format!("{}.{field}", self.name);
        let start = number(&format!("&{path}"));
        start..start + number(&path)
    }

    pub(crate) fn with(mut self, field: &str, value: u64) -> Self {
        let place = self.place(field);
        let bytes = match place.len() {
            1 => u8::try_from(value).unwrap().to_ne_bytes().to_vec(),
            2 => u16::try_from(value).unwrap().to_ne_bytes().to_vec(),
            4 => u32::try_from(value).unwrap().to_ne_bytes().to_vec(),
            _ => value.to_ne_bytes().to_vec(),
        };
        self.bytes[place].copy_from_slice(&bytes);
        self
    }

    /// Appends what follows it in a request.
    pub(crate) fn then(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }
}
