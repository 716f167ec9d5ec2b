// SPDX-License-Identifier: GPL-2.0

#include <sys/random.h>
#include <unistd.h>

#include "software.h"

#define REMOTE_RIGHTS	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static enum rsig_staged_vector best_vector(void)
{
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("pclmul"))
		return RSIG_STAGED_SCALAR;
	if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("gfni") &&
	    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("vpclmulqdq"))
		return RSIG_STAGED_AVX512;
	return __builtin_cpu_supports("vpclmulqdq") ? RSIG_STAGED_WIDE_AVX2 : RSIG_STAGED_AVX2;
#else
	return RSIG_STAGED_SCALAR;
#endif
}

static int register_buffer(struct rsig_software *software, struct ibv_pd *pd, size_t length)
{
	size_t page = sysconf(_SC_PAGESIZE);
	/* An MR at address 0 must start a page. Whole ones also suit ibv_fork_init(). */
	void *buffer = aligned_alloc(page, roundup(length, page));
	int err;

	if (!buffer)
		return ENOMEM;
	memset(buffer, 0, length);
	software->mr = ibv_reg_mr_iova(pd, buffer, length, 0,
				       IBV_ACCESS_LOCAL_WRITE | software->remote_access);
	if (!software->mr) {
		err = errno;
		free(buffer);
		return err;
	}
	software->staged.buffer = buffer;
	software->staged.capacity = length;
	return 0;
}

int rsig_software_create(struct rsig_mkey *mkey, const struct rsigdv_mkey_init_attr *attr)
{
	struct rsig_software *software;
	int err;

	if (!check_comp_mask(attr->remote_access, REMOTE_RIGHTS))
		return EOPNOTSUPP;
	if (!attr->max_wire_length || attr->max_wire_length > RSIG_SOFTWARE_MAX_SIZE)
		return EINVAL;
	software = calloc(1, sizeof(*software) + 2 * mkey->max_entries * sizeof(software->sges[0]));
	if (!software)
		return ENOMEM;
	software->remote_access = attr->remote_access;
	software->staged.signature = &mkey->signature;
	software->staged.sges = software->sges;
	software->staged.vector = best_vector();
	err = register_buffer(software, attr->pd, attr->max_wire_length);
	if (err) {
		free(software);
		return err;
	}

	mkey->software = software;
	mkey->max_size = RSIG_SOFTWARE_MAX_SIZE;
	mkey->dv = (struct rsigdv_mkey){ .lkey = software->mr->lkey, .rkey = software->mr->rkey };
	return 0;
}

int rsig_software_destroy(struct rsig_software *software)
{
	int err = ibv_dereg_mr(software->mr);

	if (!err)
		free(software->staged.buffer);
	return rsig_destroyed(software, err);
}

/* No earlier transfer's bytes stay beyond the present one's, for whoever has the key. */
static void shorten(struct rsig_software *software, size_t length)
{
	if (length < software->length)
		memset(software->staged.buffer + length, 0, software->length - length);
	software->length = length;
}

void rsig_software_end(struct rsig_software *software, int err)
{
	software->is_awaited = false;
	if (err) {
		software->err = err;
		shorten(software, 0);
	}
}

static int refuse(const struct rsig_software *software, int err, const char *cause)
{
	verbs_err(verbs_get_ctx(software->mr->context), "%s\n", cause);
	return err;
}

static int run(struct rsig_software *software, enum rsig_staged_step step)
{
	static const int errors[] = {
		[RSIG_STAGED_INVALID] = EINVAL,
		[RSIG_STAGED_UNSUPPORTED] = EOPNOTSUPP,
		[RSIG_STAGED_TOO_LONG] = E2BIG,
	};
	struct rsig_staged_result result = {};
	int err = errors[rsig_staged_run(&software->staged, step, &result)];

	if (err)
		return refuse(software, err, result.cause);
	shorten(software, result.wire_length);
	if (software->first_error.type == RSIG_IB_KEY_NO_ERROR)
		software->first_error = result.error;
	return 0;
}

/* Returns 0 if the rights allow both. */
static uint32_t direction_of(uint32_t access)
{
	if (!(access & IBV_ACCESS_LOCAL_WRITE))
		return RSIGDV_MKEY_CONF_FLAG_OUTGOING;
	if ((access & REMOTE_RIGHTS) == IBV_ACCESS_REMOTE_WRITE)
		return RSIGDV_MKEY_CONF_FLAG_INCOMING;
	return 0;
}

/* The key spans the whole buffer, so only a marker behind the transfer can show an overrun. */
static void add_trailer(struct rsig_software *software)
{
	size_t room = software->staged.capacity - software->length;
	size_t most = sizeof(software->staged.marker);

	software->trailer = room < most ? room : most;
	memcpy(software->staged.buffer + software->length, software->staged.marker,
	       software->trailer);
	software->length += software->trailer;
}

static int empty(struct rsig_software *software)
{
	const void *trailer = software->staged.buffer + software->length - software->trailer;
	bool is_overrun = memcmp(trailer, software->staged.marker, software->trailer);

	if (is_overrun)
		software->length = software->staged.capacity;
	return run(software, RSIG_STAGED_EMPTY) ?:
	       is_overrun ? refuse(software, EOVERFLOW, "more has arrived than was configured") : 0;
}

int rsig_software_configure(struct rsig_mkey *mkey, uint32_t direction)
{
	struct rsig_software *software = mkey->software;
	struct rsig_staged *staged = &software->staged;
	bool is_outgoing;
	int err;

	direction = direction ?: direction_of(mkey->access);
	is_outgoing = direction == RSIGDV_MKEY_CONF_FLAG_OUTGOING;
	if (!direction)
		return refuse(software, EINVAL, "the rights leave the direction open");
	if (!is_outgoing && !(mkey->access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(software, EINVAL, "incoming data needs the right to write");
	if (mkey->access & ~software->remote_access &
	    (is_outgoing ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE))
		return refuse(software, EINVAL, "a right is not in the key's remote_access");
	/* Without blocks there is no marker: the buffer starts as a copy of memory. */
	if (!is_outgoing && software->remote_access & IBV_ACCESS_REMOTE_READ &&
	    !mkey->signature.mem.format && !mkey->signature.wire.format)
		return refuse(software, EINVAL, "a peer could read what is offered for writing");

	err = rsig_encode_layout(mkey, software->sges, &staged->num_data, &staged->num_pi);
	if (err)
		return err;
	if (is_outgoing)
		return run(software, RSIG_STAGED_FILL);

	if (getrandom(staged->marker, sizeof(staged->marker), 0) < 0)
		return errno;
	err = run(software, RSIG_STAGED_MARK);
	if (!err)
		add_trailer(software);
	software->is_awaited = !err;
	return err;
}

int rsig_software_check(struct rsig_software *software, struct rsig_ib_key_error *error)
{
	int err = software->is_awaited ? empty(software) : 0;

	err = software->err ?: err;
	*error = software->first_error;
	software->is_awaited = false;
	software->err = 0;
	software->first_error = (struct rsig_ib_key_error){};
	return err;
}
