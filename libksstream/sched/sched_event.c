#include <inttypes.h>

#include "event/classifier.h"
#include "event/task_name.h"
#include "prev_state.h"

enum role { PID, PRIO, COMM, PREV_PID, PREV_PRIO, PREV_COMM, STATE, CPU, FROM_CPU, SUCCESS, ROLES };

#define WAKE_UP_FIELDS \
	{ [PID] = "pid", \
	  [PRIO] = "prio", \
	  [COMM] = "comm", \
	  [CPU] = "target_cpu", \
	  [SUCCESS] = "success" }

static const struct {
	const char *name;
	const char *fields[ROLES];
} kinds[KS_SCHED_KINDS] = {
	[KS_SCHED_NONE] = { "", { NULL } },
	[KS_SCHED_SWITCH] = { "sched_switch",
			      { "next_pid", "next_prio", "next_comm", "prev_pid", "prev_prio",
				"prev_comm", "prev_state" } },
	[KS_SCHED_WAKING] = { "sched_waking", WAKE_UP_FIELDS },
	[KS_SCHED_WAKEUP] = { "sched_wakeup", WAKE_UP_FIELDS },
	[KS_SCHED_WAKEUP_NEW] = { "sched_wakeup_new", WAKE_UP_FIELDS },
	[KS_SCHED_MIGRATE] = { "sched_migrate_task",
			       { "pid", "prio", "comm", [CPU] = "dest_cpu",
				 [FROM_CPU] = "orig_cpu" } },
	[KS_SCHED_FORK] = { "sched_process_fork", { [PID] = "child_pid", [COMM] = "child_comm" } },
	[KS_SCHED_EXEC] = { "sched_process_exec", { [PID] = "pid", [PREV_PID] = "old_pid" } },
	[KS_SCHED_RENAME] = { "task_rename", { [PID] = "pid", [COMM] = "newcomm" } },
};

struct ks_sched_layout {
	enum ks_sched_kind kind;
	const struct ks_event *event;
	const struct ks_field *fields[ROLES];
	struct ks_state_code code;
	uint32_t offsets[ROLES]; /* of fields, for decode_plain() */
	uint64_t plain_size; /* the least payload size for decode_plain(), or UINT64_MAX */
};

struct ks_sched_decoder {
	const struct ks_header *header;
	struct ks_classifier *layouts;
};

const char *ks_sched_kind_name(enum ks_sched_kind kind)
{
	return kinds[kind].name;
}

enum ks_sched_kind ks_sched_classify_event(const struct ks_event *event)
{
	/* A probe may carry any name, but not these fields. */
	if (g_str_has_suffix(event->system, "probes"))
		return KS_SCHED_NONE;
	for (enum ks_sched_kind kind = KS_SCHED_SWITCH; kind < KS_SCHED_KINDS; kind++)
		if (!strcmp(event->name, kinds[kind].name))
			return kind;
	return KS_SCHED_NONE;
}

/* Whether the field is as on little-endian kernels: an int, a char[16], or a 64-bit state. */
static bool is_plain_field(const struct ks_field *field, enum role role)
{
	if (!field || field->big_endian)
		return false;
	if (role == COMM || role == PREV_COMM)
		return field->kind == KS_FIELD_STRING && field->location == KS_LOCATION_FIXED &&
		       field->size == KS_COMM_SIZE;
	return field->kind == KS_FIELD_NUMBER && field->size == field->width &&
	       field->width == (role == STATE ? sizeof(int64_t) : sizeof(int32_t));
}

static uint64_t find_plain_size(struct ks_sched_layout *layout)
{
	uint64_t size = 0;

	if (layout->kind > KS_SCHED_WAKEUP_NEW || layout->fields[SUCCESS])
		return UINT64_MAX;
	for (enum role role = 0; role < SUCCESS; role++) {
		const struct ks_field *field = layout->fields[role];

		if (!kinds[layout->kind].fields[role])
			continue;
		if (!is_plain_field(field, role))
			return UINT64_MAX;
		layout->offsets[role] = field->offset;
		size = MAX(size, (uint64_t)field->offset + field->size);
	}
	return size;
}

static void *find_layout(void *context, const struct ks_event *event)
{
	const struct ks_sched_decoder *decoder = context;
	enum ks_sched_kind kind = ks_sched_classify_event(event);
	struct ks_sched_layout *layout;

	if (!kind)
		return NULL;
	layout = g_new0(struct ks_sched_layout, 1);
	layout->kind = kind;
	layout->event = event;
	for (enum role role = 0; role < ROLES; role++)
		if (kinds[kind].fields[role])
			layout->fields[role] = ks_event_find_field(event, kinds[kind].fields[role]);
	if (kind == KS_SCHED_SWITCH)
		layout->code = ks_state_code_find(event->text,
						  decoder->header->machines[event->machine].uname);
	layout->plain_size = find_plain_size(layout);
	return layout;
}

struct ks_sched_decoder *ks_sched_decoder_new(struct ks_events *events)
{
	struct ks_sched_decoder *decoder = KS_NEW(events, struct ks_sched_decoder, 1);

	decoder->header = ks_events_get_header(events);
	decoder->layouts = ks_classifier_new(events, find_layout, decoder);
	return decoder;
}

static inline int32_t read_number_or(const struct ks_sched_layout *layout, enum role role,
				     const struct ks_entry *entry, int32_t fallback)
{
	int64_t value;

	return ks_field_read_number(layout->fields[role], entry, &value) ? (int32_t)value :
									   fallback;
}

static inline struct ks_bytes read_name(const struct ks_field *field, const struct ks_entry *entry)
{
	struct ks_bytes name;

	if (field && field->kind == KS_FIELD_STRING && ks_field_read_extent(field, entry, &name))
		return name;
	return (struct ks_bytes){ 0 };
}

static int report_unreadable_field(const struct ks_sched_decoder *decoder,
				   const struct ks_sched_layout *layout, enum role role,
				   const struct ks_entry *entry, struct ks_error *err)
{
	const char *reason = layout->event->format_error;

	if (!reason && layout->fields[role] && layout->fields[role]->kind == KS_FIELD_NUMBER)
		reason = "the entry is too short";
	return ks_fail(err, "%s: cannot read %s of the %s at %" PRId64 " on CPU %u: %s",
		       decoder->header->machines[layout->event->machine].source,
		       kinds[layout->kind].fields[role], layout->event->name, entry->ts, entry->cpu,
		       reason ? reason : "its format has no such number");
}

static inline int32_t load_int(const struct ks_sched_layout *layout, enum role role,
			       const uint8_t *data)
{
	return (int32_t)ks_load(data + layout->offsets[role], sizeof(int32_t), false);
}

/* The fast path for switches and wake-ups, with one check of the size for all fields. */
static void decode_plain(struct ks_sched_layout *layout, const uint8_t *data,
			 struct ks_sched_event *event)
{
	event->kind = layout->kind;
	event->task = (struct ks_sched_task){ load_int(layout, PID, data),
					      load_int(layout, PRIO, data),
					      { data + layout->offsets[COMM], KS_COMM_SIZE } };
	event->from_cpu = KS_NO_CPU;
	if (layout->kind != KS_SCHED_SWITCH) {
		event->prev = (struct ks_sched_task){ .pid = event->task.pid, .prio = KS_NO_PRIO };
		event->state = KS_STATE_RUNNABLE;
		event->cpu = load_int(layout, CPU, data);
		return;
	}
	event->prev = (struct ks_sched_task){ load_int(layout, PREV_PID, data),
					      load_int(layout, PREV_PRIO, data),
					      { data + layout->offsets[PREV_COMM], KS_COMM_SIZE } };
	event->cpu = KS_NO_CPU;
	event->state = ks_state_decode(
		&layout->code, ks_load(data + layout->offsets[STATE], sizeof(int64_t), false),
		event->prev.pid, event->task.pid);
}

struct ks_sched_layout *ks_sched_decoder_get_layout(struct ks_sched_decoder *decoder,
						    const struct ks_event *event)
{
	return ks_classifier_get_by_event(decoder->layouts, event);
}

int ks_sched_decode_as(const struct ks_sched_decoder *decoder, struct ks_sched_layout *layout,
		       const struct ks_entry *entry, struct ks_sched_event *event,
		       struct ks_error *err)
{
	int64_t pid, prev_pid, state;

	if (layout && entry->size >= layout->plain_size) {
		decode_plain(layout, entry->data, event);
		return 1;
	}
	if (!layout || !read_number_or(layout, SUCCESS, entry, 1))
		return 0;
	if (!ks_field_read_number(layout->fields[PID], entry, &pid)) {
		/* Without a pid, task_rename may be of any thread of the caller's process. */
		if (layout->kind == KS_SCHED_RENAME && !layout->fields[PID])
			return 0;
		return report_unreadable_field(decoder, layout, PID, entry, err);
	}
	event->kind = layout->kind;
	event->task = (struct ks_sched_task){ (int32_t)pid,
					      read_number_or(layout, PRIO, entry, KS_NO_PRIO),
					      read_name(layout->fields[COMM], entry) };
	if (layout->kind != KS_SCHED_SWITCH) {
		event->prev = (struct ks_sched_task){ .pid = read_number_or(layout, PREV_PID, entry,
									    (int32_t)pid),
						      .prio = KS_NO_PRIO };
		event->state = KS_STATE_RUNNABLE;
		event->cpu = read_number_or(layout, CPU, entry, KS_NO_CPU);
		event->from_cpu = read_number_or(layout, FROM_CPU, entry, KS_NO_CPU);
		return 1;
	}
	if (!ks_field_read_number(layout->fields[PREV_PID], entry, &prev_pid))
		return report_unreadable_field(decoder, layout, PREV_PID, entry, err);
	event->prev = (struct ks_sched_task){ (int32_t)prev_pid,
					      read_number_or(layout, PREV_PRIO, entry, KS_NO_PRIO),
					      read_name(layout->fields[PREV_COMM], entry) };
	event->cpu = event->from_cpu = KS_NO_CPU;
	if (!ks_field_read_number(layout->fields[STATE], entry, &state))
		return report_unreadable_field(decoder, layout, STATE, entry, err);
	event->state = ks_state_decode(&layout->code, (uint64_t)state, event->prev.pid,
				       event->task.pid);
	return 1;
}

int ks_sched_decode(struct ks_sched_decoder *decoder, const struct ks_entry *entry,
		    struct ks_sched_event *event, struct ks_error *err)
{
	return ks_sched_decode_as(decoder,
				  ks_classifier_get(decoder->layouts, entry->stream, entry->event),
				  entry, event, err);
}
