// SPDX-License-Identifier: GPL-2.0
/* A host without signatures keeps the target busy. The tally is for its caller to judge. */
#include <linux/module.h>

#include "groups.h"
#include "target.h"

#define IMAGES		7
#define MAX_DEPTH	64
#define MAX_BLOCKS	256

static const char * const methods[] = {
	[WAITING] = "waiting", [PIPELINED] = "pipelined", [UNGUARDED] = "unguarded",
};

static char *method = "pipelined";
module_param(method, charp, 0);
MODULE_PARM_DESC(method, "How the target responds: waiting, pipelined or unguarded");

static bool software;
module_param(software, bool, 0);
MODULE_PARM_DESC(software, "Its MRs take the software path");

static uint ios = 1000;
module_param(ios, uint, 0);
MODULE_PARM_DESC(ios, "The I/Os in all");

static uint depth = 16;
module_param(depth, uint, 0);
MODULE_PARM_DESC(depth, "Those in flight");

static uint blocks = 8;
module_param(blocks, uint, 0);
MODULE_PARM_DESC(blocks, "The 512-byte blocks of each");

static uint reads = 50;
module_param(reads, uint, 0);
MODULE_PARM_DESC(reads, "The percentage that are reads");

static uint damaged;
module_param(damaged, uint, 0);
MODULE_PARM_DESC(damaged, "The percentage that have a bad block from the start");

static bool verify = true;
module_param(verify, bool, 0);
MODULE_PARM_DESC(verify, "Vary, damage and compare the data; a benchmark does not");

struct slot {
	struct buffer	*wire;
	struct ib_mr	*mr;
	struct buffer	*command;
};

struct host {
	struct plan	plan;
	struct end	*end;
	struct slot	**slot_of_io;
	struct buffer	*responses;
	u32		issued;
	u32		answered;
};

static void make_plan(struct plan *plan)
{
	int index = match_string(methods, ARRAY_SIZE(methods), method);
	const struct image *images[IMAGES];

	check(index >= 0, "there is no method %s", method);
	check(in_range(depth, 1, MAX_DEPTH) && in_range(blocks, 1, MAX_BLOCKS) && ios >= depth,
	      "the depth, the blocks or the I/Os are out of range");
	for (int i = 0; i < (verify ? IMAGES : 1); i++)
		images[i] = new_image(blocks);
	*plan = (struct plan){
		.method = index,
		.mr_flags = software ? IB_MR_SIGNATURE_SOFTWARE : 0,
		.depth = depth,
		.ios = ios,
		.fixed_image = verify ? NULL : images[0],
		.records = case_zalloc(array_size(ios, sizeof(*plan->records))),
	};
	for (struct record *record = plan->records; record < plan->records + ios; record++) {
		record->image = plan->fixed_image ?: images[random_below(IMAGES)];
		record->is_read = random_below(100) < reads;
		record->block = random_below(blocks);
		if (verify && random_below(100) < damaged)
			record->damage = IN_DATA + random_below(DAMAGES - IN_DATA);
	}
}

static void await_response(struct host *host, u32 index)
{
	struct ib_sge sge = buffer_sge(host->responses, index * sizeof(struct response),
				       sizeof(struct response));

	post_receive(host->end, index, &sge, 1);
}

static void issue(struct host *host, struct slot *slot)
{
	struct ib_sge sge = buffer_sge(slot->command, 0, sizeof(struct command));
	struct ib_rdma_wr send = request(IB_WR_SEND, &sge, 0, 0);
	u32 id = host->issued++;
	const struct record *record = &host->plan.records[id];

	if (verify && record->is_read) {
		memset(slot->wire->bytes, POISON, slot->wire->size);
	} else if (verify) {
		memcpy(slot->wire->bytes, record->image->wire, slot->wire->size);
		damage_wire(slot->wire->bytes, record->block, record->damage);
	}
	host->slot_of_io[id] = slot;
	*(struct command *)slot->command->bytes =
		(struct command){ slot->mr->iova, slot->mr->rkey, id };
	/* That one is so old that it has nearly always completed. */
	if (id >= 4 * depth)
		expect_completion(&host->end->sends, IB_WC_SUCCESS);
	post(host->end, &send.wr);
}

static void take_response(struct host *host, const struct ib_wc *wc)
{
	struct response response = ((struct response *)host->responses->bytes)[wc->wr_id];
	struct record *record;
	struct slot *slot;

	check_ok(wc->status);
	check_equal(wc->byte_len, sizeof(response));
	check(response.id < host->issued, "a response to %u, which was not issued", response.id);
	await_response(host, wc->wr_id);

	record = &host->plan.records[response.id];
	record->good_responses += response.good;
	record->bad_responses += !response.good;
	if (record->good_responses + record->bad_responses > 1)
		return;

	slot = host->slot_of_io[response.id];
	if (verify && record->is_read)
		record->arrived_wrong = memcmp(slot->wire->bytes, record->image->wire,
					       slot->wire->size);
	host->answered++;
	if (host->issued < ios)
		issue(host, slot);
}

static struct slot *open_slots(struct host *host)
{
	struct slot *slots = case_zalloc(depth * sizeof(*slots));
	struct ib_pd *pd = host->end->qp->pd;

	host->slot_of_io = case_zalloc(array_size(ios, sizeof(*host->slot_of_io)));
	host->responses = new_poisoned_buffer(pd, 4 * depth * sizeof(struct response));
	for (u32 i = 0; i < 4 * depth; i++)
		await_response(host, i);
	for (struct slot *slot = slots; slot < slots + depth; slot++) {
		slot->command = new_poisoned_buffer(pd, sizeof(struct command));
		slot->wire = new_poisoned_buffer(pd, blocks * WIRE_BYTES);
		slot->mr = expose(host->end, slot->wire);
		if (host->plan.fixed_image)
			memcpy(slot->wire->bytes, host->plan.fixed_image->wire, slot->wire->size);
	}
	return slots;
}

static void report_records(const struct record *records)
{
	u32 bad[2] = {}, planted = 0, misjudged = 0, lies = 0, misanswered = 0;

	for (const struct record *record = records; record < records + ios; record++) {
		bool is_bad = record->damage || record->arrived_wrong;

		bad[record->is_read] += is_bad;
		planted += !!record->damage;
		misjudged += record->found_bad != is_bad;
		lies += record->good_responses && (is_bad || record->found_bad);
		misanswered += record->good_responses != !is_bad || record->bad_responses != is_bad;
	}
	report("  # tally: bad_writes %u bad_reads %u planted %u", bad[0], bad[1], planted);
	report("  # tally: misjudged %u lies %u misanswered %u", misjudged, lies, misanswered);
}

static void run_load(const void *unused)
{
	struct host *host = case_zalloc(sizeof(*host));
	struct target_counts counts;
	struct target *target;
	struct slot *slots;
	struct pair *pair;
	struct ib_wc wc;
	u64 elapsed;

	make_plan(&host->plan);
	target = new_target(&host->plan, &pair);
	host->end = &pair->far;
	slots = open_slots(host);

	elapsed = ktime_get_ns();
	for (u32 i = 0; i < depth; i++)
		issue(host, &slots[i]);
	while (host->answered < ios) {
		wc = expect_completion(&host->end->receives, IB_WC_SUCCESS);
		take_response(host, &wc);
	}
	elapsed = ktime_get_ns() - elapsed;

	counts = finish_target(target);
	/* Only second responses can be left. */
	while (ib_poll_cq(host->end->receives.cq, 1, &wc) > 0)
		take_response(host, &wc);

	report_records(host->plan.records);
	report("  # tally: stops %u needless_stops %u completions %u wakeups %u",
	       counts.stops, counts.needless_stops, counts.completions, counts.wakeups);
	report("  # tally: elapsed_ns %llu", elapsed);
}

void load_cases(void)
{
	run_case(run_load, NULL, "every command is answered");
}
