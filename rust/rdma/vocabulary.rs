// SPDX-License-Identifier: GPL-2.0

//! Holds the numbers of the `verbs` crate to those of the kernel.

use crate::bindings::*;
use kernel::static_assert;
use verbs::{Access, QpState, Status};

macro_rules! assert_equal {
    ($($ours:expr => $theirs:ident,)*) => {
        $(static_assert!($ours as u32 == $theirs);)*
    };
}

assert_equal! {
    Access::LOCAL_WRITE.as_raw() => IB_ACCESS_LOCAL_WRITE,
    Access::REMOTE_WRITE.as_raw() => IB_ACCESS_REMOTE_WRITE,
    Access::REMOTE_READ.as_raw() => IB_ACCESS_REMOTE_READ,
    Access::OPTIONAL.as_raw() => IB_ACCESS_OPTIONAL,

    QpState::Reset => IB_QPS_RESET,
    QpState::Init => IB_QPS_INIT,
    QpState::Rtr => IB_QPS_RTR,
    QpState::Rts => IB_QPS_RTS,
    QpState::Error => IB_QPS_ERR,

    Status::Success => IB_WC_SUCCESS,
    Status::LocalLength => IB_WC_LOC_LEN_ERR,
    Status::LocalOperation => IB_WC_LOC_QP_OP_ERR,
    Status::LocalProtection => IB_WC_LOC_PROT_ERR,
    Status::Flushed => IB_WC_WR_FLUSH_ERR,
    Status::MemoryManagement => IB_WC_MW_BIND_ERR,
    Status::BadResponse => IB_WC_BAD_RESP_ERR,
    Status::LocalAccess => IB_WC_LOC_ACCESS_ERR,
    Status::RemoteInvalidRequest => IB_WC_REM_INV_REQ_ERR,
    Status::RemoteAccess => IB_WC_REM_ACCESS_ERR,
    Status::RemoteOperation => IB_WC_REM_OP_ERR,
    Status::RetryExceeded => IB_WC_RETRY_EXC_ERR,
    Status::RnrRetryExceeded => IB_WC_RNR_RETRY_EXC_ERR,
}
