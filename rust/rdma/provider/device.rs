// SPDX-License-Identifier: GPL-2.0

//! The device's tables of operations, and its attributes and counters.

use super::{
    address,
    arguments::no_driver_data,
    attribute, cq, modify, mr, mr_counter, multicast,
    object::{AhObject, CqObject, DeviceObject, MwObject, PdObject, QpObject, SrqObject},
    pd, post, qp,
    quota::share,
    signature, srq,
    traits::Provider,
    user_mr,
};
use crate::{bindings, compat::limit, owner::Owner, queue::PORT};
use kernel::prelude::*;
use verbs::DEFAULT_PKEY;

const GID_TABLE_SIZE: c_int = 64;

/// Returns `P`'s value of `enum rdma_driver_id`, which cannot be that of an in-tree driver.
pub(super) const fn driver_id<P: Provider>() -> u32 {
    let [high, low] = P::TAG;
    u32::from_be_bytes([0, 1, high, low])
}

/// Returns the operations that `struct ib_device_ops` has no place for.
pub(super) fn extensions<P: Provider>() -> &'static bindings::ib_ext_ops {
    &const {
        let mut ops: bindings::ib_ext_ops = pin_init::zeroed();
        ops.query_qp_cap = Some(qp::query_qp_cap);
        if P::HAS_CREATE_SIGNATURE_MR {
            ops.query_sig_caps = Some(signature::query_sig_caps::<P>);
            ops.set_sig_attrs = Some(signature::set_sig_attrs::<P>);
            ops.check_sig_mr = Some(signature::check_sig_mr::<P>);
            ops.enable_sig_pipelining = Some(signature::enable_sig_pipelining::<P>);
            ops.cancel_posted_send_wrs = Some(signature::cancel_posted_send_wrs::<P>);
        }
        if P::HAS_CREATE_MR_COUNTER {
            ops.create_mr_counter = Some(mr_counter::create::<P>);
            ops.destroy_mr_counter = Some(mr_counter::destroy::<P>);
            ops.bind_mr_counter = Some(mr_counter::set_bound::<P, true>);
            ops.unbind_mr_counter = Some(mr_counter::set_bound::<P, false>);
            ops.read_mr_counter = Some(mr_counter::read::<P>);
            ops.arm_mr_counter = Some(mr_counter::arm::<P>);
        }
        ops
    }
}

/// Fills the operations of a new device.
pub(super) fn set_operations<P: Provider>(ops: &mut bindings::ib_device_ops) {
    ops.driver_id = driver_id::<P>();
    ops.size_ib_ah = AhObject::SIZE;
    ops.size_ib_cq = CqObject::SIZE;
    ops.size_ib_mw = MwObject::<P>::SIZE;
    ops.size_ib_pd = PdObject::<P>::SIZE;
    ops.size_ib_qp = QpObject::<P>::SIZE;
    ops.size_ib_srq = SrqObject::SIZE;

    ops.device_group = attribute::group::<P>();
    ops.dealloc_driver = Some(dealloc_driver::<P>);
    ops.query_device = Some(query_device::<P>);
    ops.query_port = Some(query_port::<P>);
    ops.query_pkey = Some(query_pkey);
    ops.get_port_immutable = Some(get_port_immutable);
    ops.get_link_layer = Some(get_link_layer);
    ops.alloc_hw_port_stats = Some(alloc_hw_port_stats::<P>);
    ops.get_hw_stats = Some(get_hw_stats::<P>);

    ops.create_ah = Some(address::create_ah::<P>);
    ops.create_user_ah = Some(address::create_ah::<P>);
    ops.destroy_ah = Some(address::destroy_ah::<P>);

    ops.create_cq = Some(cq::create_cq::<P>);
    ops.resize_user_cq = Some(cq::resize_user_cq::<P>);
    ops.pre_destroy_cq = Some(cq::pre_destroy_cq);
    ops.destroy_cq = Some(cq::destroy_cq::<P>);
    ops.poll_cq = Some(cq::poll_cq);
    ops.req_notify_cq = Some(cq::req_notify_cq);

    ops.create_qp = Some(qp::create_qp::<P>);
    ops.destroy_qp = Some(qp::destroy_qp::<P>);
    ops.modify_qp = Some(modify::modify_qp::<P>);
    ops.query_qp = Some(modify::query_qp::<P>);
    ops.post_send = Some(post::post_send::<P>);
    ops.post_recv = Some(post::post_recv::<P>);
    ops.attach_mcast = Some(multicast::attach_mcast::<P>);
    ops.detach_mcast = Some(multicast::detach_mcast::<P>);

    ops.create_srq = Some(srq::create_srq::<P>);
    ops.destroy_srq = Some(srq::destroy_srq::<P>);
    ops.modify_srq = Some(srq::modify_srq::<P>);
    ops.query_srq = Some(srq::query_srq);
    ops.post_srq_recv = Some(post::post_srq_recv::<P>);

    ops.alloc_pd = Some(pd::alloc_pd::<P>);
    ops.dealloc_pd = Some(pd::dealloc_pd::<P>);

    ops.get_dma_mr = Some(mr::get_dma_mr::<P>);
    ops.reg_user_mr = Some(user_mr::reg_user_mr::<P>);
    ops.alloc_mw = Some(user_mr::alloc_mw::<P>);
    ops.dealloc_mw = Some(user_mr::dealloc_mw::<P>);
    ops.alloc_mr = Some(mr::alloc_mr::<P>);
    ops.dereg_mr = Some(mr::dereg_mr::<P>);
    ops.map_mr_sg = Some(mr::map_mr_sg::<P>);
    if P::HAS_CREATE_SIGNATURE_MR {
        ops.alloc_mr_integrity = Some(mr::alloc_mr_integrity::<P>);
        ops.map_mr_sg_pi = Some(mr::map_mr_sg_pi::<P>);
        ops.check_mr_status = Some(mr::check_mr_status::<P>);
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
unsafe extern "C" fn dealloc_driver<P: Provider>(device: *mut bindings::ib_device) {
    // SAFETY: The core calls this once, and no other operation after it, if consumers free their
    // objects as they are removed. ib_isert can be late, for which a provider waits in `destroy_pd`.
    drop(unsafe { DeviceObject::<P>::take(device) });
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
unsafe extern "C" fn query_device<P: Provider>(
    device: *mut bindings::ib_device,
    attr: *mut bindings::ib_device_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    use bindings::*;

    // SAFETY: It is the command's.
    if let Err(error) = unsafe { no_driver_data(udata) } {
        return error.to_errno();
    }
    let (limits, owner) = (&P::LIMITS, Owner::of_call(udata));
    let objects = |most| limit(share(most, owner));
    let mut value = ib_device_attr {
        // SAFETY: The device exists for this call.
        sys_image_guid: unsafe { (*device).node_guid },
        device_cap_flags: (IB_DEVICE_MEM_MGT_EXTENSIONS
            | IB_DEVICE_RC_RNR_NAK_GEN
            | IB_DEVICE_PORT_ACTIVE_EVENT
            | IB_DEVICE_SYS_IMAGE_GUID
            | IB_DEVICE_SRQ_RESIZE
            | IB_DEVICE_MEM_WINDOW
            | IB_DEVICE_MEM_WINDOW_TYPE_2B
            | IB_DEVICE_FLUSH_GLOBAL
            | IB_DEVICE_ATOMIC_WRITE) as u64,
        // As rxe, which programs know for a software device.
        vendor_id: 0xff_ffff,
        // They are the CPU's own.
        atomic_cap: IB_ATOMIC_GLOB,
        kernel_cap_flags: (IBK_SG_GAPS_REG | IBK_ALLOW_USER_UNREG).into(),
        max_mr_size: match owner {
            Owner::Kernel => limits.max_mr_size.into(),
            // The core pins at most this many pages at once.
            Owner::User => u64::from(u32::MAX - 1) * kernel::page::PAGE_SIZE as u64,
        },
        // Each power of two from 4 KiB to 2 GiB.
        page_size_cap: 0xffff_f000,
        max_qp: objects(limits.max_qp),
        max_mr: objects(limits.max_mr),
        max_mw: limit(share(limits.max_mr, Owner::User)),
        max_mcast_grp: objects(limits.max_attachments),
        max_mcast_qp_attach: limit(limits.max_group_qps),
        max_total_mcast_qp_attach: objects(limits.max_attachments),
        max_qp_wr: limit(limits.max_qp_wr),
        max_send_sge: limit(limits.max_sge),
        max_recv_sge: limit(limits.max_sge),
        max_sge_rd: limit(limits.max_sge),
        max_srq: objects(limits.max_srq),
        max_srq_wr: limit(limits.max_qp_wr),
        max_srq_sge: limit(limits.max_sge),
        max_cqe: limit(limits.max_cqe),
        max_fast_reg_page_list_len: limits.max_list_entries,
        max_qp_rd_atom: limits.max_reads.into(),
        max_qp_init_rd_atom: limits.max_reads.into(),
        max_res_rd_atom: objects(limits.max_qp * u32::from(limits.max_reads)),
        max_cq: objects(limits.max_cq),
        max_pd: objects(limits.max_pd),
        max_ah: objects(limits.max_ah),
        max_pkeys: 1,
        // About 130 ms: a worker may have to wait for a CPU before it acknowledges.
        local_ca_ack_delay: 15,
        ..Default::default()
    };
    if P::HAS_CREATE_SIGNATURE_MR {
        value.kernel_cap_flags |= u64::from(IBK_INTEGRITY_HANDOVER);
        value.sig_prot_cap =
            (IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_2 | IB_PROT_T10DIF_TYPE_3) as c_int;
        value.sig_guard_cap = (IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM) as c_int;
        value.max_pi_fast_reg_page_list_len = limits.max_list_entries;
    }
    // SAFETY: The core passes a structure to fill.
    unsafe { attr.write(value) };
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
unsafe extern "C" fn query_port<P: Provider>(
    device: *mut bindings::ib_device,
    port: u32,
    attr: *mut bindings::ib_port_attr,
) -> c_int {
    // SAFETY: The device exists for this call, and the core passes a zeroed structure to fill.
    let (netdev, attr) = unsafe { (DeviceObject::<P>::get(device).netdev.as_raw(), &mut *attr) };
    // SAFETY: Both devices are alive, and `attr` is valid for writes.
    unsafe {
        attr.state = bindings::shim_ib_get_curr_port_state(netdev);
        attr.active_mtu = bindings::shim_iboe_get_mtu(netdev).max(bindings::IB_MTU_256);
        bindings::shim_ib_get_eth_speed(device, port, netdev, attr);
    }
    attr.phys_state = match attr.state {
        bindings::IB_PORT_ACTIVE => bindings::IB_PORT_PHYS_STATE_LINK_UP,
        _ => bindings::IB_PORT_PHYS_STATE_DISABLED,
    } as u8;
    attr.max_mtu = bindings::IB_MTU_4096;
    attr.max_msg_sz = P::LIMITS.max_message;
    attr.port_cap_flags = bindings::IB_PORT_CM_SUP;
    attr.gid_tbl_len = GID_TABLE_SIZE;
    attr.pkey_tbl_len = 1;
    attr.max_vl_num = 1;
    attr.set_ip_gids(1);
    0
}

/// # Safety
///
/// `pkey` must be valid for writes.
unsafe extern "C" fn query_pkey(
    _: *mut bindings::ib_device,
    _: u32,
    index: u16,
    pkey: *mut u16,
) -> c_int {
    if index != 0 {
        return EINVAL.to_errno();
    }
    // SAFETY: By the safety requirements.
    unsafe { pkey.write(DEFAULT_PKEY) };
    0
}

/// # Safety
///
/// `immutable` must be valid for writes.
unsafe extern "C" fn get_port_immutable(
    _: *mut bindings::ib_device,
    _: u32,
    immutable: *mut bindings::ib_port_immutable,
) -> c_int {
    let value = bindings::ib_port_immutable {
        pkey_tbl_len: 1,
        gid_tbl_len: GID_TABLE_SIZE,
        core_cap_flags: bindings::SHIM_PORT_ROCE_V2,
        max_mad_size: bindings::IB_MGMT_MAD_SIZE,
    };
    // SAFETY: By the safety requirements.
    unsafe { immutable.write(value) };
    0
}

extern "C" fn get_link_layer(_: *mut bindings::ib_device, _: u32) -> bindings::rdma_link_layer {
    bindings::IB_LINK_LAYER_ETHERNET
}

extern "C" fn alloc_hw_port_stats<P: Provider>(
    _: *mut bindings::ib_device,
    _: u32,
) -> *mut bindings::rdma_hw_stats {
    // Reading a counter is cheap, so the core need not cache values.
    let lifespan = 0;
    let names = P::COUNTERS;
    // SAFETY: The names are static, and `CounterName` is transparent.
    unsafe {
        bindings::rdma_alloc_hw_stats_struct(names.as_ptr().cast(), names.len() as c_int, lifespan)
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
unsafe extern "C" fn get_hw_stats<P: Provider>(
    device: *mut bindings::ib_device,
    stats: *mut bindings::rdma_hw_stats,
    port: u32,
    _: c_int,
) -> c_int {
    if port != PORT {
        return EINVAL.to_errno();
    }
    // SAFETY: The device exists for this call.
    let device = unsafe { DeviceObject::<P>::get(device) };
    for index in 0..P::COUNTERS.len() {
        // SAFETY: `stats` is from `alloc_hw_port_stats`, with this many values, and is locked.
        unsafe {
            (&raw mut (*stats).value)
                .cast::<u64>()
                .add(index)
                .write(device.provider.counter(index))
        };
    }
    P::COUNTERS.len() as c_int
}
