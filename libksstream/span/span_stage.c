#include "span_stage.h"
#include "clock/clock_check.h"
#include "event/derived.h"
#include "event/filtered.h"
#include "sched/deriving_stage.h"

struct span_stage {
	struct ks_deriving_stage base;
	struct ks_reader *reader;
	struct ks_events *events;
	struct ks_span_tracker *tracker;
	bool omits_recorded; /* entries */
	bool has_symbol_error;
	struct ks_error symbol_error;
};

static char *load_attachment(void *context, uint16_t machine, const char *name)
{
	struct span_stage *self = context;
	char *text = ks_reader_get_attachment(self->reader, machine, name, &self->symbol_error);

	self->has_symbol_error |= !text;
	return text ?: g_strdup("");
}

static void add_span(void *context, const struct ks_span *span)
{
	struct span_stage *self = context;
	uint8_t *payload = ks_reorder_buffer_reserve(&self->base.buffer, KS_SPAN_PAYLOAD_SIZE);
	struct ks_entry entry = ks_span_entry_make(span, payload);

	ks_reorder_buffer_add(&self->base.buffer, &entry);
}

static int add_matrix(struct ks_deriving_stage *stage, struct ks_matrix *matrix,
		      struct ks_error *err)
{
	struct span_stage *self = (struct span_stage *)stage;

	if (ks_span_tracker_add_matrix(self->tracker, matrix, err))
		return -1;
	if (self->has_symbol_error) {
		*err = self->symbol_error;
		return -1;
	}
	if (self->omits_recorded)
		ks_reorder_buffer_advance_derived(&stage->buffer, matrix);
	else
		ks_reorder_buffer_advance(&stage->buffer, matrix, matrix->ts[matrix->count - 1]);
	if (ks_reorder_buffer_is_full(&stage->buffer))
		ks_reorder_buffer_flush(&stage->buffer);
	return 0;
}

static int advance_time(struct ks_deriving_stage *stage, int64_t *ts, struct ks_error *)
{
	ks_span_tracker_advance(((struct span_stage *)stage)->tracker, *ts);
	return 0;
}

static int finish_input(struct ks_deriving_stage *stage, struct ks_error *err)
{
	struct span_stage *self = (struct span_stage *)stage;

	if (ks_span_tracker_finish(self->tracker, err))
		return ks_fail_in(err, "%s", ks_reader_get_name(self->reader));
	return 0;
}

static void set_demand(struct ks_stage *stage, enum ks_demand demand)
{
	((struct span_stage *)stage)->omits_recorded = demand == KS_DEMAND_DERIVED;
}

static void free_stage(struct ks_stage *stage)
{
	struct span_stage *self = (struct span_stage *)stage;

	ks_reorder_buffer_release(&self->base.buffer);
	ks_events_free(self->events);
	g_free(self);
}

/* Identifies a definition in ks_machine.spans. The result is for g_free(). */
static char *describe_user_span(const struct ks_user_span *user)
{
	const char *values[] = { user->begin, user->end, user->key, user->name };
	static const char *const options[] = { "begin", "end", "key", "name" };
	GString *text = g_string_new("user");

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		g_autofree char *quoted = values[i] ? g_shell_quote(values[i]) : nullptr;

		if (quoted)
			g_string_append_printf(text, " --%s %s", options[i], quoted);
	}
	return g_string_free(text, FALSE);
}

/* Lists the requested kinds in the machine's header. Returns the set of those that it lacked. */
static uint32_t add_kinds(struct ks_machine *machine, const struct ks_span_options *options)
{
	uint32_t kinds = options->kinds & ~(1U << KS_SPAN_USER);

	if (options->user.begin)
		kinds |= 1U << KS_SPAN_USER;
	for (enum ks_span_kind kind = 0; kind < KS_SPAN_KIND_COUNT; kind++) {
		g_autofree char *text = nullptr;

		if (!(kinds & 1U << kind))
			continue;
		text = kind == KS_SPAN_USER ? describe_user_span(&options->user) :
					      g_strdup(ks_span_kind_names[kind]);
		for (size_t i = 0; i < machine->n_spans; i++)
			if (!strcmp(machine->spans[i], text))
				kinds &= ~(1U << kind);
		if (kinds & 1U << kind)
			*KS_APPEND(machine->spans, machine->n_spans) = g_steal_pointer(&text);
	}
	return kinds;
}

static int prepare_machine(struct ks_header *header, uint16_t machine, uint32_t kinds,
			   struct ks_error *err)
{
	struct ks_machine *own = &header->machines[machine];

	for (size_t i = 0; kinds >> KS_SPAN_USER && i < own->n_spans; i++)
		if (!strcmp(own->spans[i], ks_span_kind_names[KS_SPAN_USER]))
			return ks_fail(
				err,
				"%s: it has user spans of an unknown definition, which may be this one",
				own->source);
	if (ks_check_nanoseconds(header, machine, err) ||
	    ks_span_entry_define(header, machine, err))
		return -1;
	for (int32_t id = KS_EVENT_SPAN; ks_event_is_span(id); id--)
		ks_machine_note_return(own, id);
	return 0;
}

int ks_reader_push_span_stage(struct ks_reader *reader, const struct ks_span_options *options,
			      const struct ks_span_tracker **tracker, struct ks_error *err)
{
	static const struct ks_stage_ops ops = { .read = ks_deriving_stage_read,
						 .set_demand = set_demand,
						 .free = free_stage };
	static const struct ks_deriving_ops deriving_ops = { add_matrix, advance_time,
							     finish_input };
	struct ks_header *header = ks_reader_header(reader, err);
	g_autofree uint32_t *kinds = header ? g_new(uint32_t, header->n_machines) : nullptr;
	struct ks_header *input_header;
	struct span_stage *self;
	uint32_t all_kinds = 0;

	*tracker = nullptr;
	if (!header)
		return -1;
	for (uint16_t m = 0; m < header->n_machines; m++) {
		all_kinds |= kinds[m] = add_kinds(&header->machines[m], options);
		if (kinds[m] && prepare_machine(header, m, kinds[m], err))
			return -1;
	}
	if (!all_kinds)
		return 0;
	if (ks_reader_find_stored_time_ranges(reader, err))
		return -1;
	input_header = ks_reader_snapshot_header(reader, err);
	if (!input_header)
		return -1;
	for (uint16_t m = 0; options->user.key && header->n_machines > 1 && m < header->n_machines;
	     m++)
		header->machines[m].shared_spans |= kinds[m] >> KS_SPAN_USER & 1;
	self = g_new0(struct span_stage, 1);
	self->base.stage.ops = &ops;
	self->base.ops = &deriving_ops;
	self->reader = reader;
	self->events = ks_events_new(input_header);
	ks_reader_keep_attachments(reader);
	ks_reader_push_stage(reader, &self->base.stage);
	*tracker = self->tracker = ks_span_tracker_new(
		self->events, ks_symbols_new(self->events, load_attachment, self), kinds,
		all_kinds >> KS_SPAN_USER ? &options->user : nullptr, add_span, self, err);
	return self->tracker ? 0 : ks_fail_in(err, "%s", ks_reader_get_name(self->reader));
}
