// SPDX-License-Identifier: GPL-2.0
#include "rig.h"
#include "window.h"

#define SHORT_ACCESS	64

const char *const fault_names[FAULTS] = {
	[WRONG_KEY] = "a wrong key",
	[STALE_KEY] = "a stale key",
	[INVALIDATED_LOCALLY] = "a key after LOCAL_INV",
	[INVALIDATED_REMOTELY] = "a key after SEND_WITH_INV",
	[DESTROYED_MR] = "the key of a destroyed MR",
	[FOREIGN_PD] = "another PD's key",
	[MISSING_RIGHT] = "a key without the right",
	[BEFORE_THE_START] = "a byte before the start",
	[PAST_THE_END] = "a byte past the end",
	[TOO_LONG] = "a byte more than the MR",
	[HIGH_ADDRESS] = "an address 4 GiB too high",
	[WRAPPING] = "an address that wraps",
};

static void open_signature_window(struct window *window, int access)
{
	int layout = window->kind == TUPLES_ON_WIRE ? WIRE_ONLY : INTERLEAVED_ONLY;
	struct ib_sig_attrs attrs = basic_scenario(SEND, layout).attrs;
	struct ib_rdma_wr empty = request(IB_WR_RDMA_WRITE, NULL, 0, 0);
	struct ib_mr *mr = window->region->mr;
	struct ib_sig_handover_wr handover;
	struct scatterlist entry;

	sg_init_table(&entry, 1);
	buffer_entry(window->buffer, &entry, WINDOW_START, window->span);
	attrs.check_mask = 0;
	expect_clean(mr);
	check_ok(ib_prep_sig_handover(&handover, mr, &attrs, &entry, 1, NULL, 0,
				      access | window->direction));
	handover.reg.wr.next = &empty.wr;
	execute(&window->pair->near, &handover.reg.wr);
}

static void open_window(struct window *window, int access)
{
	struct ib_mr *mr = window->region->mr;

	window->span = WINDOW_BLOCKS * (512 + (window->kind == TUPLES_IN_MEMORY) * TUPLE_SIZE);
	window->length = WINDOW_BLOCKS * (512 + (window->kind == TUPLES_ON_WIRE) * TUPLE_SIZE);
	if (window->kind == PLAIN_MR)
		register_range(&window->pair->near, mr, window->buffer, WINDOW_START,
			       window->span, access);
	else
		open_signature_window(window, access);
	window->address = mr->iova;
	window->key = mr->rkey;
}

struct window new_window(enum window_kind kind, int direction)
{
	bool signature = kind != PLAIN_MR;
	struct pair *pair = new_pair(&(struct pair_options){ .integrity = signature });
	struct window window = { .kind = kind, .direction = direction, .pair = pair };

	window.buffer = new_random_buffer(pair->pd, WINDOW_BUFFER, &window.contents);
	window.region = signature ? new_signature_region(pair->pd, 4, WINDOW_BUFFER) :
				    new_region(pair->pd, 0, 4);
	open_window(&window, FULL_ACCESS);
	return window;
}

void spoil_window(struct window *window, enum fault fault, enum ib_wr_opcode opcode)
{
	int right = opcode == IB_WR_RDMA_READ ? IB_ACCESS_REMOTE_READ : IB_ACCESS_REMOTE_WRITE;
	struct pair *pair = window->pair;
	u32 old_key = window->key;

	switch (fault) {
	case WRONG_KEY:
		window->key ^= BIT(23);
		break;
	case STALE_KEY:
		invalidate_locally(&pair->near, old_key);
		open_window(window, FULL_ACCESS);
		window->key = old_key;
		break;
	case INVALIDATED_LOCALLY:
		invalidate_locally(&pair->near, old_key);
		break;
	case INVALIDATED_REMOTELY:
		invalidate_remotely(&pair->far, &pair->near, old_key);
		break;
	case DESTROYED_MR:
		destroy_region(window->region);
		break;
	case FOREIGN_PD:
		window->pair = new_pair(NULL);
		break;
	case MISSING_RIGHT:
		invalidate_locally(&pair->near, old_key);
		open_window(window, FULL_ACCESS & ~right);
		break;
	case BEFORE_THE_START:
		window->address--;
		window->length = SHORT_ACCESS;
		break;
	case PAST_THE_END:
		window->address += window->length - SHORT_ACCESS + 1;
		window->length = SHORT_ACCESS;
		break;
	case TOO_LONG:
		window->length++;
		break;
	case HIGH_ADDRESS:
		window->address += SZ_4G;
		break;
	default:
		window->address = U64_MAX - SHORT_ACCESS / 2;
		window->length = SHORT_ACCESS;
		break;
	}
}
