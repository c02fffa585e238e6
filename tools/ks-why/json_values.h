/*
 * The nested values of JSON Lines. Each put_ function appends a value and a comma to json, or
 * nothing if the value is null.
 */
#ifndef WHY_JSON_VALUES_H
#define WHY_JSON_VALUES_H

#include "sched/cause/explainer.h"

bool has_pid(const struct ks_cause *cause);
bool has_prio(const struct ks_cause *cause);

void put_shares(GString *json, const struct ks_explainer *explainer, uint16_t machine,
		struct ks_shares shares);
void put_waker(GString *json, const struct ks_explanation *explanation);
void put_timer(GString *json, const struct ks_explainer *explainer,
	       const struct ks_explanation *explanation);
void put_guest(GString *json, const struct ks_history *history,
	       const struct ks_explanation *explanation);
void put_stack(GString *json, const char *const *stack);
void put_sleep_waker(GString *json, const struct ks_sleep_description *sleep);
void put_sleep(GString *json, const struct ks_sleep_description *sleep,
	       const struct ks_sleep_site *site, struct ks_steal steal);
void put_inversion(GString *json, const struct ks_share *share);

#endif
