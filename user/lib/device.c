// SPDX-License-Identifier: GPL-2.0
/* The plug-in's entry: devices, contexts and their attributes. */

#include <stdio.h>
#include <string.h>

#include "rsig.h"

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	struct ibv_device_attr_ex all;
	uint64_t version;
	int err;

	/* With less room it would use the older command, which gives the limits of modules. */
	err = ibv_cmd_query_device_any(context, input, &all, sizeof(all), &resp, &resp_size);
	if (err)
		return err;
	memset(attr, 0, attr_size);
	memcpy(attr, &all, attr_size < sizeof(all) ? attr_size : sizeof(all));
	version = resp.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
		 (uint32_t)(version >> 32), (uint16_t)(version >> 16), (uint16_t)version);
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd = {};

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static void free_context(struct ibv_context *context)
{
	struct rsig_context *ctx = to_rsig_context(context);

	verbs_uninit_context(&ctx->verbs);
	free(ctx);
}

static const struct verbs_context_ops context_ops = {
	.free_context		= free_context,
	.query_device_ex	= query_device,
	.query_port		= query_port,
};

static int get_context(struct rsig_context *ctx)
{
	struct ibv_get_context cmd = {};
	struct {
		struct ib_uverbs_get_context_resp core;
		struct rsig_ib_context_resp driver;
	} resp = {};
	struct ibv_device_attr_ex attr;
	int err;

#if IBVERBS_PABI_VERSION < 57
	err = ibv_cmd_get_context(&ctx->verbs, &cmd, sizeof(cmd), &resp.core, sizeof(resp));
#else
	err = ibv_cmd_get_context(&ctx->verbs, &cmd, sizeof(cmd), NULL, &resp.core, sizeof(resp));
#endif
	if (!err)
		err = query_device(&ctx->verbs.context, NULL, &attr, sizeof(attr));
	if (err)
		return err;
	ctx->limits = resp.driver;
	ctx->max_cqe = attr.orig_attr.max_cqe;
	return 0;
}

static struct verbs_context *alloc_context(struct ibv_device *device, int cmd_fd, void *data)
{
	struct rsig_context *ctx;
	int err;

	ctx = verbs_init_and_alloc_context(device, cmd_fd, ctx, verbs, RSIG_IB_DRIVER_ID);
	if (!ctx)
		return NULL;
	err = get_context(ctx);
	if (err) {
		free_context(&ctx->verbs.context);
		return rsig_refuse(err);
	}

	/* libibverbs answers every other verb with EOPNOTSUPP. */
	verbs_set_ops(&ctx->verbs, &context_ops);
	verbs_set_ops(&ctx->verbs, &rsig_ah_ops);
	verbs_set_ops(&ctx->verbs, &rsig_cq_ops);
	verbs_set_ops(&ctx->verbs, &rsig_memory_ops);
	verbs_set_ops(&ctx->verbs, &rsig_qp_ops);
	verbs_set_ops(&ctx->verbs, &rsig_recv_ops);
	verbs_set_ops(&ctx->verbs, &rsig_send_ops);
	verbs_set_ops(&ctx->verbs, &rsig_srq_ops);
	return &ctx->verbs;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent matches[] = {
	VERBS_DRIVER_ID(RSIG_IB_DRIVER_ID),
	{},
};

static const struct verbs_device_ops device_ops = {
	.name			= "rsig",
	.match_min_abi_version	= RSIG_IB_ABI_VERSION,
	.match_max_abi_version	= RSIG_IB_ABI_VERSION,
	.match_table		= matches,
	.alloc_context		= alloc_context,
	.alloc_device		= alloc_device,
	.uninit_device		= free_device,
};

static void __attribute__((constructor)) register_driver(void)
{
	verbs_register_driver(&device_ops);
}

bool rsigdv_is_supported(struct ibv_device *device)
{
	return verbs_get_device(device)->ops == &device_ops;
}
