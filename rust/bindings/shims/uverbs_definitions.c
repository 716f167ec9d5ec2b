// SPDX-License-Identifier: GPL-2.0
/* The methods in rsig-abi.h. The core checks and copies their attributes by these tables. */

#define UVERBS_MODULE_NAME rsig
#include <rdma/uverbs_named_ioctl.h>

static const struct shim_user_methods *user_methods;

#define OBJECT(id, type)	UVERBS_ATTR_IDR(id, type, UVERBS_ACCESS_READ, UA_MANDATORY)
#define VALUE(id, type)		UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY, \
						   UA_ALLOC_AND_COPY)
#define RESULT(id, type)	UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)

#define REQUESTS	UVERBS_ATTR_PTR_IN(RSIG_IB_ATTR_POST_REQUESTS, UVERBS_ATTR_MIN_SIZE(0), \
					   UA_MANDATORY, UA_ALLOC_AND_COPY)
#define QUEUED		UVERBS_ATTR_PTR_OUT(RSIG_IB_ATTR_POST_QUEUED, UVERBS_ATTR_TYPE(u32), \
					    UA_OPTIONAL)
#define FLAGS		UVERBS_ATTR_PTR_IN(RSIG_IB_ATTR_POST_FLAGS, UVERBS_ATTR_TYPE(u32), \
					   UA_OPTIONAL, UA_ALLOC_AND_COPY)
#define AHS		UVERBS_ATTR_IDRS_ARR(RSIG_IB_ATTR_POST_AHS, UVERBS_OBJECT_AH, \
					     UVERBS_ACCESS_READ, 1, RSIG_IB_MAX_POST_AHS, \
					     UA_OPTIONAL)
#define COUNTER(access)	UVERBS_ATTR_IDR(RSIG_IB_ATTR_COUNTER_HANDLE, RSIG_IB_OBJECT_COUNTER, \
					access, UA_MANDATORY)

static int UVERBS_HANDLER(RSIG_IB_METHOD_POST_SEND)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->post_send(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_POST_SEND,
			    OBJECT(RSIG_IB_ATTR_POST_HANDLE, UVERBS_OBJECT_QP),
			    REQUESTS, QUEUED, FLAGS, AHS);

static int UVERBS_HANDLER(RSIG_IB_METHOD_POST_RECV)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->post_recv(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_POST_RECV,
			    OBJECT(RSIG_IB_ATTR_POST_HANDLE, UVERBS_OBJECT_QP),
			    REQUESTS, QUEUED);

static int UVERBS_HANDLER(RSIG_IB_METHOD_ENABLE_PIPELINING)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->enable_pipelining(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_ENABLE_PIPELINING,
			    OBJECT(RSIG_IB_ATTR_PIPELINING_HANDLE, UVERBS_OBJECT_QP));

static int UVERBS_HANDLER(RSIG_IB_METHOD_CANCEL_SENDS)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->cancel_sends(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_CANCEL_SENDS,
			    OBJECT(RSIG_IB_ATTR_PIPELINING_HANDLE, UVERBS_OBJECT_QP),
			    VALUE(RSIG_IB_ATTR_PIPELINING_WR_ID, u64),
			    RESULT(RSIG_IB_ATTR_PIPELINING_CANCELLED, u32));

ADD_UVERBS_METHODS(qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(RSIG_IB_METHOD_POST_SEND),
		   &UVERBS_METHOD(RSIG_IB_METHOD_POST_RECV),
		   &UVERBS_METHOD(RSIG_IB_METHOD_ENABLE_PIPELINING),
		   &UVERBS_METHOD(RSIG_IB_METHOD_CANCEL_SENDS));

static int UVERBS_HANDLER(RSIG_IB_METHOD_POST_SRQ_RECV)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->post_srq_recv(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_POST_SRQ_RECV,
			    OBJECT(RSIG_IB_ATTR_POST_HANDLE, UVERBS_OBJECT_SRQ),
			    REQUESTS, QUEUED);

ADD_UVERBS_METHODS(srq_methods, UVERBS_OBJECT_SRQ, &UVERBS_METHOD(RSIG_IB_METHOD_POST_SRQ_RECV));

static int UVERBS_HANDLER(RSIG_IB_METHOD_CHECK_KEY)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->check_key(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_CHECK_KEY,
			    OBJECT(RSIG_IB_ATTR_CHECK_KEY_HANDLE, UVERBS_OBJECT_MR),
			    RESULT(RSIG_IB_ATTR_CHECK_KEY_ERROR, struct rsig_ib_key_error));

ADD_UVERBS_METHODS(mr_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(RSIG_IB_METHOD_CHECK_KEY));

static int UVERBS_HANDLER(RSIG_IB_METHOD_COUNTER_CREATE)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->create_counter(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_COUNTER_CREATE,
			    COUNTER(UVERBS_ACCESS_NEW),
			    OBJECT(RSIG_IB_ATTR_COUNTER_CQ, UVERBS_OBJECT_CQ),
			    VALUE(RSIG_IB_ATTR_COUNTER_FLAGS, u32));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(RSIG_IB_METHOD_COUNTER_DESTROY, COUNTER(UVERBS_ACCESS_DESTROY));

static int UVERBS_HANDLER(RSIG_IB_METHOD_COUNTER_BIND)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->bind_counter(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_COUNTER_BIND,
			    COUNTER(UVERBS_ACCESS_READ),
			    OBJECT(RSIG_IB_ATTR_COUNTER_MR, UVERBS_OBJECT_MR));

static int UVERBS_HANDLER(RSIG_IB_METHOD_COUNTER_UNBIND)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->unbind_counter(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_COUNTER_UNBIND,
			    COUNTER(UVERBS_ACCESS_READ),
			    OBJECT(RSIG_IB_ATTR_COUNTER_MR, UVERBS_OBJECT_MR));

static int UVERBS_HANDLER(RSIG_IB_METHOD_COUNTER_READ)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->read_counter(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_COUNTER_READ,
			    COUNTER(UVERBS_ACCESS_READ),
			    RESULT(RSIG_IB_ATTR_COUNTER_COUNTS, struct rsig_ib_counts));

static int UVERBS_HANDLER(RSIG_IB_METHOD_COUNTER_ARM)(struct uverbs_attr_bundle *attrs)
{
	return user_methods->arm_counter(attrs);
}

DECLARE_UVERBS_NAMED_METHOD(RSIG_IB_METHOD_COUNTER_ARM,
			    COUNTER(UVERBS_ACCESS_READ),
			    VALUE(RSIG_IB_ATTR_COUNTER_COUNTS, struct rsig_ib_counts),
			    VALUE(RSIG_IB_ATTR_COUNTER_WR_ID, u64));

static int destroy_counter(struct ib_uobject *object, enum rdma_remove_reason why,
			   struct uverbs_attr_bundle *attrs)
{
	user_methods->destroy_counter(object->object);
	return 0;
}

DECLARE_UVERBS_NAMED_OBJECT(RSIG_IB_OBJECT_COUNTER, UVERBS_TYPE_ALLOC_IDR(destroy_counter),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_CREATE),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_DESTROY),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_BIND),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_UNBIND),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_READ),
			    &UVERBS_METHOD(RSIG_IB_METHOD_COUNTER_ARM));

static const struct uapi_definition user_definitions[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &qp_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_SRQ, &srq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &mr_methods),
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(RSIG_IB_OBJECT_COUNTER),
	{}
};

const struct uapi_definition *shim_user_definitions(const struct shim_user_methods *methods)
{
	WRITE_ONCE(user_methods, methods);
	return user_definitions;
}
