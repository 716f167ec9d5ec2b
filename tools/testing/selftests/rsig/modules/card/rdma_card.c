// SPDX-License-Identifier: GPL-2.0
/* Stands in for a RoCE card: "card0" has a netdev, and no verbs. */
#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

static char *netdev = "";
module_param(netdev, charp, 0);
MODULE_PARM_DESC(netdev, "The card's netdev, which must outlive it");

static struct card {
	struct ib_device device;
} *card;

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_DOWN;
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port,
			      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	immutable->gid_tbl_len = 8;
	return 0;
}

static const struct ib_device_ops operations = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_BNXT_RE,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
};

static int __init card_init(void)
{
	struct net_device *ndev = dev_get_by_name(&init_net, netdev);
	int err = -ENOMEM;

	if (!ndev)
		return -ENODEV;
	card = ib_alloc_device(card, device);
	if (card) {
		card->device.node_type = RDMA_NODE_IB_CA;
		card->device.phys_port_cnt = 1;
		ib_set_device_ops(&card->device, &operations);
		err = ib_device_set_netdev(&card->device, ndev, 1) ?:
		      ib_register_device(&card->device, "card0", NULL);
		if (err)
			ib_dealloc_device(&card->device);
	}
	dev_put(ndev);
	return err;
}

static void __exit card_exit(void)
{
	ib_unregister_device(&card->device);
	ib_dealloc_device(&card->device);
}

module_init(card_init);
module_exit(card_exit);
MODULE_DESCRIPTION("A RoCE device without verbs, for rsig's tests");
MODULE_LICENSE("GPL");
