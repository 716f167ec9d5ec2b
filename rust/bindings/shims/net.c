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

/* Swap and writeback can wait for any packet. */
#define GFP_PACKET (GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN)

struct sk_buff *shim_alloc_skb(const struct net_device *ndev, unsigned int len)
{
	unsigned int headroom = LL_RESERVED_SPACE(ndev);
	struct sk_buff *skb;

	skb = alloc_skb(headroom + len + READ_ONCE(ndev->needed_tailroom), GFP_PACKET);
	if (skb) {
		skb_reserve(skb, headroom);
		skb_reset_network_header(skb);
		skb_put(skb, len);
	}
	return skb;
}

void shim_consume_skb(struct sk_buff *skb)
{
	consume_skb(skb);
}

/*
 * The pool's queue that a buffer belongs in, plus one. The control block is zero
 * in a new buffer, and ours in a received one.
 */
static u32 *skb_home(struct sk_buff *skb)
{
	return (u32 *)skb->cb;
}

/* Memory from the emergency reserves must go back there. */
int shim_skb_home(struct sk_buff *skb)
{
	return skb_pfmemalloc(skb) ? -1 : *skb_home(skb) - 1;
}

void shim_skb_reuse(struct sk_buff *skb, unsigned int len, u32 home)
{
	*skb_home(skb) = home + 1;
	__skb_set_length(skb, len);
}

/* Returns a clone that may use the headroom, and has no past. */
struct sk_buff *shim_skb_lend(struct sk_buff *skb)
{
	struct sk_buff *clone;

	__skb_header_release(skb);
	clone = skb_clone(skb, GFP_PACKET);
	if (clone) {
		*skb_home(clone) = 0;
		clone->skb_iif = 0;
		__vlan_hwaccel_clear_tag(clone);
	}
	return clone;
}

bool shim_skb_cloned_acquire(const struct sk_buff *skb)
{
	bool cloned = skb_cloned(skb);

	/* Pairs with the last clone's atomic_sub_return() of dataref. */
	smp_acquire__after_ctrl_dep();
	return cloned;
}

unsigned int shim_skb_len(const struct sk_buff *skb)
{
	return skb->len;
}

u8 *shim_skb_data(const struct sk_buff *skb, unsigned int *len)
{
	*len = skb_headlen(skb);
	return skb->data;
}

int shim_skb_vlan_id(const struct sk_buff *skb)
{
	return skb_vlan_tag_present(skb) ? skb_vlan_tag_get_id(skb) : -1;
}

int shim_skb_ifindex(const struct sk_buff *skb)
{
	return skb->skb_iif;
}

void shim_skb_set_interface(struct sk_buff *skb, int ifindex, int vlan_id)
{
	skb->skb_iif = ifindex;
	if (vlan_id < 0)
		__vlan_hwaccel_clear_tag(skb);
	else
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q), vlan_id);
}

/*
 * Make skb->data the IP header, and note the socket's interface. skb->dev may
 * be a VRF above that, and may go away.
 */
int shim_skb_detach_received(struct sk_buff *skb, const struct sock *sk)
{
	struct net_device *ndev;

	*skb_home(skb) = 0;
	ndev = dev_get_by_index_rcu(sock_net(sk), sk->sk_bound_dev_if);
	if (!ndev)
		return -ENODEV;
	shim_skb_set_interface(skb, ndev->ifindex, shim_netdev_vlan_id(ndev));
	skb_push(skb, -skb_network_offset(skb));
	skb_dst_drop(skb);
	return 0;
}

void shim_skb_set_owner(struct sk_buff *skb, struct sock *sk,
			void (*destructor)(struct sk_buff *), void *arg)
{
	skb_orphan(skb);
	skb->sk = sk;
	skb_shinfo(skb)->destructor_arg = arg;
	skb->destructor = destructor;
}

void *shim_skb_destructor_arg(const struct sk_buff *skb)
{
	return skb_shinfo(skb)->destructor_arg;
}

void shim_skb_queue_head_init(struct sk_buff_head *queue)
{
	skb_queue_head_init(queue);
}

u32 shim_skb_queue_len_lockless(const struct sk_buff_head *queue)
{
	return skb_queue_len_lockless(queue);
}

struct dst_entry *shim_ip_route_output(struct net_device *ndev, int oif,
				       __be32 saddr, __be32 daddr)
{
	struct flowi4 flow = {
		.flowi4_oif = oif,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = saddr,
		.daddr = daddr,
	};
	struct rtable *route = ip_route_output_key(dev_net(ndev), &flow);

	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

struct dst_entry *shim_ip6_route_output(struct net_device *ndev, int oif,
					const u8 *saddr, const u8 *daddr)
{
	struct flowi6 flow = {
		.flowi6_oif = oif,
		.flowi6_proto = IPPROTO_UDP,
	};

	memcpy(&flow.saddr, saddr, sizeof(flow.saddr));
	memcpy(&flow.daddr, daddr, sizeof(flow.daddr));
	return ip6_dst_lookup_flow(dev_net(ndev), NULL, &flow, NULL);
}

int shim_ip_local_out(struct net_device *ndev, struct dst_entry *dst,
		      struct sk_buff *skb, u8 priority, u32 flow)
{
	int err;

	/*
	 * The stack would answer with an ICMP error to this host. Each renews the
	 * route's lowered MTU, which would then outlive its cause.
	 */
	if (skb->len > dst_mtu(dst)) {
		kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
		return -EMSGSIZE;
	}
	skb_dst_set(skb, dst_clone(dst));
	skb->priority = priority;
#ifdef CONFIG_XPS
	/* XPS would pick the queue of whichever CPU sends, and so reorder a flow. */
	skb->sender_cpu = flow % num_present_cpus() + 1;
#endif
	if (IS_ENABLED(CONFIG_IPV6) && dst->ops->family == AF_INET6) {
		skb_set_transport_header(skb, sizeof(struct ipv6hdr));
		err = ip6_local_out(dev_net(ndev), NULL, skb);
	} else {
		skb_set_transport_header(skb, sizeof(struct iphdr));
		err = ip_local_out(dev_net(ndev), NULL, skb);
	}
	return err > 0 ? net_xmit_errno(err) : err;
}

struct sock *shim_udp_tunnel_open(struct net_device *ndev, bool ipv6, u16 port,
				  udp_tunnel_encap_rcv_t receive, void *data)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.sk_user_data = data,
		.encap_type = 1,
		.encap_rcv = receive,
	};
	struct udp_port_cfg config = {
		.family = ipv6 ? AF_INET6 : AF_INET,
		.local_udp_port = htons(port),
		.bind_ifindex = ndev->ifindex,
		.ipv6_v6only = ipv6,
	};
	struct socket *socket;
	int err;

	err = udp_sock_create(dev_net(ndev), &config, &socket);
	if (err)
		return ERR_PTR(err);
	setup_udp_tunnel_sock(dev_net(ndev), socket->sk, &tunnel);
	sk_set_memalloc(socket->sk);
	return socket->sk;
}

void shim_udp_tunnel_close(struct sock *sk)
{
	sk_clear_memalloc(sk);
	udp_tunnel_sock_release(sk);
}

/* The first namespace outlasts any packet. */
struct sock *shim_closed_udp_sock(void)
{
	struct socket *socket;
	struct sock *sk;
	int err;

	err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return ERR_PTR(err);
	sk = socket->sk;
	/* So that the last reference can go in any context. */
	sock_set_flag(sk, SOCK_RCU_FREE);
	sock_hold(sk);
	sock_release(socket);
	return sk;
}

void shim_sock_put(struct sock *sk)
{
	sock_put(sk);
}

void *shim_rcu_dereference_sk_user_data(const struct sock *sk)
{
	return rcu_dereference_sk_user_data(sk);
}
