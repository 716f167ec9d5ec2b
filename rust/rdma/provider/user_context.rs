// SPDX-License-Identifier: GPL-2.0

//! What lets programs open a device.

use super::{
    arguments::{no_driver_data, respond},
    object::DeviceObject,
    traits::Provider,
    user_counter, user_mr, user_pipeline, user_post,
};
use crate::bindings;
use kernel::{error::from_result, prelude::*};

/// Gives a new device the methods of `rsig-abi.h`.
pub(super) fn offer<P: Provider>(device: &mut bindings::ib_device) {
    let methods: &'static _ = &const {
        bindings::shim_user_methods {
            post_send: Some(user_post::post_send::<P>),
            post_recv: Some(user_post::post_recv::<P>),
            post_srq_recv: Some(user_post::post_srq_recv::<P>),
            enable_pipelining: Some(user_pipeline::enable::<P>),
            cancel_sends: Some(user_pipeline::cancel::<P>),
            check_key: Some(user_mr::check_key::<P>),
            create_counter: Some(user_counter::create::<P>),
            destroy_counter: Some(user_counter::destroy::<P>),
            bind_counter: Some(user_counter::set_bound::<P, true>),
            unbind_counter: Some(user_counter::set_bound::<P, false>),
            read_counter: Some(user_counter::read::<P>),
            arm_counter: Some(user_counter::arm::<P>),
        }
    };
    // SAFETY: The table is static and complete, and the module has no device of another provider.
    device.driver_def = unsafe { bindings::shim_user_definitions(methods) };
    // The core's commands to post and poll stay off: they are for the kernel's own requests.
    device.uverbs_cmd_mask |= 1 << bindings::IB_USER_VERBS_CMD_REQ_NOTIFY_CQ;

    let ops = &mut device.ops;
    ops.uverbs_abi_ver = bindings::RSIG_IB_ABI_VERSION;
    ops.size_ib_ucontext = size_of::<bindings::ib_ucontext>();
    ops.alloc_ucontext = Some(alloc_ucontext::<P>);
    ops.dealloc_ucontext = Some(forget_ucontext);
    // With this, the core destroys a program's objects as the device goes, and does not wait.
    ops.disassociate_ucontext = Some(forget_ucontext);
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
unsafe extern "C" fn alloc_ucontext<P: Provider>(
    context: *mut bindings::ib_ucontext,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core has set the device, which outlives its contexts.
    let device = unsafe { DeviceObject::<P>::get((*context).device) };
    let caps = match P::HAS_CREATE_SIGNATURE_MR {
        true => device.provider.signature_caps(),
        false => pi::Caps::default(),
    };
    let response = bindings::rsig_ib_context_resp {
        max_inline_data: P::LIMITS.max_inline,
        max_key_entries: P::LIMITS.max_list_entries * u32::from(P::HAS_CREATE_SIGNATURE_MR),
        max_key_size: P::LIMITS.max_mr_size,
        reserved: 0,
        sig_caps: bindings::rsig_ib_sig_caps {
            formats: caps.formats,
            block_sizes: caps.block_sizes,
            features: caps.features,
            max_meta_size: caps.max_meta_size,
        },
    };
    // SAFETY: It is the command's.
    let answered = unsafe { no_driver_data(udata).and_then(|()| respond(udata, &response)) };
    from_result(|| answered.map(|()| 0))
}

/// A context has nothing of ours but its objects.
extern "C" fn forget_ucontext(_: *mut bindings::ib_ucontext) {}
