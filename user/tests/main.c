// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of what the library itself does, on a device that has an IPv4 address.
 *
 *   rsigdv-test [DEVICE CASE]	without arguments, lists the cases
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "test.h"

#define SECONDS		120

struct ibv_context *context;
struct ibv_pd *pd;

void compare(uint64_t actual, uint64_t expected, const char *text, const char *file, int line)
{
	if (actual == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %" PRIu64 ", not %" PRIu64 " (errno: %m)\n",
		file, line, text, actual, expected);
	exit(1);
}

static void open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);

	expect(device);
	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	expect(*device);
	context = ibv_open_device(*device);
	expect(context);
	pd = ibv_alloc_pd(context);
	expect(pd);
}

int main(int argc, char **argv)
{
	const struct test_case *const groups[] = { queue_cases, key_cases, NULL };

	for (int i = 0; groups[i]; i++) {
		for (const struct test_case *each = groups[i]; each->name; each++) {
			if (argc == 1) {
				puts(each->name);
			} else if (argc == 3 && !strcmp(argv[2], each->name)) {
				alarm(SECONDS);
				open_device(argv[1]);
				each->run();
				return 0;
			}
		}
	}
	return argc == 1 ? 0 : 2;
}
