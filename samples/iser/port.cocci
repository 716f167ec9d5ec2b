// SPDX-License-Identifier: GPL-2.0
/// Port ib_iser from the core's MR calls to the verbs of <rdma/ib_sig.h>.
/// On a device without signatures it then takes the software path.

@@
@@
  #include <rdma/ib_verbs.h>
+ #include <rdma/ib_sig_format.h>
+
+ #define ISER_SIG_MR_FLAGS (IB_MR_SIGNATURE_EN | IB_MR_SIGNATURE_FALLBACK)

// Ask what the signature MRs will be able to do, and not what the device can.

@@
@@
  struct ib_conn {
	...
	bool pi_support;
+	struct ib_sig_caps sig_caps;
	...
  };

@@
expression ib_dev;
@@
- !(ib_dev->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER)
+ ib_query_sig_caps(ib_dev, ISER_SIG_MR_FLAGS, &ib_conn->sig_caps)

@@
@@
- IB_QP_CREATE_INTEGRITY_EN
+ ib_conn->sig_caps.qp_create_flags

@@
expression ib_dev;
@@
- ib_dev->attrs.sig_prot_cap
+ ib_sig_is_software(ib_dev, ISER_SIG_MR_FLAGS) ?
+ IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_2 | IB_PROT_T10DIF_TYPE_3 : ib_dev->attrs.sig_prot_cap

@@
expression attr;
@@
- attr->max_pi_fast_reg_page_list_len
+ min_t(u32, iser_conn->ib_conn.sig_caps.max_reg_descriptors,
+	iser_conn->ib_conn.sig_caps.max_wire_length / iser_wire_length(PAGE_SECTORS))

// Step 1: one allocator for every kind of MR.

@@
identifier type;
@@
- enum ib_mr_type type;
+ u32 type;
  <...
(
- IB_MR_TYPE_SG_GAPS
+ IB_MR_SG_GAPS_EN
|
- IB_MR_TYPE_MEM_REG
+ 0
)
  ...>

@@
expression pd, type, size;
@@
- ib_alloc_mr(pd, type, size)
+ ib_create_mr(pd, &(struct ib_mr_init_attr){ .max_reg_descriptors = size, .flags = type })

@@
expression pd, size;
@@
- ib_alloc_mr_integrity(pd, size, size)
+ iser_create_sig_mr(pd, size)

@@
@@
+ /* The shortest blocks have the most tuples. */
+ static u32 iser_wire_length(u32 sectors)
+ {
+	return sectors * (SECTOR_SIZE + sizeof(struct t10_pi_tuple));
+ }
+
+ static struct ib_mr *iser_create_sig_mr(struct ib_pd *pd, u32 pages)
+ {
+	struct ib_mr_init_attr attr = {
+		.max_reg_descriptors = pages,
+		.flags = ISER_SIG_MR_FLAGS,
+		.max_wire_length = iser_wire_length(min_t(u32, iser_max_sectors, pages * PAGE_SECTORS)),
+	};
+
+	return ib_create_mr(pd, &attr);
+ }
+
  iser_create_fastreg_desc(...) { ... }

@@
@@
- ib_dereg_mr
+ ib_destroy_mr
  (...)

// The software path uses a protected command's lists with the CPU.

@@
@@
+ static u32 iser_mr_flags(struct iscsi_iser_task *iser_task)
+ {
+	return scsi_get_prot_op(iser_task->sc) == SCSI_PROT_NORMAL ? 0 : ISER_SIG_MR_FLAGS;
+ }
+
  iser_dma_map_task_data(...) { ... }

@@
expression dev, sg, nents, direction;
@@
(
- ib_dma_map_sg(dev, sg, nents, direction)
+ ib_sig_dma_map_sg(dev, iser_mr_flags(iser_task), sg, nents, direction)
|
- ib_dma_unmap_sg(dev, sg, nents, direction)
+ ib_sig_dma_unmap_sg(dev, iser_mr_flags(iser_task), sg, nents, direction)
)

// Step 2: one call changes the key, maps both lists and fills the request. A
// handover embeds an ib_reg_wr, so plain registrations go on using that.

@@
identifier owner;
@@
  struct owner {
	...
-	struct ib_reg_wr reg_wr;
+	struct ib_sig_handover_wr handover;
	...
  };

@@
expression desc;
@@
- desc->reg_wr
+ desc->handover.reg

@@
identifier attrs, wr;
expression desc, sig_mr, ret, data, data_nents, prot, prot_nents, rights, sge;
@@
- struct ib_sig_attrs *attrs = sig_mr->sig_attrs;
+ struct ib_sig_attrs own_attrs;
+ struct ib_sig_attrs *attrs = &own_attrs;
  struct ib_reg_wr *wr = &desc->handover.reg;
  ... when exists
- ib_update_fast_reg_key(sig_mr, ...);
- ret = ib_map_mr_sg_pi(sig_mr, data, data_nents, NULL, prot, prot_nents, NULL, ...);
+ ret = ib_prep_sig_handover(&desc->handover, sig_mr, attrs, data, data_nents, prot, prot_nents,
+			     rights | (iser_task->dir[ISER_DIR_IN] ? IB_SIG_INCOMING : IB_SIG_OUTGOING));
  ... when exists
- memset(wr, ...);
  ...
- wr->wr.opcode = IB_WR_REG_MR_INTEGRITY;
  ...
- wr->mr = sig_mr;
- wr->key = ...;
- wr->access = rights;
  ...
  sge.addr =
- sig_mr->iova
+ desc->handover.iova
  ;
  sge.length =
- sig_mr->length
+ desc->handover.wire_length
  ;

// Step 3: on the software path, the check is also what delivers a read's data.
// libiscsi asks for it when a SCSI Response comes.

@@
identifier status;
@@
- struct ib_mr_status status;
+ struct ib_sig_bad_block bad;

@@
expression ret, mr, status;
statement no_answer;
@@
- ret = ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &status);
+ ret = ib_check_sig_mr(mr, &bad);
  if (
- ret
+ ret && ret != -EILSEQ
  ) no_answer

@@
expression status;
@@
(
- status.fail_status & IB_MR_CHECK_SIG_STATUS
+ ret
|
- status.sig_err.sig_err_offset
+ bad.offset
|
- status.sig_err.err_type
+ bad.field
|
- status.sig_err.expected
+ (u32)bad.expected
|
- status.sig_err.actual
+ (u32)bad.actual
)

@@
@@
(
- "ib_check_mr_status failed, ret %d\n"
+ "ib_check_sig_mr failed, ret %d\n"
|
- IB_SIG_BAD_GUARD
+ IB_SIG_FIELD_GUARD
|
- IB_SIG_BAD_APPTAG
+ IB_SIG_FIELD_APP_TAG
|
- IB_SIG_BAD_REFTAG
+ IB_SIG_FIELD_REF_TAG
)

// A command that ends otherwise, as by a Data-In with a status, is checked as it
// is cleaned up. That is still before scsi_done(), and so in time to fail it.

@@
expression mr, status;
@@
- ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &status);
+ if (ib_check_sig_mr(mr, &bad) && get_host_byte(iser_task->sc) == DID_OK)
+	set_host_byte(iser_task->sc, DID_ERROR);
