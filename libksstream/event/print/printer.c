#include "printer.h"
#include "bprint.h"
#include "delegate.h"
#include "event/classifier.h"
#include "event/layout.h"
#include "format.h"
#include "raw.h"

/* The kernel prints the last three with functions, and their print formats only approximate it. */
enum method { METHOD_FORMAT, METHOD_BPRINT, METHOD_BPUTS, METHOD_STACK };

struct event_state {
	const struct ks_event *event;
	enum method method;
	bool is_compiled;
	const struct ks_print_format *format;
	const struct ks_field *caller; /* the address of a printk's caller, or a stack's frames */
	const struct ks_field *string; /* the address of a printk's format */
	const struct ks_field *buffer; /* a bprint's arguments */
	const struct ks_field *depth; /* a stack's frame count, if it has one */
};

struct ks_printer {
	const struct ks_header *header;
	struct ks_symbols *symbols;
	struct ks_delegate *delegates[2]; /* little- and big-endian */
	struct ks_classifier *event_states;
	GPtrArray *arena;
	GString *out;
};

static const struct ks_conversion function_conversion = { .letter = 'p', .extension = "s" };

static enum method choose_method(const struct ks_event *event, struct event_state *state)
{
	bool is_bprint = !strcmp(event->name, "bprint");

	if (strcmp(event->system, "ftrace") != 0)
		return METHOD_FORMAT;
	if (!strcmp(event->name, "kernel_stack") || !strcmp(event->name, "user_stack")) {
		state->caller = ks_event_find_field(event, "caller");
		state->depth = ks_event_find_field(event, "size");
		return state->caller ? METHOD_STACK : METHOD_FORMAT;
	}
	state->caller = ks_event_find_field(event, "ip");
	state->string = ks_event_find_field(event, is_bprint ? "fmt" : "str");
	state->buffer = ks_event_find_field(event, "buf");
	if (!state->caller || !state->string)
		return METHOD_FORMAT;
	if (is_bprint && state->buffer)
		return METHOD_BPRINT;
	return strcmp(event->name, "bputs") ? METHOD_FORMAT : METHOD_BPUTS;
}

static void *make_event_state(void *, const struct ks_event *event)
{
	struct event_state *state = g_new0(struct event_state, 1);

	state->event = event;
	state->method = choose_method(event, state);
	return state;
}

struct ks_printer *ks_printer_new(struct ks_events *events, struct ks_symbols *symbols)
{
	struct ks_printer *printer = KS_NEW(events, struct ks_printer, 1);

	*printer = (struct ks_printer){
		.header = ks_events_get_header(events),
		.event_states = ks_classifier_new(events, make_event_state, NULL),
		.symbols = symbols,
		.delegates = { ks_delegate_new(events, false), ks_delegate_new(events, true) },
		.arena = KS_OWN(events, g_ptr_array_new_with_free_func(g_free)),
		.out = KS_OWN(events, g_string_new(NULL)),
	};
	return printer;
}

static inline void init_context(struct ks_printer *printer, const struct ks_event *event,
				const struct ks_entry *entry, struct ks_print_context *context)
{
	const struct ks_machine *machine = &printer->header->machines[event->machine];

	printer->out->len = 0;
	*context = (struct ks_print_context){
		.evaluation = { .entry = entry,
				.symbols = printer->symbols,
				.machine = event->machine },
		.event = event,
		.delegate = printer->delegates[event->id >= 0 && machine->big_endian],
		.out = printer->out,
		.long_size = ks_get_long_size(machine),
	};
}

static uint64_t read_unsigned(struct ks_print_context *context, const struct ks_field *field)
{
	int64_t value = 0;

	context->is_damaged |= !ks_field_read_number(field, context->evaluation.entry, &value);
	return (uint64_t)ks_wrap_number(value, (struct ks_type){ .width = field->width });
}

/* Returns the format string, or NULL if the trace lacks it. */
static const char *print_printk_text(const struct event_state *state,
				     struct ks_print_context *context)
{
	uint64_t address = read_unsigned(context, state->string);
	const char *format = ks_symbols_find_string(context->evaluation.symbols,
						    context->evaluation.machine, address);

	if (!format) {
		ks_put_hex(context->out, "(NO FORMAT FOUND at ", address, 1);
		ks_put_text(context->out, ")");
	} else if (state->method == METHOD_BPRINT) {
		ks_print_packed(context, format, state->buffer);
	} else {
		ks_put_text(context->out, format);
	}
	return format;
}

/* A frame of all zeros or all ones ends the stack. Returns the number of lines. */
static size_t print_stack(const struct event_state *state, struct ks_print_context *context)
{
	const struct ks_field *frames = state->caller;
	uint64_t depth = state->depth ? read_unsigned(context, state->depth) : 0;
	uint64_t end_marker = UINT64_MAX >> (64 - 8 * frames->width);
	struct ks_bytes bytes = {};
	size_t count = 0;

	context->is_damaged |= !ks_field_read_extent(frames, context->evaluation.entry, &bytes);
	for (; count < bytes.size / frames->width && (!depth || count < depth); count++) {
		uint64_t address = (uint64_t)ks_field_read_element(frames, bytes.data, count) &
				   end_marker;

		if (!address || address == end_marker || ks_print_has_failed(context))
			break;
		ks_put_text(context->out, "\t=> ");
		ks_put_number(context, &function_conversion, address);
		ks_put_text(context->out, "\n");
	}
	return count;
}

struct ks_bytes ks_printer_format_entry(struct ks_printer *printer, const struct ks_entry *entry,
					bool *is_multiline)
{
	struct event_state *state = ks_classifier_get(printer->event_states, entry->stream,
						      entry->event);
	const struct ks_event *event = state->event;
	const char *failure = NULL;
	GString *out = printer->out;
	size_t newline_count = 0;
	struct ks_print_context context;

	init_context(printer, event, entry, &context);
	if (G_UNLIKELY(!state->is_compiled) && state->method == METHOD_FORMAT) {
		state->format = ks_print_format_compile(event, context.long_size, printer->symbols,
							printer->arena);
		state->is_compiled = true;
	}
	if (state->format) {
		ks_print_format_run(state->format, &context);
		newline_count = state->format->newline_count;
	} else if (state->method == METHOD_FORMAT) {
		failure = event->text ? "[FAILED TO PARSE]" : "[UNKNOWN EVENT]";
	} else if (state->method == METHOD_STACK) {
		newline_count = print_stack(state, &context);
	} else {
		const char *format;

		ks_put_number(&context, &function_conversion,
			      read_unsigned(&context, state->caller));
		ks_put_text(out, ": ");
		format = print_printk_text(state, &context);
		newline_count = format ? ks_count_newlines(ks_bytes_from_string(format)) : 0;
	}
	if (failure || ks_print_has_failed(&context)) {
		init_context(printer, event, entry, &context);
		ks_put_text(out, failure ? failure : "[FAILED TO PRINT]");
		ks_print_raw(&context);
		newline_count = 0;
	}
	*is_multiline = newline_count && newline_count == ks_count_newlines(ks_get_bytes(out));
	if (out->len && out->str[out->len - 1] == '\n')
		out->len--;
	return ks_get_bytes(out);
}

bool ks_printer_format_printk(struct ks_printer *printer, const struct ks_entry *entry,
			      struct ks_bytes *text)
{
	const struct event_state *state = ks_classifier_get(printer->event_states, entry->stream,
							    entry->event);
	struct ks_print_context context;

	if (state->method != METHOD_BPRINT && state->method != METHOD_BPUTS)
		return false;
	init_context(printer, state->event, entry, &context);
	if (!print_printk_text(state, &context) || ks_print_has_failed(&context))
		return false;
	*text = ks_get_bytes(context.out);
	return true;
}
