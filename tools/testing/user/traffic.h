/* SPDX-License-Identifier: GPL-2.0 */
/* Traffic that involves every kind of object, from the near end to the far one. */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "raw.h"

/* What the near CQ gets of each burst, and what the counter sees. */
#define BURST_COMPLETIONS	9
#define BURST_COUNTED		2

struct traffic {
	struct raw_cq *near_cq, *far_cq;
	struct pair rc, uc, ud;
	struct ibv_ah *ah;
	union ibv_gid group;
	struct ibv_mw *window;
	struct rsigdv_mkey *near_key, *far_key;
	struct rsigdv_mr_counter *counter;
};

/* It gives both ends raw CQs, and the far one an SRQ. */
struct traffic start_traffic(void);
/* Touches neither the rings nor the buffers. Returns whether all of it was queued. */
bool post_burst(const struct traffic *traffic);
/* Posts one and empties the rings. Returns false if a request fails or a device goes. */
bool run_burst(const struct traffic *traffic);

#endif /* TRAFFIC_H */
