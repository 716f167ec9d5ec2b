/* SPDX-License-Identifier: GPL-2.0 */
/* The software path: a key that is a plain MR over a buffer of the wire's bytes. */
#ifndef RSIG_SOFTWARE_H
#define RSIG_SOFTWARE_H

#include "mkey.h"
#include "staged.h"

/* Both lists together are counted in 16 bits. */
#define RSIG_SOFTWARE_MAX_ENTRIES	INT16_MAX
/* For the lists, and for the buffer. */
#define RSIG_SOFTWARE_MAX_SIZE		INT32_MAX

struct rsig_software {
	struct ibv_mr *mr;
	uint32_t remote_access;
	struct rsig_staged staged;
	/* The bytes of the buffer that are in use. */
	size_t length;
	/* How many of them follow an incoming transfer, to show an overrun. */
	size_t trailer;
	/* The buffer has yet to be emptied into memory. */
	bool is_awaited;
	/* What the next check returns. */
	int err;
	struct rsig_ib_key_error first_error;
	/* The lists of @staged. */
	struct rsig_ib_sge sges[];
};

int rsig_software_create(struct rsig_mkey *mkey, const struct rsigdv_mkey_init_attr *attr);
int rsig_software_destroy(struct rsig_software *software);

/* Ends the last configuration. @err is why no other can follow, if nothing else can report it. */
void rsig_software_end(struct rsig_software *software, int err);
int rsig_software_configure(struct rsig_mkey *mkey, uint32_t direction);
int rsig_software_check(struct rsig_software *software, struct rsig_ib_key_error *error);

#endif /* RSIG_SOFTWARE_H */
