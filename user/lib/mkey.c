// SPDX-License-Identifier: GPL-2.0
/* Creating, checking and destroying signature keys. */

#include "software.h"

#define PATH_FLAGS	(RSIGDV_MKEY_INIT_ATTR_FLAGS_FALLBACK | \
			 RSIGDV_MKEY_INIT_ATTR_FLAGS_SOFTWARE)
#define CREATE_FLAGS	(RSIGDV_MKEY_INIT_ATTR_FLAGS_INDIRECT | \
			 RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE | \
			 RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE | PATH_FLAGS)

int rsig_choose_path(struct ibv_context *context, uint32_t create_flags, bool *is_software)
{
	bool is_rsig = rsigdv_is_supported(context->device);

	*is_software = !is_rsig || create_flags & RSIGDV_MKEY_INIT_ATTR_FLAGS_SOFTWARE;
	if (!check_comp_mask(create_flags, CREATE_FLAGS))
		return EOPNOTSUPP;
	if (*is_software && (!(create_flags & PATH_FLAGS) ||
			     create_flags & RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE))
		return EOPNOTSUPP;
	return 0;
}

static int create_on_device(struct rsig_mkey *mkey, struct ibv_pd *pd)
{
	struct ib_uverbs_reg_mr_resp resp = {};
	struct {
		struct ibv_reg_mr core;
		struct rsig_ib_reg_key driver;
	} cmd = { .driver = { mkey->max_entries, mkey->max_entries } };
	int err;

	err = ibv_cmd_reg_mr(pd, NULL, 0, 0, 0, &mkey->mr, &cmd.core, sizeof(cmd),
			     &resp, sizeof(resp));
	mkey->dv = (struct rsigdv_mkey){ .lkey = resp.lkey, .rkey = resp.rkey };
	mkey->max_size = to_rsig_context(pd->context)->limits.max_key_size;
	return err;
}

struct rsigdv_mkey *rsigdv_create_mkey(struct rsigdv_mkey_init_attr *attr)
{
	bool has_signature = attr->create_flags & RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE;
	struct ibv_context *context = attr->pd->context;
	uint16_t entries = attr->max_entries;
	struct rsig_mkey *mkey;
	bool is_software;
	int err;

	err = rsig_choose_path(context, attr->create_flags, &is_software);
	if (err)
		return rsig_refuse(err);
	if (!entries || (attr->create_flags & PATH_FLAGS && !has_signature) ||
	    entries > (is_software ? RSIG_SOFTWARE_MAX_ENTRIES :
				     to_rsig_context(context)->limits.max_key_entries))
		return rsig_refuse(EINVAL);

	mkey = calloc(1, sizeof(*mkey) + 2 * entries * sizeof(mkey->entries[0]));
	if (!mkey)
		return NULL;
	mkey->max_entries = entries;
	mkey->has_signature = has_signature;
	return rsig_created(mkey, is_software ? rsig_software_create(mkey, attr) :
						create_on_device(mkey, attr->pd));
}

int rsigdv_destroy_mkey(struct rsigdv_mkey *dv)
{
	struct rsig_mkey *mkey = to_rsig_mkey(dv);

	return rsig_destroyed(mkey, mkey->software ? rsig_software_destroy(mkey->software) :
						     ibv_cmd_dereg_mr(&mkey->mr));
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
	case RSIG_IB_KEY_BAD_STORAGETAG:
		info->err_type = RSIGDV_MKEY_SIG_BLOCK_BAD_STORAGETAG;
		return 0;
	default:
		return EPROTO;
	}
}

static int check_on_device(struct ibv_mr *mr, struct rsig_ib_key_error *error)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, RSIG_IB_METHOD_CHECK_KEY, 2);

	fill_attr_in_obj(cmd, RSIG_IB_ATTR_CHECK_KEY_HANDLE, mr->handle);
	fill_attr_out_ptr(cmd, RSIG_IB_ATTR_CHECK_KEY_ERROR, error);
	return execute_ioctl(mr->context, cmd);
}

int rsigdv_mkey_check(struct rsigdv_mkey *dv, struct rsigdv_mkey_err *err_info)
{
	struct rsig_mkey *mkey = to_rsig_mkey(dv);
	struct rsig_ib_key_error error = {};
	int err;

	if (!mkey->has_signature)
		return EINVAL;
	err = mkey->software ? rsig_software_check(mkey->software, &error) :
			       check_on_device(&mkey->mr.ibv_mr, &error);
	return err ?: decode_error(err_info, &error);
}
