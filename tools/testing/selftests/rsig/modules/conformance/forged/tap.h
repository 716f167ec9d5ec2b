/* SPDX-License-Identifier: GPL-2.0 */
/* The other end of the device's veth, where a case plays the whole network. */
#ifndef CONFORMANCE_FORGED_TAP_H
#define CONFORMANCE_FORGED_TAP_H

#include <linux/netdevice.h>

#include "packet.h"

/* What the device has sent. */
struct tap {
	struct packet_type	hook;
	struct sk_buff_head	responses;
	struct sk_buff_head	requests;
	wait_queue_head_t	arrived;
	/* Holds the payload of the packet that was taken last. */
	struct sk_buff		*taken;
	/* Keep nothing. */
	bool			deaf;
	/* If set, a clone of it answers each frame. */
	struct sk_buff __rcu	*echo;
};

/* Skips the case unless a tap was named. */
struct tap *new_tap(void);

/* Consumes an skb from build_packet(). */
void transmit(struct tap *tap, struct sk_buff *skb);
void send_packet(struct tap *tap, const struct packet *packet);
void answer_arp(struct tap *tap, enum host host);

/* Waits for the next packet of one of the tap's queues. */
struct packet take_packet(struct tap *tap, struct sk_buff_head *queue);

#endif /* CONFORMANCE_FORGED_TAP_H */
