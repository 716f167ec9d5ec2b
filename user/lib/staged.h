/* SPDX-License-Identifier: GPL-2.0 */
/* The interface of user/staged, which links the kernel's own transform. */
#ifndef RSIG_STAGED_H
#define RSIG_STAGED_H

#include <stdint.h>
#include <rdma/rsig-abi.h>

/* The routines of pi::vector::Path, which says what each needs of the CPU. */
enum rsig_staged_vector {
	RSIG_STAGED_SCALAR,
	RSIG_STAGED_AVX2,
	RSIG_STAGED_WIDE_AVX2,
	RSIG_STAGED_AVX512,
};

/* A transfer between memory and a buffer of the wire's bytes. */
struct rsig_staged {
	const struct rsig_ib_signature *signature;
	/* The data list and then the PI list. Their addresses are pointers. */
	const struct rsig_ib_sge *sges;
	uint16_t num_data;
	uint16_t num_pi;
	enum rsig_staged_vector vector;
	void *buffer;
	uint32_t capacity;
	/* Random. It tells what has not arrived. */
	uint8_t marker[8];
};

enum rsig_staged_step {
	/* From memory to the buffer. */
	RSIG_STAGED_FILL,
	/* Prepares the buffer for the next. */
	RSIG_STAGED_MARK,
	/* From the buffer to memory. */
	RSIG_STAGED_EMPTY,
};

enum rsig_staged_status {
	RSIG_STAGED_DONE,
	/* These leave memory and the buffer as they were. */
	RSIG_STAGED_INVALID,
	RSIG_STAGED_UNSUPPORTED,
	RSIG_STAGED_TOO_LONG,
};

struct rsig_staged_result {
	struct rsig_ib_key_error error;
	uint32_t wire_length;
	/* Why it was refused. */
	char cause[124];
};

/* @result must be zeroed. */
enum rsig_staged_status rsig_staged_run(const struct rsig_staged *staged,
					enum rsig_staged_step step,
					struct rsig_staged_result *result);
void rsig_staged_caps(struct rsig_ib_sig_caps *caps);

#endif /* RSIG_STAGED_H */
