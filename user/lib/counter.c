// SPDX-License-Identifier: GPL-2.0
/* MR counters. */

#include "software.h"

struct rsigdv_mr_counter {
	struct ibv_context *context;
	uint32_t handle;
};

static_assert((int)RSIGDV_MR_COUNT_READS == (int)RSIG_IB_COUNT_READS &&
	      (int)RSIGDV_MR_COUNT_WRITES == (int)RSIG_IB_COUNT_WRITES);

struct rsigdv_mr_counter *rsigdv_create_mr_counter(struct ibv_context *context,
						   const struct rsigdv_mr_counter_init_attr *attr)
{
	DECLARE_COMMAND_BUFFER(cmd, RSIG_IB_OBJECT_COUNTER, RSIG_IB_METHOD_COUNTER_CREATE, 3);
	struct rsigdv_mr_counter *counter;
	struct ib_uverbs_attr *handle;
	int err;

	if (!rsigdv_is_supported(context->device) || attr->comp_mask ||
	    !check_comp_mask(attr->flags, RSIGDV_MR_COUNT_READS | RSIGDV_MR_COUNT_WRITES))
		return rsig_refuse(EOPNOTSUPP);
	if (!attr->cq || attr->cq->context != context)
		return rsig_refuse(EINVAL);
	counter = malloc(sizeof(*counter));
	if (!counter)
		return NULL;

	handle = fill_attr_out_obj(cmd, RSIG_IB_ATTR_COUNTER_HANDLE);
	fill_attr_in_obj(cmd, RSIG_IB_ATTR_COUNTER_CQ, attr->cq->handle);
	fill_attr_in_uint32(cmd, RSIG_IB_ATTR_COUNTER_FLAGS, attr->flags);
	err = execute_ioctl(context, cmd);
	counter->context = context;
	counter->handle = read_attr_obj(RSIG_IB_ATTR_COUNTER_HANDLE, handle);
	return rsig_created(counter, err);
}

static int execute(struct rsigdv_mr_counter *counter, struct ibv_command_buffer *cmd)
{
	fill_attr_in_obj(cmd, RSIG_IB_ATTR_COUNTER_HANDLE, counter->handle);
	return execute_ioctl(counter->context, cmd);
}

int rsigdv_destroy_mr_counter(struct rsigdv_mr_counter *counter)
{
	DECLARE_COMMAND_BUFFER(cmd, RSIG_IB_OBJECT_COUNTER, RSIG_IB_METHOD_COUNTER_DESTROY, 1);
	int err = execute(counter, cmd);

	/* EIO says that the device has gone, and its counters with it. */
	return rsig_destroyed(counter, err == EIO ? 0 : err);
}

static int change_binding(struct rsigdv_mr_counter *counter, uint16_t method, struct ibv_mr *mr)
{
	DECLARE_COMMAND_BUFFER(cmd, RSIG_IB_OBJECT_COUNTER, method, 2);

	/* Its handle would name some other object here. */
	if (mr->context != counter->context)
		return EINVAL;
	fill_attr_in_obj(cmd, RSIG_IB_ATTR_COUNTER_MR, mr->handle);
	return execute(counter, cmd);
}

int rsigdv_bind_mr_counter(struct rsigdv_mr_counter *counter, struct ibv_mr *mr)
{
	return change_binding(counter, RSIG_IB_METHOD_COUNTER_BIND, mr);
}

int rsigdv_unbind_mr_counter(struct rsigdv_mr_counter *counter, struct ibv_mr *mr)
{
	return change_binding(counter, RSIG_IB_METHOD_COUNTER_UNBIND, mr);
}

static struct ibv_mr *mr_of(struct rsigdv_mkey *dv)
{
	struct rsig_mkey *mkey = to_rsig_mkey(dv);

	return mkey->software ? mkey->software->mr : &mkey->mr.ibv_mr;
}

int rsigdv_bind_mkey_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mkey *mkey)
{
	return rsigdv_bind_mr_counter(counter, mr_of(mkey));
}

int rsigdv_unbind_mkey_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mkey *mkey)
{
	return rsigdv_unbind_mr_counter(counter, mr_of(mkey));
}

int rsigdv_read_mr_counter(struct rsigdv_mr_counter *counter, struct rsigdv_mr_counts *counts)
{
	DECLARE_COMMAND_BUFFER(cmd, RSIG_IB_OBJECT_COUNTER, RSIG_IB_METHOD_COUNTER_READ, 2);
	struct rsig_ib_counts read = {};
	int err;

	fill_attr_out_ptr(cmd, RSIG_IB_ATTR_COUNTER_COUNTS, &read);
	err = execute(counter, cmd);
	if (!err)
		*counts = (struct rsigdv_mr_counts){ read.operations, read.bytes, read.errors };
	return err;
}

int rsigdv_arm_mr_counter(struct rsigdv_mr_counter *counter,
			  const struct rsigdv_mr_counts *threshold, uint64_t wr_id)
{
	DECLARE_COMMAND_BUFFER(cmd, RSIG_IB_OBJECT_COUNTER, RSIG_IB_METHOD_COUNTER_ARM, 3);
	struct rsig_ib_counts counts = {
		threshold->operations, threshold->bytes, threshold->errors
	};

	fill_attr_in_ptr(cmd, RSIG_IB_ATTR_COUNTER_COUNTS, &counts);
	fill_attr_in_uint64(cmd, RSIG_IB_ATTR_COUNTER_WR_ID, wr_id);
	return execute(counter, cmd);
}
