// SPDX-License-Identifier: GPL-2.0

//! Keeps the disks, so that one that is forgotten does not outlive its driver's code.

use crate::{
    disk::{Added, Operations},
    ffi,
    limits::Config,
};
use kernel::{
    bindings,
    error::to_result,
    fmt,
    prelude::*,
    sync::{global_lock, Arc, Completion},
};

struct Entry {
    id: u64,
    /// The address of the module that has its driver's vtable.
    module: usize,
    /// The entry outlasts it, so that its module can wait until it is deleted.
    disk: Option<Added>,
    deleted: Arc<Completion>,
}

global_lock! {
    // With the last ID. It is never held while a disk is added or deleted.
    // SAFETY: `Registry::new` initialises it.
    unsafe(uninit) static DISKS: Mutex<(u64, KVec<Entry>)> = (0, KVec::new());
}

/// Deletes the first disk that is wanted, unless that has begun. Returns what tells of its end.
fn delete(is_wanted: impl Fn(&Entry) -> bool) -> Option<Arc<Completion>> {
    let mut disks = DISKS.lock();
    let entry = disks.1.iter_mut().find(|entry| is_wanted(entry))?;
    let (id, disk, deleted) = (entry.id, entry.disk.take(), entry.deleted.clone());
    drop(disks);
    if let Some(disk) = disk {
        drop(disk);
        DISKS.lock().1.retain(|entry| entry.id != id);
        deleted.complete_all();
    }
    Some(deleted)
}

/// A disk in `/dev`.
///
/// Dropping it is like unplugging it in good order: file systems are written back and shut down,
/// each request is waited for, and whoever still has the disk open gets errors. If it is forgotten,
/// that happens when its driver's module is unloaded. As with any callback in the `kernel` crate,
/// nothing then keeps the driver from starting something that outlives its module.
#[must_use = "dropping it removes the disk"]
pub struct Disk(u64);

impl Disk {
    /// Adds a disk. Its partitions are read meanwhile, so `driver` must be ready.
    ///
    /// Fails with `EINVAL` if `config` is invalid, or `name` is empty or longer than 31 bytes.
    pub fn add<T: Operations>(
        name: fmt::Arguments<'_>,
        config: &Config,
        driver: Arc<T>,
    ) -> Result<Self> {
        // Being generic, this is compiled into the same module as the vtable that it makes.
        let module = (&raw const bindings::__this_module).addr();
        Self::keep(Added::new(name, config, driver)?, module)
    }

    fn keep(disk: Added, module: usize) -> Result<Self> {
        let deleted = Arc::pin_init(Completion::new(), GFP_KERNEL)?;
        let mut disks = DISKS.lock();
        disks.1.reserve(1, GFP_KERNEL)?;
        disks.0 += 1;
        let id = disks.0;
        let entry = Entry {
            id,
            module,
            disk: Some(disk),
            deleted,
        };
        disks.1.push(entry, GFP_KERNEL)?;
        Ok(Self(id))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting could be for ourselves, if the driver owns its disk.
        delete(|entry| entry.id == self.0);
    }
}

/// The watch on modules.
pub(crate) struct Registry(());

impl Registry {
    /// # Safety
    ///
    /// Must be called once, before anything else in this crate.
    pub(crate) unsafe fn new() -> Result<Self> {
        // SAFETY: By the safety requirements.
        to_result(unsafe {
            DISKS.init();
            ffi::rust_blk_watch_modules(on_module_going)
        })?;
        Ok(Self(()))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        // SAFETY: `new` succeeded.
        unsafe { ffi::rust_blk_unwatch_modules() };
        // Statics are never dropped. The drivers have gone, and with them the disks.
        DISKS.lock().1 = KVec::new();
    }
}

extern "C" fn on_module_going(module: *const c_void) {
    while let Some(deleted) = delete(|entry| entry.module == module.addr()) {
        deleted.wait_for_completion();
    }
}
