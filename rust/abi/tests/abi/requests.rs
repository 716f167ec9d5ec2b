// SPDX-License-Identifier: GPL-2.0

//! Valid requests, in which no two fields have the same value.

use crate::header::{constant, Structure};
use abi::{ListLimits, SendLimits};
use verbs::{QpKind, Remote, Sge};

pub(crate) const ID: u64 = 0x0102_0304_0506_0708;
pub(crate) const KEY: u32 = 0x1112_1314;
pub(crate) const REMOTE: Remote = Remote {
    address: 0x2122_2324_2526_2728,
    rkey: 0x3132_3334,
};
pub(crate) const LIST: ListLimits = ListLimits {
    sges: 3,
    length: 1 << 31,
};
pub(crate) const MOST_INLINE: u32 = 20;

pub(crate) fn limits(kind: QpKind) -> SendLimits {
    SendLimits {
        kind,
        list: LIST,
        inline_bytes: MOST_INLINE,
    }
}

pub(crate) fn sges(lengths: &[u32]) -> Vec<Sge> {
    let sge = |(index, &length)| Sge {
        address: 0x4142_4344_4546_4700 + u64::from(index),
        length,
        key: 0x5152_5300 + index,
    };
    (0u32..).zip(lengths).map(sge).collect()
}

pub(crate) fn with_sges(request: Structure, lengths: &[u32]) -> Structure {
    let request = request.with("num_sge", lengths.len() as u64);
    sges(lengths).iter().fold(request, |request, sge| {
        let entry = Structure::zeroed("sge")
            .with("addr", sge.address)
            .with("length", sge.length.into())
            .with("lkey", sge.key.into());
        request.then(&entry.bytes)
    })
}

pub(crate) fn with_inline(request: Structure, data: &[u8]) -> Structure {
    let padding = vec![0xee; data.len().next_multiple_of(8) - data.len()];
    (request.with("inline_len", data.len() as u64))
        .then(data)
        .then(&padding)
}

pub(crate) fn receive(lengths: &[u32]) -> Structure {
    with_sges(Structure::zeroed("recv").with("wr_id", ID), lengths)
}

/// Has nothing but its opcode, which is `RSIG_IB_WR_<name>`.
pub(crate) fn bare(name: &str) -> Structure {
    Structure::zeroed("send")
        .with("wr_id", ID)
        .with("opcode", constant(&format!("WR_{name}")))
}

/// Aims the member `part` of its union at [`REMOTE`].
pub(crate) fn aimed(name: &str, part: &str) -> Structure {
    bare(name)
        .with(&format!("{part}.remote_addr"), REMOTE.address)
        .with(&format!("{part}.rkey"), REMOTE.rkey.into())
}

pub(crate) fn flush(placement: u64, selectivity: u64) -> Structure {
    aimed("FLUSH", "flush")
        .with("flush.placement", placement)
        .with("flush.selectivity", selectivity)
}

pub(crate) fn no_domain() -> Structure {
    Structure::zeroed("domain").with("type", constant("DOMAIN_NONE"))
}

pub(crate) fn domain() -> Structure {
    Structure::zeroed("domain")
        .with("type", constant("DOMAIN_T10DIF"))
        .with("guard", constant("GUARD_CRC16"))
}

pub(crate) fn configure(lengths: &[u32], data: u64, [mem, wire]: [Structure; 2]) -> Structure {
    let request = bare("CONFIGURE_KEY")
        .with("configure.key", KEY.into())
        .with("configure.num_data", data);
    (with_sges(request, lengths).then(&mem.bytes)).then(&wire.bytes)
}

/// Its format is `RSIG_IB_FORMAT_<name>`.
pub(crate) fn domain_ex(name: &str) -> Structure {
    Structure::zeroed("domain_ex").with("format", constant(&format!("FORMAT_{name}")))
}

pub(crate) fn signature(mem: Structure, wire: Structure) -> Structure {
    let mut signature = Structure::zeroed("signature");
    for (field, domain) in [("mem", mem), ("wire", wire)] {
        let place = signature.place(field);
        signature.bytes[place].copy_from_slice(&domain.bytes);
    }
    signature
}

pub(crate) fn configure_ex(signature: Structure) -> Structure {
    let request = bare("CONFIGURE_KEY_EX")
        .with("configure.key", KEY.into())
        .with("configure.num_data", 1);
    with_sges(request, &[512, 16]).then(&signature.bytes)
}

/// Returns one that an RC QP takes.
pub(crate) fn valid(name: &str) -> Structure {
    match name {
        "ATOMIC_CMP_AND_SWP" | "ATOMIC_FETCH_AND_ADD" => with_sges(bare(name), &[8]),
        "FLUSH" => flush(1, 0),
        "CONFIGURE_KEY" => configure(&[512, 8], 1, [domain(), domain()]),
        "CONFIGURE_KEY_EX" => configure_ex(signature(domain_ex("NVME_64"), domain_ex("CRC32"))),
        _ => bare(name),
    }
}
