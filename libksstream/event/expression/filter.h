/* Conditions on entries, in the language of ks-filter --where. */
#ifndef KS_FILTER_H
#define KS_FILTER_H

#include <ksstream/event.h>

#include "event/symbols.h"

struct ks_filter;

struct ks_filter *ks_filter_new(void);
void ks_filter_free(struct ks_filter *filter);

/* Parses text, and joins it to the earlier conditions with &&. */
[[nodiscard]] int ks_filter_add(struct ks_filter *filter, const char *text, struct ks_error *err);

/* The names that are no fields: CPU, PID and COMM, then NULL. */
extern const char *const ks_filter_builtins[];

bool ks_filter_uses_comm(const struct ks_filter *filter);

/* One occurrence of a field's name in the conditions. */
struct ks_filter_field {
	const char *name;
	bool may_be_text; /* it follows == or !=, where the kernel takes text without quotes */
};

/* NULL past the last one. */
const struct ks_filter_field *ks_filter_get_field(const struct ks_filter *filter, size_t index);

/* A filter bound to the fields of one event. */
struct ks_predicate;

/*
 * event may be NULL, for one that has none of the fields. The other arguments
 * must outlive the result, and the filter must gain no condition.
 */
struct ks_predicate *ks_predicate_new(const struct ks_filter *filter,
				      const struct ks_header *header, const struct ks_event *event);
void ks_predicate_free(struct ks_predicate *predicate);

/* False if no entry of the event can match. */
bool ks_predicate_can_match(const struct ks_predicate *predicate);

/* How an event's field agrees with its use in a filter, from the worst to the best. */
enum ks_binding {
	KS_BINDING_ABSENT,
	KS_BINDING_WRONG_TYPE, /* it is converted where possible, and is an error elsewhere */
	KS_BINDING_UNKNOWN_NAME, /* an enumeration without the name that it is compared with */
	KS_BINDING_RIGHT_TYPE,
	KS_BINDING_KNOWN_NAME,
};

/* index is that of ks_filter_get_field(). Describes a wrong type or an unknown name in err. */
enum ks_binding ks_predicate_get_binding(const struct ks_predicate *predicate, size_t index,
					 struct ks_error *err);

/*
 * Returns 1 if the conditions are known to hold, and else 0. Fails if a field
 * lies outside the payload or cannot be compared. comm is the value of COMM.
 */
[[nodiscard]] int ks_predicate_test(const struct ks_predicate *predicate,
				    const struct ks_entry *entry, const char *comm,
				    struct ks_symbols *symbols, struct ks_error *err);

#endif
