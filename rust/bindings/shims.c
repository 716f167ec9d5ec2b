// SPDX-License-Identifier: GPL-2.0
/*
 * What Rust cannot reach through bindgen: inline functions, macros and the
 * fields of opaque structures. This file is also bindgen's input.
 */

#include "bindings_helper.h"

#include "shims/base.c"
#include "shims/compat.c"
#include "shims/debugfs.c"
#include "shims/net.c"
#include "shims/netfilter.c"
#include "shims/rdma.c"
#include "shims/receive.c"
#include "shims/skb.c"
#include "shims/trace.c"
#include "shims/transmit.c"
#include "shims/user_memory.c"
#include "shims/uverbs.c"
#include "shims/vector.c"
#include "shims/wire_pages.c"

/* Compiled on its own, so that only rdma_ulp.ko depends on rdma_cm. */
#ifdef __BINDGEN__
#include "shims/ulp.c"
#endif
