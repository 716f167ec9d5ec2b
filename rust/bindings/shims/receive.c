// SPDX-License-Identifier: GPL-2.0
/* Tunnel sockets that take whole batches. */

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
	udp_set_bit(GRO_ENABLED, socket->sk);
	udp_set_bit(ACCEPT_L4, socket->sk);
	sk_set_memalloc(socket->sk);
	return socket->sk;
}

void shim_udp_tunnel_close(struct sock *sk)
{
	sk_clear_memalloc(sk);
	udp_tunnel_sock_release(sk);
}

void *shim_rcu_dereference_sk_user_data(const struct sock *sk)
{
	return rcu_dereference_sk_user_data(sk);
}

struct shim_arrival {
	int	ifindex;
	/* -1 for none. */
	int	vlan_id;
	u32	headers_len;
	u32	payload_len;
	u32	segment_len;
	u32	truesize;
};

/*
 * Makes skb->data the IP header. The interface is the socket's: skb->dev may be
 * a VRF above that, and may go away.
 */
bool shim_skb_detach_received(struct sk_buff *skb, const struct sock *sk, struct shim_arrival *to)
{
	struct net_device *ndev = dev_get_by_index_rcu(sock_net(sk), sk->sk_bound_dev_if);

	if (!ndev || !pskb_may_pull(skb, sizeof(struct udphdr)))
		return false;
	to->ifindex = ndev->ifindex;
	to->vlan_id = shim_netdev_vlan_id(ndev);
	to->payload_len = skb->len - sizeof(struct udphdr);
	to->segment_len = skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4 ?
			  skb_shinfo(skb)->gso_size : to->payload_len;
	to->truesize = skb->truesize;
	skb_push(skb, -skb_network_offset(skb));
	to->headers_len = skb->len - to->payload_len;
	skb_dst_drop(skb);
	return true;
}

#ifdef CONFIG_NETFILTER

/*
 * Whatever ACCEPT_L4 says, udp_unexpected_gso() has a batch cut up for a tunnel
 * socket, unless it is marked as a tunnel's. Nothing else reads the mark of a
 * packet that is not encapsulated and has reached its host.
 */
static unsigned int mark_batch(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	const struct udphdr *udp;
	struct udphdr copy;

	if (!(skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4) || skb->encapsulation || skb_cloned(skb))
		return NF_ACCEPT;
	udp = skb_header_pointer(skb, skb_transport_offset(skb), sizeof(copy), &copy);
	if (udp && udp->dest == htons(ROCE_V2_UDP_DPORT))
		skb_shinfo(skb)->gso_type |= SKB_GSO_UDP_TUNNEL;
	return NF_ACCEPT;
}

#define BATCH_HOOK(family) \
	{ .hook = mark_batch, .pf = family, .hooknum = NF_INET_LOCAL_IN, .priority = INT_MAX }

static const struct nf_hook_ops batch_hooks[] = {
	BATCH_HOOK(NFPROTO_IPV4),
	BATCH_HOOK(NFPROTO_IPV6),
};

/* How many devices of a namespace need its hooks. Each packet there pays for each hook. */
struct batch_keepers {
	struct list_head	node;
	const struct net	*net;
	unsigned int		count;
};

static LIST_HEAD(all_keepers);
static DEFINE_MUTEX(keepers_lock);

static struct batch_keepers *find_keepers(const struct net *net)
{
	struct batch_keepers *keepers;

	list_for_each_entry(keepers, &all_keepers, node) {
		if (net_eq(keepers->net, net))
			return keepers;
	}
	return NULL;
}

/* In the namespace of @sk. The calls nest. */
int shim_keep_roce_batches(struct sock *sk)
{
	struct batch_keepers *keepers;
	int err;

	guard(mutex)(&keepers_lock);
	keepers = find_keepers(sock_net(sk));
	if (!keepers) {
		keepers = kzalloc_obj(*keepers);
		if (!keepers)
			return -ENOMEM;
		err = nf_register_net_hooks(sock_net(sk), batch_hooks, ARRAY_SIZE(batch_hooks));
		if (err) {
			kfree(keepers);
			return err;
		}
		keepers->net = sock_net(sk);
		list_add(&keepers->node, &all_keepers);
	}
	keepers->count++;
	return 0;
}

void shim_stop_keeping_roce_batches(struct sock *sk)
{
	struct batch_keepers *keepers;

	guard(mutex)(&keepers_lock);
	keepers = find_keepers(sock_net(sk));
	if (--keepers->count)
		return;
	nf_unregister_net_hooks(sock_net(sk), batch_hooks, ARRAY_SIZE(batch_hooks));
	list_del(&keepers->node);
	kfree(keepers);
}

#else

int shim_keep_roce_batches(struct sock *sk) { return 0; }
void shim_stop_keeping_roce_batches(struct sock *sk) { }

#endif
