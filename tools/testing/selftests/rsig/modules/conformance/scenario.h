/* SPDX-License-Identifier: GPL-2.0 */
/* The description of one transfer through a signature MR. */
#ifndef CONFORMANCE_SCENARIO_H
#define CONFORMANCE_SCENARIO_H

#include "format.h"
#include "list.h"

#define CHECK_ALL	(IB_SIG_CHECK_GUARD | IB_SIG_CHECK_APPTAG | IB_SIG_CHECK_REFTAG)
#define SOME_APP_TAG	0x1234
#define SOME_LBA	0x01020304
/* These fill a tag of any width. */
#define WIDE_LBA	0x8192a3b4c5d6e7f0ULL
#define WIDE_STORAGE_TAG 0xfedcba9876543211ULL
/* Type 2 starts from a tag in the command, and not from the LBA. */
#define TYPE_2_REF_TAG	0xc0ffee00

/* An opcode, and the role of the side that has the signature MR. */
struct data_path {
	const char		*name;
	enum ib_wr_opcode	opcode;
	bool			requester;
	/* Bytes leave the signature MR, so memory is the input domain. */
	bool			outbound;
	/* The least that the handover must grant. */
	int			access;
};

enum { SEND, RECV, WRITE_REQUESTER, WRITE_RESPONDER, READ_REQUESTER, READ_RESPONDER, PATHS };

/* Where the tuples are. */
struct layout {
	const char	*name;
	bool		in_memory;
	bool		interleaved;
	bool		on_wire;
};

enum { WIRE_ONLY, SEPARATE_ONLY, INTERLEAVED_ONLY, SEPARATE_AND_WIRE, INTERLEAVED_AND_WIRE,
	LAYOUTS };

#define SETTINGS	(PATHS * LAYOUTS)

extern const struct data_path paths[PATHS];
extern const struct layout layouts[LAYOUTS];

/*
 * How the registration maps to messages. Intervals and MTUs are multiples of 8,
 * so only a header or an odd cut makes a tuple straddle two packets.
 */
enum framing {
	ONE_MESSAGE,
	CUT_BETWEEN_BLOCKS,
	/* A plain SGE comes first. Not for the responder of a READ or WRITE. */
	BEHIND_A_HEADER,
	CUT_INSIDE_A_TUPLE,
	FROM_A_LATER_BLOCK,
	CUT_ANYWHERE,
};

enum position { FIRST_BLOCK, MIDDLE_BLOCK, LAST_BLOCK, POSITIONS };

extern const char *const position_names[POSITIONS];

/* What happens to an input block after its tuple was made. */
struct damage {
	bool	flip_data;
	/* Its metadata outside the tuple, if there is any. */
	bool	flip_extra;
	u128	flip_tuple;
	u128	set_tuple;
};

struct scenario {
	const struct data_path	*path;
	struct ib_sig_attrs	attrs;
	/* Hand @formats over in place of @attrs, and check with ib_check_sig_mr(). */
	bool			extended;
	struct ib_sig_attrs_ex	formats;
	/* Gives each byte of the data, which is otherwise random. */
	u8			(*pattern)(size_t offset);
	bool			interleaved;
	enum split		split;
	enum framing		framing;
	/* 0 is the port's. */
	enum ib_mtu		mtu;
	/* Register as the stock ULPs do, with ib_map_mr_sg_pi(). */
	bool			direct;
	struct damage		damage[POSITIONS];
};

/* Type 1 with CRC guards and 512-byte blocks, all checked, and undamaged. */
struct scenario basic_scenario(int path, int layout);
struct ib_t10_dif_domain *input_dif(struct scenario *scenario);
struct ib_t10_dif_domain *output_dif(struct scenario *scenario);
/* Any of the formats, with every field that the subject offers. Likewise otherwise. */
struct ib_sig_domain_ex basic_domain(int format);
struct scenario format_scenario(int path, int layout, int format);
struct ib_sig_domain_ex *input_domain(struct scenario *scenario);
struct ib_sig_domain_ex *output_domain(struct scenario *scenario);
/* The widest storage tag that the subject offers in @format. */
u8 max_storage_bits(int format);
/* A pattern. Only on this does the seed of a checksum show. */
u8 zeros(size_t offset);
int random_path(bool outbound);
/* The rights for its handover, with a direction if the software path needs one. */
int scenario_access(const struct scenario *scenario);
/* Has a failure report all of @scenario. */
void doing_scenario(const struct scenario *scenario);

static inline bool offers_format(int format)
{
	return subject.caps.formats & BIT(format);
}

static inline bool offers_everything(void)
{
	return subject.caps.formats == GENMASK(FORMATS - 1, 1);
}

static inline int direction_of(const struct data_path *path)
{
	return path->outbound ? IB_SIG_OUTGOING : IB_SIG_INCOMING;
}

static inline bool input_has_tuples(int path, int layout)
{
	return paths[path].outbound ? layouts[layout].in_memory : layouts[layout].on_wire;
}

/* Whether the signature MR is named by an SGE, and not by the peer. */
static inline bool uses_lkey(const struct data_path *path)
{
	return path->requester || path->opcode == IB_WR_SEND;
}

#endif /* CONFORMANCE_SCENARIO_H */
