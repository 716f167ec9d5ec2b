// SPDX-License-Identifier: GPL-2.0
/*
 * Reuses a buffer as soon as an MR counter says that the peer has read it.
 *
 *	./counter offer 192.0.2.1 &
 *	./counter fetch 192.0.2.1
 *
 * In each round the owner fills the buffer and announces it. The reader fetches it by RDMA READ,
 * and never sends a message. Only the owner needs an rsig device.
 */

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <infiniband/rsigdv.h>
#include <rdma/rdma_verbs.h>

#define PORT		"14792"
#define ROUNDS		250
#define TIME_LIMIT	120

static unsigned char buffer[32768];

static struct {
	__be64 address;
	__be32 key, unused;
} notice;

static struct ibv_qp_init_attr qp_attr = {
	.cap = { 1, 1, 1, 1, sizeof(notice) },
	.sq_sig_all = 1,
};

static void must(bool has_worked, const char *what)
{
	if (!has_worked)
		err(1, "cannot %s", what);
}

static void await(int (*get)(struct rdma_cm_id *id, struct ibv_wc *wc), struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	must(get(id, &wc) > 0, "wait for a completion");
	if (wc.status)
		errx(1, "a completion says: %s", ibv_wc_status_str(wc.status));
}

static void offer(struct rdma_cm_id *listener)
{
	struct rsigdv_mr_counter_init_attr attr = { .flags = RSIGDV_MR_COUNT_READS };
	struct rsigdv_mr_counts threshold = { .errors = 1 };
	struct rsigdv_mr_counter *counter;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	must(!rdma_listen(listener, 1) && !rdma_get_request(listener, &id), "listen");
	mr = rdma_reg_read(id, buffer, sizeof(buffer));
	must(mr, "register memory");
	/* This end posts no receives, so all that comes to their CQ is the counter's. */
	attr.cq = id->recv_cq;
	counter = rsigdv_create_mr_counter(id->verbs, &attr);
	must(counter, "create a counter");
	errno = rsigdv_bind_mr_counter(counter, mr);
	must(!errno, "bind the counter");
	must(!rdma_accept(id, NULL), "accept");

	notice.address = htobe64((uintptr_t)buffer);
	notice.key = htobe32(mr->rkey);
	for (int round = 1; round <= ROUNDS; round++) {
		memset(buffer, round, sizeof(buffer));
		/* Totals are never reset. Count bytes, since the reader may split its READ. */
		threshold.bytes += sizeof(buffer);
		errno = rsigdv_arm_mr_counter(counter, &threshold, round);
		must(!errno, "arm the counter");
		must(!rdma_post_send(id, NULL, &notice, sizeof(notice), NULL, IBV_SEND_INLINE),
		     "send");
		await(rdma_get_recv_comp, id);
		/* The reader may leave before it has acknowledged the last notice. */
		if (round < ROUNDS)
			await(rdma_get_send_comp, id);
	}
	memset(buffer, 0, sizeof(buffer));

	/* Lost responses are repeated from the QP's copy, so it stays until the reader leaves. */
	must(!rdma_get_cm_event(id->channel, &event), "wait for the reader");
	printf("reused the buffer %d times\n", ROUNDS);
}

static void fetch(struct rdma_cm_id *id)
{
	struct ibv_mr *notice_mr = rdma_reg_msgs(id, &notice, sizeof(notice));
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, sizeof(buffer));

	must(notice_mr && mr, "register memory");
	must(!rdma_post_recv(id, NULL, &notice, sizeof(notice), notice_mr), "receive");
	must(!rdma_connect(id, NULL), "connect");

	for (int round = 1; round <= ROUNDS; round++) {
		await(rdma_get_recv_comp, id);
		/* The next notice cannot come before the READ is posted. */
		must(!rdma_post_recv(id, NULL, &notice, sizeof(notice), notice_mr), "receive");
		must(!rdma_post_read(id, NULL, buffer, sizeof(buffer), mr, 0,
				     be64toh(notice.address), be32toh(notice.key)), "read");
		await(rdma_get_send_comp, id);
		for (size_t i = 0; i < sizeof(buffer); i++)
			if (buffer[i] != round)
				errx(1, "round %d has a byte of round %d", round, buffer[i]);
	}
	must(!rdma_disconnect(id), "disconnect");
	printf("read %d intact buffers\n", ROUNDS);
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	struct rdma_cm_id *id;

	if (argc != 3 || (strcmp(argv[1], "offer") && strcmp(argv[1], "fetch")))
		errx(2, "usage: offer|fetch OWNER_ADDRESS");
	hints.ai_flags = strcmp(argv[1], "offer") ? 0 : RAI_PASSIVE;
	alarm(TIME_LIMIT);

	if (rdma_getaddrinfo(argv[2], PORT, &hints, &address))
		errx(1, "cannot look up %s", argv[2]);
	must(!rdma_create_ep(&id, address, NULL, &qp_attr), "find an RDMA device for the address");
	if (hints.ai_flags)
		offer(id);
	else
		fetch(id);
	/* The kernel frees the rest. */
	return 0;
}
