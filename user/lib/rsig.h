/* SPDX-License-Identifier: GPL-2.0 */
/* What all parts of the library share. */
#ifndef RSIG_H
#define RSIG_H

#include <stdlib.h>
#include <sys/param.h>
#include <infiniband/driver.h>
#include <infiniband/rsigdv.h>
#include <rdma/rsig-abi.h>

struct rsig_context {
	struct verbs_context verbs;
	struct rsig_ib_context_resp limits;
	uint32_t max_cqe;
};

extern const struct verbs_context_ops rsig_ah_ops;
extern const struct verbs_context_ops rsig_cq_ops;
extern const struct verbs_context_ops rsig_memory_ops;
extern const struct verbs_context_ops rsig_qp_ops;
extern const struct verbs_context_ops rsig_recv_ops;
extern const struct verbs_context_ops rsig_send_ops;
extern const struct verbs_context_ops rsig_srq_ops;

static inline struct rsig_context *to_rsig_context(struct ibv_context *context)
{
	return container_of(context, struct rsig_context, verbs.context);
}

static inline void *rsig_refuse(int err)
{
	errno = err;
	return NULL;
}

/* Ends a creation: returns @object, or frees it after an error. */
static inline void *rsig_created(void *object, int err)
{
	if (!err)
		return object;
	free(object);
	return rsig_refuse(err);
}

/* Ends a destruction. After an error the object still exists. */
static inline int rsig_destroyed(void *object, int err)
{
	if (!err)
		free(object);
	return err;
}

#endif /* RSIG_H */
