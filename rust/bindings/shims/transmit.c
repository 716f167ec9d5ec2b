// SPDX-License-Identifier: GPL-2.0
/* Routes, and the sockets that sent packets are charged to. */

static struct dst_entry *ipv4_route(struct net *net, int oif, const u8 *saddr, const u8 *daddr)
{
	struct flowi4 flow = {
		.flowi4_oif = oif,
		.flowi4_proto = IPPROTO_UDP,
	};
	struct rtable *route;

	memcpy(&flow.saddr, saddr, sizeof(flow.saddr));
	memcpy(&flow.daddr, daddr, sizeof(flow.daddr));
	route = ip_route_output_key(net, &flow);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *ipv6_route(struct net *net, int oif, const u8 *saddr, const u8 *daddr,
				    u32 *cookie)
{
	struct flowi6 flow = {
		.flowi6_oif = oif,
		.flowi6_proto = IPPROTO_UDP,
	};
	struct dst_entry *dst;

	memcpy(&flow.saddr, saddr, sizeof(flow.saddr));
	memcpy(&flow.daddr, daddr, sizeof(flow.daddr));
	dst = ip6_dst_lookup_flow(net, NULL, &flow, NULL);
	if (!IS_ERR(dst))
		*cookie = rt6_get_cookie(dst_rt6_info(dst));
	return dst;
}

/*
 * Holds the loopback device of @ndev's namespace, whose teardown waits for that.
 * It waits for no device that has moved out. One that is being unregistered may
 * have outlived the loopback device.
 */
struct net_device *shim_hold_loopback(struct net_device *ndev)
{
	struct net_device *loopback = NULL;

	rcu_read_lock();
	if (READ_ONCE(ndev->reg_state) == NETREG_REGISTERED)
		loopback = dev_net_rcu(ndev)->loopback_dev;
	dev_hold(loopback);
	rcu_read_unlock();
	return loopback;
}

/* In the namespace of @ndev. */
struct dst_entry *shim_route_output(struct net_device *ndev, int oif, bool ipv6,
				    const u8 *saddr, const u8 *daddr, u32 *cookie, bool essential)
{
	/* A route may be allocated, and reclaim can wait for an essential packet. */
	unsigned int flags = essential ? memalloc_noreclaim_save() : 0;
	struct dst_entry *dst;

	if (ipv6)
		dst = ipv6_route(dev_net(ndev), oif, saddr, daddr, cookie);
	else
		dst = ipv4_route(dev_net(ndev), oif, saddr, daddr);
	memalloc_noreclaim_restore(flags);
	return dst;
}

/* Returns how many packets one buffer may hold, or 0 if the route is out of date. */
u32 shim_route_segments(struct dst_entry *dst, u32 cookie)
{
	u32 segments = 0;

	rcu_read_lock();
	if (dst_check(dst, cookie))
		segments = dst_xfrm(dst) ? 1 : max(READ_ONCE(dst_dev_rcu(dst)->gso_max_segs), 1);
	rcu_read_unlock();
	return segments;
}

static void ask_for_checksum(struct sk_buff *skb, bool ipv6)
{
	u32 len = skb->len - skb_transport_offset(skb);
	struct udphdr *udp = udp_hdr(skb);

	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb->transport_header;
	skb->csum_offset = offsetof(struct udphdr, check);
	if (ipv6)
		udp->check = ~udp_v6_check(len, &ipv6_hdr(skb)->saddr, &ipv6_hdr(skb)->daddr, 0);
	else
		udp->check = ~udp_v4_check(len, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0);
}

/* The UDP payload is cut into packets of @size. Several always get a @checksum. */
int shim_udp_local_out(struct net_device *ndev, struct dst_entry *dst, struct sk_buff *skb,
		       u32 size, bool checksum, u8 priority, u32 flow)
{
	u32 headers_len = skb_transport_offset(skb) + sizeof(struct udphdr);
	u32 first_len = headers_len + size;
	bool ipv6 = IS_ENABLED(CONFIG_IPV6) && ip_hdr(skb)->version == 6;
	int err;

	/*
	 * The stack would answer with an ICMP error to this host. Each renews the
	 * route's lowered MTU, which would then outlive its cause.
	 */
	if (min(first_len, skb->len) > dst_mtu(dst)) {
		kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
		return -EMSGSIZE;
	}
	if (skb->len > first_len) {
		skb_shinfo(skb)->gso_size = size;
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(skb->len - headers_len, size);
	}
	if (checksum || skb_is_gso(skb))
		ask_for_checksum(skb, ipv6);
	skb_dst_set(skb, dst_clone(dst));
	skb->priority = priority;
#ifdef CONFIG_XPS
	/* XPS would pick the queue of whichever CPU sends, and so reorder a flow. */
	skb->sender_cpu = flow % num_online_cpus() + 1;
#endif
	if (ipv6)
		err = ip6_local_out(dev_net(ndev), NULL, skb);
	else
		err = ip_local_out(dev_net(ndev), NULL, skb);
	return err > 0 ? net_xmit_errno(err) : err;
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

typedef void (*shim_sock_callback)(struct sock *sk);

/* Returns the destructor that @destruct must call. */
shim_sock_callback shim_sock_adopt(struct sock *sk, void *data, shim_sock_callback write_space,
				   shim_sock_callback destruct)
{
	shim_sock_callback original = sk->sk_destruct;

	sk->sk_user_data = data;
	sk->sk_write_space = write_space;
	sk->sk_destruct = destruct;
	return original;
}

void *shim_sock_user_data(const struct sock *sk)
{
	return sk->sk_user_data;
}

void shim_sock_charge(struct sock *sk, struct sk_buff *skb, u32 least)
{
	skb->truesize = max(skb->truesize, least);
	skb_set_owner_w(skb, sk);
}

u32 shim_sock_charged(const struct sock *sk)
{
	return sk_wmem_alloc_get(sk);
}

void shim_sock_put(struct sock *sk)
{
	sock_put(sk);
}
