// SPDX-License-Identifier: GPL-2.0
/// Bug 3 of Documentation/ulps.rst, in drivers/infiniband/ulp/iser/iser_verbs.c.
/// Sense data counts logical blocks, not 512-byte sectors.

@@
@@
  iser_check_task_pi_status(...)
  {
	<...
-	scsi_get_sector
+	scsi_get_lba
	(...)
	...>
  }
