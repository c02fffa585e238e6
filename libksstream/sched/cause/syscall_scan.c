#include "syscall_scan.h"
#include "event/classifier.h"
#include "event/filtered.h"
#include "task_context.h"

enum { PENDING_SLOTS = 64 }; /* CPUs that share one only cause more decoding */

struct syscall_event {
	bool is_gap_end;
	bool is_decoded; /* one of its entries has been, which shows that it is recorded */
};

struct ks_syscall_scan {
	struct ks_history *history;
	struct ks_span_decoder *decoder;
	struct ks_classifier *classifier;
	struct ks_matrix matrix; /* borrowed; its count is 0 between two */
	uint32_t next_row;
	uint32_t pending_rows[PENDING_SLOTS]; /* by CPU: its latest entry, not yet applied */
	uint64_t pending_mask;
};

static void *classify_event(void *context, const struct ks_event *event)
{
	const struct ks_syscall_scan *scan = context;
	const struct ks_machine *machine = &scan->history->header->machines[event->machine];
	struct syscall_event class = { .is_gap_end = event->id == KS_EVENT_LOST };

	if (!class.is_gap_end && (!ks_span_decoder_accepts(scan->decoder, event) ||
				  ks_machine_get_filter_state(machine, event->id) == KS_THINNED))
		return NULL;
	return g_memdup2(&class, sizeof(class));
}

struct ks_syscall_scan *ks_syscall_scan_new(struct ks_history *history, struct ks_events *events)
{
	struct ks_syscall_scan *scan = KS_NEW(events, struct ks_syscall_scan, 1);

	scan->history = history;
	scan->decoder = ks_span_decoder_new(events, NULL, 1U << KS_SPAN_SYSCALL);
	scan->classifier = ks_classifier_new(events, classify_event, scan);
	return scan;
}

void ks_syscall_scan_start(struct ks_syscall_scan *scan, const struct ks_matrix *matrix)
{
	scan->matrix = *matrix;
	scan->next_row = 0;
}

static void apply_row(struct ks_syscall_scan *scan, uint32_t row)
{
	struct ks_entry entry = ks_matrix_get_entry(&scan->matrix, row);
	struct ks_span_event event;

	if (ks_span_decode(scan->decoder, &entry, &event))
		ks_task_contexts_add_syscall(scan->history, &entry, &event);
}

static void apply_pending_rows(struct ks_syscall_scan *scan)
{
	for (; scan->pending_mask; scan->pending_mask &= scan->pending_mask - 1)
		apply_row(scan, scan->pending_rows[__builtin_ctzll(scan->pending_mask)]);
}

static void add_row(struct ks_syscall_scan *scan, uint32_t row)
{
	const struct ks_matrix *matrix = &scan->matrix;
	unsigned int slot = matrix->cpu[row] % PENDING_SLOTS;
	uint32_t pending = scan->pending_rows[slot];

	if ((scan->pending_mask >> slot & 1) && (matrix->pid[pending] != matrix->pid[row] ||
						 matrix->stream[pending] != matrix->stream[row]))
		apply_row(scan, pending);
	scan->pending_rows[slot] = row;
	scan->pending_mask |= UINT64_C(1) << slot;
}

void ks_syscall_scan_advance(struct ks_syscall_scan *scan, int64_t ts)
{
	const struct ks_matrix *matrix = &scan->matrix;
	uint32_t row = scan->next_row;

	for (; row < matrix->count && matrix->ts[row] <= ts; row++) {
		struct syscall_event *class = ks_classifier_get(
			scan->classifier, matrix->stream[row], matrix->event[row]);

		if (!class)
			continue;
		if (G_LIKELY(class->is_decoded)) {
			add_row(scan, row);
			continue;
		}
		apply_pending_rows(scan);
		/* The tracker ignores the gaps of a buffer without scheduler events. */
		if (class->is_gap_end)
			ks_task_contexts_add_gap(scan->history);
		else
			apply_row(scan, row);
		class->is_decoded = !class->is_gap_end;
	}
	scan->next_row = row;
	apply_pending_rows(scan);
	if (ts == INT64_MAX)
		scan->matrix.count = 0;
}
