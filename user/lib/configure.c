// SPDX-License-Identifier: GPL-2.0
/* The work request that configures a key. Setters change the key, and the last one encodes it. */

#include "qp.h"
#include "software.h"

#define KEY_RIGHTS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
/* Keys are always zero-based. */
#define IGNORED_ACCESS	(IBV_ACCESS_ZERO_BASED | IBV_ACCESS_OPTIONAL_RANGE)
#define DIRECTIONS	(RSIGDV_MKEY_CONF_FLAG_OUTGOING | RSIGDV_MKEY_CONF_FLAG_INCOMING)

enum setter {
	SET_ACCESS	= 1 << 0,
	SET_LAYOUT	= 1 << 1,
	SET_SIGNATURE	= 1 << 2,
};

/* Returns NULL for a QP of another kind of device. */
static struct rsig_qp *own_qp(struct rsigdv_qp_ex *dv)
{
	struct ibv_qp *qp = &rsig_qp_of_handle(dv)->qp_base;

	return rsigdv_is_supported(qp->context->device) ? to_rsig_qp(qp) : NULL;
}

/* Returns NULL if there is no memory for it. */
static struct rsig_builder *builder_of(struct rsigdv_qp_ex *dv)
{
	struct rsig_qp *qp = own_qp(dv);

	return qp ? &qp->builder : rsig_foreign_builder(rsig_qp_of_handle(dv));
}

static int encode(struct rsig_batch *batch, const struct rsig_mkey *mkey)
{
	struct rsig_ib_sge *sges = rsig_batch_reserve_key(batch, 2 * mkey->max_entries);
	uint16_t num_data, num_pi;
	int err;

	if (!sges)
		return batch->err;
	err = rsig_encode_layout(mkey, sges, &num_data, &num_pi);
	if (err)
		return err;

	batch->last->configure = (struct rsig_ib_configure){
		.key = mkey->dv.lkey,
		.access = mkey->access,
		.num_data = num_data,
	};
	memcpy(sges + num_data + num_pi, &mkey->signature, sizeof(mkey->signature));
	rsig_batch_end_key(batch, num_data + num_pi);
	return 0;
}

/* Ends the builder or a setter, and with an error or the last of them the request. */
static void end_step(struct rsigdv_qp_ex *dv, int err)
{
	struct rsig_builder *builder = builder_of(dv);
	struct rsig_mkey *mkey = builder->mkey;
	struct rsig_qp *qp = own_qp(dv);

	if (!err && builder->setters_left)
		return;
	if (!err)
		err = mkey->software ? rsig_software_configure(mkey, builder->direction) :
				       encode(&qp->batch, mkey);
	if (err && qp)
		rsig_batch_refuse_last(&qp->batch, err);
	else if (err)
		rsig_foreign_refuse(builder, err);
	builder->mkey = NULL;
}

/* Returns the key, or fails the batch if no such setter is due. */
static struct rsig_mkey *begin_setter(struct rsigdv_qp_ex *dv, enum setter setter)
{
	struct rsig_builder *builder = builder_of(dv);

	if (!builder)
		return NULL;
	if (!builder->mkey || builder->setters_seen & setter) {
		end_step(dv, EINVAL);
		return NULL;
	}
	builder->setters_seen |= setter;
	builder->setters_left--;
	return builder->mkey;
}

/* Only the device's keys take a place in the send queue. */
static int begin_request(struct rsigdv_qp_ex *dv, const struct rsig_mkey *mkey)
{
	struct ibv_qp_ex *qp = rsig_qp_of_handle(dv);

	/* The last configuration lacks some of its setters. */
	if (builder_of(dv)->mkey)
		return EINVAL;
	if (mkey->software)
		return qp->wr_flags & IBV_SEND_SIGNALED ? EOPNOTSUPP : 0;
	if (!own_qp(dv))
		return EINVAL;
	rsig_wr_begin(qp, RSIG_IB_WR_CONFIGURE_KEY_EX);
	return 0;
}

static int check_attr(const struct rsigdv_mkey_conf_attr *attr)
{
	if (attr->comp_mask ||
	    !check_comp_mask(attr->conf_flags, RSIGDV_MKEY_CONF_FLAG_RESET_SIG_ATTR | DIRECTIONS))
		return EOPNOTSUPP;
	return (attr->conf_flags & DIRECTIONS) == DIRECTIONS ? EINVAL : 0;
}

void rsigdv_wr_mkey_configure(struct rsigdv_qp_ex *dv, struct rsigdv_mkey *dv_mkey,
			      uint8_t num_setters, const struct rsigdv_mkey_conf_attr *attr)
{
	struct rsig_mkey *mkey = to_rsig_mkey(dv_mkey);
	struct rsig_builder *builder = builder_of(dv);
	uint32_t flags = attr ? attr->conf_flags : 0;
	int err;

	if (mkey->software)
		rsig_software_end(mkey->software, builder ? 0 : ENOMEM);
	if (!builder)
		return;

	err = begin_request(dv, mkey) ?: attr ? check_attr(attr) : 0;
	*builder = (struct rsig_builder){
		.mkey = mkey,
		.setters_left = num_setters,
		.direction = flags & DIRECTIONS,
	};
	if (!err && flags & RSIGDV_MKEY_CONF_FLAG_RESET_SIG_ATTR)
		mkey->signature = (struct rsig_ib_signature){};
	end_step(dv, err);
}

static int set_access(struct rsig_mkey *mkey, uint32_t access)
{
	if (!check_comp_mask(access, KEY_RIGHTS | IGNORED_ACCESS))
		return EOPNOTSUPP;
	/* The device wants both, and mlx5dv does not. */
	if (access & IBV_ACCESS_REMOTE_WRITE)
		access |= IBV_ACCESS_LOCAL_WRITE;
	mkey->access = access & KEY_RIGHTS;
	return 0;
}

void rsigdv_wr_set_mkey_access_flags(struct rsigdv_qp_ex *dv, uint32_t access_flags)
{
	struct rsig_mkey *mkey = begin_setter(dv, SET_ACCESS);

	if (mkey)
		end_step(dv, set_access(mkey, access_flags));
}

static int size_layout(struct rsig_mkey *mkey, uint16_t num_data, uint16_t num_pi,
		       uint32_t repeats)
{
	/* Each list's own limit applies once contiguous entries have been joined. */
	if (num_data + num_pi > 2 * mkey->max_entries)
		return E2BIG;
	mkey->layout = (struct rsig_layout){ num_data, num_pi, repeats };
	return 0;
}

static void copy_list(struct rsigdv_mr_interleaved *to, const struct ibv_sge *sges, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		to[i] = (struct rsigdv_mr_interleaved){
			.addr = sges[i].addr,
			.bytes_count = sges[i].length,
			.lkey = sges[i].lkey,
		};
}

void rsigdv_wr_set_mkey_layout_separate(struct rsigdv_qp_ex *dv, uint16_t num_data,
					const struct ibv_sge *data, uint16_t num_pi,
					const struct ibv_sge *pi)
{
	struct rsig_mkey *mkey = begin_setter(dv, SET_LAYOUT);
	int err;

	if (!mkey)
		return;
	err = size_layout(mkey, num_data, num_pi, 1);
	if (!err) {
		copy_list(mkey->entries, data, num_data);
		copy_list(mkey->entries + num_data, pi, num_pi);
	}
	end_step(dv, err);
}

void rsigdv_wr_set_mkey_layout_list(struct rsigdv_qp_ex *dv, uint16_t num_sges,
				    const struct ibv_sge *sge)
{
	rsigdv_wr_set_mkey_layout_separate(dv, num_sges, sge, 0, NULL);
}

void rsigdv_wr_set_mkey_layout_interleaved(struct rsigdv_qp_ex *dv, uint32_t repeat_count,
					   uint16_t num_interleaved,
					   const struct rsigdv_mr_interleaved *data)
{
	struct rsig_mkey *mkey = begin_setter(dv, SET_LAYOUT);
	int err;

	if (!mkey)
		return;
	err = size_layout(mkey, num_interleaved, 0, repeat_count);
	if (!err)
		for (uint16_t i = 0; i < num_interleaved; i++)
			mkey->entries[i] = data[i];
	end_step(dv, err);
}

void rsigdv_wr_set_mkey_sig_block(struct rsigdv_qp_ex *dv, const struct rsigdv_sig_block_attr *attr)
{
	struct rsig_mkey *mkey = begin_setter(dv, SET_SIGNATURE);

	if (mkey)
		end_step(dv, mkey->has_signature ? rsig_encode_signature(&mkey->signature, attr) :
						   EINVAL);
}
