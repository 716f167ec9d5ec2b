// SPDX-License-Identifier: GPL-2.0
/* Rust cannot export symbols from a module, so this does it for the verbs. */

#include <linux/export.h>
#include <rdma/ib_ext_ops.h>
#include <rdma/ib_mr_counter.h>
#include <rdma/ib_qp_range.h>
#include <rdma/ib_sig.h>
#include <rdma/ib_sig_format.h>
#include <rdma/ib_sig_pipeline.h>

EXPORT_SYMBOL_GPL(__ib_create_qp_range);
EXPORT_SYMBOL_GPL(__rdma_create_qp_range);
EXPORT_SYMBOL_GPL(ib_create_mr);
EXPORT_SYMBOL_GPL(ib_destroy_mr);
EXPORT_SYMBOL_GPL(ib_prep_sig_handover);
EXPORT_SYMBOL_GPL(ib_prep_sig_handover_ex);
EXPORT_SYMBOL_GPL(ib_check_sig_mr);
EXPORT_SYMBOL_GPL(ib_query_sig_caps);
EXPORT_SYMBOL_GPL(ib_enable_sig_pipelining);
EXPORT_SYMBOL_GPL(ib_cancel_posted_send_wrs);

EXPORT_SYMBOL_GPL(ib_create_mr_counter);
EXPORT_SYMBOL_GPL(ib_destroy_mr_counter);
EXPORT_SYMBOL_GPL(ib_bind_mr_counter);
EXPORT_SYMBOL_GPL(ib_unbind_mr_counter);
EXPORT_SYMBOL_GPL(ib_read_mr_counter);
EXPORT_SYMBOL_GPL(ib_arm_mr_counter);

EXPORT_SYMBOL_GPL(ib_set_device_ext_ops);
