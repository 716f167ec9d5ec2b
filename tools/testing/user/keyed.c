// SPDX-License-Identifier: GPL-2.0

#include "keyed.h"

struct keyed near_keyed, far_keyed;

const struct format t10 = { "T10", T10_CRC, 8, .block = 512 };
const struct format nvme_64 = { "NVMe 64", NVME_CRC, 16, .block = 512 };

struct ibv_qp *try_keyed_qp(const struct end *end, enum ibv_qp_type type, uint32_t create_flags)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = end->cq, .recv_cq = end->cq, .qp_type = type, .pd = end->pd,
		.cap = { DEPTH, DEPTH, SGES, SGES, 0 }, .sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct rsigdv_qp_init_attr dv = {
		.comp_mask = RSIGDV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS |
			     RSIGDV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = create_flags,
	};

	if (type == IBV_QPT_RC) {
		init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
		dv.send_ops_flags = RSIGDV_QP_EX_WITH_MKEY_CONFIGURE;
	}
	return rsigdv_create_qp(end->context, &init, &dv);
}

static struct keyed add_keyed(const struct end *end, uint32_t qp_flags, uint32_t key_flags)
{
	struct rsigdv_mkey_init_attr init = {
		end->pd, KEY_FLAGS | key_flags, SGES, MOST_WIRE,
		IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE
	};
	struct keyed keyed = {
		.qp = try_keyed_qp(end, IBV_QPT_RC, qp_flags), .key = rsigdv_create_mkey(&init),
	};
	struct rsigdv_sig_caps_ex caps = {};

	expect(keyed.qp && keyed.key);
	keyed.qpx = ibv_qp_to_qp_ex(keyed.qp);
	keyed.dv = rsigdv_qp_ex_from_ibv_qp_ex(keyed.qpx);
	expect(keyed.dv);
	expect_ok(rsigdv_query_sig_caps(end->context, init.create_flags, &caps));
	keyed.is_software = caps.features & RSIGDV_SIG_CAP_SOFTWARE;
	return keyed;
}

void set_up_keyed(uint32_t qp_flags, uint32_t key_flags)
{
	near_keyed = add_keyed(&near, qp_flags, key_flags);
	far_keyed = add_keyed(&far, 0, 0);
	connect_pair((struct pair){ near_keyed.qp, far_keyed.qp });
}

static enum rsigdv_block_size block_size_of(const struct format *format)
{
	const unsigned int sizes[] = {
		[RSIGDV_BLOCK_SIZE_512] = 512, [RSIGDV_BLOCK_SIZE_520] = 520,
		[RSIGDV_BLOCK_SIZE_4048] = 4048, [RSIGDV_BLOCK_SIZE_4096] = 4096,
		[RSIGDV_BLOCK_SIZE_4160] = 4160,
	};
	enum rsigdv_block_size size = 0;

	while (sizes[size] != format->block)
		size++;
	return size;
}

static struct rsigdv_sig_block_domain *describe(struct described *to, const struct format *format)
{
	const int kinds[] = {
		[T10_CRC] = RSIGDV_SIG_T10DIF_CRC, [IP_CHECKSUM] = RSIGDV_SIG_T10DIF_CSUM,
		[WORD_XOR] = RSIGDV_SIG_T10DIF_XOR, [IEEE_CRC] = RSIGDV_SIG_CRC_TYPE_CRC32,
		[CASTAGNOLI_CRC] = RSIGDV_SIG_CRC_TYPE_CRC32C,
		[NVME_CRC] = RSIGDV_SIG_CRC_TYPE_CRC64_XP10,
	};
	struct rsigdv_sig_block_domain *domain = &to->domain;

	if (!format)
		return NULL;
	*domain = (struct rsigdv_sig_block_domain){
		.block_size = block_size_of(format),
		.comp_mask = format->meta ? RSIGDV_SIG_BLOCK_DOMAIN_MASK_META : 0,
		.meta_size = format->meta,
		.meta_flags = format->tuple_first ? RSIGDV_SIG_META_FLAG_TUPLE_FIRST : 0,
	};
	if (!width_of(format, APPLICATION)) {
		to->crc.type = kinds[format->guard];
		to->crc.seed = format->inverted_seed ? 0 : UINT64_MAX;
		domain->sig_type = RSIGDV_SIG_TYPE_CRC;
		domain->sig.crc = &to->crc;
	} else if (format->tuple == 8 && !format->storage_bits) {
		to->dif = (struct rsigdv_sig_t10dif){
			kinds[format->guard], format->inverted_seed ? UINT16_MAX : 0, APP_TAG,
			(uint32_t)REF_TAG, RSIGDV_SIG_T10DIF_FLAG_REF_REMAP
		};
		domain->sig.dif = &to->dif;
	} else {
		to->nvmedif = (struct rsigdv_sig_nvmedif){
			RSIGDV_SIG_NVMEDIF_FORMAT_16 + width_of(format, GUARD) / 32,
			RSIGDV_SIG_NVMEDIF_FLAG_REF_REMAP, APP_TAG, STORAGE_TAG, REF_TAG,
			format->storage_bits
		};
		if (format->inverted_seed)
			to->nvmedif.flags |= RSIGDV_SIG_NVMEDIF_FLAG_INVERT_SEED;
		domain->sig_type = RSIGDV_SIG_TYPE_NVMEDIF;
		domain->sig.nvmedif = &to->nvmedif;
	}
	return domain;
}

struct plan *make_plan(const struct format *mem, const struct format *wire, uint32_t direction,
		       struct ibv_sge data)
{
	static struct plan plan;

	plan = (struct plan){
		.conf.conf_flags = direction,
		.access = direction == INCOMING ? IBV_ACCESS_LOCAL_WRITE : 0,
		.data = data,
		.signature.check_mask = UINT8_MAX,
	};
	plan.signature.mem = describe(&plan.mem, mem);
	plan.signature.wire = describe(&plan.wire, wire);
	return &plan;
}

void add_configuration(const struct keyed *keyed, const struct plan *plan)
{
	rsigdv_wr_mkey_configure(keyed->dv, keyed->key, 3, &plan->conf);
	rsigdv_wr_set_mkey_access_flags(keyed->dv, plan->access);
	rsigdv_wr_set_mkey_layout_separate(keyed->dv, 1, &plan->data, !!plan->pi.length, &plan->pi);
	rsigdv_wr_set_mkey_sig_block(keyed->dv, &plan->signature);
}

int configure(const struct keyed *keyed, const struct plan *plan)
{
	struct ibv_wc wc;
	int err;

	ibv_wr_start(keyed->qpx);
	add_configuration(keyed, plan);
	err = ibv_wr_complete(keyed->qpx);
	if (err || keyed->is_software)
		return err;
	wc = next_wc(keyed->qp->send_cq);
	expect_ok(wc.status);
	expect_equal(wc.opcode, RSIGDV_WC_UMR);
	return 0;
}

void move(uint32_t direction, size_t length)
{
	expect_ok(run_rdma(near_keyed.qp,
			   direction == OUTGOING ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
			   start_of(&near_keyed, length), far.mr->rkey, address(far.mr, 0)));
}

struct rsigdv_sig_err expect_check(const struct keyed *keyed, enum rsigdv_mkey_err_type type)
{
	struct rsigdv_mkey_err err;

	expect_ok(rsigdv_mkey_check(keyed->key, &err));
	expect_equal(err.err_type, type);
	return err.err.sig;
}
