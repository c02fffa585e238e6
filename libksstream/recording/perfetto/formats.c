#include "formats.h"
#include "event/kernel_events.h"
#include "known_events.h"
#include "sched/kernel.h"

/* No kernel address is this low. */
constexpr uint64_t MAX_SYMBOL_INDEX = (1 << 24) - 1;

static const struct ks_format_spec marker_layout = { "ftrace", "print",
						     .fields = (const struct ks_field_spec[]){
							     { "buf", KS_STRING,
							       .print = "tracing_mark_write: %s" },
							     {} } };

struct format_context {
	struct ks_header *header;
	bool is_export;
	bool has_raw_states;
	char *state_arguments; /* for raw states; NULL if the kernel's version tells the encoding */
};

static const struct event_field *find_field(const struct event_type *type, const char *name)
{
	for (size_t i = 0; i < type->n_fields; i++)
		if (type->fields[i].last_event && !strcmp(type->fields[i].name, name))
			return &type->fields[i];
	return nullptr;
}

/*
 * prev_state is as the kernel recorded it, and its format tells the analyses how to decode it.
 * Without a version, only raw states reach 0x200, and the highest bit marks a preemption.
 */
static void choose_state_encoding(struct format_context *context, uint64_t state_bits)
{
	unsigned int version = ks_kernel_parse_version(context->header->machines[0].uname);

	if (context->is_export)
		return;
	context->has_raw_states = version ? version < KERNEL_VERSION(4, 14, 64) :
					    state_bits >= 0x200;
	if (context->has_raw_states && !version)
		context->state_arguments = g_strdup_printf(
			"REC->prev_state, REC->prev_state & %#x ? \"+\" : \"\"",
			state_bits & 0x1000 ? 0x1000 : (state_bits & 0x800 ? 0x800 : 0x400));
}

static int define_format(const struct format_context *context, int32_t id, const char *system,
			 const char *name, struct ks_field_spec *specs, struct ks_error *err)
{
	for (struct ks_field_spec *spec = specs; context->has_raw_states && spec->name; spec++) {
		if (spec->print && !strcmp(spec->name, "prev_state")) {
			spec->arguments = context->state_arguments;
			spec->print = spec->arguments ? "prev_state=%lld%s ==>" :
							"prev_state=%lld ==>";
		}
	}
	return ks_format_define(context->header, 0, id,
				&(struct ks_format_spec){ system, name, .fields = specs }, err);
}

static int define_compact_format(const struct format_context *context, int32_t id, const char *name,
				 const struct ks_field_spec *fields, size_t field_count,
				 struct ks_error *err)
{
	const struct ks_field_spec *standard = ks_kernel_find_event("sched", name)->fields;
	g_autofree struct ks_field_spec *specs = g_new0(struct ks_field_spec, field_count + 1);

	for (size_t i = 0; i < field_count; i++) {
		specs[i] = fields[i];
		specs[i].print = standard[i].print;
		specs[i].arguments = standard[i].arguments;
	}
	return define_format(context, id, "sched", name, specs, err);
}

static const char *guess_system(const struct event_type *type)
{
	const struct known_event *known = ks_pftrace_find_known_name(type->name);

	if (known)
		return known->system;
	if (type->n_fields == 1 && find_field(type, "vector"))
		return "irq_vectors";
	return ks_kernel_guess_system(type->name) ?: "perfetto";
}

/*
 * The recorder replaces a pointer with an index into a symbol table that it restarts at intervals.
 * Under the kernel's name for the field, an analysis would take two timers for one.
 */
static bool is_symbol_index(const struct format_context *context, const struct event_field *field)
{
	static const char *const pointers[] = { "hrtimer", "timer",  "function",
						"work",	   "caller", nullptr };

	return !context->is_export && !field->is_text && field->value_bits <= MAX_SYMBOL_INDEX &&
	       g_strv_contains(pointers, field->name);
}

static bool has_spec(const struct event_type *type, size_t field_index, const char *name)
{
	for (const struct ks_field_spec *spec = type->specs; spec->name; spec++)
		if (spec->tag == field_index || !strcmp(spec->name, name))
			return true;
	return false;
}

/* Takes ownership of name. Of two fields with one name, the first is kept. */
static void add_spec(struct event_type *type, const struct event_field *field, char *name,
		     struct ks_field_spec spec)
{
	spec.name = name;
	spec.tag = (uint16_t)(field - type->fields);
	if (field->is_repeated || has_spec(type, spec.tag, name))
		g_free(name);
	else
		type->specs[type->n_specs++] = spec;
}

static char *make_identifier(const char *name, const char *suffix)
{
	bool needs_prefix = !*name || g_ascii_isdigit(*name) || g_str_has_prefix(name, "common_");

	return g_strcanon(g_strconcat(needs_prefix ? "_" : "", name, suffix, nullptr),
			  KS_IDENTIFIER_CHARACTERS, '_');
}

/* The fields of the standard layout come first. Those that no event has are left out. */
static int define_type(const struct format_context *context, struct event_type *type,
		       struct ks_error *err)
{
	g_autofree char *name = g_strconcat(type->name, type->name_suffix, nullptr);
	const char *system = type->system ?: guess_system(type);
	const struct ks_format_spec *layout = strcmp(type->name, marker_layout.name) ?
						      ks_kernel_find_event(system, type->name) :
						      &marker_layout;

	type->specs = g_new0(struct ks_field_spec, type->n_fields + 1);
	for (size_t i = 0; layout && layout->fields[i].name; i++) {
		const struct ks_field_spec *spec = &layout->fields[i];
		const struct event_field *field = find_field(type, spec->name);

		if (field && field->is_text == (spec->type == KS_STRING) &&
		    !is_symbol_index(context, field))
			add_spec(type, field, g_strdup(spec->name), *spec);
	}
	/* A marker's text ends with a newline, so nothing can follow it. */
	for (size_t i = 0; i < type->n_fields && !(layout == &marker_layout && type->n_specs);
	     i++) {
		const struct event_field *field = &type->fields[i];
		const char *suffix = is_symbol_index(context, field) ? "_index" : "";
		enum ks_field_type number_type = field->is_signed ? KS_S64 : KS_U64;

		if (field->last_event)
			add_spec(type, field, make_identifier(field->name, suffix),
				 (struct ks_field_spec){ .type = field->is_text ? KS_STRING :
										  number_type });
	}
	return define_format(context, type->id, system, name, type->specs, err);
}

int ks_pftrace_define_formats(struct event_types *types, const struct compact_summary *compact,
			      struct ks_header *header, struct ks_error *err)
{
	const struct event_type *switches = ks_pftrace_types_find_number(types, EVENT_SCHED_SWITCH);
	const struct event_field *state = switches ? find_field(switches, "prev_state") : nullptr;
	struct format_context context = { header, .is_export = types->is_export };
	int result = 0;

	choose_state_encoding(&context, compact->state_bits | (state ? state->value_bits : 0));
	if (compact->has_switches)
		result = define_compact_format(&context, ID_COMPACT_SWITCH, "sched_switch",
					       compact_switch_fields,
					       G_N_ELEMENTS(compact_switch_fields), err);
	if (compact->has_wakings && !result)
		result = define_compact_format(&context, ID_COMPACT_WAKING, "sched_waking",
					       compact_waking_fields,
					       G_N_ELEMENTS(compact_waking_fields), err);
	for (guint i = 0; i < types->all->len && !result; i++) {
		struct event_type *type = types->all->pdata[i];

		if (type->event_count && !type->is_omitted)
			result = define_type(&context, type, err);
	}
	g_free(context.state_arguments);
	return result;
}
