// SPDX-License-Identifier: GPL-2.0
/// Bug 6 of Documentation/ulps.rst, in drivers/nvme/host/rdma.c.
/// A command without data has no MR to check.

@@
expression req;
@@
- if (req->use_sig_mr)
+ if (req->use_sig_mr && req->mr)
	nvme_rdma_check_pi_status(req);
