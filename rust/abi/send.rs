// SPDX-License-Identifier: GPL-2.0

//! Requests for a send queue.

use crate::{
    domain,
    fields::{require, Fields, Refusal},
    list::{ListLimits, Sges},
    signature::signature,
};
use verbs::{Access, Atomic, Bind, Flush, Immediate, Notice, QpKind, Remote, Work};

/// `enum rsig_ib_opcode`.
#[expect(missing_docs)]
pub mod opcode {
    pub const RDMA_WRITE: u8 = 0;
    pub const RDMA_WRITE_WITH_IMM: u8 = 1;
    pub const SEND: u8 = 2;
    pub const SEND_WITH_IMM: u8 = 3;
    pub const RDMA_READ: u8 = 4;
    pub const ATOMIC_CMP_AND_SWP: u8 = 5;
    pub const ATOMIC_FETCH_AND_ADD: u8 = 6;
    pub const LOCAL_INV: u8 = 7;
    pub const BIND_MW: u8 = 8;
    pub const SEND_WITH_INV: u8 = 9;
    pub const FLUSH: u8 = 14;
    pub const ATOMIC_WRITE: u8 = 15;
    pub const CONFIGURE_KEY: u8 = 128;
    pub const CONFIGURE_KEY_EX: u8 = 129;
}

const FENCE: u8 = 1;
const SIGNALED: u8 = 2;
const SOLICITED: u8 = 4;

const FLUSH_GLOBAL: u8 = 1;
const FLUSH_PERSISTENT: u8 = 2;

/// What a send queue takes.
#[derive(Clone, Copy, Debug)]
pub struct SendLimits {
    /// The kind of its QP.
    pub kind: QpKind,
    /// For the buffer of a request.
    pub list: ListLimits,
    /// The most bytes of inline data.
    pub inline_bytes: u32,
}

/// Where a datagram goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Which of the post's address handles it uses. That is not yet checked.
    pub handle: u32,
    /// The peer's QP number, in 24 bits.
    pub qpn: u32,
    /// The key that the peer's QP expects.
    pub qkey: u32,
}

/// The two domains of a handover, as its opcode has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formats {
    /// Those of `CONFIGURE_KEY`.
    T10(pi::Attrs),
    /// Those of `CONFIGURE_KEY_EX`.
    Any(pi::Signature),
}

/// A signature handover. The sizes of its lists are for its key to check.
#[derive(Clone, Copy, Debug)]
pub struct Configure<'a> {
    /// Its key.
    pub key: u32,
    /// Its rights.
    pub access: Access,
    /// Its two domains.
    pub formats: Formats,
    /// The data list and the protection list.
    pub lists: [Sges<'a>; 2],
}

/// What [`Work`] does not say of a request.
#[derive(Clone, Copy, Debug)]
pub enum Detail<'a> {
    /// Nothing.
    None,
    /// Each request of a datagram QP has this.
    Datagram(Address),
    /// The operands of [`Work::Atomic`].
    Atomic(Atomic),
    /// The length of [`Work::Flush`].
    Flush(u32),
    /// One kind of [`Work::Register`].
    Bind(Bind),
    /// The other kind.
    Configure(Configure<'a>),
}

/// A `struct rsig_ib_send` that is within the limits of its queue.
#[derive(Clone, Copy, Debug)]
pub struct Send<'a> {
    /// Its `wr_id`.
    pub id: u64,
    /// Its operation.
    pub work: Work,
    /// The rest of that.
    pub detail: Detail<'a>,
    /// Its buffer. Only a SEND, a WRITE, a READ and an atomic with a result have one.
    pub sges: Sges<'a>,
    /// The payload of a SEND or WRITE that has no buffer.
    pub inline: &'a [u8],
    /// It waits for earlier READs and atomics.
    pub fence: bool,
    /// It asks for a completion.
    pub signaled: bool,
    /// It asks for an event at the peer.
    pub solicited: bool,
}

impl<'a> Send<'a> {
    /// The fewest bytes that one takes.
    pub const SIZE: usize = 48;

    /// Returns the request at the start of `bytes`, and what follows it.
    #[inline]
    pub fn decode(bytes: &'a [u8], limits: &SendLimits) -> Result<(Self, &'a [u8]), Refusal> {
        let mut fields = Fields(bytes);
        let (id, opcode, flags) = (fields.u64()?, fields.u8()?, fields.u8()?);
        let (mut sge_count, inline_len) = (fields.u16()?, usize::from(fields.u16()?));
        fields.reserved::<2>()?;
        require(
            flags & !(FENCE | SIGNALED | SOLICITED) == 0,
            "a send flag is unknown",
        )?;
        let (work, detail) = match opcode {
            opcode::ATOMIC_CMP_AND_SWP | opcode::ATOMIC_FETCH_AND_ADD | opcode::ATOMIC_WRITE => {
                atomic(opcode, &mut fields)
            }
            opcode::FLUSH => flush(&mut fields),
            opcode::BIND_MW => bind(&mut fields),
            opcode::CONFIGURE_KEY | opcode::CONFIGURE_KEY_EX => {
                configure(opcode, &mut fields, core::mem::take(&mut sge_count))
            }
            _ => message(opcode, limits.kind, &mut fields),
        }?;
        let send = Self {
            id,
            work,
            detail,
            sges: Sges::take(&mut fields, sge_count.into())?,
            inline: fields.bytes(inline_len)?,
            fence: flags & FENCE != 0,
            signaled: flags & SIGNALED != 0,
            solicited: flags & SOLICITED != 0,
        };
        fields.bytes(inline_len.wrapping_neg() & 7)?;
        send.check(limits)?;
        Ok((send, fields.0))
    }

    #[inline]
    fn check(&self, limits: &SendLimits) -> Result<(), Refusal> {
        require(
            limits.kind.allows(self.work),
            "opcode does not suit the QP's type",
        )?;
        let (length, has_sges) = (self.sges.check(limits.list)?, self.sges.iter().len() > 0);
        if !self.inline.is_empty() {
            let has_payload = matches!(self.work, Work::Send(_) | Work::Write(..));
            require(has_payload && !has_sges, "inline data is out of place")?;
            return require(
                self.inline.len() <= limits.inline_bytes as usize,
                "inline_len is above max_inline_data",
            );
        }
        match (self.work, self.detail) {
            (Work::Send(_) | Work::Write(..) | Work::Read(_), _) => Ok(()),
            (_, Detail::Atomic(Atomic::CompareSwap { .. } | Atomic::FetchAdd(_))) => {
                require(length == 8, "an atomic's buffer is not 8 bytes")
            }
            _ => require(!has_sges, "opcode takes no SGEs"),
        }
    }
}

type Operation<'a> = Result<(Work, Detail<'a>), Refusal>;

#[inline]
fn remote(fields: &mut Fields<'_>) -> Result<Remote, Refusal> {
    Ok(Remote {
        address: fields.u64()?,
        rkey: fields.u32()?,
    })
}

#[inline]
fn message<'a>(opcode: u8, kind: QpKind, fields: &mut Fields<'a>) -> Operation<'a> {
    let (remote, extra) = (remote(fields)?, fields.array()?);
    let (immediate, key) = (Immediate(extra), u32::from_ne_bytes(extra));
    let address = Address {
        handle: fields.u32()?,
        qpn: fields.u32()?,
        qkey: fields.u32()?,
    };
    fields.reserved::<4>()?;
    let work = match opcode {
        opcode::SEND => Work::Send(None),
        opcode::SEND_WITH_IMM => Work::Send(Some(Notice::Immediate(immediate))),
        opcode::SEND_WITH_INV => Work::Send(Some(Notice::Invalidate(key))),
        opcode::RDMA_WRITE => Work::Write(remote, None),
        opcode::RDMA_WRITE_WITH_IMM => Work::Write(remote, Some(immediate)),
        opcode::RDMA_READ => Work::Read(remote),
        opcode::LOCAL_INV => Work::Invalidate(key),
        _ => return Err("opcode is unknown"),
    };
    if kind.is_connected() {
        return Ok((work, Detail::None));
    }
    require(address.qpn < 1 << 24, "remote_qpn is out of range")?;
    Ok((work, Detail::Datagram(address)))
}

fn atomic<'a>(opcode: u8, fields: &mut Fields<'a>) -> Operation<'a> {
    let remote = remote(fields)?;
    fields.reserved::<4>()?;
    let (compare, swap) = (fields.u64()?, fields.u64()?);
    let atomic = match opcode {
        opcode::ATOMIC_CMP_AND_SWP => Atomic::CompareSwap { compare, swap },
        opcode::ATOMIC_FETCH_AND_ADD => Atomic::FetchAdd(compare),
        _ => Atomic::Write(compare.to_ne_bytes()),
    };
    Ok((Work::Atomic(remote), Detail::Atomic(atomic)))
}

fn flush<'a>(fields: &mut Fields<'a>) -> Operation<'a> {
    let (remote, length) = (remote(fields)?, fields.u32()?);
    let (placement, selectivity) = (fields.u8()?, fields.u8()?);
    fields.reserved::<14>()?;
    require(
        (1..=FLUSH_GLOBAL | FLUSH_PERSISTENT).contains(&placement) && selectivity <= 1,
        "a flush's placement or selectivity is unknown",
    )?;
    let flush = Flush {
        global: placement & FLUSH_GLOBAL != 0,
        persistent: placement & FLUSH_PERSISTENT != 0,
        whole_mr: selectivity == 1,
    };
    Ok((Work::Flush(remote, flush), Detail::Flush(length)))
}

fn bind<'a>(fields: &mut Fields<'a>) -> Operation<'a> {
    let (address, length, key) = (fields.u64()?, fields.u64()?, fields.u32()?);
    let bind = Bind {
        mr_key: fields.u32()?,
        address,
        length,
        access: Access::from_raw(fields.u32()? as i32),
    };
    fields.reserved::<4>()?;
    Ok((Work::Register(key), Detail::Bind(bind)))
}

fn configure<'a>(opcode: u8, fields: &mut Fields<'a>, sge_count: u16) -> Operation<'a> {
    let (key, access) = (fields.u32()?, Access::from_raw(fields.u32()? as i32));
    let (data_count, check_mask) = (fields.u16()?, fields.u8()?);
    fields.reserved::<21>()?;
    access.check_for_signature_mr()?;
    let prot_count = sge_count.checked_sub(data_count);
    let prot_count = prot_count.ok_or("num_data is above num_sge")?;
    let configure = Configure {
        key,
        access,
        lists: [
            Sges::take(fields, data_count.into())?,
            Sges::take(fields, prot_count.into())?,
        ],
        formats: match (opcode, check_mask) {
            (opcode::CONFIGURE_KEY, _) => Formats::T10(pi::Attrs {
                mem: domain::take(fields)?,
                wire: domain::take(fields)?,
                check_mask,
            }),
            (_, 0) => Formats::Any(signature(&fields.array()?)?),
            _ => return Err("check_mask is not 0, but the domains have their own"),
        },
    };
    Ok((Work::Register(key), Detail::Configure(configure)))
}
