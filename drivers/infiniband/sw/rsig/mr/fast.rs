// SPDX-License-Identifier: GPL-2.0

//! Fast-registration MRs, which move bytes unchanged.

use super::{SegmentList, Staged};
use crate::engine::Datapath;
use kernel::{prelude::*, sync::Arc};
use pi::{Memory, Outcome};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    dma::VirtualList,
    log,
    provider::Mapping,
};

#[pin_data]
pub(super) struct FastMr {
    #[pin]
    next: SpinLockIrq<Staged<SegmentList>>,
    allows_gaps: bool,
}

impl FastMr {
    pub(super) fn new(entries: u32, allows_gaps: bool) -> Result<(Arc<Self>, KBox<dyn Datapath>)> {
        let next = Staged::new(SegmentList::new(entries)?);
        let mr = pin_init!(Self {
            next <- new_spinlock_irq!(next),
            allows_gaps,
        });
        let mr = Arc::pin_init(mr, GFP_KERNEL)?;
        let live = Live {
            mr: mr.clone(),
            list: SegmentList::new(entries)?,
        };
        Ok((mr, KBox::new(live, GFP_KERNEL)?))
    }

    /// Stages the longest start of `list` that fits.
    ///
    /// Any gap would work here. An MR that does not allow them stops at one all the same, so that
    /// its consumer sees what it would on hardware.
    pub(super) fn map(&self, list: VirtualList<'_>, page_size: u32) -> Result<Mapping> {
        let aligned = |address: u64| address.checked_rem(page_size.into()) == Some(0);
        let mut next = self.next.lock();
        let staged = next.stage();
        staged.clear();

        let mut entries = 0;
        let mut previous_end = None;
        for segment in list.segments() {
            let start = segment.address();
            let gap =
                previous_end.is_some_and(|end| end != start && !(aligned(end) && aligned(start)));
            if (gap && !self.allows_gaps) || staged.push(segment).is_err() {
                break;
            }
            previous_end = Some(start.wrapping_add(segment.size().into()));
            entries += 1;
        }
        if entries == 0 {
            return Err(log::refuse_request(
                EINVAL,
                "the first entry is longer than max_mr_size",
            ));
        }
        Ok(Mapping {
            entries,
            length: staged.size(),
        })
    }
}

struct Live {
    mr: Arc<FastMr>,
    list: SegmentList,
}

impl Datapath for Live {
    fn activate(&mut self, _key: u32) -> Result<usize> {
        self.mr.next.lock().commit(&mut self.list);
        Ok(self.list.size() as usize)
    }

    fn invalidate(&mut self) {}

    fn send(&mut self, offset: usize, payload: &mut [u8], _replay: bool) -> Result<Outcome> {
        self.list.read(offset, payload).map_err(|_| EFAULT)?;
        Ok(Outcome::default())
    }

    fn receive(&mut self, offset: usize, payload: &[u8], _last: bool) -> Result<Outcome> {
        self.list.write(offset, payload).map_err(|_| EFAULT)?;
        Ok(Outcome::default())
    }
}
