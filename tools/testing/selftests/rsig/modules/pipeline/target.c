// SPDX-License-Identifier: GPL-2.0
#include <linux/kthread.h>

#include "target.h"

#define MAX_READS	16
/* An invalidation, a handover, a transfer and two responses, with room to spare. */
#define SLOTS_PER_TASK	8

/* A request's ID is its task's address and one of these. */
enum step { COMMAND, TRANSFER, GOOD_RESPONSE, BAD_RESPONSE, STEPS };

/* Each response has its own bytes, so a good one that escapes is seen as good. */
struct messages {
	struct command	command;
	struct response	responses[2];
};

struct task {
	struct transfer		transfer;
	struct buffer		*buffer;
	struct messages		*messages;
	/* NULL while it waits for a command. */
	struct record		*record;
	u32			open_responses;
	struct ib_send_wr	response;
	struct ib_sge		response_sge;
};

struct chain {
	struct ib_send_wr	*first;
	struct ib_send_wr	*last;
};

struct target {
	const struct plan	*plan;
	struct end		*end;
	struct ib_cq		*cq;
	bool			notified;
	struct task		*tasks;
	u32			task_count;
	u32			finished;
	struct chain		transfers;
	struct chain		responses;
	struct target_counts	counts;
	int			error;
	struct completion	done;
};

static u64 id_of(struct task *task, enum step step)
{
	return (uintptr_t)task + step;
}

static void append(struct chain *chain, struct ib_send_wr *first, struct ib_send_wr *last)
{
	if (chain->first)
		chain->last->next = first;
	else
		chain->first = first;
	chain->last = last;
}

/* A fence waits for every READ before it, so all transfers go ahead of all responses. */
static int post_batch(struct target *target)
{
	struct chain batch = target->transfers;

	append(&batch, target->responses.first, target->responses.last);
	target->transfers = (struct chain){};
	target->responses = (struct chain){};
	return batch.first ? ib_post_send(target->end->qp, batch.first, NULL) : 0;
}

static int await_command(struct target *target, struct task *task)
{
	struct ib_sge sge = buffer_sge(task->buffer, 0, sizeof(struct command));
	struct ib_recv_wr wr = { .wr_id = id_of(task, COMMAND), .sg_list = &sge, .num_sge = 1 };

	task->record = NULL;
	return ib_post_recv(target->end->qp, &wr, NULL);
}

static void respond(struct target *target, struct task *task)
{
	bool good = !task->record->found_bad;
	struct response *response = &task->messages->responses[good];

	*response = (struct response){ task->messages->command.id, good };
	task->response_sge = buffer_sge(task->buffer, (u8 *)response - task->buffer->bytes,
					sizeof(*response));
	task->response = request(IB_WR_SEND, &task->response_sge, 0, 0).wr;
	task->response.wr_id = id_of(task, good ? GOOD_RESPONSE : BAD_RESPONSE);
	task->open_responses++;
	append(&target->responses, &task->response, &task->response);
}

static int check_blocks(struct task *task)
{
	struct ib_sig_bad_block bad;
	int err = ib_check_sig_mr(task->transfer.mr, &bad);

	if (err != -EILSEQ)
		return err;
	task->record->found_bad = true;
	return 0;
}

static int start(struct target *target, struct task *task)
{
	const struct command *command = &task->messages->command;
	struct record *record = &target->plan->records[command->id];
	struct transfer *transfer = &task->transfer;
	int err;

	task->record = record;
	if (!target->plan->fixed_image && record->is_read) {
		transfer_fill(transfer, record->image);
		transfer_damage(transfer, record->block, record->damage);
	} else if (!target->plan->fixed_image) {
		transfer_poison(transfer);
	}

	err = transfer_prepare(transfer, record->is_read ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
			       record->image->ref_tag, command->address, command->rkey,
			       id_of(task, TRANSFER));
	if (err)
		return err;
	if (target->plan->method == WAITING) {
		transfer->rdma.wr.send_flags = IB_SEND_SIGNALED;
	} else {
		respond(target, task);
		task->response.send_flags |= IB_SEND_FENCE;
	}
	append(&target->transfers, transfer->first, &transfer->rdma.wr);
	return 0;
}

static int end_transfer(struct target *target, struct task *task)
{
	int err = check_blocks(task);

	if (!err)
		respond(target, task);
	return err;
}

static int end_response(struct target *target, struct task *task)
{
	struct record *record = task->record;
	int err;

	if (--task->open_responses)
		return 0;
	/* Whatever is found only now has had a good response. */
	err = target->plan->method == WAITING ? 0 : check_blocks(task);
	if (!target->plan->fixed_image && !record->is_read)
		record->arrived_wrong = !transfer_holds(&task->transfer, record->image);
	target->finished++;
	return err ?: await_command(target, task);
}

static int handle(struct target *target, const struct ib_wc *wc)
{
	enum step step = wc->wr_id % STEPS;
	struct task *task = (void *)(uintptr_t)(wc->wr_id - step);

	target->counts.completions++;
	if (wc->status != IB_WC_SUCCESS) {
		report("  # step %d completed with \"%s\"", step, ib_wc_status_msg(wc->status));
		return -EIO;
	}
	if (step == COMMAND)
		return start(target, task);
	if (step == TRANSFER)
		return end_transfer(target, task);
	return end_response(target, task);
}

static int empty_cq(struct target *target)
{
	struct ib_wc wcs[8];
	int count, err;

	while ((count = ib_poll_cq(target->cq, ARRAY_SIZE(wcs), wcs)) > 0) {
		for (int i = 0; i < count; i++) {
			err = handle(target, &wcs[i]);
			if (err)
				return err;
		}
	}
	return count ?: post_batch(target);
}

/* Returns how many responses it has replaced. */
static int replace_if_bad(struct target *target, struct task *task)
{
	int err, cancelled;

	if (!task->record || task->record->found_bad)
		return 0;
	err = check_blocks(task);
	if (err || !task->record->found_bad)
		return err;
	cancelled = ib_cancel_posted_send_wrs(target->end->qp, id_of(task, GOOD_RESPONSE));
	if (cancelled != 1) {
		report("  # cancelling a response gave %d", cancelled);
		return -EPROTO;
	}
	respond(target, task);
	return 1;
}

static int resume(struct target *target)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };
	bool needed = false;

	for (u32 i = 0; i < target->task_count; i++) {
		int replaced = replace_if_bad(target, &target->tasks[i]);

		if (replaced < 0)
			return replaced;
		needed |= replaced;
	}
	target->counts.stops++;
	target->counts.needless_stops += !needed;
	return ib_modify_qp(target->end->qp, &attr, IB_QP_STATE) ?: post_batch(target);
}

static void await_work(struct target *target)
{
	struct events *events = &target->end->events;
	unsigned long switches = current->nvcsw;

	WRITE_ONCE(target->notified, false);
	if (ib_req_notify_cq(target->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS))
		return;
	wait_event_idle(events->wait, READ_ONCE(target->notified) || kthread_should_stop() ||
			test_bit(IB_EVENT_SQ_DRAINED, &events->seen));
	target->counts.wakeups += current->nvcsw - switches;
}

static int serve(void *object)
{
	struct target *target = object;
	int err = 0;

	while (!err && target->finished < target->plan->ios && !kthread_should_stop()) {
		bool drained;

		await_work(target);
		drained = test_and_clear_bit(IB_EVENT_SQ_DRAINED, &target->end->events.seen);
		err = empty_cq(target) ?: drained ? resume(target) : 0;
	}
	if (err)
		report("  # the target has given up: %pe", ERR_PTR(err));
	target->error = err;
	complete(&target->done);
	return 0;
}

static void notify(struct ib_cq *cq, void *context)
{
	struct target *target = context;

	WRITE_ONCE(target->notified, true);
	wake_up(&target->end->events.wait);
}

static void stop_thread(void *thread)
{
	kthread_stop_put(thread);
}

static void open_task(struct target *target, struct task *task)
{
	const struct plan *plan = target->plan;
	struct ib_pd *pd = target->end->qp->pd;

	open_transfer(&task->transfer, pd, plan->records[0].image->blocks, plan->mr_flags);
	if (plan->fixed_image)
		transfer_fill(&task->transfer, plan->fixed_image);
	task->buffer = new_poisoned_buffer(pd, sizeof(*task->messages));
	task->messages = (void *)task->buffer->bytes;
	check_ok(await_command(target, task));
}

struct target *new_target(const struct plan *plan, struct pair **pair)
{
	struct target *target = case_zalloc(sizeof(*target));
	/* A command can come before the acknowledgement of the response that made room for it. */
	u32 tasks = 2 * plan->depth + 2;
	struct ib_cq_init_attr cq_attr = { .cqe = 2 * SLOTS_PER_TASK * tasks };
	struct task_struct *thread;

	target->plan = plan;
	init_completion(&target->done);
	target->cq = ib_create_cq(subject.device, notify, NULL, target, &cq_attr);
	check_ok(PTR_ERR_OR_ZERO(target->cq));
	defer(FREE_RESOURCES, free_cq, target->cq);
	*pair = new_pair(&(struct pair_options){
		.near_cq = target->cq,
		.integrity = !ib_sig_is_software(subject.device, plan->mr_flags),
		.depth = SLOTS_PER_TASK * tasks,
		.reads = MAX_READS,
	});
	target->end = &(*pair)->near;
	if (plan->method == PIPELINED)
		check_ok(ib_enable_sig_pipelining(target->end->qp));

	target->task_count = tasks;
	target->tasks = case_zalloc(tasks * sizeof(*target->tasks));
	for (u32 i = 0; i < tasks; i++)
		open_task(target, &target->tasks[i]);

	thread = kthread_create(serve, target, "pipeline_target");
	check_ok(PTR_ERR_OR_ZERO(thread));
	defer(STOP_TRAFFIC, stop_thread, get_task_struct(thread));
	wake_up_process(thread);
	return target;
}

struct target_counts finish_target(struct target *target)
{
	check(wait_for_completion_timeout(&target->done, PATIENCE),
	      "the target has finished only %u I/Os", target->finished);
	check_ok(target->error);
	return target->counts;
}
