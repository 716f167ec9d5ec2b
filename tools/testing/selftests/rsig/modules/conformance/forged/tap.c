// SPDX-License-Identifier: GPL-2.0
#include <linux/if_arp.h>
#include <linux/module.h>
#include <net/arp.h>

#include "tap.h"

static char *tap_name;
module_param_named(tap, tap_name, charp, 0444);
MODULE_PARM_DESC(tap, "the other end of the device's veth, for forged packets (default: none)");

static int transmit_on(struct net_device *netdev, struct sk_buff *skb)
{
	skb->dev = netdev;
	skb->protocol = htons(ETH_P_IP);
	dev_hard_header(skb, netdev, ETH_P_IP, subject.address.roce.dmac, NULL, skb->len);
	return dev_queue_xmit(skb);
}

static int on_frame(struct sk_buff *frame, struct net_device *netdev, struct packet_type *hook,
		    struct net_device *original)
{
	struct tap *tap = container_of(hook, struct tap, hook);
	/* The frame itself would count as in flight for as long as it is kept. */
	struct sk_buff *skb = READ_ONCE(tap->deaf) ? NULL : skb_copy(frame, GFP_ATOMIC);
	struct sk_buff *echo = rcu_dereference(tap->echo);

	consume_skb(frame);
	echo = echo ? skb_clone(echo, GFP_ATOMIC) : NULL;
	if (echo)
		transmit_on(netdev, echo);
	if (skb && is_roce(skb)) {
		skb_queue_tail(is_response(skb) ? &tap->responses : &tap->requests, skb);
		wake_up(&tap->arrived);
	} else {
		consume_skb(skb);
	}
	return NET_RX_SUCCESS;
}

static void close_tap(void *object)
{
	struct tap *tap = object;

	dev_remove_pack(&tap->hook);
	skb_queue_purge(&tap->responses);
	skb_queue_purge(&tap->requests);
	consume_skb(tap->taken);
	dev_put(tap->hook.dev);
}

struct tap *new_tap(void)
{
	struct tap *tap = case_zalloc(sizeof(*tap));

	skip_unless(tap_name, "no tap was named");
	skb_queue_head_init(&tap->responses);
	skb_queue_head_init(&tap->requests);
	init_waitqueue_head(&tap->arrived);
	tap->hook.type = htons(ETH_P_IP);
	tap->hook.func = on_frame;
	tap->hook.dev = dev_get_by_name(&init_net, tap_name);
	check(tap->hook.dev, "no network device is named %s", tap_name);
	dev_add_pack(&tap->hook);
	defer(FREE_RESOURCES, close_tap, tap);
	return tap;
}

void transmit(struct tap *tap, struct sk_buff *skb)
{
	check(skb, "no memory for a packet");
	check_ok(transmit_on(tap->hook.dev, skb));
}

void send_packet(struct tap *tap, const struct packet *packet)
{
	transmit(tap, build_packet(packet));
}

void answer_arp(struct tap *tap, enum host host)
{
	const u8 *device_mac = subject.address.roce.dmac;

	local_bh_disable();
	arp_send(ARPOP_REPLY, ETH_P_ARP, address_of(DEVICE), tap->hook.dev, address_of(host),
		 device_mac, NULL, device_mac);
	local_bh_enable();
}

struct packet take_packet(struct tap *tap, struct sk_buff_head *queue)
{
	consume_skb(tap->taken);
	wait_event_timeout(tap->arrived, !skb_queue_empty_lockless(queue), PATIENCE);
	tap->taken = skb_dequeue(queue);
	check(tap->taken, "the device has sent no %s",
	      queue == &tap->responses ? "response" : "request");
	return parse_packet(tap->taken);
}
