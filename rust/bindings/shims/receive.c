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
	/* A packet that was given its socket early may wait in a queue for longer than we live. */
	WRITE_ONCE(udp_sk(sk)->encap_rcv, NULL);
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
