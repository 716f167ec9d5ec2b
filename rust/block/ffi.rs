// SPDX-License-Identifier: GPL-2.0

//! The declarations of `glue.c`.

use kernel::{
    bindings::{
        blk_mq_tag_set, block_device_operations, gendisk, queue_limits, request, scatterlist,
    },
    prelude::*,
};

// Some of the kernel's structures have members without a size.
#[allow(improper_ctypes)]
extern "C" {
    pub(crate) static rust_blk_fops: block_device_operations;

    pub(crate) fn rust_blk_watch_modules(on_going: extern "C" fn(*const c_void)) -> c_int;
    pub(crate) fn rust_blk_unwatch_modules();
    pub(crate) fn rust_blk_alloc_disk(
        set: *mut blk_mq_tag_set,
        limits: &mut queue_limits,
        data: *mut c_void,
    ) -> *mut gendisk;
    pub(crate) fn rust_blk_set_write_cache(limits: &mut queue_limits);
    pub(crate) fn rust_blk_set_profile(limits: &mut queue_limits, has_ref_tags: bool);
    pub(crate) fn rust_blk_map_data(rq: *mut request, list: *mut scatterlist, room: usize)
        -> c_int;
    pub(crate) fn rust_blk_map_tuples(
        rq: *mut request,
        list: *mut scatterlist,
        room: usize,
    ) -> c_int;
    pub(crate) fn rust_blk_checks(
        rq: *mut request,
        guard: &mut bool,
        ref_tag: &mut bool,
        app_tag: &mut c_int,
    ) -> bool;
}
