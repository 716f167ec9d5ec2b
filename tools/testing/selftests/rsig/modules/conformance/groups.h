/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CONFORMANCE_GROUPS_H
#define CONFORMANCE_GROUPS_H

/* For any device. */
void matrix_cases(void);
void check_cases(void);
void corruption_cases(void);
void status_cases(void);
void refusal_cases(void);
void region_cases(void);
void transport_cases(void);
void queue_cases(void);
void protection_cases(void);
void immediate_cases(void);
void immediate_pi_cases(void);
void srq_cases(void);
void atomic_cases(void);
void unreliable_cases(void);
void remote_pi_cases(void);
void format_cases(void);
void known_answer_cases(void);
void conversion_cases(void);
void capability_cases(void);
void format_refusal_cases(void);

/* The rules of the software path. The second needs a peer with signatures of its own. */
void software_cases(void);
void software_peer_cases(void);

/* What rsig does where cards differ, or where nobody knows what they do. */
void rsig_matrix_cases(void);
void rsig_refusal_cases(void);
void rsig_choice_cases(void);
void rsig_recovery_cases(void);
void rsig_srq_cases(void);
void rsig_srq_limit_cases(void);
void rsig_change_cases(void);
/* This needs a peer. */
void rsig_multicast_cases(void);

/* MR counters. These need a peer. */
void rsig_counter_cases(void);
void rsig_counter_loss_cases(void);
void rsig_counter_limit_cases(void);

/* What rsig's soft engine forgives, and mlx5 does not. */
void rsig_misuse_cases(void);
void move_with_unused_protection(const void *unused);

/* What rsig does for the stock ULPs alone. */
void rsig_quirk_cases(void);

/* rsig at each of its limits. These need the device to themselves. */
void rsig_size_cases(void);
void rsig_memory_cases(void);
void rsig_message_cases(void);
void rsig_count_cases(void);
void rsig_gsi_cases(void);

/* A peer that misbehaves. All but the last need a tap. */
void rsig_nak_cases(void);
void rsig_drop_cases(void);
void rsig_response_cases(void);
void rsig_mad_cases(void);
void rsig_flood_cases(void);
void rsig_guessing_cases(void);

/* QPs from a range. These stand between the core and the driver. */
void range_cases(void);
void rsig_range_cases(void);
void rxe_probing_cases(void);

#endif /* CONFORMANCE_GROUPS_H */
