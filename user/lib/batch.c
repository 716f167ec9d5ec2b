// SPDX-License-Identifier: GPL-2.0

#include "batch.h"

#define SEND_FLAGS (RSIG_IB_SEND_FENCE | RSIG_IB_SEND_SIGNALED | RSIG_IB_SEND_SOLICITED)

static_assert((int)RSIG_IB_SEND_FENCE == (int)IBV_SEND_FENCE &&
	      (int)RSIG_IB_SEND_SIGNALED == (int)IBV_SEND_SIGNALED &&
	      (int)RSIG_IB_SEND_SOLICITED == (int)IBV_SEND_SOLICITED);

#define SIGNATURE_SIZE	sizeof(struct rsig_ib_signature)

/* Until it is posted, a datagram's ah_index holds the handle itself. No AH has this one. */
#define NO_AH		UINT32_MAX

static size_t padded(size_t length)
{
	return (length + 7) & ~(size_t)7;
}

static size_t request_size(const struct rsig_ib_send *request)
{
	return sizeof(*request) + request->num_sge * sizeof(struct rsig_ib_sge) +
	       padded(request->inline_len) +
	       (request->opcode == RSIG_IB_WR_CONFIGURE_KEY_EX ? SIGNATURE_SIZE : 0);
}

static bool has_sges(unsigned int opcode)
{
	return opcode <= RSIG_IB_WR_ATOMIC_FETCH_AND_ADD || opcode == RSIG_IB_WR_SEND_WITH_INV;
}

static size_t last_offset(const struct rsig_batch *batch)
{
	return (void *)batch->last - batch->buffer;
}

static void update_size(struct rsig_batch *batch)
{
	batch->size = last_offset(batch) + request_size(batch->last);
}

int rsig_batch_init(struct rsig_batch *batch, const struct ibv_qp *qp,
		    const struct ibv_qp_cap *cap)
{
	size_t max_payload = MAX(cap->max_send_sge * sizeof(struct rsig_ib_sge),
				 padded(cap->max_inline_data));
	size_t whole_queue = MAX(cap->max_send_wr, 1) * (sizeof(*batch->last) + max_payload);

	*batch = (struct rsig_batch){
		.queue = { qp->context, UVERBS_OBJECT_QP, RSIG_IB_METHOD_POST_SEND, qp->handle },
		.qp_type = qp->qp_type,
		.cap = *cap,
		.max_payload = max_payload,
		.capacity = MIN(whole_queue, RSIG_MAX_POST_SIZE),
	};
	rsig_batch_clear(batch);
	batch->buffer = malloc(batch->capacity);
	return batch->buffer ? 0 : ENOMEM;
}

void rsig_batch_free(struct rsig_batch *batch)
{
	free(batch->buffer);
}

void rsig_batch_clear(struct rsig_batch *batch)
{
	batch->size = 0;
	batch->count = 0;
	batch->err = 0;
	batch->last = &batch->discarded;
}

/* The buffer never shrinks, so a program's largest batch allocates only once. */
static bool reserve(struct rsig_batch *batch, size_t capacity)
{
	void *buffer;

	if (capacity <= batch->capacity)
		return true;
	capacity = MAX(capacity, 2 * batch->capacity);
	buffer = realloc(batch->buffer, capacity);
	if (!buffer)
		return false;
	batch->buffer = buffer;
	batch->capacity = capacity;
	return true;
}

static int make_room(struct rsig_batch *batch, enum rsig_ib_opcode opcode)
{
	/* The device checks all opcodes, but ah_index shares its place with other fields. */
	if (batch->qp_type == IBV_QPT_UD &&
	    opcode != RSIG_IB_WR_SEND && opcode != RSIG_IB_WR_SEND_WITH_IMM)
		return EINVAL;
	if (batch->count == batch->cap.max_send_wr ||
	    !reserve(batch, batch->size + sizeof(*batch->last) + batch->max_payload))
		return ENOMEM;
	return 0;
}

struct rsig_ib_send *rsig_batch_add(struct rsig_batch *batch, uint64_t wr_id,
				    enum rsig_ib_opcode opcode, unsigned int flags)
{
	struct rsig_ib_send *request;

	if (!batch->err)
		batch->err = make_room(batch, opcode);
	if (batch->err) {
		batch->last = &batch->discarded;
		return batch->last;
	}

	request = batch->buffer + batch->size;
	memset(request, 0, sizeof(*request));
	request->wr_id = wr_id;
	request->opcode = opcode;
	request->flags = flags & SEND_FLAGS;
	if (batch->qp_type == IBV_QPT_UD)
		request->message.ah_index = NO_AH;

	batch->last = request;
	batch->size += sizeof(*request);
	batch->count++;
	return request;
}

void rsig_batch_refuse_last(struct rsig_batch *batch, int err)
{
	if (batch->last != &batch->discarded) {
		batch->size = last_offset(batch);
		batch->count--;
		batch->last = &batch->discarded;
	}
	if (!batch->err)
		batch->err = err;
}

/* Whether there is a last request, and @is_valid. Anything else is an error. */
static bool may_set(struct rsig_batch *batch, bool is_valid)
{
	if (is_valid && batch->last != &batch->discarded)
		return true;
	rsig_batch_refuse_last(batch, EINVAL);
	return false;
}

/* A request that moves no local data ignores them. */
void rsig_batch_set_sges(struct rsig_batch *batch, const struct ibv_sge *sges, size_t count)
{
	struct rsig_ib_send *request = batch->last;

	if (!may_set(batch, true) || !has_sges(request->opcode) ||
	    !may_set(batch, count <= batch->cap.max_send_sge))
		return;
	rsig_copy_sges(request + 1, sges, count);
	request->num_sge = count;
	request->inline_len = 0;
	update_size(batch);
}

void rsig_batch_clear_payload(struct rsig_batch *batch)
{
	rsig_batch_set_sges(batch, NULL, 0);
}

void rsig_batch_append_inline(struct rsig_batch *batch, const void *data, size_t length)
{
	struct rsig_ib_send *request = batch->last;
	size_t start = request->inline_len, end = start + length;
	void *payload = request + 1;

	if (!may_set(batch, rsig_can_be_inline(request->opcode) &&
			    length <= batch->cap.max_inline_data - start) || !length)
		return;
	memcpy(payload + start, data, length);
	memset(payload + end, 0, padded(end) - end);
	request->inline_len = end;
	update_size(batch);
}

void rsig_batch_set_address(struct rsig_batch *batch, const struct ibv_ah *ah, uint32_t qpn,
			    uint32_t qkey)
{
	struct rsig_ib_message *message = &batch->last->message;

	if (!may_set(batch, batch->qp_type == IBV_QPT_UD && ah))
		return;
	message->ah_index = ah->handle;
	message->remote_qpn = qpn;
	message->remote_qkey = qkey;
}

void rsig_batch_set_bind(struct rsig_batch *batch, const struct ibv_mw *mw, uint32_t rkey,
			 const struct ibv_mw_bind_info *info)
{
	if (!may_set(batch, mw && (info->mr || !info->length)))
		return;
	batch->last->bind = (struct rsig_ib_bind){
		.addr = info->addr,
		.length = info->length,
		/* The device finds the window by its key, of which only the low byte is chosen. */
		.rkey = (mw->rkey & ~0xffU) | (rkey & 0xff),
		.mr_lkey = info->mr ? info->mr->lkey : 0,
		.access = info->mw_access_flags,
	};
}

struct rsig_ib_sge *rsig_batch_reserve_key(struct rsig_batch *batch, size_t num_sge)
{
	size_t offset, size = sizeof(*batch->last) + num_sge * sizeof(struct rsig_ib_sge);

	if (!may_set(batch, batch->last->opcode == RSIG_IB_WR_CONFIGURE_KEY_EX))
		return NULL;
	offset = last_offset(batch);
	if (!reserve(batch, offset + size + SIGNATURE_SIZE)) {
		rsig_batch_refuse_last(batch, ENOMEM);
		return NULL;
	}
	batch->last = batch->buffer + offset;
	return (void *)(batch->last + 1);
}

void rsig_batch_end_key(struct rsig_batch *batch, size_t num_sge)
{
	batch->last->num_sge = num_sge;
	update_size(batch);
}

/* Fills @post with the requests from @offset on that fit one system call, and lists their AHs. */
static int take_part(struct rsig_batch *batch, size_t offset, struct rsig_post *post, uint32_t *ahs)
{
	while (offset + post->size < batch->size) {
		struct rsig_ib_send *request = batch->buffer + offset + post->size;
		size_t size = request_size(request);

		if (post->size + size > RSIG_MAX_POST_SIZE)
			break;
		if (batch->qp_type == IBV_QPT_UD) {
			uint32_t handle = request->message.ah_index;

			if (handle == NO_AH)
				return EINVAL;
			if (!post->num_ahs || ahs[post->num_ahs - 1] != handle) {
				if (post->num_ahs == RSIG_IB_MAX_POST_AHS)
					break;
				ahs[post->num_ahs++] = handle;
			}
			request->message.ah_index = post->num_ahs - 1;
		}
		post->size += size;
		post->count++;
	}
	return post->count ? 0 : E2BIG;
}

int rsig_batch_post(struct rsig_batch *batch, bool whole, uint32_t *queued)
{
	uint32_t ahs[RSIG_IB_MAX_POST_AHS];
	size_t offset = 0;
	int err = 0;

	*queued = 0;
	while (offset < batch->size && !err) {
		struct rsig_post post = {
			.requests = batch->buffer + offset,
			.whole = whole,
			.ahs = ahs,
		};

		err = take_part(batch, offset, &post, ahs) ?:
		      rsig_post(&batch->queue, &post, queued);
		offset += post.size;
	}
	return err;
}
