// SPDX-License-Identifier: GPL-2.0

//! Holds the numbers of the pure crates to those of the C headers.

use crate::bindings::*;
use abi::opcode;
use kernel::static_assert;
use verbs::{Access, QpState, Status};

static_assert!(abi::Send::SIZE == size_of::<rsig_ib_send>());

macro_rules! assert_equal {
    ($($ours:expr => $theirs:ident,)*) => {
        $(static_assert!($ours as u32 == $theirs);)*
    };
}

assert_equal! {
    Access::LOCAL_WRITE.as_raw() => IB_ACCESS_LOCAL_WRITE,
    Access::REMOTE_WRITE.as_raw() => IB_ACCESS_REMOTE_WRITE,
    Access::REMOTE_READ.as_raw() => IB_ACCESS_REMOTE_READ,
    Access::REMOTE_ATOMIC.as_raw() => IB_ACCESS_REMOTE_ATOMIC,
    Access::MW_BIND.as_raw() => IB_ACCESS_MW_BIND,
    Access::ZERO_BASED.as_raw() => IB_ZERO_BASED,
    Access::HUGETLB.as_raw() => IB_ACCESS_HUGETLB,
    Access::FLUSH_GLOBAL.as_raw() => IB_ACCESS_FLUSH_GLOBAL,
    Access::FLUSH_PERSISTENT.as_raw() => IB_ACCESS_FLUSH_PERSISTENT,
    Access::OPTIONAL.as_raw() => IB_ACCESS_OPTIONAL,

    QpState::Reset => IB_QPS_RESET,
    QpState::Init => IB_QPS_INIT,
    QpState::Rtr => IB_QPS_RTR,
    QpState::Rts => IB_QPS_RTS,
    QpState::Sqd => IB_QPS_SQD,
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

    opcode::RDMA_WRITE => RSIG_IB_WR_RDMA_WRITE,
    opcode::RDMA_WRITE_WITH_IMM => RSIG_IB_WR_RDMA_WRITE_WITH_IMM,
    opcode::SEND => RSIG_IB_WR_SEND,
    opcode::SEND_WITH_IMM => RSIG_IB_WR_SEND_WITH_IMM,
    opcode::RDMA_READ => RSIG_IB_WR_RDMA_READ,
    opcode::ATOMIC_CMP_AND_SWP => RSIG_IB_WR_ATOMIC_CMP_AND_SWP,
    opcode::ATOMIC_FETCH_AND_ADD => RSIG_IB_WR_ATOMIC_FETCH_AND_ADD,
    opcode::LOCAL_INV => RSIG_IB_WR_LOCAL_INV,
    opcode::BIND_MW => RSIG_IB_WR_BIND_MW,
    opcode::SEND_WITH_INV => RSIG_IB_WR_SEND_WITH_INV,
    opcode::FLUSH => RSIG_IB_WR_FLUSH,
    opcode::ATOMIC_WRITE => RSIG_IB_WR_ATOMIC_WRITE,
    opcode::CONFIGURE_KEY => RSIG_IB_WR_CONFIGURE_KEY,
}
