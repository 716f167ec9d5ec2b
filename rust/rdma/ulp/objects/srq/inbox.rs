// SPDX-License-Identifier: GPL-2.0

//! Where an SRQ's handlers leave their news. They can neither allocate nor free, so the room for
//! each item is made beforehand.

use crate::{completion::Outcome, event::Event};
use kernel::{
    list::{
        impl_list_arc_safe, impl_list_item, AtomicTracker, List, ListArc, ListLinks, TryNewListArc,
    },
    prelude::*,
    sync::{Arc, ArcBorrow, SetOnce},
    time::Delta,
};
use rdma::compat::{new_spinlock_irq, SpinLockIrq};
use rdma_bindings as bindings;

/// How long the core waits for a last-WQE event, too.
const LAST_WQE_TIMEOUT: Delta = Delta::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum News {
    /// The item's receive has completed on the QP with this tag.
    Completed(u64, Outcome),
    Low,
    Ended(u64),
}

/// The room for one piece of news, which is told at most once until it is taken.
#[pin_data]
#[repr(C)]
pub(super) struct Item {
    // First, so that its address is the item's. Only receives use it.
    cqe: bindings::ib_cqe,
    pub(super) news: SetOnce<News>,
    #[pin]
    links: ListLinks,
    #[pin]
    tracker: AtomicTracker,
}

impl_list_arc_safe! {
    impl ListArcSafe<0> for Item { tracked_by tracker: AtomicTracker; }
}

impl_list_item! {
    impl ListItem<0> for Item { using ListLinks { self.links }; }
}

impl Item {
    pub(super) fn new() -> Result<Arc<Self>> {
        let item = pin_init!(Self {
            cqe: bindings::ib_cqe {
                done: Some(complete),
            },
            news: SetOnce::new(),
            links <- ListLinks::new(),
            tracker <- AtomicTracker::new(),
        });
        Arc::pin_init(item, GFP_KERNEL)
    }

    /// Returns what sets it apart from all other items.
    pub(super) fn id(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }
}

#[pin_data]
pub(super) struct Inbox {
    /// Signalled once per item, and closed when the SRQ is destroyed.
    #[pin]
    pub(super) arrived: Event,
    #[pin]
    items: SpinLockIrq<List<Item>>,
    /// For each time that the limit is reached.
    low: Arc<Item>,
}

impl Inbox {
    pub(super) fn new() -> Result<Arc<Self>> {
        let low = Item::new()?;
        let inbox = pin_init!(Self {
            arrived <- Event::new(),
            items <- new_spinlock_irq!(List::new()),
            low,
        });
        Arc::pin_init(inbox, GFP_KERNEL)
    }

    /// Queues `item`, unless it is queued already. Callable in any context.
    fn tell(&self, item: ArcBorrow<'_, Item>, news: News) {
        item.news.populate(news);
        if let Some(item) = ListArc::try_from_arc_borrow(item) {
            self.items.lock().push_back(item);
            self.arrived.signal();
        }
    }

    pub(super) fn take(&self) -> Option<Arc<Item>> {
        self.items.lock().pop_front().map(ListArc::into_arc)
    }
}

/// One QP's tie to its SRQ, and its `qp_context`.
#[pin_data]
pub(crate) struct Member {
    inbox: Arc<Inbox>,
    tag: u64,
    ended: Arc<Item>,
    #[pin]
    last_wqe: Event,
}

impl Member {
    /// Makes it the context and the event handler of the QP that `attr` describes.
    pub(super) fn new(
        inbox: &Arc<Inbox>,
        tag: u64,
        attr: &mut bindings::ib_qp_init_attr,
    ) -> Result<Arc<Self>> {
        let ended = Item::new()?;
        let member = pin_init!(Self {
            inbox: inbox.clone(),
            tag,
            ended,
            last_wqe <- Event::new(),
        });
        let member = Arc::pin_init(member, GFP_KERNEL)?;
        attr.qp_context = Arc::as_ptr(&member).cast_mut().cast();
        attr.event_handler = Some(on_qp_event);
        Ok(member)
    }

    /// Some devices report the last WQE again and again.
    fn end(&self) {
        let news = News::Ended(self.tag);
        if self.ended.news.populate(news) {
            self.inbox.tell(self.ended.as_arc_borrow(), news);
        }
    }

    /// Waits until every request of the QP has had its completion.
    ///
    /// `ib_drain_qp` would poll the CQ beside its softirq, which can reorder the messages of other
    /// connections. So this sends a request of its own through the CQ, after the last receive.
    ///
    /// # Safety
    ///
    /// `qp` must be this member's QP, with one CQ for both queues and room for a drain.
    pub(crate) unsafe fn drain(&self, qp: *mut bindings::ib_qp) {
        // SAFETY: By the safety requirements. This one is for the move to the error state.
        unsafe { bindings::ib_drain_sq(qp) };
        if !self.last_wqe.wait_unkillable(LAST_WQE_TIMEOUT) {
            pr_warn!("the device has not reported a QP's last WQE\n");
            self.end();
        }
        // SAFETY: By the safety requirements.
        unsafe { bindings::ib_drain_sq(qp) };
    }
}

/// # Safety
///
/// Only for the completion of a receive whose `wr_cqe` is a live `Arc<Item>`, on a member's QP.
unsafe extern "C" fn complete(_cq: *mut bindings::ib_cq, wc: *mut bindings::ib_wc) {
    // SAFETY: By the safety requirements. The QP is drained before it or its member goes.
    let (wc, item, member) = unsafe {
        let item = (*wc).__bindgen_anon_1.wr_cqe.cast::<Item>();
        let member = (*(*wc).qp).qp_context.cast::<Member>();
        (&*wc, ArcBorrow::from_raw(item), &*member)
    };
    let news = News::Completed(member.tag, Outcome::new(wc));
    member.inbox.tell(item, news);
}

/// # Safety
///
/// Only as the event handler of a QP whose context is a live [`Member`].
unsafe extern "C" fn on_qp_event(event: *mut bindings::ib_event, context: *mut c_void) {
    // SAFETY: By the safety requirements.
    let (event, member) = unsafe { ((*event).event, &*context.cast::<Member>()) };
    if event == bindings::IB_EVENT_QP_LAST_WQE_REACHED {
        member.end();
        member.last_wqe.close();
    }
}

/// # Safety
///
/// Only as the event handler of an SRQ whose context is a live [`Inbox`].
pub(super) unsafe extern "C" fn on_srq_event(event: *mut bindings::ib_event, context: *mut c_void) {
    // SAFETY: By the safety requirements.
    let (event, inbox) = unsafe { ((*event).event, &*context.cast::<Inbox>()) };
    if event == bindings::IB_EVENT_SRQ_LIMIT_REACHED {
        inbox.tell(inbox.low.as_arc_borrow(), News::Low);
    }
}
