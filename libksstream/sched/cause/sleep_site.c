#include <inttypes.h>

#include "sleep_site.h"
#include "task_context_state.h"

/* The function that contains address, or else the address. */
static const char *get_function_name(struct ks_history *history, uint16_t machine, uint64_t address)
{
	char text[sizeof("0x") + 2 * sizeof(address)];
	struct ks_bytes symbol;
	uint64_t offset;

	if (history->symbols &&
	    ks_symbols_find_function(history->symbols, machine, address, &symbol, &offset))
		return (const char *)symbol.data;
	g_snprintf(text, sizeof(text), "0x%" PRIx64, address);
	return g_string_chunk_insert_const(history->contexts->names, text);
}

static struct sleep_details load_details(struct ks_history *history,
					 const struct sleep_context *context)
{
	if (!context->details)
		return (struct sleep_details){};
	return *(const struct sleep_details *)ks_spool_array_get(&history->contexts->details,
								 context->details - 1);
}

const struct ks_cause *ks_sleep_context_get_request(struct ks_history *history,
						    const struct sleep_context *context)
{
	struct sleep_details details = load_details(history, context);
	g_autofree char *name = NULL;

	if (!details.is_ended_by_request)
		return NULL;
	name = g_strconcat("block request ", details.request.name, NULL);
	return ks_causes_get_named(history->causes, KS_CAUSE_SLEEP, name);
}

const struct ks_cause *ks_sleep_context_get_timer(struct ks_history *history, uint16_t machine,
						  const struct sleep_context *context)
{
	const struct timer_callback *timer = &context->timer;
	g_autofree char *name = NULL;

	if (!history->contexts->machines[machine].has_timer_exits[timer->kind])
		return NULL;
	if (timer->has_name)
		name = g_strconcat("timer ", timer->name, NULL);
	else if (timer->address)
		name = g_strconcat("timer ", get_function_name(history, machine, timer->address),
				   NULL);
	return ks_causes_get_named(history->causes, KS_CAUSE_SLEEP, name ?: "a timer");
}

struct ks_sleep_site ks_sleep_context_describe(struct ks_history *history, uint16_t machine,
					       const struct sleep_context *context)
{
	const struct machine_context *recorded = &history->contexts->machines[machine];
	struct sleep_details details = load_details(history, context);
	struct ks_sleep_site site = { .syscall = recorded->has_syscall_exits ? context->syscall :
									       NULL,
				      .lock = recorded->has_lock_ends ? details.lock : NULL,
				      .is_io_wait = details.is_io_wait,
				      .request = details.request };

	if (details.blocked_caller)
		site.blocked_function = get_function_name(history, machine, details.blocked_caller);
	if (details.frame_count)
		site.stack = g_new0(const char *, details.frame_count + 1);
	for (uint32_t i = 0; i < details.frame_count; i++)
		site.stack[i] = get_function_name(
			history, machine,
			*(const uint64_t *)ks_spool_array_get(&history->contexts->frames,
							      details.first_frame + i));
	return site;
}

const char *ks_sleep_site_get_function(const struct ks_sleep_site *site)
{
	if (site->blocked_function)
		return site->blocked_function;
	for (const char **frame = site->stack; frame && *frame; frame++)
		if (!g_regex_match_simple(
			    "schedule|sched_switch|^_*(trace|perf_)|^_*wait_for_co|^0x", *frame,
			    G_REGEX_RAW, 0))
			return *frame;
	return NULL;
}
