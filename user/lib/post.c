// SPDX-License-Identifier: GPL-2.0

#include "post.h"

int rsig_post(const struct rsig_queue *queue, const struct rsig_post *post, uint32_t *queued)
{
	DECLARE_COMMAND_BUFFER(cmd, queue->object, queue->method, 4);
	/* The device does not set it if the core refuses the call. */
	uint32_t taken = 0;
	int err;

	fill_attr_in_obj(cmd, RSIG_IB_ATTR_POST_HANDLE, queue->handle);
	fill_attr_in(cmd, RSIG_IB_ATTR_POST_REQUESTS, post->requests, post->size);
	if (post->num_ahs)
		fill_attr_in_objs_arr(cmd, RSIG_IB_ATTR_POST_AHS, post->ahs, post->num_ahs);
	/* Each attribute costs time, and a single request needs neither of these. */
	if (post->count > 1 && post->whole)
		fill_attr_in_uint32(cmd, RSIG_IB_ATTR_POST_FLAGS, RSIG_IB_POST_WHOLE);
	else if (post->count > 1)
		fill_attr_out_ptr(cmd, RSIG_IB_ATTR_POST_QUEUED, &taken);

	err = execute_ioctl(queue->context, cmd);
	*queued += err ? taken : post->count;
	return err;
}
