// SPDX-License-Identifier: GPL-2.0

//! A program's posts. The core has copied the requests, and the `abi` crate checks that copy.

use super::{
    arguments::Arguments,
    object::{AhObject, DeviceObject, Qp, QpObject, SrqObject},
    traits::{Doorbell, Provider, QueuePair},
};
use crate::{
    bindings::{
        self, RSIG_IB_ATTR_POST_AHS, RSIG_IB_ATTR_POST_FLAGS, RSIG_IB_ATTR_POST_HANDLE,
        RSIG_IB_ATTR_POST_QUEUED, RSIG_IB_ATTR_POST_REQUESTS, RSIG_IB_POST_WHOLE,
    },
    log,
    memory::{Post, Staging},
    queue::{Destination, Detail, Request, SendQueue, Ticket, WorkQueue},
};
use abi::{ListLimits, Receive, Send, SendLimits, Sges};
use kernel::prelude::*;
use verbs::{Atomic, QpKind, QpState};

fn refuse(cause: &str) -> Error {
    log::refuse(EINVAL, cause)
}

const WRONG_STATE: &str = "the QP's state allows no such post";

fn require_room(has_room: bool) -> Result {
    match has_room {
        true => Ok(()),
        false => Err(log::refuse(ENOMEM, "the work queue is full")),
    }
}

/// Calls `post` with the handle and the requests of a post, and a count of those that it queues.
///
/// # Safety
///
/// `attrs` must be those of a posting method that is running, whose handle is a `T`.
unsafe fn method<T>(
    attrs: *mut bindings::uverbs_attr_bundle,
    post: impl FnOnce(Arguments<'_>, *mut T, &[u8], &mut u32) -> Result,
) -> c_int {
    let mut queued = 0;
    // SAFETY: By the safety requirements, and the definitions of those methods.
    unsafe {
        let arguments = Arguments::new(attrs);
        let requests = arguments
            .bytes(RSIG_IB_ATTR_POST_REQUESTS)
            .unwrap_or_default();
        let handle = arguments.object(RSIG_IB_ATTR_POST_HANDLE);
        let Err(error) = handle.and_then(|handle| post(arguments, handle, requests, &mut queued))
        else {
            return 0;
        };
        // The post's own error says more than a failure of this.
        let _ = arguments.output(RSIG_IB_ATTR_POST_QUEUED, &queued);
        error.to_errno()
    }
}

/// # Safety
///
/// `queue` must be that of a program, which is posting `requests` to it.
unsafe fn queue_receives<P: Provider>(
    queue: &mut WorkQueue<()>,
    max_sges: u32,
    mut requests: &[u8],
    queued: &mut u32,
) -> Result {
    let limits = ListLimits {
        sges: max_sges,
        length: P::LIMITS.max_message,
    };
    while !requests.is_empty() {
        let (Receive { id, sges }, rest) = Receive::decode(requests, limits).map_err(refuse)?;
        require_room(queue.has_room(1))?;
        // SAFETY: By the safety requirements. The keys of its PD lead only to pinned pages, and its
        // CQ takes the identifier for a number.
        unsafe { queue.post(Ticket::new(id), sges.iter(), limits.length, |(), _| Ok(())) }?;
        (requests, *queued) = (rest, *queued + 1);
    }
    Ok(())
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn post_recv<P: Provider>(
    attrs: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the safety requirements. The handle is a QP of the program's.
    unsafe {
        method(attrs, |_, raw: *mut bindings::ib_qp, requests, queued| {
            if !(*raw).srq.is_null() {
                return Err(refuse("the QP takes its receives from an SRQ"));
            }
            let qp = QpObject::<P>::get(raw);
            let mut queue = qp.posting.recv.lock();
            let state = qp.posting.state();
            if state == QpState::Reset {
                return Err(refuse(WRONG_STATE));
            }
            let result =
                queue_receives::<P>(&mut queue, qp.posting.caps.recv_sges, requests, queued);
            queue.publish();
            drop(queue);
            if state == QpState::Error {
                qp.value.doorbell().ring();
            }
            result
        })
    }
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn post_srq_recv<P: Provider>(
    attrs: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the safety requirements. The handle is an SRQ of the program's.
    unsafe {
        method(attrs, |_, raw, requests, queued| {
            let (_, srq) = SrqObject::get(raw);
            srq.posting(|queue| queue_receives::<P>(queue, srq.max_sges(), requests, queued))
        })
    }
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn post_send<P: Provider>(
    attrs: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition.
    unsafe {
        method(attrs, |arguments, raw, requests, queued| {
            let flags: u32 = arguments.value(RSIG_IB_ATTR_POST_FLAGS).unwrap_or(0);
            if flags & !RSIG_IB_POST_WHOLE != 0 {
                return Err(refuse("a post flag is unknown"));
            }
            // INVARIANT: As above.
            let sends = Sends::<P> {
                arguments,
                raw,
                qp: QpObject::<P>::get(raw),
            };
            sends.post(requests, flags != 0, queued)
        })
    }
}

/// A request that nothing but the queue's state and room can refuse.
struct Prepared<'a, A> {
    id: u64,
    request: Request,
    sges: Sges<'a>,
    inline: &'a [u8],
    staging: Option<Staging<A>>,
}

/// # Invariants
///
/// `arguments` are those of a program's post to the send queue of `raw`, which is on a `P` device,
/// and whose value is `qp`.
struct Sends<'a, P: Provider> {
    arguments: Arguments<'a>,
    raw: *mut bindings::ib_qp,
    qp: &'a Qp<P>,
}

impl<P: Provider> Sends<'_, P> {
    /// Handovers sleep, so all requests are prepared before the queue is locked.
    fn post(&self, mut requests: &[u8], whole: bool, queued: &mut u32) -> Result {
        let caps = &self.qp.posting.caps;
        let limits = SendLimits {
            kind: caps.kind,
            list: ListLimits {
                sges: caps.send_sges,
                length: P::LIMITS.max_message,
            },
            inline_bytes: caps.inline_bytes,
        };
        let mut prepared = KVVec::with_capacity(requests.len() / Send::SIZE, GFP_KERNEL)?;
        let mut prepare_all = || -> Result {
            while !requests.is_empty() {
                let (send, rest) = Send::decode(requests, &limits).map_err(refuse)?;
                (prepared.push_within_capacity(self.prepare(send)?)).map_err(|_| EINVAL)?;
                requests = rest;
            }
            Ok(())
        };
        let refusal = prepare_all();
        if whole {
            refusal?;
        }

        let mut queue = self.qp.posting.send.lock();
        let result = self.queue_all(&mut queue, &prepared, whole, queued);
        queue.publish();
        drop(queue);
        let accepted = prepared.iter_mut().take(*queued as usize);
        accepted
            .filter_map(|send| send.staging.take())
            .for_each(Staging::queued);
        if *queued > 0 {
            self.qp.value.doorbell().ring();
        }
        result.and(refusal)
    }

    fn queue_all(
        &self,
        queue: &mut SendQueue,
        prepared: &[Prepared<'_, P::Attachment>],
        whole: bool,
        queued: &mut u32,
    ) -> Result {
        let state = self.qp.posting.state();
        if !state.is_sending() && state != QpState::Error {
            return Err(refuse(WRONG_STATE));
        }
        if whole {
            require_room(queue.has_room(prepared.len().try_into()?))?;
        }
        for send in prepared {
            require_room(queue.has_room(1))?;
            let fill = |request: &mut Request, inline: &mut [u8]| {
                *request = send.request;
                if !send.inline.is_empty() {
                    let room = inline.get_mut(..send.inline.len()).ok_or(EINVAL)?;
                    room.copy_from_slice(send.inline);
                }
                Ok(())
            };
            // SAFETY: By the type invariant. The keys of a program's PD lead only to pinned pages,
            // and its CQ takes the identifier for a number.
            unsafe {
                let (ticket, most) = (Ticket::new(send.id), P::LIMITS.max_message);
                queue.post(ticket, send.sges.iter(), most, fill)
            }?;
            *queued += 1;
        }
        Ok(())
    }

    fn prepare<'b>(&self, send: Send<'b>) -> Result<Prepared<'b, P::Attachment>> {
        let (mut unlisted, mut staging) = (send.inline.len() as u32, None);
        let detail = match send.detail {
            abi::Detail::None => Detail::None,
            abi::Detail::Datagram(address) => Detail::Datagram(self.destination(address)?),
            abi::Detail::Bind(bind) => Detail::Bind(bind),
            abi::Detail::Atomic(atomic) => {
                if let Atomic::Write(bytes) = atomic {
                    unlisted = bytes.len() as u32;
                }
                Detail::Atomic(atomic)
            }
            abi::Detail::Flush(length) => {
                unlisted = length;
                Detail::None
            }
            abi::Detail::Configure(configure) => Detail::Handover {
                grant: staging.insert(self.stage(&configure)?).grant,
                extra_slots: 0,
            },
        };
        let request = Request {
            work: send.work,
            detail,
            unlisted,
            fence: send.fence || staging.as_ref().is_some_and(|staging| staging.fence),
            signaled: send.signaled || self.qp.posting.caps.signal_all,
            solicited: send.solicited,
        };
        Ok(Prepared {
            id: send.id,
            request,
            sges: send.sges,
            inline: send.inline,
            staging,
        })
    }

    fn destination(&self, address: abi::Address) -> Result<Destination> {
        // SAFETY: By the type invariant and the method's definition. A handle of the same context
        // is on the same device.
        let ah = unsafe {
            let ah = (self.arguments)
                .object_at::<bindings::ib_ah>(RSIG_IB_ATTR_POST_AHS, address.handle);
            let ah = ah.filter(|&ah| (*ah).pd == (*self.raw).pd);
            AhObject::get(ah.ok_or_else(|| refuse("ah is not of the QP's PD"))?)
        };
        Ok(Destination {
            address: ah.address,
            qpn: address.qpn,
            qkey: address.qkey,
        })
    }

    #[inline(never)]
    fn stage(&self, configure: &abi::Configure<'_>) -> Result<Staging<P::Attachment>> {
        let posting = &self.qp.posting;
        if posting.caps.kind != QpKind::Rc {
            return Err(refuse("a signature key needs an RC QP"));
        }
        let post = Post {
            qpn: self.qp.value.number(),
            state: posting.state(),
            max_size: P::LIMITS.max_mr_size,
        };
        // SAFETY: By the type invariant.
        let keys = unsafe { &DeviceObject::<P>::get((*self.raw).device).keys };
        Staging::new(keys, posting.pd, configure, post)
    }
}
