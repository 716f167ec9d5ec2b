// SPDX-License-Identifier: GPL-2.0

void shim_dev_hold(struct net_device *ndev)
{
	dev_hold(ndev);
}

void shim_dev_put(struct net_device *ndev)
{
	dev_put(ndev);
}

struct net *shim_dev_net(const struct net_device *ndev)
{
	return dev_net(ndev);
}

unsigned short shim_netdev_type(const struct net_device *ndev)
{
	return ndev->type;
}

void shim_netdev_name(const struct net_device *ndev, char *name, size_t size)
{
	strscpy(name, ndev->name, size);
}

int shim_netdev_ifindex(const struct net_device *ndev)
{
	return READ_ONCE(ndev->ifindex);
}

int shim_netdev_vlan_id(const struct net_device *ndev)
{
	return is_vlan_dev(ndev) ? vlan_dev_vlan_id(ndev) : -1;
}

struct net_device *shim_netdev_below_vlans(struct net_device *ndev)
{
	return rdma_vlan_dev_real_dev(ndev) ?: ndev;
}

void shim_netdev_address(const struct net_device *ndev, u8 *address)
{
	memcpy(address, ndev->dev_addr, ETH_ALEN);
}

struct net_device *shim_netdev_notifier_info_to_dev(const void *info)
{
	return netdev_notifier_info_to_dev(info);
}

/* What rdma_cm takes as the service level of a priority. */
static u8 service_level_of(struct net_device *ndev, u8 priority)
{
	struct net_device *below = shim_netdev_below_vlans(ndev);

	if (below != ndev && !netdev_get_num_tc(below))
		return vlan_dev_get_egress_qos_mask(ndev, priority) >> VLAN_PRIO_SHIFT;
	return netdev_get_prio_tc_map(below, priority);
}

u8 shim_netdev_priority(struct net_device *ndev, u8 service_level)
{
	if (service_level_of(ndev, service_level) == service_level)
		return service_level;
	for (u8 priority = 0; priority <= TC_PRIO_MAX; priority++)
		if (service_level_of(ndev, priority) == service_level)
			return priority;
	return service_level;
}

/* @group is an IPv6 address, or a mapped IPv4 one. Takes the RTNL lock. */
int shim_set_multicast_member(struct net_device *ndev, const u8 *group, bool member)
{
	struct in_device *in_dev;
	struct in6_addr address;
	int err = -EAFNOSUPPORT;

	memcpy(&address, group, sizeof(address));
	rtnl_lock();
	in_dev = __in_dev_get_rtnl(ndev);
	if (!ipv6_addr_v4mapped(&address)) {
		if (IS_ENABLED(CONFIG_IPV6))
			err = member ? ipv6_dev_mc_inc(ndev, &address) :
				       ipv6_dev_mc_dec(ndev, &address);
	} else if (in_dev) {
		if (member)
			ip_mc_inc_group(in_dev, address.s6_addr32[3]);
		else
			ip_mc_dec_group(in_dev, address.s6_addr32[3]);
		err = 0;
	}
	rtnl_unlock();
	return err;
}
