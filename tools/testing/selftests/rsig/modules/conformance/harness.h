/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs cases one at a time and prints KTAP. Each case has a thread of its own,
 * so that a failed check can end it on the spot.
 */
#ifndef CONFORMANCE_HARNESS_H
#define CONFORMANCE_HARNESS_H

#include <rdma/ib_sig_format.h>

#define report(fmt, ...) pr_info(KBUILD_MODNAME ": " fmt "\n", ##__VA_ARGS__)

/* How long anything that must happen may take. */
#define PATIENCE	secs_to_jiffies(subject.timeout)

/**
 * struct subject - what is being tested
 * @device: The device.
 * @port: The port that all QPs use.
 * @address: Leads from that port to the other end: itself, unless there is a peer.
 * @max_mtu: The port's active MTU.
 * @timeout: The patience, in seconds.
 * @pin_rsig: Demand rsig's choice wherever a card may differ.
 * @mr_flags: What signature MRs are created with.
 * @software: They take the software path.
 * @caps: What they can do; all zeros if there are none.
 */
struct subject {
	struct ib_device	*device;
	u32			port;
	struct rdma_ah_attr	address;
	enum ib_mtu		max_mtu;
	unsigned short		timeout;
	bool			pin_rsig;
	u32			mr_flags;
	bool			software;
	struct ib_sig_caps	caps;
};

extern struct subject subject;
/* Where the far end of each pair is. It points to the subject unless one is named. */
extern struct subject *peer;

/* @cases calls run_case() for each case, and does nothing else: it is also called to count. */
unsigned int count_cases(void (*cases)(void));
void list_group(const char *name, void (*cases)(void));
bool run_group(unsigned int number, const char *name, void (*cases)(void));
__printf(3, 4)
void run_case(void (*body)(const void *arg), const void *arg, const char *name, ...);

/* The rest is for the body of a case. */

__printf(4, 5)
void check_at(const char *file, int line, bool ok, const char *complaint, ...);
void check_equal_at(const char *file, int line, const char *what, s64 got, s64 want);

#define check(ok, ...)		check_at(__FILE__, __LINE__, ok, __VA_ARGS__)
#define check_equal(got, want)	check_equal_at(__FILE__, __LINE__, #got, got, want)
#define check_ok(call)		check_equal_at(__FILE__, __LINE__, #call, call, 0)

void check_bytes(const char *what, const u8 *got, const u8 *want, size_t size);
void check_filled(const char *what, const u8 *got, u8 want, size_t size);
void skip_unless(bool ok, const char *reason);
void need_signatures(void);

/* Says what the case is doing, for the report if it fails. */
__printf(1, 2) void doing(const char *what, ...);

/* When a case ends, its QPs go first, so that nothing is in use when freed. */
enum stage { STOP_TRAFFIC, FREE_RESOURCES, STAGES };

void defer(enum stage stage, void (*undo)(void *object), void *object);
void *case_zalloc(size_t size);

/* The same sequence in each run of a case. */
void fill_random(void *bytes, size_t size);
u32 random_below(u32 limit);
u64 random_bits(void);

#define one_in(count)	(!random_below(count))
#define any_of(array)	((array)[random_below(ARRAY_SIZE(array))])

#endif /* CONFORMANCE_HARNESS_H */
