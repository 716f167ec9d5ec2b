// SPDX-License-Identifier: GPL-2.0
/// Bug 13 of Documentation/ulps.rst, in drivers/nvme/target/rdma.c.
/// Nobody can check a guard after the target has stripped it.

@@
expression attrs;
@@
  nvmet_rdma_set_sig_attrs(...)
  {
	<...
	attrs->wire.sig_type = IB_SIG_TYPE_NONE;
+	attrs->check_mask = IB_SIG_CHECK_GUARD;
	...>
  }
