// SPDX-License-Identifier: GPL-2.0

#include <trace/events/rsig.h>

bool shim_trace_rsig_handover_enabled(void)
{
	return trace_rsig_handover_enabled() || trace_rsig_handover_ex_enabled();
}

void shim_trace_rsig_handover(const char *device, u32 qpn, u32 key, int access,
			      const struct ib_sig_attrs *attrs)
{
	trace_rsig_handover(device, qpn, key, access, attrs);
}

void shim_trace_rsig_handover_ex(const char *device, u32 qpn, u32 key, int access,
				 const struct ib_sig_attrs_ex *attrs)
{
	trace_rsig_handover_ex(device, qpn, key, access, attrs);
}

void shim_trace_rsig_sig_error(const char *device,
			       const struct ib_sig_bad_block *error)
{
	trace_rsig_sig_error(device, error);
}

void shim_trace_rsig_retransmit(const char *device, u32 qpn, u32 psn)
{
	trace_rsig_retransmit(device, qpn, psn);
}

void shim_trace_rsig_qp_error(const char *device, u32 qpn, const char *cause)
{
	trace_rsig_qp_error(device, qpn, cause);
}
