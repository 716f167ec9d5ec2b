// SPDX-License-Identifier: GPL-2.0
/* The arguments of a program's commands. */

/* Handlers have no argument that could lead to their provider, of which a module has one. */
struct shim_user_methods {
	int (*post_send)(struct uverbs_attr_bundle *attrs);
	int (*post_recv)(struct uverbs_attr_bundle *attrs);
	int (*post_srq_recv)(struct uverbs_attr_bundle *attrs);
	int (*enable_pipelining)(struct uverbs_attr_bundle *attrs);
	int (*cancel_sends)(struct uverbs_attr_bundle *attrs);
	int (*check_key)(struct uverbs_attr_bundle *attrs);
	int (*create_counter)(struct uverbs_attr_bundle *attrs);
	int (*bind_counter)(struct uverbs_attr_bundle *attrs);
	int (*unbind_counter)(struct uverbs_attr_bundle *attrs);
	int (*read_counter)(struct uverbs_attr_bundle *attrs);
	int (*arm_counter)(struct uverbs_attr_bundle *attrs);
	void (*destroy_counter)(void *counter);
};

/* Returns whether the driver data is @size bytes, besides any zeros after them. */
bool shim_udata_read(struct ib_udata *udata, void *to, size_t size)
{
	return udata->inlen >= size && !copy_struct_from_user(to, size, udata->inbuf, udata->inlen);
}

/* Fills the whole response, with zeros after @size bytes. */
int shim_udata_write(struct ib_udata *udata, const void *from, size_t size)
{
	return copy_struct_to_user(udata->outbuf, udata->outlen, from, size, NULL);
}

/* Returns whether the core destroys it because its own creation has failed. */
bool shim_mr_is_aborted(const struct ib_mr *mr)
{
	return mr->uobject && list_empty(&mr->uobject->list);
}

struct ib_udata *shim_uverbs_udata(struct uverbs_attr_bundle *attrs)
{
	return &attrs->driver_udata;
}

void *shim_uverbs_object(struct uverbs_attr_bundle *attrs, u16 id)
{
	return uverbs_attr_get_obj(attrs, id);
}

/* Returns NULL beyond the end of the array. */
void *shim_uverbs_object_at(struct uverbs_attr_bundle *attrs, u16 id, u32 index)
{
	struct ib_uobject **objects;
	u32 count = uverbs_attr_get_uobjs_arr(attrs, id, &objects);

	return index < count ? objects[array_index_nospec(index, count)]->object : NULL;
}

/* Returns the core's copy of an input, or NULL if there is none. */
const u8 *shim_uverbs_input(struct uverbs_attr_bundle *attrs, u16 id, size_t *len)
{
	if (!uverbs_attr_is_valid(attrs, id))
		return NULL;
	*len = uverbs_attr_get_len(attrs, id);
	return uverbs_attr_get_alloced_ptr(attrs, id);
}

int shim_uverbs_output(struct uverbs_attr_bundle *attrs, u16 id, const void *from, size_t size)
{
	return uverbs_copy_to_struct_or_zero(attrs, id, from, size);
}

void shim_uverbs_set_object(struct uverbs_attr_bundle *attrs, u16 id, void *object)
{
	uverbs_attr_get_uobject(attrs, id)->object = object;
	if (IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS))
		uverbs_finalize_uobj_create(attrs, id);
}

#if IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS) && !defined(__BINDGEN__)
#include "uverbs_definitions.c"
#else
const struct uapi_definition *shim_user_definitions(const struct shim_user_methods *methods)
{
	return NULL;
}
#endif
