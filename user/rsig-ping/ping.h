/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PING_H
#define PING_H

#include <netdb.h>
#include <infiniband/rsigdv.h>
#include <rdma/rdma_cma.h>

#include "protocol.h"

/* Exit statuses. A function that returns one has printed the cause. */
enum status {
	STATUS_OK,
	STATUS_NO_PATH,
	STATUS_USAGE,
	STATUS_NO_SIGNATURES,
	STATUS_BAD_PROTECTION,
};

struct options {
	const char *host, *source, *port;
	int family;
	double duration, timeout;
};

struct memory {
	/* First, since its own MR starts at address 0 and so at a page. */
	__u8 scratch[SCRATCH_SIZE];
	__u8 blocks[SLOTS][SLOT_BLOCKS][BLOCK_SIZE];
	__u8 tuples[SLOTS][PROOF_BLOCKS][TUPLE_SIZE];
	struct message inbox[SLOTS];
};

struct conn {
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_pd *pd;
	struct ibv_comp_channel *completions;
	struct ibv_cq *cq;
	struct memory *memory;
	struct ibv_mr *mr, *scratch_mr;
	/* NULL on a device without signatures. */
	struct rsigdv_mkey *keys[SLOTS];

	double timeout;
	/* Why a wait gave -EIO. */
	enum ibv_wc_status failure;
	struct hello peer;
	char peer_name[NI_MAXHOST];
};

/* A message has come, or else the RDMA operation of message.slot has ended. */
struct event {
	bool is_message;
	struct message message;
};

/* client.c, connect.c, server.c and session.c */
enum status run_client(const struct options *options);
enum status connect_to_server(struct conn *conn, const struct options *options);
enum status run_server(const struct options *options);
void serve_session(struct conn *conn);

/* conn.c. Here and in blocks.c, an int is 0 or a negative error number. */
double now(void);
int conn_open(struct conn *conn);
void conn_close(struct conn *conn);
int conn_wait_cm(struct conn *conn, double deadline, struct rdma_cm_event **event);
int conn_wait(struct conn *conn, struct event *event);
int conn_send(struct conn *conn, const struct message *message, bool invalidate);
int conn_rdma(struct conn *conn, enum ibv_wr_opcode opcode, unsigned int slot,
	      struct ibv_sge *local, uint32_t rkey);

/* hello.c */
unsigned int mtu_bytes(enum ibv_mtu mtu);
struct hello make_hello(const struct conn *conn, unsigned int mtu);
bool take_hello(struct conn *conn, const struct rdma_conn_param *param);
struct rdma_conn_param conn_param(const struct hello *hello);

/* blocks.c */
uint32_t wire_length(const struct message *request);
int offer_blocks(struct conn *conn, const struct message *request, uint32_t access);
int expect_blocks(struct conn *conn, const struct message *request, uint32_t access);
int judge_blocks(struct conn *conn, const struct message *request, struct verdict *verdict);

/* causes.c */
[[gnu::format(printf, 2, 3)]] enum status fail(enum status status, const char *format, ...);
enum status look_up(const char *host, const char *port, int family, struct addrinfo **list);
void name_address(const struct sockaddr *address, char name[NI_MAXHOST]);
enum status check_link(const struct sockaddr *local);
enum status find_source(const struct addrinfo *peer, const struct addrinfo *source,
			struct sockaddr_storage *local);
enum status explain_silence(const struct conn *conn);
bool is_memlock(int err);
enum status explain_open(const struct conn *conn, int err);
enum status explain_loss(const struct conn *conn, int err);

#endif
