// SPDX-License-Identifier: GPL-2.0

//! Keep Alive commands, by which each end notices that the other has gone silent.

use crate::controller::Controller;
use kernel::{
    impl_has_hr_timer,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, ArcBorrow,
    },
    time::{
        hrtimer::{
            ArcHrTimerHandle, HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerPointer,
            HrTimerRestart, RelativeSoftMode,
        },
        Delta, Monotonic,
    },
};

/// How many commands are due within the time after which either end gives up.
const TICKS: u32 = 2;

#[pin_data]
pub(crate) struct KeepAlive {
    #[pin]
    timer: HrTimer<Self>,
    period: Delta,
    /// The ticks since the command that has no answer yet.
    late: Atomic<u32>,
    controller: Arc<Controller>,
}

/// Dropping it stops the timer, and waits for a tick that is running.
pub(crate) type Running = ArcHrTimerHandle<KeepAlive>;

pub(crate) fn start(controller: Arc<Controller>) -> Result<Running> {
    let period = Delta::from_millis(controller.options().keep_alive.as_millis() / i64::from(TICKS));
    let keep_alive = pin_init!(KeepAlive {
        timer <- HrTimer::new(),
        period,
        late: Atomic::new(0),
        controller,
    });
    Ok(Arc::pin_init(keep_alive, GFP_KERNEL)?.start(period))
}

impl KeepAlive {
    fn tick(&self) -> Result {
        match self.controller.admin_queue().keep_alive() {
            Ok(()) => self.late.store(0, Relaxed),
            Err(error) if error != EBUSY => return Err(error),
            Err(_) if self.late.fetch_add(1, Relaxed) + 1 < TICKS => {}
            Err(_) => {
                pr_err!("the target does not answer Keep Alive\n");
                return Err(ETIMEDOUT);
            }
        }
        Ok(())
    }
}

impl HrTimerCallback for KeepAlive {
    type Pointer<'a> = Arc<Self>;

    fn run(
        this: ArcBorrow<'_, Self>,
        mut timer: HrTimerCallbackContext<'_, Self>,
    ) -> HrTimerRestart {
        if let Err(cause) = this.tick() {
            this.controller.fail(cause);
            return HrTimerRestart::NoRestart;
        }
        timer.forward_now(this.period);
        HrTimerRestart::Restart
    }
}

impl_has_hr_timer! {
    impl HasHrTimer<Self> for KeepAlive {
        mode: RelativeSoftMode<Monotonic>, field: self.timer
    }
}
