// SPDX-License-Identifier: GPL-2.0
/* Finds out why something has failed, and says so in an administrator's terms. */

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ping.h"

#define ROCE_PORT	4791
#define DEVICES		"/sys/class/infiniband/"
#define ICMP_WAIT_MS	1000

enum status fail(enum status status, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* One call, so that the server's threads do not mix their lines. */
	fprintf(stderr, "rsig-ping: %s\n", text);
	return status;
}

enum status look_up(const char *host, const char *port, int family, struct addrinfo **list)
{
	struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_DGRAM };
	int err = getaddrinfo(host, port, &hints, list);

	if (err)
		return fail(STATUS_NO_PATH, "cannot look up %s: %s", host, gai_strerror(err));
	return STATUS_OK;
}

static socklen_t address_size(const struct sockaddr *address)
{
	return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) :
					       sizeof(struct sockaddr_in6);
}

void name_address(const struct sockaddr *address, char name[NI_MAXHOST])
{
	if (getnameinfo(address, address_size(address), name, NI_MAXHOST, NULL, 0, NI_NUMERICHOST))
		snprintf(name, NI_MAXHOST, "?");
}

/* Returns the flags of the netdev that has the address, or -1. */
static int find_netdev(const char *address, char netdev[IF_NAMESIZE])
{
	char name[NI_MAXHOST];
	struct ifaddrs *all;
	int flags = -1;

	if (getifaddrs(&all))
		return -1;
	for (struct ifaddrs *each = all; each && flags < 0; each = each->ifa_next) {
		if (!each->ifa_addr)
			continue;
		name_address(each->ifa_addr, name);
		if (strcmp(name, address))
			continue;
		/* An address's label follows a colon. */
		snprintf(netdev, IF_NAMESIZE, "%.*s", (int)strcspn(each->ifa_name, ":"),
			 each->ifa_name);
		flags = each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK);
	}
	freeifaddrs(all);
	return flags;
}

static bool file_says(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char line[IF_NAMESIZE + 1] = "";

	if (!file)
		return false;
	if (fgets(line, sizeof(line), file))
		line[strcspn(line, "\n")] = 0;
	fclose(file);
	return *line && (!text || !strcmp(line, text));
}

/* Asks sysfs, which also knows the devices that libibverbs hides. NULL is any netdev. */
static bool find_device(const char *netdev, char device[IBV_SYSFS_NAME_MAX])
{
	bool found = false;
	glob_t gids;

	if (glob(DEVICES "*/ports/*/gid_attrs/ndevs/*", 0, NULL, &gids))
		return false;
	for (size_t i = 0; i < gids.gl_pathc && !found; i++) {
		const char *name = gids.gl_pathv[i] + strlen(DEVICES);

		found = file_says(gids.gl_pathv[i], netdev);
		snprintf(device, IBV_SYSFS_NAME_MAX, "%.*s", (int)strcspn(name, "/"), name);
	}
	globfree(&gids);
	return found;
}

static enum status check_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **each = list;
	struct ibv_context *context;
	enum status status;

	while (each && *each && strcmp(ibv_get_device_name(*each), name))
		each++;
	context = each && *each ? ibv_open_device(*each) : NULL;

	if (!each || !*each)
		status = fail(STATUS_NO_PATH,
			      "libibverbs does not see %s: no plug-in, or no /dev/infiniband",
			      name);
	else if (!context)
		status = fail(STATUS_NO_PATH, "cannot open %s in /dev/infiniband: %m", name);
	else if (access("/dev/infiniband/rdma_cm", R_OK | W_OK))
		status = fail(STATUS_NO_PATH,
			      "cannot open /dev/infiniband/rdma_cm, which rdma_ucm provides: %m");
	else
		status = STATUS_OK;

	if (context)
		ibv_close_device(context);
	if (list)
		ibv_free_device_list(list);
	return status;
}

/* Says what is wrong, if anything, with the RDMA link on a local address, or with NULL on any. */
enum status check_link(const struct sockaddr *local)
{
	char address[NI_MAXHOST], netdev[IF_NAMESIZE] = "NETDEV", device[IBV_SYSFS_NAME_MAX];
	int flags;

	if (local) {
		name_address(local, address);
		flags = find_netdev(address, netdev);
		if (flags < 0)
			return fail(STATUS_NO_PATH, "%s is no address of this host", address);
		if (flags & IFF_LOOPBACK)
			return fail(STATUS_NO_PATH,
				    "%s is on %s, which has no RDMA; use an Ethernet address",
				    address, netdev);
		if (!(flags & IFF_RUNNING))
			return fail(STATUS_NO_PATH, "%s is down, or has no carrier", netdev);
	}
	if (!find_device(local ? netdev : NULL, device))
		return fail(STATUS_NO_PATH,
			    "%s has no RDMA link; as root: rdma link add NAME type rsig netdev %s",
			    local ? netdev : "this host", netdev);
	return check_device(device);
}

/* Asks the IP stack, which sends nothing, for the address from which it would reach the peer. */
enum status find_source(const struct addrinfo *peer, const struct addrinfo *source,
			struct sockaddr_storage *local)
{
	int fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	enum status status = STATUS_OK;
	socklen_t size = sizeof(*local);
	char name[NI_MAXHOST];

	name_address(peer->ai_addr, name);
	if (fd < 0)
		return fail(STATUS_NO_PATH, "no route to %s: %m", name);
	if (source && bind(fd, source->ai_addr, source->ai_addrlen))
		status = fail(STATUS_NO_PATH, "cannot use the source address: %m");
	else if (connect(fd, peer->ai_addr, peer->ai_addrlen) ||
		 getsockname(fd, (struct sockaddr *)local, &size))
		status = fail(STATUS_NO_PATH, "no route to %s: %m", name);
	close(fd);
	return status;
}

static struct sockaddr_storage with_port(struct sockaddr_storage address, uint16_t port)
{
	if (address.ss_family == AF_INET)
		((struct sockaddr_in *)&address)->sin_port = htons(port);
	else
		((struct sockaddr_in6 *)&address)->sin6_port = htons(port);
	return address;
}

/* The device hears no ICMP, but a socket does. Returns the error that a datagram meets, or 0. */
static int probe_roce_port(const struct rdma_addr *ends)
{
	struct sockaddr_storage from = with_port(ends->src_storage, 0);
	struct sockaddr_storage to = with_port(ends->dst_storage, ROCE_PORT);
	struct pollfd fd = { .fd = socket(to.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0) };
	socklen_t size = sizeof(int);
	int err = 0;

	if (fd.fd < 0)
		return 0;
	if (bind(fd.fd, (struct sockaddr *)&from, sizeof(from)) ||
	    connect(fd.fd, (struct sockaddr *)&to, sizeof(to)) || send(fd.fd, "", 0, 0) < 0)
		err = errno;
	else if (poll(&fd, 1, ICMP_WAIT_MS) > 0)
		getsockopt(fd.fd, SOL_SOCKET, SO_ERROR, &err, &size);
	close(fd.fd);
	return err;
}

/* A request to connect has had no answer. */
enum status explain_silence(const struct conn *conn)
{
	int err = probe_roce_port(&conn->id->route.addr);
	const char *peer = conn->peer_name;

	switch (err) {
	case 0:
		/* Without ib_cm, which a server loads, a host does not even refuse. */
		return fail(STATUS_NO_PATH,
			    "%s is silent: a firewall drops UDP port %d, or no server runs there",
			    peer, ROCE_PORT);
	case ECONNREFUSED:
		return fail(STATUS_NO_PATH,
			    "%s has no RDMA link there, or a firewall rejects UDP port %d",
			    peer, ROCE_PORT);
	case EPERM:
		return fail(STATUS_NO_PATH, "this host's firewall drops UDP port %d", ROCE_PORT);
	default:
		return fail(STATUS_NO_PATH, "a router or firewall refuses UDP port %d of %s: %s",
			    ROCE_PORT, peer, strerror(err));
	}
}

static rlim_t memlock_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

/* A limit of 0 gives EPERM. */
bool is_memlock(int err)
{
	return (err == -ENOMEM || err == -EPERM) && memlock_limit() != RLIM_INFINITY;
}

/* conn_open() has failed. */
enum status explain_open(const struct conn *conn, int err)
{
	/* The scratch page counts twice, and a CQ's ring counts too. */
	size_t needed = sizeof(struct memory) / 1024 + 32;

	if (is_memlock(err))
		return fail(STATUS_NO_PATH,
			    "the memlock limit (ulimit -l) is %llu KiB, and a connection needs %zu",
			    (unsigned long long)memlock_limit() / 1024, needed);
	return fail(STATUS_NO_PATH, "cannot create queues on %s: %s",
		    ibv_get_device_name(conn->id->verbs->device), strerror(-err));
}

/* A post or a wait has failed on a connection. */
enum status explain_loss(const struct conn *conn, int err)
{
	const char *peer = conn->peer_name;

	switch (err) {
	case -ETIMEDOUT:
		return fail(STATUS_NO_PATH, "%s has stopped answering", peer);
	case -ECONNRESET:
		return fail(STATUS_NO_PATH, "%s has closed the connection", peer);
	case -EPROTO:
		return fail(STATUS_NO_PATH, "%s has broken rsig-ping's protocol", peer);
	case -ENODEV:
		return fail(STATUS_NO_PATH, "this host's RDMA link to %s has been removed", peer);
	default:
		return fail(STATUS_NO_PATH, "the connection to %s has failed (%s); see dmesg", peer,
			    conn->failure ? ibv_wc_status_str(conn->failure) : strerror(-err));
	}
}
