// SPDX-License-Identifier: GPL-2.0
/* rsig-ping tells whether two hosts can move protected blocks. This is its command line. */

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "ping.h"

#define DEFAULT_PORT	"14791"

static const char usage[] =
	"usage: rsig-ping -s [-46] [-p PORT] [ADDRESS]\n"
	"       rsig-ping [-46] [-p PORT] [-I ADDRESS] [-t SECONDS] [-w SECONDS] HOST\n"
	"\n"
	"  -s, --server           answer clients until stopped\n"
	"  -4, -6                 use only IPv4, or only IPv6\n"
	"  -p, --port PORT        the rdma_cm port (" DEFAULT_PORT ")\n"
	"  -I, --source ADDRESS   connect from this address\n"
	"  -t, --time SECONDS     measure the rate for so long in each direction (1)\n"
	"  -w, --timeout SECONDS  wait so long for each answer (10)\n";

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "port", required_argument, NULL, 'p' },
	{ "server", no_argument, NULL, 's' },
	{ "source", required_argument, NULL, 'I' },
	{ "time", required_argument, NULL, 't' },
	{ "timeout", required_argument, NULL, 'w' },
	{}
};

static double parse_seconds(int option, const char *text, double least)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end != text && !*end && seconds >= least && seconds <= MAX_SECONDS)
		return seconds;
	exit(fail(STATUS_USAGE, "-%c takes %g to %d seconds, not '%s'", option, least, MAX_SECONDS,
		  text));
}

/* getaddrinfo() would wrap a larger one around. */
static const char *parse_port(const char *text)
{
	char *end;
	long port = strtol(text, &end, 10);

	if (!*end && port >= 1 && port <= UINT16_MAX)
		return text;
	exit(fail(STATUS_USAGE, "-p takes a port from 1 to %d, not '%s'", UINT16_MAX, text));
}

int main(int argc, char **argv)
{
	struct options options = { .port = DEFAULT_PORT, .duration = 1, .timeout = 10 };
	bool is_server = false, is_client = false;
	int option;

	while ((option = getopt_long(argc, argv, "46hI:p:st:w:", long_options, NULL)) != -1) {
		is_client |= option == 'I' || option == 't' || option == 'w';
		switch (option) {
		case '4':
		case '6':
			options.family = option == '4' ? AF_INET : AF_INET6;
			break;
		case 'h':
			fputs(usage, stdout);
			return STATUS_OK;
		case 'I':
			options.source = optarg;
			break;
		case 'p':
			options.port = parse_port(optarg);
			break;
		case 's':
			is_server = true;
			break;
		case 't':
			options.duration = parse_seconds(option, optarg, 0);
			break;
		case 'w':
			options.timeout = parse_seconds(option, optarg, 0.1);
			break;
		default:
			fputs(usage, stderr);
			return STATUS_USAGE;
		}
	}
	options.host = argv[optind];
	if (argc - optind > 1 || (is_server ? is_client : !options.host)) {
		fputs(usage, stderr);
		return STATUS_USAGE;
	}

	/* In a pipe too, each result comes before the next step's failure. */
	setlinebuf(stdout);
	return is_server ? run_server(&options) : run_client(&options);
}
