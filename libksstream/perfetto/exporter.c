#include <ksstream/interval.h>
#include <ksstream/names.h>

#include "event/classifier.h"
#include "event/pid_table.h"
#include "event/tgids.h"
#include "exporter.h"
#include "fields.h"
#include "sched/current_task.h"
#include "span_slices.h"

/*
 * Perfetto runs a task from one switch to the next, whatever is missing between them. So where
 * the task is unknown, a placeholder is switched in. Its pid is this plus the CPU's number.
 */
enum { PLACEHOLDER_PID = 1 << 22, DEFAULT_PRIO = 120 };

struct event_class {
	const struct ks_event *event;
	bool is_sched_event;
	struct ks_pf_fields *fields;
	const struct ks_field *marker_field; /* NULL unless the event is a marker */
	KsPf__Event__DataCase power_case; /* 0 unless it is cpu_frequency or cpu_idle */
	const struct ks_field *power_state, *power_cpu;
};

struct ks_pf_exporter {
	const struct ks_header *header;
	struct ks_classifier *classes;
	struct ks_intervals *intervals;
	struct ks_names *names;
	struct ks_tgids *tgids; /* NULL unless the input states them */
	struct ks_pid_table
		*thread_tgids; /* the tgid of a pid's thread; 0 for that in the header */
	struct ks_current_tasks *current_tasks;
	bool *has_wakings; /* by machine */
	GHashTable *switch_names; /* by machine and pid: the name in the task's latest switch */
	struct ks_cache switch_name_cache;
	GStringChunk *texts; /* created for the current matrix */
	GRegex *atrace;
	GHashTable *open_gaps; /* by track */
	struct ks_pf_packets packets;
	struct ks_pf_tracks *tracks;
	struct ks_pf_span_slices *span_slices;
};

/* The markers that Perfetto turns into slices and counters. It counts any other as an error. */
static const char atrace_pattern[] =
	"^(B\\|\\d{1,7}\\|.|E(\\|\\d{1,7}(\\||$)|$)|[CSF]\\|\\d{1,7}\\|[^|\\n]+\\|-?\\d{1,18}$)";

static void *classify_event(void *events, const struct ks_event *event)
{
	bool is_track_event = event->interval_kind || event->id == KS_EVENT_LOST_BEGIN ||
			      event->id == KS_EVENT_LOST;
	struct event_class class = { event,
				     ks_sched_classify_event(event),
				     ks_pf_fields_new(events, event,
						      is_track_event ? KS_PF_ANNOTATIONS :
								       KS_PF_GENERIC_EVENT),
				     ks_event_find_marker_field(event),
				     .power_state = ks_event_find_field(event, "state"),
				     .power_cpu = ks_event_find_field(event, "cpu_id") };

	if (!strcmp(event->name, "cpu_frequency"))
		class.power_case = KS_PF__EVENT__DATA_CPU_FREQUENCY;
	else if (!strcmp(event->name, "cpu_idle"))
		class.power_case = KS_PF__EVENT__DATA_CPU_IDLE;
	return g_memdup2(&class, sizeof(class));
}

static ProtobufCBinaryData make_comm(struct ks_pf_exporter *exporter,
				     const struct ks_sched_task *task)
{
	const char *comm = task->comm.size ? (const char *)task->comm.data : "";

	return ks_pf_make_text(exporter->texts, comm, strnlen(comm, task->comm.size));
}

static int32_t get_prio(const struct ks_sched_task *task)
{
	return task->prio == KS_NO_PRIO ? DEFAULT_PRIO : task->prio;
}

/* Without a kernel version, Perfetto decodes states as those of Linux 4.4. */
static int64_t encode_state(enum ks_state state)
{
	enum { NO_LOAD = 0x400, PARKED = 0x200, PREEMPTED = 0x800 };

	switch (state) {
	case KS_STATE_PARKED:
		return PARKED;
	case KS_STATE_IDLE:
	case KS_STATE_PREEMPTED_OR_IDLE: /* a runnable state could show a false wait */
		return KS_STATE_BLOCKED | NO_LOAD;
	case KS_STATE_PREEMPTED:
		return PREEMPTED;
	default:
		return state;
	}
}

static void write_switch(struct ks_pf_exporter *exporter, uint16_t machine, uint16_t cpu,
			 int64_t ts, const struct ks_sched_event *event)
{
	KsPf__Switch data = KS_PF__SWITCH__INIT;
	KsPf__Event message = KS_PF__EVENT__INIT;

	data.prev_comm = make_comm(exporter, &event->prev);
	data.prev_pid = event->prev.pid;
	data.prev_prio = get_prio(&event->prev);
	data.prev_state = encode_state(event->state);
	data.next_comm = make_comm(exporter, &event->task);
	data.next_pid = event->task.pid;
	data.next_prio = get_prio(&event->task);
	message.data_case = KS_PF__EVENT__DATA_SCHED_SWITCH;
	message.sched_switch = &data;
	ks_pf_write_event(&exporter->packets, machine, cpu, ts, data.prev_pid, &message,
			  data.prev_comm.len + data.next_comm.len + 7 * KS_PF_FIELD_OVERHEAD);
}

static void write_inferred_switch(void *context, const struct ks_current_task *current, int64_t ts,
				  const struct ks_sched_task *next)
{
	struct ks_sched_task placeholder = { PLACEHOLDER_PID + current->cpu, DEFAULT_PRIO,
					     ks_bytes_from_string("[unknown]") };
	struct ks_sched_event event = { .prev = next ? placeholder : current->task,
					.task = next ? *next : placeholder,
					.state = KS_STATE_SLEEPING };

	write_switch(context, current->machine, current->cpu, ts, &event);
}

struct ks_pf_exporter *ks_pf_exporter_new(struct ks_events *events)
{
	struct ks_pf_exporter *exporter = KS_NEW(events, struct ks_pf_exporter, 1);

	exporter->header = ks_events_get_header(events);
	exporter->classes = ks_classifier_new(events, classify_event, events);
	exporter->intervals = ks_intervals_new(events);
	exporter->names = ks_names_new(events);
	if (ks_header_states_tgids(exporter->header))
		exporter->tgids = ks_tgids_new(events);
	exporter->thread_tgids = ks_pid_table_new(events);
	exporter->current_tasks = ks_current_tasks_new(events, write_inferred_switch, exporter);
	exporter->has_wakings = KS_NEW(events, bool, exporter->header->n_machines);
	exporter->switch_names = KS_OWN(events, g_hash_table_new(NULL, NULL));
	exporter->texts = KS_OWN(events, g_string_chunk_new(4096));
	exporter->atrace = KS_OWN(events, g_regex_new(atrace_pattern, G_REGEX_RAW, 0, NULL));
	exporter->open_gaps = KS_OWN(events, g_hash_table_new(NULL, NULL));
	ks_pf_packets_init(&exporter->packets, events);
	exporter->tracks = ks_pf_tracks_new(events, &exporter->packets);
	exporter->span_slices = ks_pf_span_slices_new(events, &exporter->packets, exporter->tracks,
						      exporter->texts);
	return exporter;
}

static void write_event(struct ks_pf_exporter *exporter, const struct ks_entry *entry,
			KsPf__Event *message, size_t max_size)
{
	ks_pf_write_event(&exporter->packets, exporter->header->streams[entry->stream].machine,
			  entry->cpu, entry->ts, ks_entry_get_recorded_pid(exporter->header, entry),
			  message, max_size);
}

static void write_waking(struct ks_pf_exporter *exporter, const struct ks_entry *entry,
			 const struct ks_sched_event *event)
{
	KsPf__Waking data = KS_PF__WAKING__INIT;
	KsPf__Event message = KS_PF__EVENT__INIT;

	data.comm = make_comm(exporter, &event->task);
	data.pid = event->task.pid;
	data.prio = get_prio(&event->task);
	data.target_cpu = event->cpu;
	message.data_case = KS_PF__EVENT__DATA_SCHED_WAKING;
	message.sched_waking = &data;
	write_event(exporter, entry, &message, data.comm.len + 4 * KS_PF_FIELD_OVERHEAD);
}

static void record_switch_name(struct ks_pf_exporter *exporter, uint16_t machine, int32_t pid)
{
	char *name = (char *)ks_names_get(exporter->names, machine, pid);
	uint64_t key = ks_cache_make_key(machine, pid);

	if (ks_cache_get(&exporter->switch_name_cache, key) != name)
		g_hash_table_insert(exporter->switch_names, GSIZE_TO_POINTER(key),
				    ks_cache_put(&exporter->switch_name_cache, key, name));
}

/* Returns 1 if a typed event represents the entry completely, else 0, or -1. */
static int export_sched_event(struct ks_pf_exporter *exporter, uint16_t machine,
			      const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_sched_event event;
	int result = ks_current_tasks_apply_event(exporter->current_tasks, entry, &event, err);

	if (result <= 0)
		return result;
	if (event.kind == KS_SCHED_SWITCH) {
		record_switch_name(exporter, machine, event.prev.pid);
		record_switch_name(exporter, machine, event.task.pid);
		write_switch(exporter, machine, entry->cpu, entry->ts, &event);
		return 1;
	}
	if (event.kind == KS_SCHED_EXEC &&
	    ks_current_tasks_apply_exec(exporter->current_tasks, entry, &event))
		write_switch(exporter, machine, entry->cpu, entry->ts, &event);
	/* Perfetto uses only sched_waking, so one is added for a wake-up that none precedes. */
	exporter->has_wakings[machine] |= event.kind == KS_SCHED_WAKING;
	if (event.kind == KS_SCHED_WAKING || event.kind == KS_SCHED_WAKEUP_NEW ||
	    (event.kind == KS_SCHED_WAKEUP && !exporter->has_wakings[machine]))
		write_waking(exporter, entry, &event);
	return event.kind == KS_SCHED_WAKING;
}

static void export_generic(struct ks_pf_exporter *exporter, const struct event_class *class,
			   const struct ks_entry *entry)
{
	KsPf__Event message = KS_PF__EVENT__INIT;

	message.data_case = KS_PF__EVENT__DATA_GENERIC;
	message.generic = ks_pf_fields_pack(class->fields, entry, exporter->texts);
	write_event(exporter, entry, &message, message.generic.len);
}

/* Perfetto makes a CPU's counter tracks from these. Returns false if the entry is none. */
static bool export_power_state(struct ks_pf_exporter *exporter, const struct event_class *class,
			       const struct ks_entry *entry)
{
	KsPf__PowerState data = KS_PF__POWER_STATE__INIT;
	KsPf__Event message = KS_PF__EVENT__INIT;
	int64_t state, cpu;

	if (!class->power_case || !ks_field_read_number(class->power_state, entry, &state) ||
	    !ks_field_read_number(class->power_cpu, entry, &cpu) || cpu < 0 ||
	    cpu >= KS_PF_MAX_CPUS)
		return false;
	data.state = (uint32_t)state;
	data.cpu_id = (uint32_t)cpu;
	message.data_case = class->power_case;
	/* The members of both cases have one type and address. */
	message.cpu_frequency = &data;
	write_event(exporter, entry, &message, 2 * (size_t)KS_PF_FIELD_OVERHEAD);
	return true;
}

static void export_marker(struct ks_pf_exporter *exporter, const struct event_class *class,
			  const struct ks_entry *entry, struct ks_bytes text)
{
	struct ks_pf_track_key key = { .machine = class->event->machine,
				       .group = KS_PF_MARKERS,
				       .number = ks_entry_get_recorded_pid(exporter->header,
									   entry) };
	struct ks_pf_label label = {};
	uint64_t track;

	label.name = ks_pf_make_text(exporter->texts, text.data, text.size);
	if (g_regex_match_full(exporter->atrace, (const char *)label.name.data,
			       (gssize)label.name.len, 0, 0, NULL, NULL)) {
		KsPf__Print print = KS_PF__PRINT__INIT;
		KsPf__Event message = KS_PF__EVENT__INIT;

		print.text = label.name;
		message.data_case = KS_PF__EVENT__DATA_PRINT;
		message.print = &print;
		write_event(exporter, entry, &message, print.text.len + KS_PF_FIELD_OVERHEAD);
		return;
	}
	export_generic(exporter, class, entry);
	/* The kernel ends every marker with a newline. */
	label.name.len -= label.name.len && label.name.data[label.name.len - 1] == '\n';
	track = ks_pf_tracks_get(exporter->tracks, key,
				 ks_names_get(exporter->names, key.machine, key.number));
	ks_pf_write_track_event(&exporter->packets, key.machine, track,
				KS_PF__TRACK_EVENT__TYPE__INSTANT, entry->ts, &label);
}

static void export_loss(struct ks_pf_exporter *exporter, const struct event_class *class,
			const struct ks_entry *entry)
{
	const char *buffer = exporter->header->streams[entry->stream].buffer;
	g_autofree char *name = *buffer ? g_strdup_printf("%s: CPU", buffer) : g_strdup("CPU");
	struct ks_pf_track_key key = { class->event->machine, KS_PF_LOSS, entry->cpu, entry->stream,
				       0 };
	uint64_t track = ks_pf_tracks_get(exporter->tracks, key, name);
	struct ks_pf_label label = { ks_pf_make_text(exporter->texts, "lost", strlen("lost")),
				     ks_pf_fields_pack(class->fields, entry, exporter->texts) };

	ks_current_tasks_apply_mark(exporter->current_tasks, entry);
	ks_pf_write_loss(&exporter->packets, key.machine, entry->cpu);
	/* A hand-made stream may have either mark without the other. */
	if (g_hash_table_add(exporter->open_gaps, GSIZE_TO_POINTER(track)))
		ks_pf_write_track_event(&exporter->packets, key.machine, track,
					KS_PF__TRACK_EVENT__TYPE__BEGIN, entry->ts, &label);
	if (entry->event == KS_EVENT_LOST) {
		g_hash_table_remove(exporter->open_gaps, GSIZE_TO_POINTER(track));
		ks_pf_write_track_event(&exporter->packets, key.machine, track,
					KS_PF__TRACK_EVENT__TYPE__END, entry->ts, &label);
	}
}

static int export_interval(struct ks_pf_exporter *exporter, const struct event_class *class,
			   const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_pf_track_key key = { .machine = class->event->machine,
				       .group = KS_PF_WAITS,
				       .number = entry->pid };
	const char *name = ks_names_get(exporter->names, key.machine, entry->pid);
	enum ks_interval_kind kind = class->event->interval_kind;
	struct ks_interval interval;
	struct ks_pf_label label;
	uint64_t track;

	if (ks_intervals_read(exporter->intervals, entry, &interval, err))
		return -1;
	if (kind == KS_INTERVAL_SPAN) {
		ks_pf_span_slices_add(exporter->span_slices, entry, &interval, name);
		return 0;
	}
	key.part = interval.life;
	/* The CPU tracks show the runs already. */
	if (kind == KS_INTERVAL_RUN &&
	    ks_current_tasks_has_all_switches(exporter->current_tasks, key.machine)) {
		ks_pf_tracks_rename(exporter->tracks, key, name);
		return 0;
	}
	if (kind == KS_INTERVAL_RUN || kind == KS_INTERVAL_WAIT) {
		track = ks_pf_tracks_get(exporter->tracks, key, name);
	} else {
		key.group = KS_PF_INTERVALS;
		/* Each CPU has its own idle task. */
		if (!entry->pid)
			key = (struct ks_pf_track_key){ key.machine, key.group, entry->cpu,
							UINT32_MAX, 0 };
		track = ks_pf_tracks_get_free_row(exporter->tracks, key, entry->pid ? name : "CPU",
						  (struct ks_time_range){ interval.start,
									  entry->ts });
	}
	label = (struct ks_pf_label){ ks_pf_fields_get_name(class->fields),
				      ks_pf_fields_pack(class->fields, entry, exporter->texts) };
	/* Its duration is only an upper bound, which a slice would show as exact. */
	if (class->event->interval_status == KS_INTERVAL_DISCARDED) {
		ks_pf_write_track_event(&exporter->packets, key.machine, track,
					KS_PF__TRACK_EVENT__TYPE__INSTANT, entry->ts, &label);
		return 0;
	}
	ks_pf_write_track_event(&exporter->packets, key.machine, track,
				KS_PF__TRACK_EVENT__TYPE__BEGIN, interval.start, &label);
	ks_pf_write_track_event(&exporter->packets, key.machine, track,
				KS_PF__TRACK_EVENT__TYPE__END, entry->ts, NULL);
	return 0;
}

/* KS_UNKNOWN_PID also if the pid has run in several processes. */
static int32_t get_thread_tgid(const struct ks_pf_exporter *exporter, uint16_t machine, int32_t pid)
{
	return (int32_t)ks_pid_table_get(exporter->thread_tgids, machine, pid) ?:
		       ks_machine_get_tgid(&exporter->header->machines[machine], pid);
}

/* Perfetto shows all the tasks of one pid as one thread, which can be in only one process. */
static void update_tgid(struct ks_pf_exporter *exporter, uint16_t machine,
			const struct ks_entry *entry)
{
	int32_t pid = ks_tgids_update(exporter->tgids, entry);
	int32_t tgid;

	if (!pid)
		return;
	tgid = ks_tgids_get(exporter->tgids, machine, pid);
	if (tgid != get_thread_tgid(exporter, machine, pid) &&
	    g_hash_table_contains(exporter->switch_names,
				  GSIZE_TO_POINTER(ks_cache_make_key(machine, pid))))
		tgid = KS_UNKNOWN_PID;
	ks_pid_table_set(exporter->thread_tgids, machine, pid, (uint32_t)tgid);
}

static int export_entry(struct ks_pf_exporter *exporter, const struct ks_entry *entry,
			struct ks_error *err)
{
	const struct event_class *class = ks_classifier_get(exporter->classes, entry->stream,
							    entry->event);
	struct ks_bytes text;
	int result;

	ks_names_update(exporter->names, entry);
	if (exporter->tgids)
		update_tgid(exporter, class->event->machine, entry);
	/* Loss marks and scheduler events determine the CPU tracks, also if they are hidden. */
	if (entry->event == KS_EVENT_LOST_BEGIN || entry->event == KS_EVENT_LOST) {
		export_loss(exporter, class, entry);
		return 0;
	}
	result = class->is_sched_event ?
			 export_sched_event(exporter, class->event->machine, entry, err) :
			 0;
	if (result || !(entry->visible & KS_VISIBLE_TEXT))
		return result;
	if (class->event->interval_kind)
		return export_interval(exporter, class, entry, err);
	if (class->marker_field && ks_field_read_bytes(class->marker_field, entry, &text))
		export_marker(exporter, class, entry, text);
	else if (!export_power_state(exporter, class, entry))
		export_generic(exporter, class, entry);
	return 0;
}

/*
 * Writes a task's process, and a name that its last switch lacks. Perfetto takes no name without
 * a tgid, so a task that needs one and has an unknown tgid is its own process.
 */
static void write_thread(void *context, uint16_t machine, int32_t pid, const char *name)
{
	struct ks_pf_exporter *exporter = context;
	int32_t tgid = get_thread_tgid(exporter, machine, pid);
	KsPf__Process process = KS_PF__PROCESS__INIT;
	KsPf__Thread thread = KS_PF__THREAD__INIT;
	KsPf__Threads threads = KS_PF__THREADS__INIT;
	KsPf__Packet packet = KS_PF__PACKET__INIT;

	if (pid <= 0 ||
	    (tgid <= 0 &&
	     name == g_hash_table_lookup(exporter->switch_names,
					 GSIZE_TO_POINTER(ks_cache_make_key(machine, pid)))))
		return;
	thread.pid = pid;
	thread.tgid = tgid > 0 ? tgid : pid;
	thread.name = ks_pf_make_text(exporter->texts, name, strlen(name));
	process.pid = pid;
	process.name = thread.name;
	threads.process = tgid == pid ? &process : nullptr;
	threads.thread = &thread;
	packet.data_case = KS_PF__PACKET__DATA_THREADS;
	packet.threads = &threads;
	ks_pf_write_packet(&exporter->packets, machine, &packet);
}

int ks_pf_exporter_convert(struct ks_pf_exporter *exporter, const struct ks_matrix *matrix,
			   struct ks_bytes *output, struct ks_error *err)
{
	struct ks_pf_packets *packets = &exporter->packets;

	g_string_chunk_clear(exporter->texts);
	for (uint32_t i = 0; matrix && i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);

		if (export_entry(exporter, &entry, err) < 0)
			return -1;
	}
	if (!matrix) {
		ks_current_tasks_finish(exporter->current_tasks);
		ks_pf_span_slices_finish(exporter->span_slices);
		ks_pf_flush_events(packets);
		ks_names_foreach(exporter->names, write_thread, exporter);
	}
	if (packets->has_failed) {
		*err = packets->error;
		return -1;
	}
	*output = (struct ks_bytes){ (const uint8_t *)packets->output->str, packets->output->len };
	packets->output->len = 0;
	return 0;
}
