// SPDX-License-Identifier: GPL-2.0
/* Hooks that give a tunnel socket what TCP has: early demux, and whole batches. */

struct shim_hooked_socket;

#ifdef CONFIG_NETFILTER

#define KNOWN_ROUTES_BITS	4
#define HOOKED_SOCKETS_BITS	4

/* What the route of a packet for this host depends on, besides its interface and the tables. */
struct route_key {
	__be32	saddr;
	__be32	daddr;
	u32	mark;
	u8	dscp;
	u8	rp_filter;
	/* Some rarer settings change without making any route obsolete. */
	u16	second;
};

struct known_route {
	struct route_key	key;
	struct dst_entry	*dst;
};

struct known_routes {
	local_lock_t		lock;
	struct known_route	by_source[1 << KNOWN_ROUTES_BITS];
};

/* One for each namespace, since each packet there pays for each hook. */
struct roce_hooks {
	struct list_head	node;
	struct net		*net;
	struct nf_hook_ops	ops[3];
	DECLARE_HASHTABLE(sockets, HOOKED_SOCKETS_BITS);
	struct rcu_head		rcu;
};

struct shim_hooked_socket {
	struct hlist_node		node;
	struct roce_hooks		*hooks;
	struct sock			*sk;
	struct known_routes __percpu	*routes;
};

static LIST_HEAD(all_hooks);
static DEFINE_MUTEX(hooks_lock);

static __always_inline bool is_for_port(const struct sk_buff *skb, __be16 port)
{
	struct udphdr copy;
	const struct udphdr *udp;

	udp = skb_header_pointer(skb, skb_transport_offset(skb), sizeof(copy), &copy);
	return udp && udp->dest == port;
}

/*
 * Whatever ACCEPT_L4 says, udp_unexpected_gso() has a batch cut up for a tunnel
 * socket, unless it is marked as a tunnel's. Nothing else reads the mark of a
 * packet that is not encapsulated and has reached its host.
 */
static unsigned int mark_batch(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	if ((skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4) && !skb->encapsulation &&
	    !skb_cloned(skb) && is_for_port(skb, htons(ROCE_V2_UDP_DPORT)))
		skb_shinfo(skb)->gso_type |= SKB_GSO_UDP_TUNNEL;
	return NF_ACCEPT;
}

/* Whether the stack would next route @skb as it is, and by no more than a route_key. */
static bool is_routed_plainly(struct sk_buff *skb, const struct net *net)
{
	const struct iphdr *ip = ip_hdr(skb);

#ifdef CONFIG_IP_MULTIPLE_TABLES
	if (READ_ONCE(net->ipv4.fib_rules_require_fldissect))
		return false;
#endif
#if IS_ENABLED(CONFIG_BRIDGE_NETFILTER)
	if (nf_bridge_info_exists(skb))
		return false;
#endif
	return ip->ihl == 5 && !ip_is_fragment(ip) && skb->pkt_type == PACKET_HOST &&
	       !skb_dst(skb) && !skb->sk && !netif_is_l3_slave(skb->dev) &&
	       !netif_is_l3_master(skb->dev) && !netif_has_l3_rx_handler(skb->dev);
}

/* Returns whether @skb now has a route, which leads to this host. */
static bool route_to_host(struct known_routes __percpu *routes, struct sk_buff *skb)
{
	struct in_device *in_dev = __in_dev_get_rcu(skb->dev);
	const struct iphdr *ip = ip_hdr(skb);
	struct known_route *known;
	struct route_key key;

	if (!in_dev)
		return false;
	key = (struct route_key){
		.saddr = ip->saddr,
		.daddr = ip->daddr,
		.mark = skb->mark,
		.dscp = inet_dscp_to_dsfield(ip4h_dscp(ip)),
		.rp_filter = secpath_exists(skb) ? 0 : IN_DEV_RPFILTER(in_dev),
		.second = jiffies / HZ,
	};

	guard(local_lock_nested_bh)(&routes->lock);
	known = &this_cpu_ptr(routes)->by_source[hash_32((__force u32)key.saddr, KNOWN_ROUTES_BITS)];
	if (known->dst && !memcmp(&known->key, &key, sizeof(key)) && dst_check(known->dst, 0)) {
		skb_dst_set_noref(skb, known->dst);
		return true;
	}
	/* After a failure the stack tries again, and drops the packet with its own reason. */
	if (ip_route_input_noref(skb, ip->daddr, ip->saddr, ip4h_dscp(ip), skb->dev) ||
	    skb_rtable(skb)->rt_type != RTN_LOCAL)
		return false;
	/* A route that is kept could hold up the removal of a VRF. */
	if (dst_dev_rcu(skb_dst(skb)) != dev_net_rcu(skb->dev)->loopback_dev)
		return false;
	/* Peers mostly share a route, whose count all CPUs would otherwise fight over. */
	if (known->dst != skb_dst(skb)) {
		dst_release(known->dst);
		known->dst = dst_hold_safe(skb_dst(skb)) ? skb_dst(skb) : NULL;
	}
	known->key = key;
	return true;
}

/* The stack's own early demux serves only a connected socket. */
static unsigned int demux_early(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	const struct net *net = state->net;
	struct shim_hooked_socket *hooked;
	struct roce_hooks *hooks = priv;

	/* A packet that comes back from a netfilter queue has bottom halves on. */
	if (ip_hdr(skb)->protocol != IPPROTO_UDP || !in_softirq() ||
	    !READ_ONCE(net->ipv4.sysctl_ip_early_demux) ||
	    !READ_ONCE(net->ipv4.sysctl_udp_early_demux) || !is_routed_plainly(skb, net))
		return NF_ACCEPT;

	hash_for_each_possible_rcu(hooks->sockets, hooked, node, skb->dev->ifindex) {
		if (hooked->sk->sk_bound_dev_if != skb->dev->ifindex)
			continue;
		if (is_for_port(skb, inet_sk(hooked->sk)->inet_sport) &&
		    route_to_host(hooked->routes, skb)) {
			skb->sk = hooked->sk;
			skb->destructor = sock_pfree;
		}
		break;
	}
	return NF_ACCEPT;
}

static struct nf_hook_ops last_hook(nf_hookfn *hook, u8 family, unsigned int where, void *priv)
{
	return (struct nf_hook_ops){
		.hook = hook, .priv = priv, .pf = family, .hooknum = where, .priority = INT_MAX,
	};
}

static struct roce_hooks *find_or_add_hooks(struct net *net)
{
	struct roce_hooks *hooks;
	int err;

	list_for_each_entry(hooks, &all_hooks, node) {
		if (net_eq(hooks->net, net))
			return hooks;
	}
	hooks = kzalloc_obj(*hooks);
	if (!hooks)
		return ERR_PTR(-ENOMEM);
	hooks->net = net;
	hooks->ops[0] = last_hook(demux_early, NFPROTO_IPV4, NF_INET_PRE_ROUTING, hooks);
	hooks->ops[1] = last_hook(mark_batch, NFPROTO_IPV4, NF_INET_LOCAL_IN, NULL);
	hooks->ops[2] = last_hook(mark_batch, NFPROTO_IPV6, NF_INET_LOCAL_IN, NULL);
	err = nf_register_net_hooks(net, hooks->ops, ARRAY_SIZE(hooks->ops));
	if (err) {
		/* Some may have run. */
		synchronize_net();
		kfree(hooks);
		return ERR_PTR(err);
	}
	list_add(&hooks->node, &all_hooks);
	return hooks;
}

/* A grace period must have passed since shim_unhook_socket(). */
void shim_free_hooked_socket(struct shim_hooked_socket *hooked)
{
	int cpu;

	if (!hooked)
		return;
	for_each_possible_cpu(cpu) {
		for (int i = 0; i < 1 << KNOWN_ROUTES_BITS; i++)
			dst_release(per_cpu_ptr(hooked->routes, cpu)->by_source[i].dst);
	}
	free_percpu(hooked->routes);
	kfree(hooked);
}

/* @sk is the IPv4 socket of an interface. Its namespace's hooks serve IPv6 sockets too. */
struct shim_hooked_socket *shim_hook_socket(struct sock *sk)
{
	struct shim_hooked_socket *hooked __free(kfree) = kzalloc_obj(*hooked);
	int cpu;

	if (!hooked)
		return ERR_PTR(-ENOMEM);
	hooked->sk = sk;
	hooked->routes = alloc_percpu(struct known_routes);
	if (!hooked->routes)
		return ERR_PTR(-ENOMEM);
	for_each_possible_cpu(cpu)
		local_lock_init(&per_cpu_ptr(hooked->routes, cpu)->lock);

	guard(mutex)(&hooks_lock);
	hooked->hooks = find_or_add_hooks(sock_net(sk));
	if (IS_ERR(hooked->hooks)) {
		free_percpu(hooked->routes);
		return ERR_CAST(hooked->hooks);
	}
	hash_add_rcu(hooked->hooks->sockets, &hooked->node, sk->sk_bound_dev_if);
	return_ptr(hooked);
}

/* It must come before the socket is released. */
void shim_unhook_socket(struct shim_hooked_socket *hooked)
{
	struct roce_hooks *hooks;

	if (!hooked)
		return;
	guard(mutex)(&hooks_lock);
	hooks = hooked->hooks;
	hash_del_rcu(&hooked->node);
	if (!hash_empty(hooks->sockets))
		return;
	nf_unregister_net_hooks(hooks->net, hooks->ops, ARRAY_SIZE(hooks->ops));
	list_del(&hooks->node);
	kfree_rcu(hooks, rcu);
}

#else

struct shim_hooked_socket *shim_hook_socket(struct sock *sk) { return NULL; }
void shim_unhook_socket(struct shim_hooked_socket *hooked) { }
void shim_free_hooked_socket(struct shim_hooked_socket *hooked) { }

#endif
