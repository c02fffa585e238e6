#include <ksstream/interval.h>
#include <ksstream/names.h>

#include "covered_time.h"
#include "event/classifier.h"
#include "event/derived.h"
#include "event/filtered.h"
#include "event/tgids.h"
#include "lanes.h"
#include "stream/search.h"
#include "stream/vectors.h"

struct event_class {
	int32_t lane_id;
	enum ks_interval_kind interval_kind;
	enum ks_interval_status interval_status;
	const struct ks_field *keyed; /* of a span; may be NULL */
	enum ks_sum busy_sum; /* of a run */
};

struct ks_histo {
	struct ks_bins bins;
	enum ks_by by;
	const struct ks_header *header;
	struct ks_intervals *intervals;
	struct ks_lanes lanes;
	struct ks_covered_time *covered;
	GHashTable *gaps; /* the ks/lost_begin entries of open gaps, by stream and CPU */
	struct ks_names *names;
	struct ks_tgids *tgids; /* NULL unless by is KS_BY_TGID */
	unsigned int flags;
	struct ks_classifier *classes;
	GPtrArray *sorted_lanes; /* filled by ks_histo_finish() */
	GHashTable *first_ids; /* by machine, system and name */
	uint32_t slot; /* of the latest entry */
	struct ks_time_range slot_range;
	int64_t last_ts;
	int64_t index; /* of the current matrix's first entry */
};

/* Whether the stream has the runs of the host of that machine. */
static bool has_host_runs(const struct ks_header *header, uint16_t guest)
{
	uint64_t trace_id = header->machines[guest].trace_id;

	for (size_t m = 0; trace_id && m < header->n_machines; m++) {
		const struct ks_machine *host = &header->machines[m];

		for (size_t g = 0; m != guest && g < host->n_guests; g++)
			if (host->guests[g].trace_id == trace_id && *host->sched &&
			    ks_machine_get_filter_state(host, KS_EVENT_RUN) != KS_DROPPED)
				return true;
	}
	return false;
}

/* A machine may have several formats of one name. They share the lane of the first seen. */
static void *classify_event(void *context, const struct ks_event *event)
{
	const struct ks_histo *histo = context;
	GHashTable *first_ids = histo->first_ids;
	bool is_guest_run = event->interval_kind == KS_INTERVAL_RUN && histo->by == KS_BY_NOTHING &&
			    has_host_runs(histo->header, event->machine);
	char *name = g_strdup_printf("%u %s/%s", event->machine, event->system, event->name);
	const int32_t *id = g_hash_table_lookup(first_ids, name) ?: &event->id;

	g_hash_table_insert(first_ids, name, (void *)id);
	return g_memdup2(&(struct event_class){ *id, event->interval_kind, event->interval_status,
						ks_event_find_field(event, "keyed"),
						is_guest_run ? KS_SUM_GUEST_BUSY : KS_SUM_BUSY },
			 sizeof(struct event_class));
}

struct ks_histo *ks_histo_new(struct ks_events *events, const struct ks_bins *bins, enum ks_by by)
{
	struct ks_histo *histo = KS_NEW(events, struct ks_histo, 1);

	histo->bins = *bins;
	histo->by = by;
	histo->header = ks_events_get_header(events);
	histo->intervals = ks_intervals_new(events);
	histo->gaps = KS_OWN(events, g_hash_table_new_full(NULL, NULL, NULL, g_free));
	histo->covered = ks_covered_time_new(events);
	histo->names = ks_names_new(events);
	histo->tgids = by == KS_BY_TGID ? ks_tgids_new(events) : nullptr;
	histo->first_ids = KS_OWN(events,
				  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
	histo->sorted_lanes = KS_OWN(events, g_ptr_array_new());
	histo->classes = ks_classifier_new(events, classify_event, histo);
	ks_lanes_init(&histo->lanes, events);
	return histo;
}

void ks_histo_set_flags(struct ks_histo *histo, unsigned int flags)
{
	histo->flags = flags;
}

void ks_histo_share_limit(struct ks_histo *histo, struct ks_histo *other)
{
	histo->lanes.cell_count = other->lanes.cell_count;
}

static bool has_derived(const struct ks_matrix *matrix, size_t from, size_t to)
{
	int32_t signs = 0;

	for (size_t i = from; i < to; i++)
		signs |= matrix->event[i];
	return signs < 0;
}

/* Whether all the rows have all these visible bits. */
static bool rows_have_bits(const struct ks_matrix *matrix, size_t from, size_t to, uint8_t bits)
{
	uint8_t common = bits;

	for (size_t i = from; i < to; i++)
		common &= matrix->visible[i];
	return common == bits;
}

static bool tracks_names(const struct ks_histo *histo)
{
	return histo->by == KS_BY_TASK || histo->tgids || (histo->flags & KS_HISTO_NAMES);
}

enum ks_demand ks_histo_get_demand(const struct ks_histo *histo)
{
	return tracks_names(histo) ? KS_DEMAND_ALL : KS_DEMAND_COLUMNS;
}

bool ks_histo_needs_payloads(const struct ks_histo *histo, const struct ks_matrix *matrix)
{
	return tracks_names(histo) || has_derived(matrix, 0, matrix->count) ||
	       !rows_have_bits(matrix, 0, matrix->count, KS_UNTOUCHED);
}

/* A row under its recorded pid. Reads the payload only if ks-sched has rewritten the pid. */
static inline struct ks_entry get_recorded_entry(const struct ks_histo *histo,
						 const struct ks_matrix *matrix, uint32_t row)
{
	struct ks_entry entry = ks_matrix_get_entry(matrix, row);

	entry.pid = ks_entry_get_recorded_pid(histo->header, &entry);
	return entry;
}

static inline const struct event_class *get_class(struct ks_histo *histo,
						  const struct ks_entry *entry)
{
	return ks_classifier_get(histo->classes, entry->stream, entry->event);
}

ALWAYS_INLINE struct ks_lane *get_lane_by(struct ks_histo *histo, enum ks_by by,
					  const struct ks_entry *entry)
{
	int32_t id = 0;

	if (by == KS_BY_CPU)
		id = entry->cpu;
	else if (by == KS_BY_TASK)
		id = entry->pid;
	else if (by == KS_BY_TGID)
		id = ks_tgids_get(histo->tgids, histo->header->streams[entry->stream].machine,
				  entry->pid);
	else if (by == KS_BY_EVENT)
		id = get_class(histo, entry)->lane_id;
	return ks_lanes_get(&histo->lanes, by == KS_BY_NOTHING ? 0 : entry->stream, id);
}

static inline struct ks_lane *get_lane(struct ks_histo *histo, const struct ks_entry *entry)
{
	return get_lane_by(histo, histo->by, entry);
}

static const char *get_task_name(struct ks_histo *histo, const struct ks_entry *entry)
{
	return ks_names_get(histo->names, histo->header->streams[entry->stream].machine,
			    entry->pid);
}

/* The cell of an entry, in the current slot of its lane. */
static inline struct ks_cell *get_current_cell(struct ks_histo *histo, struct ks_lane *lane,
					       const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_cell *cell;

	if (G_LIKELY(lane->n_cells && lane->cells[lane->n_cells - 1].slot == histo->slot))
		cell = &lane->cells[lane->n_cells - 1];
	else
		cell = ks_lanes_cover(&histo->lanes, lane, histo->slot, histo->slot, err);
	if (cell && histo->by == KS_BY_TASK)
		cell->comm = get_task_name(histo, entry);
	return cell;
}

/* base is the index of the matrix's first entry. */
static inline void count_entries(struct ks_cell *cell, const struct ks_entry *first,
				 const struct ks_entry *last, int64_t base,
				 struct ks_row_group rows)
{
	int64_t index = base + rows.first;

	if (!cell->sums[KS_SUM_EVENTS]) {
		cell->first = (struct ks_entry_origin){ first->pid, first->cpu };
		cell->first_ts = first->ts;
		cell->first_index = index;
	}
	cell->last = (struct ks_entry_origin){ last->pid, last->cpu };
	cell->last_ts = last->ts;
	cell->last_index = base + rows.last;
	cell->sums[KS_SUM_EVENTS] += rows.count;
	if (!(first->visible & KS_VISIBLE_EVENT))
		cell->sums[KS_SUM_HIDDEN] += rows.count;
	if (!(first->visible & KS_VISIBLE_GRAPH))
		return;
	if (!cell->drawn)
		cell->first_drawn = (struct ks_entry_origin){ first->pid, first->cpu };
	cell->last_drawn = (struct ks_entry_origin){ last->pid, last->cpu };
	cell->drawn = true;
	if (cell->first_visible_index < 0 && (first->visible & KS_VISIBLE_EVENT))
		cell->first_visible_index = index;
}

static int add_checked(int64_t *sum, __int128 amount, struct ks_error *err)
{
	if (*sum + amount > INT64_MAX)
		return ks_fail(err, "the durations or lost events of one bin add up to over 2^63");
	*sum += (int64_t)amount;
	return 0;
}

/* Adds to each bin its part of the time from start to end. end is in the current slot. */
static int distribute_time(struct ks_histo *histo, struct ks_lane *lane, enum ks_sum sum,
			   int64_t start, int64_t end, struct ks_error *err)
{
	const struct ks_bins *bins = &histo->bins;
	struct ks_cell *cell = &lane->cells[lane->n_cells - 1];
	uint32_t slot = histo->slot;

	if (start < histo->slot_range.first && start < bins->max) {
		slot = ks_bins_get_slot(bins, start);
		cell = ks_lanes_cover(&histo->lanes, lane, slot, histo->slot, err);
		if (!cell)
			return -1;
	}
	for (; slot < histo->slot; slot++, cell++) {
		int64_t edge = ks_bins_get_edge(bins, slot);

		if (add_checked(&cell->sums[sum], (__int128)edge - start, err))
			return -1;
		start = edge;
	}
	return add_checked(&cell->sums[sum], (__int128)end - start, err);
}

struct overlap_context {
	const struct ks_histo *histo;
	struct ks_lane *lane;
};

/* Undoes distribute_time() for a part of its time, whose cells are the lane's last ones. */
static void subtract_overlap(void *pointer, int64_t start, int64_t end)
{
	const struct overlap_context *context = pointer;
	const struct ks_histo *histo = context->histo;
	struct ks_cell *last = &context->lane->cells[context->lane->n_cells - 1];
	uint32_t slot = start < histo->slot_range.first && start < histo->bins.max ?
				ks_bins_get_slot(&histo->bins, start) :
				histo->slot;

	for (; start < end; slot++) {
		int64_t edge = slot < histo->slot ? MIN(end, ks_bins_get_edge(&histo->bins, slot)) :
						    end;

		(last - (histo->slot - slot))->sums[KS_SUM_OTHER_INTERVAL_TIME] -= edge - start;
		start = edge;
	}
}

/* Adds an interval that is neither a run nor a wait. Its cell is the lane's last. */
static int add_other_interval(struct ks_histo *histo, const struct event_class *class,
			      struct ks_lane *lane, const struct ks_entry *entry, int64_t start,
			      struct ks_error *err)
{
	bool is_complete = class->interval_status == KS_INTERVAL_COMPLETE;
	uint16_t machine = histo->header->streams[entry->stream].machine;
	int64_t is_keyed = false;
	uint64_t task_key;

	lane->cells[lane->n_cells - 1]
		.sums[is_complete ? KS_SUM_OTHER_INTERVALS : KS_SUM_INCOMPLETE_INTERVALS]++;
	if (!is_complete)
		return 0;
	if (distribute_time(histo, lane, KS_SUM_OTHER_INTERVAL_TIME, start, entry->ts, err))
		return -1;
	ks_field_read_number(class->keyed, entry, &is_keyed);
	if (is_keyed || class->interval_kind == KS_INTERVAL_OTHER ||
	    (class->interval_kind == KS_INTERVAL_SLEEP &&
	     (histo->by == KS_BY_EVENT || !histo->header->machines[machine].n_spans)))
		return 0;
	/* Each CPU has its own idle task. */
	task_key = (uint64_t)machine << 48 |
		   (entry->pid ? (uint32_t)entry->pid : (uint64_t)entry->cpu << 32);
	return ks_covered_time_add(histo->covered, task_key, start, entry->ts, subtract_overlap,
				   &(struct overlap_context){ histo, lane }, err);
}

static int add_interval(struct ks_histo *histo, const struct event_class *class,
			const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_interval interval;
	struct ks_lane *lane;
	struct ks_cell *cell;

	if (histo->flags & KS_HISTO_NO_INTERVAL_SUMS)
		return get_current_cell(histo, get_lane(histo, entry), entry, err) ? 0 : -1;
	if (ks_intervals_read(histo->intervals, entry, &interval, err))
		return -1;
	/* A wait that only the start of the data cuts is no sign of loss. */
	if (class->interval_status == KS_INTERVAL_DISCARDED && interval.initial)
		return 0;
	lane = get_lane(histo, entry);
	cell = get_current_cell(histo, lane, entry, err);
	if (!cell)
		return -1;
	if (class->interval_kind == KS_INTERVAL_RUN) {
		cell->sums[KS_SUM_RUNS]++;
		return distribute_time(histo, lane, class->busy_sum, interval.start, entry->ts,
				       err);
	}
	if (class->interval_kind != KS_INTERVAL_WAIT)
		return add_other_interval(histo, class, lane, entry, interval.start, err);
	if (class->interval_status == KS_INTERVAL_DISCARDED) {
		cell->sums[KS_SUM_DISCARDED_WAITS]++;
		return 0;
	}
	if (class->interval_status == KS_INTERVAL_OPEN) {
		cell->sums[KS_SUM_OPEN_WAITS]++;
		return distribute_time(histo, lane, KS_SUM_OPEN_WAIT_TIME, interval.start,
				       entry->ts, err);
	}
	cell->sums[KS_SUM_WAITS]++;
	cell->sums[KS_SUM_UNCERTAIN_WAITS] += interval.uncertain;
	cell->longest_wait = MAX(cell->longest_wait, entry->ts - interval.start);
	return distribute_time(histo, lane, KS_SUM_WAIT_TIME, interval.start, entry->ts, err);
}

static void *make_gap_key(const struct ks_entry *mark)
{
	return GUINT_TO_POINTER((guint)mark->stream << 16 | mark->cpu);
}

static void open_gap(struct ks_histo *histo, const struct ks_entry *mark)
{
	if (!g_hash_table_contains(histo->gaps, make_gap_key(mark)))
		g_hash_table_insert(histo->gaps, make_gap_key(mark),
				    g_memdup2(mark, sizeof(*mark)));
}

/* lost is negative if unknown. */
static int close_gap(struct ks_histo *histo, const struct ks_entry *mark, int64_t lost,
		     struct ks_error *err)
{
	const struct ks_entry *begin = g_hash_table_lookup(histo->gaps, make_gap_key(mark));
	int64_t start = begin ? begin->ts : mark->ts;
	struct ks_lane *lane = get_lane(histo, mark);
	struct ks_cell *cell = get_current_cell(histo, lane, mark, err);

	g_hash_table_remove(histo->gaps, make_gap_key(mark));
	if (!cell || add_checked(&cell->sums[KS_SUM_LOST], MAX(lost, 0), err))
		return -1;
	cell->sums[KS_SUM_GAPS]++;
	cell->sums[KS_SUM_UNCOUNTED_GAPS] += lost < 0;
	if (!ks_by_has_gaps(histo->by))
		return 0;
	return distribute_time(histo, lane, KS_SUM_GAP_TIME, start, mark->ts, err);
}

static int add_derived(struct ks_histo *histo, const struct ks_matrix *matrix, uint32_t i,
		       struct ks_error *err)
{
	struct ks_entry entry = ks_matrix_get_entry(matrix, i);
	const struct event_class *class = get_class(histo, &entry);

	if (class->interval_kind)
		return add_interval(histo, class, &entry, err);
	if (entry.event == KS_EVENT_LOST)
		return close_gap(histo, &entry, ks_mark_get_value(&entry), err);
	if (entry.event == KS_EVENT_LOST_BEGIN)
		open_gap(histo, &entry);
	/* No program prints these, so an index does not count them. */
	histo->index -= ks_event_is_task_attribute(entry.event);
	return 0;
}

static inline int add_recorded(struct ks_histo *histo, const struct ks_matrix *matrix,
			       struct ks_row_group rows, struct ks_error *err)
{
	struct ks_entry first = get_recorded_entry(histo, matrix, rows.first);
	struct ks_entry last = get_recorded_entry(histo, matrix, rows.last);
	struct ks_cell *cell = get_current_cell(histo, get_lane(histo, &first), &first, err);

	if (!cell)
		return -1;
	count_entries(cell, &first, &last, histo->index, rows);
	if ((histo->flags & KS_HISTO_NAMES) && (last.visible & KS_VISIBLE_GRAPH))
		cell->comm = get_task_name(histo, &last);
	return 0;
}

/* Adds rows that are recorded and visible. Each lane's cell is updated once. */
ALWAYS_INLINE int add_grouped_rows(struct ks_histo *histo, enum ks_by by,
				   const struct ks_matrix *matrix, uint32_t from, uint32_t to,
				   struct ks_error *err)
{
	const struct ks_matrix columns = *matrix;
	struct ks_lane *pending = nullptr;

	for (uint32_t i = from; i < to; i++) {
		struct ks_entry entry = ks_matrix_get_entry(&columns, i);
		struct ks_lane *lane = get_lane_by(histo, by, &entry);

		lane->pending.last = i;
		if (G_LIKELY(lane->pending.count++))
			continue;
		lane->pending.first = i;
		lane->next_pending = pending;
		pending = lane;
	}
	for (; pending; pending = pending->next_pending) {
		if (add_recorded(histo, matrix, pending->pending, err))
			return -1;
		pending->pending.count = 0;
	}
	return 0;
}

static int add_plain_rows(struct ks_histo *histo, const struct ks_matrix *matrix, uint32_t from,
			  uint32_t to, struct ks_error *err)
{
	switch (histo->by) {
	case KS_BY_NOTHING:
		return add_recorded(histo, matrix, (struct ks_row_group){ from, to - 1, to - from },
				    err);
	case KS_BY_CPU:
		return add_grouped_rows(histo, KS_BY_CPU, matrix, from, to, err);
	default:
		return add_grouped_rows(histo, histo->by, matrix, from, to, err);
	}
}

/* Adds entries that all belong to the current slot. */
static int add_slot_rows(struct ks_histo *histo, const struct ks_matrix *matrix, uint32_t from,
			 uint32_t to, struct ks_error *err)
{
	bool with_names = tracks_names(histo);

	if (!with_names && !has_derived(matrix, from, to) &&
	    rows_have_bits(matrix, from, to, KS_VISIBLE_GRAPH | KS_VISIBLE_EVENT))
		return add_plain_rows(histo, matrix, from, to, err);
	for (uint32_t i = from; i < to; i++) {
		if (with_names) {
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);

			ks_names_update(histo->names, &entry);
			if (histo->tgids)
				ks_tgids_update(histo->tgids, &entry);
		}
		if (matrix->event[i] < 0 ?
			    add_derived(histo, matrix, i, err) :
			    add_recorded(histo, matrix, (struct ks_row_group){ i, i, 1 }, err))
			return -1;
	}
	return 0;
}

int ks_histo_add(struct ks_histo *histo, const struct ks_matrix *matrix, struct ks_error *err)
{
	for (uint32_t from = 0, to; from < matrix->count; from = to) {
		uint32_t slot = ks_bins_get_slot(&histo->bins, matrix->ts[from]);

		histo->slot = slot;
		histo->slot_range = ks_bins_get_slot_range(&histo->bins, slot);
		to = from + 1 +
		     (uint32_t)KS_PARTITION_POINT(i, matrix->count - from - 1,
						  matrix->ts[from + 1 + i] <=
							  histo->slot_range.last);
		histo->last_ts = matrix->ts[to - 1];
		if (add_slot_rows(histo, matrix, from, to, err))
			return -1;
	}
	histo->index += matrix->count;
	return 0;
}

/* A gap that nothing closed lasts to the end, and has no count. */
static int close_open_gaps(struct ks_histo *histo, struct ks_error *err)
{
	g_autoptr(GList) open = g_hash_table_get_values(histo->gaps);

	for (GList *gap = open; gap; gap = gap->next) {
		struct ks_entry end = *(struct ks_entry *)gap->data;

		end.ts = histo->last_ts;
		if (close_gap(histo, &end, -1, err))
			return -1;
	}
	return 0;
}

static gboolean finish_lane(void *, void *value, void *context)
{
	struct ks_histo *histo = context;
	struct ks_lane *lane = value;

	/* A cell that only an interval covers takes the task's name at the interval's end. */
	for (uint32_t c = lane->n_cells - 1; histo->by == KS_BY_TASK && c--;)
		if (!lane->cells[c].comm)
			lane->cells[c].comm = lane->cells[c + 1].comm;
	g_ptr_array_add(histo->sorted_lanes, lane);
	return FALSE;
}

int ks_histo_finish(struct ks_histo *histo, struct ks_error *err)
{
	if (close_open_gaps(histo, err) ||
	    (histo->tgids && ks_tgids_check_stated(histo->tgids, err)))
		return -1;
	g_tree_foreach(histo->lanes.index, finish_lane, histo);
	return 0;
}

struct ks_lane *const *ks_histo_get_lanes(const struct ks_histo *histo, uint32_t *count)
{
	*count = histo->sorted_lanes->len;
	return (struct ks_lane *const *)histo->sorted_lanes->pdata;
}
