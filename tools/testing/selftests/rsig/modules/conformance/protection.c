// SPDX-License-Identifier: GPL-2.0
/* Remote accesses that must be denied. The far end is the requester. */
#include "groups.h"
#include "rig.h"
#include "window.h"

struct trespass {
	enum fault		fault;
	enum ib_wr_opcode	opcode;
	bool			signature;
};

/* Returns the requester's buffer, which starts as poison. */
static struct buffer *access_window(const struct window *window, enum ib_wr_opcode opcode,
				    enum ib_wc_status status)
{
	struct buffer *local = new_poisoned_buffer(window->pair->pd, WINDOW_BUFFER);
	struct ib_sge sge = buffer_sge(local, 0, window->length);
	struct ib_rdma_wr wr = request(opcode, &sge, window->address, window->key);

	post(&window->pair->far, &wr.wr);
	expect_completion(&window->pair->far.sends, status);
	return local;
}

/* On the software path, it is the check that writes to memory. */
static void settle(const struct window *window)
{
	if (window->kind != PLAIN_MR && window->region->mr)
		expect_clean(window->region->mr);
}

static void access_is_denied(const void *arg)
{
	const struct trespass *trespass = arg;
	int direction = trespass->opcode == IB_WR_RDMA_READ ? IB_SIG_OUTGOING : IB_SIG_INCOMING;
	struct window window = new_window(trespass->signature ? TUPLES_IN_MEMORY : PLAIN_MR,
					  subject.software ? direction : 0);

	doing("the access that is allowed");
	access_window(&window, trespass->opcode, IB_WC_SUCCESS);
	settle(&window);
	memcpy(buffer_to_cpu(window.buffer), window.contents, WINDOW_BUFFER);
	buffer_to_device(window.buffer);

	doing("the access that is not");
	spoil_window(&window, trespass->fault, trespass->opcode);
	expect_only(access_window(&window, trespass->opcode, IB_WC_REM_ACCESS_ERR), 0, NULL, 0);
	settle(&window);
	expect_only(window.buffer, 0, window.contents, WINDOW_BUFFER);
	expect_event(&window.pair->near.events, IB_EVENT_QP_ACCESS_ERR);
	expect_state(&window.pair->near, IB_QPS_ERR);
	expect_state(&window.pair->far, IB_QPS_ERR);
}

void protection_cases(void)
{
	for (int variant = 0; variant < 4; variant++) {
		bool write = variant & 1;
		struct trespass trespass = {
			.opcode = write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
			.signature = variant & 2,
		};

		for (trespass.fault = 0; trespass.fault < FAULTS; trespass.fault++)
			run_case(access_is_denied, &trespass, "%s of a %s MR: %s",
				 write ? "WRITE" : "READ",
				 trespass.signature ? "signature" : "plain",
				 fault_names[trespass.fault]);
	}
}
