/* SPDX-License-Identifier: GPL-2.0 */
/* A target and its host, with a few I/Os to stop at. The near end is the target. */
#ifndef PIPELINE_IO_SCENE_H
#define PIPELINE_IO_SCENE_H

#include "groups.h"
#include "transfer.h"

#define BLOCKS		4
#define VICTIM		2
#define MAX_IOS		3

/* A response's ID is also its length, by which the host tells it from others. */
enum { TRANSFER_ID = 1000, GOOD_ID = 10, OTHER_ID = 20, LONGEST_RESPONSE = 32 };

struct kind {
	const char		*name;
	enum ib_wr_opcode	opcode;
};

extern const struct kind kinds[3];

#define READ_KIND	(&kinds[0])
#define WRITE_KIND	(&kinds[1])

struct io {
	struct transfer		transfer;
	struct buffer		*wire;
	struct ib_mr		*wire_mr;
	struct ib_send_wr	response;
	struct ib_sge		response_sge;
};

struct scene {
	const struct kind	*kind;
	struct pair		*pair;
	struct end		*target;
	struct end		*host;
	const struct image	*image;
	struct buffer		*outbox;
	struct buffer		*inbox;
	struct io		ios[MAX_IOS];
};

struct scene *new_ordinary_scene(const struct kind *kind);
struct scene *new_scene(const struct kind *kind);
void receive_response(struct scene *scene);
/* The host's QP drops everything until let_host_listen(). */
void deafen_host(struct scene *scene);
struct scene *new_deaf_scene(void);
void let_host_listen(struct scene *scene);
/* Chains a fenced response, of ID GOOD_ID + @index, to a transfer. */
struct io *prepare_io(struct scene *scene, int index, enum damage damage);
void post_io(struct scene *scene, struct io *io);
void expect_sent_data(struct scene *scene);
void expect_done(struct scene *scene, u64 id, enum ib_wc_status status);
void expect_response(struct scene *scene, u64 id);
void expect_silence(struct scene *scene);
void await_drain(struct scene *scene);
void expect_stop(struct scene *scene);
void expect_verdict(struct io *io, bool is_bad);
int cancel(struct scene *scene, u64 id);
/* It goes into the receive that a cancelled response has left. */
void post_other_response(struct scene *scene);
void stop_at_first_io(struct scene *scene);
void replace_first_response(struct scene *scene);
void expect_good_io(struct scene *scene, int index);

#endif /* PIPELINE_IO_SCENE_H */
