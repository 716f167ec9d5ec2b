/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rsig

#if !defined(_TRACE_RSIG_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RSIG_H

#include <linux/tracepoint.h>
#include <rdma/ib_sig_format.h>

TRACE_DEFINE_ENUM(IB_SIG_FIELD_GUARD);
TRACE_DEFINE_ENUM(IB_SIG_FIELD_APP_TAG);
TRACE_DEFINE_ENUM(IB_SIG_FIELD_STORAGE_TAG);
TRACE_DEFINE_ENUM(IB_SIG_FIELD_REF_TAG);

/* A signature handover was posted. An interval of 0 is a domain without PI. */
TRACE_EVENT(rsig_handover,
	TP_PROTO(const char *device, u32 qpn, u32 key, int access,
		 const struct ib_sig_attrs *attrs),
	TP_ARGS(device, qpn, key, access, attrs),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u32, qpn)
		__field(u32, key)
		__field(int, access)
		__field(u32, mem_ref_tag)
		__field(u32, wire_ref_tag)
		__field(u16, mem_interval)
		__field(u16, wire_interval)
		__field(u8, check_mask)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->qpn = qpn;
		__entry->key = key;
		__entry->access = access;
		__entry->mem_ref_tag = attrs->mem.sig.dif.ref_tag;
		__entry->wire_ref_tag = attrs->wire.sig.dif.ref_tag;
		__entry->mem_interval = attrs->mem.sig.dif.pi_interval;
		__entry->wire_interval = attrs->wire.sig.dif.pi_interval;
		__entry->check_mask = attrs->check_mask;
	),
	TP_printk("%s qpn=0x%x key=0x%x access=0x%x mem_interval=%u mem_ref_tag=0x%x wire_interval=%u wire_ref_tag=0x%x check_mask=0x%x",
		  __get_str(device), __entry->qpn, __entry->key,
		  __entry->access, __entry->mem_interval, __entry->mem_ref_tag,
		  __entry->wire_interval, __entry->wire_ref_tag,
		  __entry->check_mask)
);

/* The same with a struct ib_sig_attrs_ex. */
TRACE_EVENT(rsig_handover_ex,
	TP_PROTO(const char *device, u32 qpn, u32 key, int access,
		 const struct ib_sig_attrs_ex *attrs),
	TP_ARGS(device, qpn, key, access, attrs),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u32, qpn)
		__field(u32, key)
		__field(int, access)
		__field(u64, mem_ref_tag)
		__field(u64, wire_ref_tag)
		__field(u32, mem_format)
		__field(u32, wire_format)
		__field(u32, mem_block_size)
		__field(u32, wire_block_size)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->qpn = qpn;
		__entry->key = key;
		__entry->access = access;
		__entry->mem_ref_tag = attrs->mem.ref_tag;
		__entry->wire_ref_tag = attrs->wire.ref_tag;
		__entry->mem_format = attrs->mem.format;
		__entry->wire_format = attrs->wire.format;
		__entry->mem_block_size = attrs->mem.block_size;
		__entry->wire_block_size = attrs->wire.block_size;
	),
	TP_printk("%s qpn=0x%x key=0x%x access=0x%x mem_format=%u mem_block_size=%u mem_ref_tag=0x%llx wire_format=%u wire_block_size=%u wire_ref_tag=0x%llx",
		  __get_str(device), __entry->qpn, __entry->key, __entry->access,
		  __entry->mem_format, __entry->mem_block_size, __entry->mem_ref_tag,
		  __entry->wire_format, __entry->wire_block_size, __entry->wire_ref_tag)
);

/* The first bad block of the packets that were moved together. */
TRACE_EVENT(rsig_sig_error,
	TP_PROTO(const char *device, const struct ib_sig_bad_block *error),
	TP_ARGS(device, error),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u64, offset)
		__field(u32, key)
		__field(u32, type)
		__field(u64, expected)
		__field(u64, actual)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->offset = error->offset;
		__entry->key = error->key;
		__entry->type = error->field;
		__entry->expected = error->expected;
		__entry->actual = error->actual;
	),
	TP_printk("%s key=0x%x type=%s offset=%llu expected=0x%llx actual=0x%llx",
		  __get_str(device), __entry->key,
		  __print_symbolic(__entry->type,
				   { IB_SIG_FIELD_GUARD, "guard" },
				   { IB_SIG_FIELD_REF_TAG, "reftag" },
				   { IB_SIG_FIELD_STORAGE_TAG, "storagetag" },
				   { IB_SIG_FIELD_APP_TAG, "apptag" }),
		  __entry->offset, __entry->expected, __entry->actual)
);

/* A request or a READ response was sent again. */
TRACE_EVENT(rsig_retransmit,
	TP_PROTO(const char *device, u32 qpn, u32 psn),
	TP_ARGS(device, qpn, psn),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u32, qpn)
		__field(u32, psn)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->qpn = qpn;
		__entry->psn = psn;
	),
	TP_printk("%s qpn=0x%x psn=%u", __get_str(device), __entry->qpn,
		  __entry->psn)
);

/* A QP entered the error state without being asked to. */
TRACE_EVENT(rsig_qp_error,
	TP_PROTO(const char *device, u32 qpn, const char *cause),
	TP_ARGS(device, qpn, cause),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u32, qpn)
		__string(cause, cause)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->qpn = qpn;
		__assign_str(cause);
	),
	TP_printk("%s qpn=0x%x cause=%s", __get_str(device), __entry->qpn,
		  __get_str(cause))
);

#endif /* _TRACE_RSIG_H */

#include <trace/define_trace.h>
