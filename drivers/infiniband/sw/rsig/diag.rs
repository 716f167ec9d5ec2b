// SPDX-License-Identifier: GPL-2.0

//! What a device tells its administrator, and the errors that it injects for them.

mod counters;
mod inject;
mod misuse;

pub(crate) use counters::{Counter, Counters};
pub(crate) use inject::{Damage, Injector, Side, WireShape};
pub(crate) use misuse::Misuse;

use kernel::{prelude::*, sync::Arc};
use misuse::Logged;
use rdma::{name::SharedName, owner::Owner};

pub(crate) struct Diagnostics {
    pub(crate) name: SharedName,
    pub(crate) counters: Counters,
    pub(crate) injector: Arc<Injector>,
    logged: Logged,
}

impl Diagnostics {
    pub(crate) fn new(name: &CStr) -> Result<Arc<Self>> {
        let this = Self {
            name: SharedName::new(name),
            counters: Counters::new()?,
            injector: Injector::new()?,
            logged: Logged::new(),
        };
        Ok(Arc::new(this, GFP_KERNEL)?)
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.counters.add(counter, 1);
    }

    /// Counts a module's misuse, and logs it if it is the first of its kind. Those rules are not
    /// for programs. Callable in any context.
    #[cold]
    pub(crate) fn report(&self, owner: Owner, misuse: Misuse) {
        if owner == Owner::User {
            return;
        }
        self.count(Counter::Misuses);
        self.logged.log_once(&self.name.get(), misuse);
    }
}
