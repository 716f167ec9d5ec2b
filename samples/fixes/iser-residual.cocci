// SPDX-License-Identifier: GPL-2.0
/// Bugs 8 and 12 of Documentation/ulps.rst, in
/// drivers/infiniband/ulp/{isert/ib_isert.c,iser/iser_verbs.c}.
/// sd completes the blocks before a bad one, unless the residual count says that
/// they were not transferred. The sense data goes on naming the bad block.

// The target. This covers what LIO finds itself too, in sbc_dif_verify().

@@
expression cmd;
@@
  isert_put_response(...)
  {
	...
+	if (cmd->se_cmd.prot_type && (cmd->se_cmd.se_cmd_flags & SCF_EMULATED_TASK_SENSE)) {
+		cmd->se_cmd.se_cmd_flags &= ~SCF_OVERFLOW_BIT;
+		cmd->se_cmd.se_cmd_flags |= SCF_UNDERFLOW_BIT;
+		cmd->se_cmd.residual_count = cmd->se_cmd.data_length;
+	}
	iscsit_build_rsp_pdu(cmd, ...);
	...
  }

// The initiator, whose own finding replaces the target's response.

@@
identifier task, dir, sector;
@@
  iser_check_task_pi_status(struct iscsi_iser_task *task, enum iser_data_dir dir,
			    sector_t *sector)
  {
	<...
	sector_div(...);
+	if (dir == ISER_DIR_OUT)
+		scsi_set_resid(task->sc, scsi_bufflen(task->sc));
	...>
  }
