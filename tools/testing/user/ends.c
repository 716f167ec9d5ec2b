// SPDX-License-Identifier: GPL-2.0

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "ends.h"

struct ibv_device *near_device, *far_device;
struct end near, far;

void *map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect(pages != MAP_FAILED);
	return pages;
}

struct ibv_mr *add_mr(const struct end *end, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, map_pages(size), size, access);

	expect(mr);
	return mr;
}

struct end open_end(struct ibv_device *device)
{
	struct end end = { .context = ibv_open_device(device) };

	expect(end.context);
	/* An event that poll() has seen goes away if its object does. */
	expect_ok(fcntl(end.context->async_fd, F_SETFL, O_NONBLOCK));
	end.pd = ibv_alloc_pd(end.context);
	end.cq = ibv_create_cq(end.context, 4 * DEPTH, NULL, NULL, 0);
	expect(end.pd && end.cq);
	end.mr = add_mr(&end, BUFFER_SIZE, ALL_RIGHTS);
	return end;
}

void open_ends(void)
{
	near = open_end(near_device);
	far = open_end(far_device);
}

struct ibv_mw *add_window(const struct end *end, enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(end->pd, type);

	expect(mw);
	return mw;
}

struct ibv_srq *add_srq(const struct end *end, uint32_t depth)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(end->pd, &init);

	expect(srq);
	return srq;
}

struct rsigdv_mkey *add_key(const struct end *end)
{
	struct rsigdv_mkey_init_attr init = {
		end->pd, RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE, .max_entries = SGES
	};
	struct rsigdv_mkey *key = rsigdv_create_mkey(&init);

	expect(key);
	return key;
}

static bool is_ipv4(union ibv_gid gid)
{
	return !gid.global.subnet_prefix && gid.raw[10] == 0xff && gid.raw[11] == 0xff;
}

static int find_gid(struct ibv_context *context, bool ipv4, union ibv_gid *gid)
{
	for (int index = 0;; index++) {
		expect_ok(ibv_query_gid(context, 1, index, gid));
		if (gid->global.interface_id && is_ipv4(*gid) == ipv4)
			return index;
	}
}

static struct ibv_ah_attr way_to(struct ibv_context *from, union ibv_gid to)
{
	union ibv_gid source;

	return (struct ibv_ah_attr){
		.is_global = 1, .port_num = 1, .grh.hop_limit = 1, .grh.dgid = to,
		.grh.sgid_index = find_gid(from, is_ipv4(to), &source),
	};
}

struct ibv_ah *add_ah(const struct end *end, union ibv_gid group)
{
	struct ibv_ah_attr attr = way_to(end->context, group);
	struct ibv_ah *ah = ibv_create_ah(end->pd, &attr);

	expect(ah);
	return ah;
}

union ibv_gid gid_of(const char *text)
{
	union ibv_gid gid;

	expect_equal(inet_pton(AF_INET6, text, &gid), 1);
	return gid;
}

/* Takes a QP from RESET to RTS. */
static void start(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	const int port = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int masks[][3] = {
		[IBV_QPT_UD] = { port | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
		[IBV_QPT_UC] = { port | IBV_QP_ACCESS_FLAGS, path, IBV_QP_SQ_PSN },
		[IBV_QPT_RC] = {
			port | IBV_QP_ACCESS_FLAGS,
			path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_MAX_QP_RD_ATOMIC,
		},
	};
	const int *mask = masks[qp->qp_type];

	attr.port_num = 1;
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		expect_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | *mask++));
}

struct ibv_qp *add_qp(const struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = end->cq, .recv_cq = end->cq, .srq = end->srq, .qp_type = type,
		.cap = { DEPTH, DEPTH, SGES, SGES, INLINE_BYTES }, .sq_sig_all = 1,
	};
	struct ibv_qp *qp = ibv_create_qp(end->pd, &init);

	expect(qp);
	if (type == IBV_QPT_UD)
		start(qp, (struct ibv_qp_attr){ .qkey = QKEY });
	return qp;
}

static void connect_to(struct ibv_qp *qp, struct ibv_qp *peer, uint32_t psn)
{
	union ibv_gid gid;

	find_gid(peer->context, true, &gid);
	start(qp, (struct ibv_qp_attr){
		.qp_access_flags = REMOTE_RIGHTS | IBV_ACCESS_FLUSH_GLOBAL,
		.ah_attr = way_to(qp->context, gid), .path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num, .rq_psn = psn, .sq_psn = psn,
		.max_dest_rd_atomic = 16, .max_rd_atomic = 16, .min_rnr_timer = 20,
		.timeout = 19, .retry_cnt = 7, .rnr_retry = 7,
	});
}

void connect_pair(struct pair pair)
{
	/* Stray packets of the last connection look like duplicates. */
	static uint32_t psn;

	psn = (psn + (1 << 20)) % (1 << 24);
	expect_ok(move_to(pair.near, IBV_QPS_RESET) || move_to(pair.far, IBV_QPS_RESET));
	connect_to(pair.near, pair.far, psn);
	connect_to(pair.far, pair.near, psn);
}

struct pair add_pair(enum ibv_qp_type type)
{
	struct pair pair = { add_qp(&near, type), add_qp(&far, type) };

	connect_pair(pair);
	return pair;
}

int move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

struct ibv_qp_attr attributes_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	expect_ok(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &init));
	return attr;
}

void post(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	expect_ok(ibv_post_send(qp, &wr, &bad));
}

void post_send(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge sge)
{
	post(qp, (struct ibv_send_wr){
		.wr_id = wr_id, .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1,
	});
}

int try_receive(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

struct ibv_wc next_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(500);
	return wc;
}

bool stays_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	usleep(50000);
	return !ibv_poll_cq(cq, 1, &wc);
}

void discard_completions(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc))
		;
}

int run(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	post(qp, wr);
	return next_wc(qp->send_cq).status;
}

int run_rdma(struct ibv_qp *qp, enum ibv_wr_opcode opcode, struct ibv_sge local,
	     uint32_t rkey, uint64_t remote_addr)
{
	struct ibv_send_wr wr = { .opcode = opcode, .sg_list = &local, .num_sge = 1 };

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = remote_addr;
		wr.wr.atomic.rkey = rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = remote_addr;
		wr.wr.rdma.rkey = rkey;
	}
	return run(qp, wr);
}

int run_invalidation(struct ibv_qp *qp, uint32_t key)
{
	return run(qp, (struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = key });
}

int run_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind_info info)
{
	uint32_t key = ibv_inc_rkey(mw->rkey);
	int status = run(qp, (struct ibv_send_wr){
		.opcode = IBV_WR_BIND_MW, .bind_mw = { mw, key, info },
	});

	if (status == IBV_WC_SUCCESS)
		mw->rkey = key;
	return status;
}

void expect_working(struct pair pair)
{
	const uint32_t length = 3000, offset = BUFFER_SIZE - length;
	static uint32_t name;

	fill(near.mr->addr + offset, length, ++name);
	expect_ok(run_rdma(pair.near, IBV_WR_RDMA_WRITE, piece(near.mr, offset, length),
			   far.mr->rkey, address(far.mr, offset)));
	expect(is_filled(far.mr->addr + offset, length, name));
}

bool has_event(struct ibv_context *context, struct ibv_async_event *event, int milliseconds)
{
	struct pollfd file = { .fd = context->async_fd, .events = POLLIN };

	while (poll(&file, 1, milliseconds) > 0) {
		if (ibv_get_async_event(context, event)) {
			expect_equal(errno, EAGAIN);
			continue;
		}
		ibv_ack_async_event(event);
		if (event->event_type != IBV_EVENT_GID_CHANGE &&
		    event->event_type != IBV_EVENT_PORT_ACTIVE &&
		    event->event_type != IBV_EVENT_PORT_ERR)
			return true;
	}
	return false;
}

struct ibv_async_event next_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	expect(has_event(context, &event, -1));
	return event;
}

/* Never 0, and with a period that is no packet's size. */
static uint8_t pattern(size_t offset, uint32_t name)
{
	return 1 + (offset + name * 37) % 251;
}

void fill(void *bytes, size_t length, uint32_t name)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = pattern(i, name);
}

bool is_filled(const void *bytes, size_t length, uint32_t name)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)bytes)[i] != pattern(i, name))
			return false;
	return true;
}

bool is_zero(const void *bytes, size_t length)
{
	return !*(const uint8_t *)bytes && !memcmp(bytes, bytes + 1, length - 1);
}
