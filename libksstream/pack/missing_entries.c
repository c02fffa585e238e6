/* Records in the header, as a filter does, the template's entries that the lines lack. */
#include "event/derived.h"
#include "event/filtered.h"
#include "packer_state.h"

/* The waits of one event and task. */
struct wait_counts {
	uint64_t counts[SOURCE_COUNT];
	struct ks_time_range end_times; /* in the template */
	struct task *task;
};

void ks_pack_count_wait(struct ks_packer *packer, struct named_event *event, enum source source,
			const struct ks_entry *entry)
{
	struct wait_counts *waits = g_hash_table_lookup(event->waits, GINT_TO_POINTER(entry->pid));

	if (!waits) {
		waits = g_new(struct wait_counts, 1);
		*waits = (struct wait_counts){ .end_times = { entry->ts, entry->ts },
					       .task = ks_pack_get_task(packer, event->machine,
									entry->pid) };
		g_hash_table_insert(event->waits, GINT_TO_POINTER(entry->pid), waits);
	}
	waits->counts[source]++;
	if (source == SOURCE_TEMPLATE)
		waits->end_times.last = entry->ts;
	else
		waits->task->has_wait_lines = true;
}

/* Which of one machine's waits the lines lack. */
struct missing_waits {
	struct ks_time_range line_range;
	bool exist;
	bool has_partial_task; /* a task with lines lacks waits of an event with lines */
	bool is_within_lines; /* a missing wait ends between the first line and the last */
};

static bool is_strictly_inside(struct ks_time_range range, int64_t ts)
{
	return ts > range.first && ts < range.last;
}

static void add_missing_waits(struct missing_waits *missing, const struct named_event *event)
{
	g_autoptr(GList) tasks = g_hash_table_get_values(event->waits);

	for (const GList *link = tasks; link; link = link->next) {
		const struct wait_counts *waits = link->data;

		if (waits->counts[SOURCE_LINES] >= waits->counts[SOURCE_TEMPLATE])
			continue;
		missing->exist = true;
		missing->has_partial_task |= waits->task->has_wait_lines &&
					     event->counts[SOURCE_LINES];
		missing->is_within_lines |=
			is_strictly_inside(missing->line_range, waits->end_times.first) ||
			is_strictly_inside(missing->line_range, waits->end_times.last);
	}
}

static enum ks_filtered get_filter_effect(const struct named_event *event)
{
	if (event->counts[SOURCE_LINES] >= event->counts[SOURCE_TEMPLATE])
		return KS_INTACT;
	return event->counts[SOURCE_LINES] ? KS_THINNED : KS_DROPPED;
}

static bool lacks_marks(struct ks_packer *packer, uint16_t machine, enum ks_derived id)
{
	return get_filter_effect(ks_pack_get_format_event(packer, machine, "ks",
							  ks_derived_get_name(id))) != KS_INTACT;
}

void ks_pack_record_missing_entries(struct ks_packer *packer, uint16_t machine_index)
{
	struct ks_header *header = packer->header;
	struct ks_machine *machine = &header->machines[machine_index];
	enum ks_filtered *effects = g_new(enum ks_filtered, machine->n_formats);
	struct missing_waits missing = { .line_range = ks_machine_get_time_range(header,
										 machine_index) };
	/* Without its marks, a gap may have removed entries of any recorded event. */
	bool hides_gaps = lacks_marks(packer, machine_index, KS_EVENT_LOST_BEGIN) ||
			  lacks_marks(packer, machine_index, KS_EVENT_LOST);

	for (size_t i = 0; i < machine->n_formats; i++) {
		const struct ks_format *format = &header->formats[machine->formats[i]];
		const struct named_event *event = ks_pack_get_format_event(
			packer, machine_index, format->system, format->name);

		effects[i] = get_filter_effect(event);
		if (hides_gaps && format->id >= 0 && event->counts[SOURCE_TEMPLATE])
			effects[i] = MAX(effects[i], KS_THINNED);
		if (event->counts[SOURCE_LINES])
			ks_machine_note_return(machine, format->id);
		add_missing_waits(&missing, event);
	}
	ks_machine_note_filter(header, machine, effects);
	g_free(effects);
	/*
	 * A selection of whole tasks or events leaves the rest complete. Any other, or a cut in
	 * time as by head(1), may have removed a long wait of a remaining task. Then ks/lost counts
	 * as thinned: the stream has gaps without marks.
	 */
	if (missing.exist && (missing.has_partial_task || !missing.is_within_lines) &&
	    !ks_machine_get_filter_state(machine, KS_EVENT_LOST))
		*KS_APPEND(machine->thinned, machine->n_thinned) = KS_EVENT_LOST;
}
