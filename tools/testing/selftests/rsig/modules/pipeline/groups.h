/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PIPELINE_GROUPS_H
#define PIPELINE_GROUPS_H

void stop_cases(void);
void unsupported_cases(void);
void load_cases(void);

#endif /* PIPELINE_GROUPS_H */
