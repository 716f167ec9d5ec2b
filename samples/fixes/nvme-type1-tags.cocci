// SPDX-License-Identifier: GPL-2.0
/// Bug 1 of Documentation/ulps.rst, in drivers/nvme/{host,target}/rdma.c.
/// The PI type says whether reference tags count up. PRCHK_REF only says
/// whether they are checked, and a command with PRACT comes without it.

@@
expression control, domain;
identifier set_sig_domain, pi_type;
symbol true;
@@
  set_sig_domain(..., u8 pi_type)
  {
	...
	if (
-	    control & NVME_RW_PRINFO_PRCHK_REF
+	    pi_type != NVME_NS_DPS_PI_TYPE3
	   )
		domain->sig.dif.ref_remap = true;
	...
  }
