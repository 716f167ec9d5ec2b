// SPDX-License-Identifier: GPL-2.0

//! What a UMR makes of an mkey.

use super::{
    bsf::Stream,
    memory::{Bus, Extent, InnerKey, Range},
    reader::{require, Reader},
    Cause,
};
use crate::{
    format::{
        bsf::BSF_OCTOWORDS,
        wqe::{KeyContext, Klm, Repeat, Stride, UmrControl},
        Segment, OCTOWORD,
    },
    Objects,
};
use core::ops::DerefMut;
use pi::{Layout, TUPLE_SIZE};

/// A signature mkey that is not free.
pub(super) struct SignatureKey {
    pub(super) key: u32,
    pub(super) access: u8,
    pub(super) next_error_is_odd: bool,
    pub(super) data: Range,
    /// Empty if memory has no tuples, or has them in `data`.
    pub(super) tuples: Range,
    pub(super) stream: Stream,
}

impl SignatureKey {
    pub(super) fn layout(&self) -> Result<Layout, Cause> {
        self.stream.layout(self.data.length, self.tuples.length)
    }
}

pub(super) struct Umr<'a> {
    pub(super) control: UmrControl,
    context: KeyContext,
    rest: Reader<'a>,
}

impl<'a> Umr<'a> {
    pub(super) fn parse(mut wqe: Reader<'a>) -> Result<Self, Cause> {
        let control: UmrControl = wqe.next()?;
        let known_flags = UmrControl::INLINE | UmrControl::FAIL_UNLESS_FREE;
        require(control.flags & !known_flags == 0, Cause::Unsupported)?;
        Ok(Self {
            control,
            context: wqe.next()?,
            rest: wqe,
        })
    }

    pub(super) fn check_invalidation(self) -> Result<(), Cause> {
        require(self.context.status == KeyContext::FREE, Cause::Unsupported)?;
        self.rest.finish()
    }

    pub(super) fn load_list(
        mut self,
        inner: &mut InnerKey<impl DerefMut<Target = [Extent]>>,
        objects: &Objects,
        bus: &impl Bus,
    ) -> Result<(), Cause> {
        let length = self.check_registration(false)?;
        let tag = self.context.qp_and_tag as u8;
        require(tag == objects.inner_key as u8, Cause::Unsupported)?;
        let (access, list_len) = (self.context.access, self.list_len());
        if self.control.flags & UmrControl::INLINE != 0 {
            let mut list = self.rest.part(list_len)?;
            self.rest.finish()?;
            return inner.load(length, access, objects, || {
                list.next().map_err(|_| Cause::List)
            });
        }

        let pointer: Klm = self.rest.next()?;
        self.rest.finish()?;
        require(pointer.key == objects.dma_key, Cause::UnknownObject)?;
        require(pointer.length as usize == list_len, Cause::Size)?;
        let mut offsets = (0..u64::from(pointer.length)).step_by(OCTOWORD);
        inner.load(length, access, objects, || {
            let address = offsets
                .next()
                .and_then(|at| pointer.address.checked_add(at));
            let mut entry = [0; OCTOWORD];
            bus.read(address.ok_or(Cause::List)?, &mut entry)
                .map_err(|_| Cause::List)?;
            Ok(Klm::from_bytes(&entry))
        })
    }

    pub(super) fn signature_key(
        mut self,
        inner: &InnerKey<impl DerefMut<Target = [Extent]>>,
        objects: &Objects,
    ) -> Result<SignatureKey, Cause> {
        let length = self.check_registration(true)?;
        let inline = self.control.flags & UmrControl::INLINE != 0;
        require(inline, Cause::Unsupported)?;
        let list = self.rest.part(self.list_len())?;
        let stream = Stream::parse(self.rest, objects)?;

        let first: Klm = { list }.next()?;
        let (data, tuples) = if first.key == Repeat::MARKER {
            let (data, tuples) = unweave(list, &stream)?;
            (data, inner.resolve(tuples, objects)?)
        } else {
            (first, Range::default())
        };
        // A driver may count bytes that the list skips, so the mkey can be the longer.
        let listed = data.length.checked_add(tuples.length);
        require(listed.is_some_and(|listed| listed <= length), Cause::List)?;
        let key = SignatureKey {
            key: (objects.signature_key & !0xff) | (self.context.qp_and_tag & 0xff),
            access: self.context.access,
            next_error_is_odd: self.context.flags_and_pd & KeyContext::ERROR_PARITY != 0,
            data: inner.resolve(data, objects)?,
            tuples,
            stream,
        };
        key.layout()?;
        Ok(key)
    }

    fn list_len(&self) -> usize {
        usize::from(self.control.list_octowords).saturating_mul(OCTOWORD)
    }

    /// Checks that the mkey will be zero-based, unbound and made of KLMs, and returns its length.
    fn check_registration(&self, has_bsf: bool) -> Result<u32, Cause> {
        let context = &self.context;
        let optional = KeyContext::PD | KeyContext::REMOTE_INVALIDATION | KeyContext::ERROR_PARITY;
        let (flags, bsf_octowords) = match has_bsf {
            true => (KeyContext::HAS_BSF, BSF_OCTOWORDS),
            false => (0, 0),
        };
        let supported = context.status == 0
            && context.start == 0
            && context.access & KeyContext::LIST_KIND == KeyContext::KLM_LIST
            && context.qp_and_tag & KeyContext::ANY_QP == KeyContext::ANY_QP
            && context.flags_and_pd & !optional == flags;
        require(supported, Cause::Unsupported)?;
        require(self.control.bsf_octowords == bsf_octowords, Cause::Size)?;
        u32::try_from(context.length).map_err(|_| Cause::List)
    }
}

/// Returns the data and the tuples of a list that alternates between them.
fn unweave(mut list: Reader<'_>, stream: &Stream) -> Result<(Klm, Klm), Cause> {
    let repeat: Repeat = list.next()?;
    require(repeat.strides == 2, Cause::Unsupported)?;
    let (data, tuples): (Stride, Stride) = (list.next()?, list.next()?);
    let cycle_length = u32::from(data.length).saturating_add(tuples.length.into());
    let is_one_block = Some(data.length) == stream.memory_interval()
        && usize::from(tuples.length) == TUPLE_SIZE
        && repeat.cycle_length == cycle_length;
    require(is_one_block, Cause::Inconsistent)?;

    let whole = |stride: Stride| {
        require(stride.step == stride.length, Cause::Unsupported)?;
        let length = repeat.cycles.checked_mul(stride.length.into());
        Ok(Klm {
            length: length.ok_or(Cause::List)?,
            key: stride.key,
            address: stride.address,
        })
    };
    Ok((whole(data)?, whole(tuples)?))
}
