// SPDX-License-Identifier: GPL-2.0
/* Floods, of which the device must count each packet and keep none. */
#include <linux/delay.h>
#include <linux/mm.h>

#include "../groups.h"
#include "victim.h"

#define FLOOD		4096
/* Less than a kept sk_buff for every other packet, and more than the allocator's caches. */
#define MAX_GROWTH	(FLOOD * 96)

/* The limits in Documentation/guarantees.rst. */
#define MAX_BACKLOG	1024
#define MAX_IN_FLIGHT	96
#define MAX_BATCH	64

static void free_original(void *skb)
{
	consume_skb(skb);
}

/* The packets of a flood are clones of this, so it shows how many still exist. */
static struct sk_buff *new_original(const struct packet *packet)
{
	struct sk_buff *skb = build_packet(packet);

	defer(FREE_RESOURCES, free_original, skb);
	return skb;
}

static int clones_of(const struct sk_buff *original)
{
	return (atomic_read(&skb_shinfo(original)->dataref) & SKB_DATAREF_MASK) - 1;
}

static void send_clones(struct victim *victim, struct sk_buff *original, u32 count)
{
	while (count--) {
		transmit(victim->tap, skb_clone(original, GFP_KERNEL));
		cond_resched();
	}
}

static void expect_clones(const struct sk_buff *original, int count)
{
	unsigned long deadline = jiffies + PATIENCE;

	while (clones_of(original) > count && time_before(jiffies, deadline))
		fsleep(USEC_PER_MSEC);
	check_equal(clones_of(original), count);
}

static long slab_bytes(void)
{
	/* What earlier cases have left to RCU could hide a leak. */
	rcu_barrier();
	return global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B) * PAGE_SIZE;
}

/*
 * A leak grows with every round, but a cache fills only once. KASAN keeps what is
 * freed, so there it is left to kmemleak.
 */
static void expect_no_growth(void (*round)(struct victim *victim, void *arg),
			     struct victim *victim, void *arg)
{
	long growth = 0;

	for (int rounds = 0; rounds < 8; rounds++) {
		long before = slab_bytes();

		round(victim, arg);
		growth = slab_bytes() - before;
		if (growth <= MAX_GROWTH || IS_ENABLED(CONFIG_KASAN))
			return;
	}
	check(false, "each %d packets cost memory, the last %ld bytes", FLOOD, growth);
}

enum flood {
	DUPLICATE_WRITES, DUPLICATE_READS, EARLY_WRITES, UNWANTED_SENDS, UNKNOWN_QP, STRANGERS,
	BAD_ICRCS, CM_NONSENSE, FLOODS
};

/* Between them, the counters see each packet once. */
static const struct {
	const char	*name;
	const char	*counters;
} floods[FLOODS] = {
	[DUPLICATE_WRITES] = { "duplicate WRITEs", "duplicate_pkts backlog_drops" },
	[DUPLICATE_READS] = { "duplicate READs", "duplicate_pkts backlog_drops" },
	[EARLY_WRITES] = { "WRITEs behind a gap", "out_of_sequence_pkts backlog_drops" },
	[UNWANTED_SENDS] = { "SENDs without a receive", "rcvd_pkts backlog_drops" },
	[UNKNOWN_QP] = { "WRITEs to an unknown QP", "unexpected_pkts" },
	[STRANGERS] = { "WRITEs from a stranger", "unexpected_pkts backlog_drops" },
	[BAD_ICRCS] = { "bad ICRCs", "icrc_errors" },
	[CM_NONSENSE] = { "unknown CM messages", "rcvd_pkts backlog_drops" },
};

static struct packet forge_flood(struct victim *victim, enum flood flood)
{
	struct packet packet = forge(victim, RC(RDMA_WRITE_ONLY), victim->mtu, victim->mtu);

	if (flood == DUPLICATE_WRITES) {
		good_write(victim, packet.length);
	} else if (flood == DUPLICATE_READS) {
		packet = forge(victim, RC(RDMA_READ_REQUEST), 0, 2 * victim->mtu);
		good_read(victim, packet.length);
	} else if (flood == EARLY_WRITES) {
		packet.psn++;
	} else if (flood == UNWANTED_SENDS) {
		packet.opcode = RC(SEND_ONLY);
	} else if (flood == UNKNOWN_QP) {
		packet.qpn ^= BIT(23);
	} else if (flood == STRANGERS) {
		packet.from = STRANGER;
	} else if (flood == BAD_ICRCS) {
		packet.bad_icrc = true;
	} else {
		packet = forge_cm_message(victim, U16_MAX);
	}
	return packet;
}

struct repetition {
	struct sk_buff	*original;
	const char	*counters;
};

static void repeat_packet(struct victim *victim, void *arg)
{
	struct repetition *repetition = arg;

	mark_stats(victim->stats);
	send_clones(victim, repetition->original, FLOOD);
	await_rise(victim->stats, repetition->counters, FLOOD);
	expect_clones(repetition->original, 0);
	check_equal(rise_of(victim->stats, repetition->counters), FLOOD);
}

/* The tap keeps nothing meanwhile. Afterwards the QP works, and memory is as it was. */
static void survive(struct victim *victim, void (*round)(struct victim *victim, void *arg),
		    void *arg)
{
	WRITE_ONCE(victim->tap->deaf, true);
	expect_no_growth(round, victim, arg);
	expect_state(victim->end, IB_QPS_RTS);
	WRITE_ONCE(victim->tap->deaf, false);

	expect_only(victim->window.buffer, 0, victim->memory, WINDOW_BUFFER);
	expect_silence(victim);
}

static void flood_is_forgotten(const void *arg)
{
	struct victim *victim = new_victim(PLAIN_MR, IB_MTU_256);
	enum flood flood = (uintptr_t)arg;
	struct packet packet = forge_flood(victim, flood);

	survive(victim, repeat_packet,
		&(struct repetition){ new_original(&packet), floods[flood].counters });
	if (flood == CM_NONSENSE)
		good_cm_message(victim, true);
}

/* Far more than the QP has granted, but few enough at a time that none is dropped. */
static void send_new_reads(struct victim *victim, void *unused)
{
	mark_stats(victim->stats);
	for (u32 sent = 1; sent <= FLOOD; sent++) {
		struct packet read = forge(victim, RC(RDMA_READ_REQUEST), 0, victim->mtu);

		send_packet(victim->tap, &read);
		victim->psn++;
		victim->msn++;
		if (sent % (MAX_BACKLOG / 4) == 0)
			await_rise(victim->stats, "sent_pkts", sent);
	}
}

static void reads_are_forgotten(const void *unused)
{
	survive(new_victim(PLAIN_MR, IB_MTU_256), send_new_reads, NULL);
}

static void restore_batches(void *netdev)
{
	WRITE_ONCE(((struct net_device *)netdev)->gso_max_segs, GSO_MAX_SEGS);
	dev_put(netdev);
}

/* As "ip link set gso_max_segs 1" does, so that each packet is a buffer of its own. */
static void forbid_batches(void)
{
	struct net_device *netdev = ib_device_get_netdev(subject.device, 1);

	check(netdev, "the device has no netdev");
	WRITE_ONCE(netdev->gso_max_segs, 1);
	defer(FREE_RESOURCES, restore_batches, netdev);
}

/* The responses wait for ARP, so the QP stops, and all later requests wait for it. */
static void silent_peer_meets_both_limits(const void *unused)
{
	struct victim *victim = new_victim(PLAIN_MR, IB_MTU_256);
	u32 length = victim->window.length, packets = length / victim->mtu;
	u32 reads = (MAX_IN_FLIGHT + MAX_BATCH) / packets + 1, first_psn;
	struct sk_buff *original;
	struct packet packet;

	forbid_batches();
	reconnect(victim, SILENT_PEER);
	first_psn = victim->psn;
	for (u32 i = 0; i < reads; i++) {
		packet = forge(victim, RC(RDMA_READ_REQUEST), 0, length);
		send_packet(victim->tap, &packet);
		victim->psn += packets;
	}
	await_rise(victim->stats, "sent_pkts", MAX_IN_FLIGHT);

	packet = forge(victim, RC(RDMA_WRITE_ONLY), victim->mtu, victim->mtu);
	original = new_original(&packet);
	send_clones(victim, original, FLOOD);
	/* Those that wait are not yet counted. */
	await_rise(victim->stats, "rcvd_pkts backlog_drops", reads + FLOOD - MAX_BACKLOG);
	expect_clones(original, FLOOD - rise_of(victim->stats, "backlog_drops"));
	/* The QP may hold one apart from its backlog, and the last READ may have had a place. */
	check(abs(clones_of(original) - MAX_BACKLOG) <= 1, "%d packets wait",
	      clones_of(original));
	check_equal(rise_of(victim->stats, "sent_pkts"), MAX_IN_FLIGHT);

	answer_arp(victim->tap, SILENT_PEER);
	expect_clones(original, 0);
	/* The stack lets new packets overtake those that waited. */
	for (u32 i = 0; i < reads * packets; i++) {
		packet = take_packet(victim->tap, &victim->tap->responses);
		if (packet.opcode == RC(ACKNOWLEDGE))
			i--;
		else
			check(((packet.psn - first_psn) & PSN_BITS) < reads * packets,
			      "a response has PSN %#x", packet.psn);
	}
	expect_stored(victim, victim->mtu);
}

static void end_storm(void *object)
{
	struct tap *tap = object;

	RCU_INIT_POINTER(tap->echo, NULL);
	synchronize_net();
}

/*
 * Each response draws a duplicate READ, and each of those many responses, all
 * within softirqs of the CPU that this thread and another QP's work need.
 */
static void storm_starves_nobody(const void *unused)
{
	struct victim *victim = new_victim(PLAIN_MR, IB_MTU_256);
	struct packet read = forge(victim, RC(RDMA_READ_REQUEST), 0, victim->window.length);
	struct ib_rdma_wr write = request(IB_WR_RDMA_WRITE, NULL, 0, 0);
	struct sk_buff *original = new_original(&read);
	struct pair *pair = new_pair(NULL);

	check_ok(set_cpus_allowed_ptr(current, cpumask_of(cpumask_first(cpu_online_mask))));
	good_read(victim, read.length);
	WRITE_ONCE(victim->tap->deaf, true);
	rcu_assign_pointer(victim->tap->echo, original);
	defer(STOP_TRAFFIC, end_storm, victim->tap);
	/* A full backlog of the stack may swallow all of a storm, so it is fed too. */
	for (int round = 1; round <= 32; round++) {
		send_clones(victim, original, 8);
		await_rise(victim->stats, "duplicate_pkts", 8 * round);
		execute(&pair->near, &write.wr);
	}
	expect_state(victim->end, IB_QPS_RTS);
}

void rsig_flood_cases(void)
{
	for (uintptr_t flood = 0; flood < FLOODS; flood++)
		run_case(flood_is_forgotten, (void *)flood, "%s", floods[flood].name);
	run_case(reads_are_forgotten, NULL, "new READs");
	run_case(storm_starves_nobody, NULL, "a storm beside another QP");
	run_case(silent_peer_meets_both_limits, NULL, "a peer that does not answer ARP");
}
