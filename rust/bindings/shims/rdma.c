// SPDX-License-Identifier: GPL-2.0

enum ib_mtu shim_iboe_get_mtu(const struct net_device *ndev)
{
	return iboe_get_mtu(READ_ONCE(ndev->mtu));
}

enum ib_port_state shim_ib_get_curr_port_state(struct net_device *ndev)
{
	return ib_get_curr_port_state(ndev);
}

void shim_ib_get_eth_speed(struct ib_device *device, u32 port, const struct net_device *ndev,
			   struct ib_port_attr *attr)
{
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;
	/* Otherwise it would log a line, as often as any program asks. */
	if (ndev->ethtool_ops->get_link_ksettings)
		ib_get_eth_speed(device, port, &attr->active_speed, &attr->active_width);
}

bool shim_rdma_is_port_valid(const struct ib_device *device, u32 port)
{
	return rdma_is_port_valid(device, port);
}

u16 shim_rdma_get_udp_sport(u32 flow_label, u32 local_qpn, u32 remote_qpn)
{
	return rdma_get_udp_sport(flow_label, local_qpn, remote_qpn);
}

/* A rename may tear it, but it is always terminated. */
void shim_ib_device_name(const struct ib_device *device, char *name, size_t size)
{
	strscpy(name, device->name, size);
}

void shim_ib_update_fast_reg_key(struct ib_mr *mr)
{
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
}

struct ib_device *shim_rdma_device_to_ibdev(struct device *device)
{
	return rdma_device_to_ibdev(device);
}

struct rdma_device_search {
	u32 ignored_driver;
	char *name;
	size_t size;
};

static int note_rdma_device(struct net_device *ndev, struct netdev_nested_priv *priv)
{
	struct ib_device *device = ib_device_get_by_netdev(ndev, RDMA_DRIVER_UNKNOWN);
	struct rdma_device_search *search = priv->data;

	if (device) {
		if (device->ops.driver_id != search->ignored_driver &&
		    rdma_protocol_roce(device, rdma_start_port(device)))
			strscpy(search->name, device->name, search->size);
		ib_device_put(device);
	}
	return 0;
}

/* Names another driver's RoCE device on this netdev or one below it, if there is one. */
void shim_find_other_rdma_device(struct net_device *ndev, u32 driver, char *name, size_t size)
{
	struct rdma_device_search search = { driver, name, size };
	struct netdev_nested_priv priv = { .data = &search };

	rcu_read_lock();
	netdev_walk_all_lower_dev_rcu(ndev, note_rdma_device, &priv);
	rcu_read_unlock();
	note_rdma_device(ndev, &priv);
}

/* Its address is what names the resource. */
static void release_ext_ops(struct device *dev, void *resource)
{
}

int shim_set_ext_ops(struct ib_device *device, const struct ib_ext_ops *ops)
{
	const struct ib_ext_ops **resource;

	resource = devres_alloc(release_ext_ops, sizeof(*resource), GFP_KERNEL);
	if (!resource)
		return -ENOMEM;
	*resource = ops;
	devres_add(&device->dev, resource);
	return 0;
}

const struct ib_ext_ops *shim_find_ext_ops(struct ib_device *device)
{
	const struct ib_ext_ops **resource;

	resource = devres_find(&device->dev, release_ext_ops, NULL, NULL);
	return resource ? *resource : NULL;
}

/* The core only warns of a name that is taken. @ops must never have been on a list. */
bool shim_rdma_link_register(struct rdma_link_ops *ops)
{
	rdma_link_register(ops);
	return READ_ONCE(ops->list.next);
}

/* The polling of a CQ of ib_alloc_cq()'s is the core's, and its handler only schedules that. */
bool shim_cq_is_polled_by_core(const struct ib_cq *cq)
{
	return cq->wc;
}

/* ib_free_cq() does not wait for a softirq that has finished polling, and is yet to arm the CQ. */
void shim_cq_wait_for_poller(const struct ib_cq *cq)
{
	if (shim_cq_is_polled_by_core(cq) && cq->poll_ctx == IB_POLL_SOFTIRQ)
		synchronize_rcu_expedited();
}

/* Returns the DMA length of @sg. One call for all three, as each I/O has many entries. */
u32 shim_sg_dma_step(struct scatterlist *sg, u64 *address, struct scatterlist **next)
{
	*address = sg_dma_address(sg);
	*next = sg_next(sg);
	return sg_dma_len(sg);
}
