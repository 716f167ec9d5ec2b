// SPDX-License-Identifier: GPL-2.0
/// Bug 16 of Documentation/ulps.rst, in drivers/infiniband/ulp/iser/iser_verbs.c.
/// A command is requeued while the queue is suspended, but aborted once the state has changed.

@@
identifier conn;
@@
+	if (conn->iscsi_conn)
+		iscsi_suspend_queue(conn->iscsi_conn);
	conn->state = ISER_CONN_TERMINATING;
	...
-	if (conn->iscsi_conn)
-		iscsi_suspend_queue(conn->iscsi_conn);
