// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of what an unprivileged program gets from two rsig devices that reach each other.
 * For the software path, NEAR may be of another kind.
 * It gives up root's rights by itself, and prints KTAP.
 *
 *   rsig-user-test NEAR FAR GROUP [CASE]
 */

#include <ctype.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "ends.h"

#define NOBODY		65534
#define MOST_CASES	64

static const struct test_case *const tables[] = {
	queue_cases, memory_cases, lossy_cases, multicast_cases, request_cases, random_cases,
	isolation_cases, resource_cases, abuse_cases, format_cases, software_cases,
	pipelining_cases,
};

const char *subject = "";

void compare(uint64_t actual, uint64_t expected, const char *text, const char *file, int line)
{
	if (actual == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %" PRIu64 ", not %" PRIu64 " (errno: %m) %s\n",
		file, line, text, actual, expected, subject);
	_exit(1);
}

uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 0) : otherwise;
}

uint32_t random_below(uint32_t limit)
{
	return (uint32_t)mrand48() % limit;
}

void announce_waiting(void)
{
	fputs("waiting\n", stderr);
}

void await_resumption(void)
{
	while (access("resume", F_OK))
		usleep(50000);
}

void expect_success_of(pid_t child)
{
	int status;

	expect_equal(waitpid(child, &status, 0), child);
	expect_ok(status);
}

uint64_t number_in(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char text[PAGE] = "", *found;

	expect(file && fread(text, 1, sizeof(text) - 1, file));
	fclose(file);
	found = strstr(text, label);
	expect(found);
	return strtoull(found + strlen(label), NULL, 10);
}

uint64_t pinned_bytes(void)
{
	return number_in("/proc/self/status", "VmPin:") * 1024;
}

static void become_nobody(void)
{
	const struct rlimit ample = { 8ull << 30, 8ull << 30 };

	expect_ok(setrlimit(RLIMIT_MEMLOCK, &ample));
	expect_ok(setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY));
}

static struct ibv_device *find_device(struct ibv_device **list, const char *name)
{
	while (*list && strcmp(ibv_get_device_name(*list), name))
		list++;
	expect(*list);
	return *list;
}

/* As for any subcase, only letters and digits count. */
static bool is_same_name(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a && !isalnum(*a))
			a++;
		while (*b && !isalnum(*b))
			b++;
		if (!*a || tolower(*a) != tolower(*b))
			return !*a && !*b;
	}
}

static bool passes(const struct test_case *test)
{
	pid_t child = fork();
	int status;

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(setting("SECONDS_PER_CASE", 120));
		srand48(setting("SEED", 0));
		open_ends();
		test->run();
		/* libibverbs' log is buffered. */
		fflush(NULL);
		_exit(0);
	}
	expect_equal(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		fprintf(stderr, "%s: %s\n", test->name, strsignal(WTERMSIG(status)));
	return !status;
}

int main(int argc, char **argv)
{
	const struct test_case *chosen[MOST_CASES];
	struct ibv_device **devices;
	int count = 0, failures = 0;

	if (argc < 4 || argc > 5) {
		fprintf(stderr, "usage: %s NEAR FAR GROUP [CASE]\n", argv[0]);
		return 2;
	}
	become_nobody();
	devices = ibv_get_device_list(NULL);
	expect(devices);
	near_device = find_device(devices, argv[1]);
	far_device = find_device(devices, argv[2]);

	for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
		for (const struct test_case *each = tables[i]; each->name; each++)
			if (!strcmp(each->group, argv[3]) && count < MOST_CASES &&
			    (argc == 4 || is_same_name(each->name, argv[4])))
				chosen[count++] = each;

	setlinebuf(stdout);
	printf("KTAP version 1\n1..%d\n", count);
	for (int i = 0; i < count; i++) {
		bool ok = passes(chosen[i]);

		printf("%s %d %s\n", ok ? "ok" : "not ok", i + 1, chosen[i]->name);
		failures += !ok;
	}
	return failures || !count;
}
