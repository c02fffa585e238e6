#include "backlog.h"
#include "event/classifier.h"
#include "event/tgids.h"

/* The bytes of one entry in the columns of a ks_matrix. */
constexpr size_t COLUMNS_SIZE = 25;

static size_t get_block_size(const struct ks_matrix *block)
{
	return block->capacity * COLUMNS_SIZE + block->data_capacity;
}

static void free_block(void *block)
{
	ks_matrix_release(block);
	g_free(block);
}

static void free_blocks(void *blocks)
{
	g_queue_clear_full(blocks, free_block);
}

static void *classify_switch(void *, const struct ks_event *event)
{
	return event->id >= 0 && ks_sched_classify_event(event) == KS_SCHED_SWITCH ? g_malloc(1) :
										     nullptr;
}

struct ks_backlog *ks_backlog_new(struct ks_events *events)
{
	struct ks_backlog *backlog = KS_NEW(events, struct ks_backlog, 1);

	*backlog = (struct ks_backlog){
		.events = events,
		.intervals = ks_intervals_new(events),
		.range = { INT64_MAX, INT64_MIN },
		.evidence = ks_evidence_collector_new(events),
		.names = ks_names_new(events),
		.tgids = ks_tgids_new(events),
		.cpus = KS_OWN(events,
			       g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)),
		.decoder = ks_sched_decoder_new(events),
		.switches = ks_classifier_new(events, classify_switch, nullptr),
	};
	ks_events_own(events, &backlog->blocks, free_blocks);
	for (size_t s = 0; s < ks_events_get_header(events)->n_streams; s++)
		g_ptr_array_add(backlog->cpus,
				g_array_new(FALSE, TRUE, sizeof(struct ks_backlog_cpu)));
	return backlog;
}

int ks_backlog_append(struct ks_backlog *backlog, const struct ks_matrix *matrix,
		      struct ks_error *err)
{
	struct ks_matrix *block = g_queue_peek_tail(&backlog->blocks);

	if (!block || block->count + matrix->count > KS_MATRIX_ENTRIES ||
	    ks_matrix_get_payload_size(block) + ks_matrix_get_payload_size(matrix) >
		    KS_MATRIX_BYTES) {
		block = g_new0(struct ks_matrix, 1);
		g_queue_push_tail(&backlog->blocks, block);
	}
	backlog->size -= get_block_size(block);
	ks_matrix_append_range(block, matrix, 0, matrix->count);
	backlog->size += get_block_size(block);
	backlog->range.first = MIN(backlog->range.first, matrix->ts[0]);
	backlog->range.last = MAX(backlog->range.last, matrix->ts[matrix->count - 1]);
	return ks_evidence_collector_add_matrix(backlog->evidence, matrix, err);
}

int64_t ks_backlog_get_eviction_ts(const struct ks_backlog *backlog)
{
	const struct ks_matrix *block = backlog->blocks.head->data;

	return block->ts[block->count - 1];
}

void ks_backlog_evict(struct ks_backlog *backlog)
{
	int64_t ts = ks_backlog_get_eviction_ts(backlog);
	struct ks_matrix *block = g_queue_pop_head(&backlog->blocks);

	ks_names_apply_rows(backlog->names, block, 0, block->count);
	ks_tgids_apply_rows(backlog->tgids, block, 0, block->count);
	ks_backlog_update_cpus(backlog, backlog->cpus, block, block->count);
	backlog->range.first = ts + (ts < INT64_MAX);
	backlog->has_evicted = true;
	backlog->size -= get_block_size(block);
	free_block(block);
}

struct ks_backlog_cpu *ks_backlog_get_cpu(GPtrArray *cpus, uint16_t stream, uint16_t id)
{
	GArray *states = cpus->pdata[stream];

	if (id >= states->len)
		g_array_set_size(states, id + 1U);
	return &g_array_index(states, struct ks_backlog_cpu, id);
}

void ks_backlog_update_cpus(const struct ks_backlog *backlog, GPtrArray *cpus,
			    const struct ks_matrix *block, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		int32_t id = block->event[i];
		bool is_mark = id == KS_EVENT_LOST_BEGIN || id == KS_EVENT_LOST;
		struct ks_backlog_cpu *cpu;
		struct ks_sched_event event;
		struct ks_entry entry;
		struct ks_error ignored; /* the tracker reports it */

		if (!is_mark && !ks_classifier_get(backlog->switches, block->stream[i], id))
			continue;
		entry = ks_matrix_get_entry(block, i);
		cpu = ks_backlog_get_cpu(cpus, entry.stream, entry.cpu);
		if (is_mark)
			*cpu = (struct ks_backlog_cpu){ .is_in_gap = id != KS_EVENT_LOST };
		else if (ks_sched_decode(backlog->decoder, &entry, &event, &ignored) > 0)
			*cpu = (struct ks_backlog_cpu){ event.task.pid, true, cpu->is_in_gap };
	}
}
