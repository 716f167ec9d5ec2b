/* SPDX-License-Identifier: GPL-2.0 */
/* Each case is a process of its own, whose exit frees what it has made. */
#ifndef TEST_H
#define TEST_H

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <infiniband/rsigdv.h>

#define ARRAY_LENGTH(array)	((size_t)((&(array))[1] - (array)))
#define PAGE			4096

struct test_case {
	const char *group;
	const char *name;
	void (*run)(void);
};

#define CASE(group, function)	{ group, #function, function }

extern const struct test_case queue_cases[], memory_cases[], lossy_cases[], multicast_cases[],
	request_cases[], random_cases[], isolation_cases[], resource_cases[], abuse_cases[],
	format_cases[], software_cases[], pipelining_cases[];

/* What a loop has come to, for the report of a failure. */
extern const char *subject;

#define expect_equal(a, b)	compare((uint64_t)(a), (uint64_t)(b), #a, __FILE__, __LINE__)
#define expect(condition)	expect_equal(!!(condition), true)
#define expect_ok(call)		expect_equal(call, 0)
/* For a call that returns a pointer. */
#define expect_refusal(call, code)	expect_equal((call) ? 0 : errno, code)

void compare(uint64_t actual, uint64_t expected, const char *text, const char *file, int line);

/* Returns a number from the environment. */
uint64_t setting(const char *name, uint64_t otherwise);
/* From the sequence that SEED starts. */
uint32_t random_below(uint32_t limit);
/* Says "waiting" on standard error. The caller answers by creating the file "resume". */
void announce_waiting(void);
void await_resumption(void);
void expect_success_of(pid_t child);
/* Returns the number that follows @label in a file. */
uint64_t number_in(const char *path, const char *label);
uint64_t pinned_bytes(void);

#endif /* TEST_H */
