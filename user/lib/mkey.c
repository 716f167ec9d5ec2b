// SPDX-License-Identifier: GPL-2.0
/* Creating, checking and destroying signature keys. */

#include "mkey.h"

#define CREATE_FLAGS (RSIGDV_MKEY_INIT_ATTR_FLAGS_INDIRECT | \
		      RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE | \
		      RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE)

struct rsigdv_mkey *rsigdv_create_mkey(struct rsigdv_mkey_init_attr *attr)
{
	struct ibv_context *context = attr->pd->context;
	struct ib_uverbs_reg_mr_resp resp = {};
	uint16_t entries = attr->max_entries;
	struct {
		struct ibv_reg_mr core;
		struct rsig_ib_reg_key driver;
	} cmd = { .driver = { entries, entries } };
	struct rsig_mkey *mkey;
	int err;

	if (!rsigdv_is_supported(context->device) ||
	    !check_comp_mask(attr->create_flags, CREATE_FLAGS))
		return rsig_refuse(EOPNOTSUPP);
	if (!entries || entries > to_rsig_context(context)->limits.max_key_entries)
		return rsig_refuse(EINVAL);

	mkey = calloc(1, sizeof(*mkey) + 2 * entries * sizeof(mkey->entries[0]));
	if (!mkey)
		return NULL;
	err = ibv_cmd_reg_mr(attr->pd, NULL, 0, 0, 0, &mkey->mr, &cmd.core, sizeof(cmd),
			     &resp, sizeof(resp));
	mkey->dv = (struct rsigdv_mkey){ .lkey = resp.lkey, .rkey = resp.rkey };
	mkey->max_entries = entries;
	mkey->has_signature = attr->create_flags & RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE;
	return rsig_created(mkey, err);
}

int rsigdv_destroy_mkey(struct rsigdv_mkey *dv)
{
	struct rsig_mkey *mkey = to_rsig_mkey(dv);

	return rsig_destroyed(mkey, ibv_cmd_dereg_mr(&mkey->mr));
}

static int decode_error(struct rsigdv_mkey_err *info, const struct rsig_ib_key_error *error)
{
	info->err.sig = (struct rsigdv_sig_err){
		.actual_value = error->actual,
		.expected_value = error->expected,
		.offset = error->offset,
	};
	switch (error->type) {
	case RSIG_IB_KEY_NO_ERROR:
		info->err_type = RSIGDV_MKEY_NO_ERR;
		return 0;
	case RSIG_IB_KEY_BAD_GUARD:
		info->err_type = RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD;
		/* The kernel expects the computed guard, and mlx5dv's manual the tuple's. */
		info->err.sig.actual_value = error->expected;
		info->err.sig.expected_value = error->actual;
		return 0;
	case RSIG_IB_KEY_BAD_REFTAG:
		info->err_type = RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG;
		return 0;
	case RSIG_IB_KEY_BAD_APPTAG:
		info->err_type = RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG;
		return 0;
	default:
		return EPROTO;
	}
}

int rsigdv_mkey_check(struct rsigdv_mkey *dv, struct rsigdv_mkey_err *err_info)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, RSIG_IB_METHOD_CHECK_KEY, 2);
	struct rsig_mkey *mkey = to_rsig_mkey(dv);
	struct rsig_ib_key_error error = {};

	if (!mkey->has_signature)
		return EINVAL;
	fill_attr_in_obj(cmd, RSIG_IB_ATTR_CHECK_KEY_HANDLE, mkey->mr.ibv_mr.handle);
	fill_attr_out_ptr(cmd, RSIG_IB_ATTR_CHECK_KEY_ERROR, &error);
	return execute_ioctl(mkey->mr.ibv_mr.context, cmd) ?: decode_error(err_info, &error);
}
