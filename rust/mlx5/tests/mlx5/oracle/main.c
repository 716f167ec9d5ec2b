// SPDX-License-Identifier: GPL-2.0
/*
 * Calls mlx5_ib's signature code. Each line of input is the name of a call and
 * hexadecimal arguments, and gets one line of output.
 */

#include "environment.h"
#include "kernel_functions.h"

#define MAX_ENTRIES 256
/* What mlx5_ib_post_send() passes for a handover, and for what follows it. */
#define UMR_FENCE MLX5_FENCE_MODE_STRONG_ORDERING
#define NEXT_FENCE MLX5_FENCE_MODE_INITIATOR_SMALL

static struct mlx5_klm klms[MAX_ENTRIES];
static struct mlx5_core_sig_ctx signature;
static struct mlx5_ib_mr mr, klm_mr, mtt_mr;
static struct ib_sig_attrs attrs;
static struct mlx5_ib_pd pd;
static struct mlx5_ib_qp qp;

static u64 argument(void)
{
	unsigned long long value;

	if (scanf("%llx", &value) != 1)
		abort();
	return value;
}

static void print_bytes(const void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("%02x", ((const u8 *)bytes)[i]);
}

static void create(void)
{
	const struct mlx5_ib_mr blank = { .ibmr.pd = &pd.ibpd };

	/* As mlx5_ib allocates it: checked, and armed for the first error. */
	signature = (struct mlx5_core_sig_ctx){
		.sig_status_checked = true,
		.sigerr_count = 1,
	};
	mr = blank;
	mr.ibmr.type = IB_MR_TYPE_INTEGRITY;
	mr.ibmr.sig_attrs = &attrs;
	mr.ibmr.page_size = 4096;
	mr.sig = &signature;
	mr.klm_mr = &klm_mr;
	mr.mtt_mr = &mtt_mr;

	/* With no room for a page table, scattered lists become KLMs. */
	mtt_mr = blank;
	klm_mr = blank;
	klm_mr.access_mode = MLX5_MKC_ACCESS_MODE_KLMS;
	klm_mr.desc_size = sizeof(*klms);
	klm_mr.descs = klms;

	mr.ibmr.rkey = argument();
	klm_mr.ibmr.rkey = argument();
	klm_mr.ibmr.lkey = klm_mr.ibmr.rkey;
	pd.ibpd.local_dma_lkey = argument();
	signature.psv_memory.psv_idx = argument();
	signature.psv_wire.psv_idx = argument();
	pd.pdn = argument();
	klm_mr.max_descs = ALIGN(argument(), 4);
	klm_mr.desc_map = argument();
	printf("done");
}

static void map(void)
{
	struct scatterlist list[MAX_ENTRIES];
	int data = argument();
	int prot = argument();
	int err;

	for (int i = 0; i < data + prot; i++) {
		list[i].address = argument();
		list[i].length = argument();
	}
	err = mlx5_ib_map_mr_sg_pi(&mr.ibmr, list, data, NULL, list + data,
				   prot, NULL);
	if (err) {
		printf("error %d", err);
		return;
	}
	printf("%lu %d ", (unsigned long)mr.ibmr.length, attrs.meta_length);
	if (mr.pi_mr)
		print_bytes(klms, (data + prot) * sizeof(*klms));
}

static void read_domain(struct ib_sig_domain *domain)
{
	struct ib_t10_dif_domain *dif = &domain->sig.dif;

	domain->sig_type = argument();
	dif->bg_type = argument();
	dif->pi_interval = argument();
	dif->bg = argument();
	dif->app_tag = argument();
	dif->ref_tag = argument();
	dif->ref_remap = argument();
	dif->app_escape = argument();
	dif->ref_escape = argument();
	dif->apptag_check_mask = argument();
}

/* Padding is never written, so the queue starts as zeros. */
static void read_position(void)
{
	memset(&qp, 0, sizeof(qp));
	qp.ibqp.pd = &pd.ibpd;
	qp.ibqp.integrity_en = true;
	qp.sq.wqe_cnt = QUEUE_BLOCKS;
	qp.sq.cur_edge = get_sq_edge(&qp.sq, 0);
	qp.trans_qp.base.mqp.qpn = argument();
	qp.sq.cur_post = argument();
}

static void print_wqes(const struct ib_send_wr *wr)
{
	u16 first = qp.sq.cur_post;
	struct mlx5_wqe_ctrl_seg *ctrl;
	unsigned int idx;
	void *seg, *edge;
	int size, err = 0;

	begin_wqe(&qp, &seg, &ctrl, wr, &idx, &size, &edge, 0);
	if (wr->opcode == IB_WR_LOCAL_INV) {
		handle_local_inv(&qp, wr, &ctrl, &seg, &size, &edge, idx);
		mlx5r_finish_wqe(&qp, ctrl, seg, size, edge, idx, 0, 0,
				 NEXT_FENCE, MLX5_OPCODE_UMR);
	} else {
		err = handle_reg_mr_integrity(NULL, &qp, wr, &ctrl, &seg, &size,
					      &edge, &idx, 0, UMR_FENCE, NEXT_FENCE);
	}
	if (err)
		printf("error %d", err);
	for (u16 i = first; !err && i != qp.sq.cur_post; i++)
		print_bytes(qp.sq.fbc[i % QUEUE_BLOCKS], MLX5_SEND_WQE_BB);
}

static void post(void)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR_INTEGRITY,
		.mr = &mr.ibmr,
	};

	read_position();
	mr.ibmr.rkey = argument();
	wr.access |= argument() ? IB_ACCESS_LOCAL_WRITE : 0;
	wr.access |= argument() ? IB_ACCESS_REMOTE_READ : 0;
	wr.access |= argument() ? IB_ACCESS_REMOTE_WRITE : 0;
	attrs.check_mask = argument();
	read_domain(&attrs.mem);
	read_domain(&attrs.wire);
	print_wqes(&wr.wr);
}

static void invalidate(void)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };

	read_position();
	wr.ex.invalidate_rkey = argument();
	print_wqes(&wr);
}

static void complete(void)
{
	u8 cqe64[64] __aligned(8);

	for (size_t i = 0; i < sizeof(cqe64); i++)
		cqe64[i] = argument();
	switch (cqe64[63] >> 4) {
#include "kernel_poll_case.h"
	}
	abort();
repoll:
	printf("done");
}

static void check(void)
{
	struct ib_mr_status status = {};
	struct ib_sig_err *error = &status.sig_err;

	mr.ibmr.lkey = argument();
	if (mlx5_ib_check_mr_status(&mr.ibmr, IB_MR_CHECK_SIG_STATUS, &status))
		abort();
	if (status.fail_status)
		printf("%d (%u, %u, %lu, %u)", error->err_type, error->expected,
		       error->actual, (unsigned long)error->sig_err_offset,
		       error->key);
	else
		printf("clean");
}

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} calls[] = {
		{ "create", create },
		{ "map", map },
		{ "post", post },
		{ "invalidate", invalidate },
		{ "complete", complete },
		{ "check", check },
	};
	char name[16];

	while (scanf("%15s", name) == 1) {
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			if (!strcmp(name, calls[i].name))
				calls[i].run();
		putchar('\n');
	}
	return 0;
}
