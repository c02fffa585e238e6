/* Binds a filter's names to one event's fields, with the conversions that their types need. */
#include <inttypes.h>

#include "evaluate.h"
#include "event/layout.h"
#include "event/print/format.h"
#include "filter_syntax.h"

/* An error message lists an enumeration's names up to this many bytes. */
constexpr size_t MAX_NAME_LIST = 400;

struct binding {
	enum ks_binding status;
	const char *names; /* of the enumeration, for KS_BINDING_UNKNOWN_NAME */
};

struct ks_predicate {
	const struct ks_filter *filter;
	const struct ks_header *header;
	const struct ks_event *event;
	const struct ks_node *root; /* NULL without a condition */
	const struct ks_print_format *print_format; /* parsed on first use */
	GPtrArray *arena;
	struct binding bindings[];
};

static struct ks_node *make_node(struct ks_predicate *predicate, enum ks_op op,
				 struct ks_node *left, struct ks_node *right)
{
	return ks_node_new(predicate->arena,
			   (struct ks_node){ .op = op, .operands = { left, right } });
}

static struct ks_node *make_constant(struct ks_predicate *predicate, ks_number value)
{
	return ks_node_new_constant(predicate->arena, value, (struct ks_type){});
}

/* NULL unless node is the name of a field that the event has. */
static const struct ks_field *find_field(const struct ks_predicate *predicate,
					 const struct ks_node *node)
{
	if (node->op != KS_OP_NAME || !predicate->event)
		return NULL;
	return ks_event_find_field(predicate->event,
				   predicate->filter->references[node->number].field.name);
}

static uint8_t get_long_size(const struct ks_predicate *predicate)
{
	return ks_get_long_size(&predicate->header->machines[predicate->event->machine]);
}

/* It has no steps if it is invalid. */
static const struct ks_print_format *get_print_format(struct ks_predicate *predicate)
{
	static const struct ks_print_format empty;

	if (!predicate->print_format)
		predicate->print_format = ks_print_format_compile(
			predicate->event, get_long_size(predicate), NULL, predicate->arena);
	if (!predicate->print_format)
		predicate->print_format = &empty;
	return predicate->print_format;
}

/* The comparison of an enumeration with a name or a pattern. */
struct name_search {
	const struct ks_node *comparison;
	const char *text;
	bool has_match;
	GString *names;
};

static bool match_name(const struct name_search *search, const char *name, bool ignore_case)
{
	if (search->comparison->op != KS_OP_EQ && search->comparison->op != KS_OP_NE)
		return ks_match_pattern(search->comparison, name, ignore_case);
	return !(ignore_case ? g_ascii_strcasecmp : strcmp)(name, search->text);
}

/* Case is ignored unless a row matches exactly: KVM has "HLT" for Intel and "hlt" for AMD. */
static struct ks_node *bind_table(struct ks_predicate *predicate, const struct ks_node *symbolic,
				  struct name_search *search)
{
	struct ks_table_row *rows = g_new(struct ks_table_row, symbolic->row_count);
	struct ks_node *lookup = make_node(predicate, KS_OP_LOOKUP, symbolic->operands[0], NULL);

	g_ptr_array_add(predicate->arena, rows);
	lookup->table = rows;
	for (int ignore_case = 0; ignore_case <= 1 && !lookup->row_count; ignore_case++)
		for (size_t i = 0; i < symbolic->row_count; i++)
			if (match_name(search, symbolic->table[i].name, ignore_case))
				rows[lookup->row_count++] = symbolic->table[i];
	search->has_match |= lookup->row_count > 0;
	for (size_t i = 0; i < symbolic->row_count && search->names->len <= MAX_NAME_LIST; i++) {
		g_string_append_printf(search->names, "%s%.64s", search->names->len ? ", " : "",
				       symbolic->table[i].name);
		if (search->names->len > MAX_NAME_LIST)
			g_string_append(search->names, ", ...");
	}
	return lookup;
}

/* Makes the condition under which a print format's argument prints a matching name. */
static struct ks_node *bind_argument(struct ks_predicate *predicate, const struct ks_node *argument,
				     struct name_search *search)
{
	struct ks_node choice = { .op = KS_OP_CHOICE, .operands = { argument->operands[0] } };
	bool matches;

	if (argument->op == KS_OP_SYMBOLIC)
		return bind_table(predicate, argument, search);
	if (argument->op == KS_OP_CHOICE) {
		choice.operands[1] = bind_argument(predicate, argument->operands[1], search);
		choice.operands[2] = bind_argument(predicate, argument->operands[2], search);
		return ks_node_new(predicate->arena, choice);
	}
	matches = argument->op == KS_OP_LITERAL && match_name(search, argument->text, true);
	search->has_match |= matches;
	return make_constant(predicate, matches);
}

/* NULL unless the comparison is between an enumeration and a literal. */
static struct ks_node *bind_enumeration(struct ks_predicate *predicate,
					const struct ks_node *comparison)
{
	bool is_reversed = comparison->operands[0]->op == KS_OP_LITERAL;
	const struct ks_node *name = comparison->operands[is_reversed];
	const struct ks_node *literal = comparison->operands[!is_reversed];
	const struct ks_field *field = find_field(predicate, name);
	g_autoptr(GString) names = g_string_new(NULL);
	struct name_search search = { comparison, literal->text, false, names };
	const struct ks_print_format *format;
	struct ks_node *result = NULL;

	if (!field || field->kind != KS_FIELD_NUMBER || literal->op != KS_OP_LITERAL)
		return NULL;
	format = get_print_format(predicate);
	for (size_t i = 0; i < format->step_count; i++) {
		struct ks_node *condition;

		if (!ks_print_step_is_enumeration(&format->steps[i], field))
			continue;
		condition = bind_argument(predicate, format->steps[i].argument, &search);
		result = result ? make_node(predicate, KS_OP_OR, result, condition) : condition;
	}
	if (!result)
		return NULL;
	predicate->bindings[name->number] = (struct binding){
		search.has_match ? KS_BINDING_KNOWN_NAME : KS_BINDING_UNKNOWN_NAME,
		ks_arena_copy(predicate->arena, names->str, names->len + 1),
	};
	if (comparison->op == KS_OP_NE || comparison->op == KS_OP_NOT_REGEX)
		return make_node(predicate, KS_OP_NOT, result, NULL);
	return result;
}

/* The operation that gives a numeric field's text. */
static enum ks_op choose_text_op(struct ks_predicate *predicate, const struct ks_field *field)
{
	enum ks_op op;

	if (field->width != get_long_size(predicate))
		return KS_OP_DECIMAL;
	op = ks_print_format_get_text_op(get_print_format(predicate), field);
	if (op != KS_OP_DECIMAL || field->is_signed || strstr(field->type, "char"))
		return op;
	/* A comparison with text implies an address, also where the format prints a number. */
	return strchr(field->type, '*') || strstr(field->type, "long") ? KS_OP_FUNCTION :
									 KS_OP_DECIMAL;
}

static struct ks_node *bind_name(struct ks_predicate *predicate, const struct ks_node *name)
{
	enum ks_usage usage = predicate->filter->references[name->number].usage;
	enum ks_binding *status = &predicate->bindings[name->number].status;
	const struct ks_field *field = find_field(predicate, name);
	struct ks_node node = { .operands = { name->operands[0] } };
	struct ks_node *value;

	if (!field)
		return make_constant(predicate, KS_UNKNOWN);
	node.field = *field;
	if ((usage == KS_USAGE_ELEMENT) != (field->kind == KS_FIELD_ARRAY))
		node.op = KS_OP_MISMATCH;
	else if (usage == KS_USAGE_ELEMENT)
		node.op = KS_OP_ELEMENT;
	else
		node.op = field->kind == KS_FIELD_STRING ? KS_OP_BYTES : KS_OP_FIELD;
	value = ks_node_new(predicate->arena, node);
	if (node.op == KS_OP_BYTES && usage == KS_USAGE_NUMBER)
		value = make_node(predicate, KS_OP_PARSE_INTEGER, value, NULL);
	else if (node.op == KS_OP_FIELD && usage == KS_USAGE_TEXT)
		value = make_node(predicate, choose_text_op(predicate, field), value, NULL);
	value->field = *field;
	*status = KS_BINDING_RIGHT_TYPE;
	if (value->op == KS_OP_MISMATCH || value->op == KS_OP_PARSE_INTEGER ||
	    value->op == KS_OP_DECIMAL)
		*status = KS_BINDING_WRONG_TYPE;
	return value;
}

static struct ks_node *bind_node(struct ks_predicate *predicate, const struct ks_node *node)
{
	struct ks_node copy = *node;
	struct ks_node *result;

	if (node->op == KS_OP_NAME)
		return bind_name(predicate, node);
	result = ks_op_is_comparison(node->op) ? bind_enumeration(predicate, node) : NULL;
	if (result)
		return result;
	for (size_t i = 0; i < G_N_ELEMENTS(node->operands) && node->operands[i]; i++)
		copy.operands[i] = bind_node(predicate, node->operands[i]);
	/* Where two fields are compared, and only one is text. */
	if (copy.operands[0] && copy.operands[1] &&
	    copy.operands[0]->is_text != copy.operands[1]->is_text) {
		struct ks_node **number = &copy.operands[copy.operands[0]->is_text];

		*number = make_node(predicate, KS_OP_DECIMAL, *number, NULL);
	}
	return ks_node_new(predicate->arena, copy);
}

struct ks_predicate *ks_predicate_new(const struct ks_filter *filter,
				      const struct ks_header *header, const struct ks_event *event)
{
	struct ks_predicate *predicate =
		g_malloc0(sizeof(*predicate) + filter->reference_count * sizeof(struct binding));

	predicate->filter = filter;
	predicate->header = header;
	predicate->event = event;
	predicate->arena = g_ptr_array_new_with_free_func(g_free);
	predicate->root = filter->root ? bind_node(predicate, filter->root) : NULL;
	return predicate;
}

void ks_predicate_free(struct ks_predicate *predicate)
{
	if (predicate)
		g_ptr_array_unref(predicate->arena);
	g_free(predicate);
}

enum { MAY_BE_TRUE = 1, MAY_BE_FALSE = 2, MAY_BE_EITHER = 3 };

/* The known results that an unbound node can have for the event. */
static unsigned int get_outcomes(const struct ks_predicate *predicate, const struct ks_node *node)
{
	unsigned int left = MAY_BE_EITHER;
	unsigned int right = MAY_BE_EITHER;

	if (node->operands[0])
		left = get_outcomes(predicate, node->operands[0]);
	if (node->operands[1])
		right = get_outcomes(predicate, node->operands[1]);
	switch (node->op) {
	case KS_OP_NAME:
		return find_field(predicate, node) ? MAY_BE_EITHER : 0;
	case KS_OP_NOT:
		return (left & MAY_BE_TRUE ? MAY_BE_FALSE : 0U) |
		       (left & MAY_BE_FALSE ? MAY_BE_TRUE : 0U);
	case KS_OP_AND:
		return (left & right & MAY_BE_TRUE) | ((left | right) & MAY_BE_FALSE);
	case KS_OP_OR:
		return ((left | right) & MAY_BE_TRUE) | (left & right & MAY_BE_FALSE);
	default:
		return left && right ? MAY_BE_EITHER : 0;
	}
}

bool ks_predicate_can_match(const struct ks_predicate *predicate)
{
	return !predicate->root || (get_outcomes(predicate, predicate->filter->root) & MAY_BE_TRUE);
}

static void describe_wrong_type(const struct ks_event *event, const struct ks_field *field,
				struct ks_error *err)
{
	static const char *const descriptions[][2] = {
		[KS_FIELD_NUMBER] = { "a number",
				      "compare it with one, without quotes or an index" },
		[KS_FIELD_STRING] = { "text", "compare it with text in quotes" },
		[KS_FIELD_ARRAY] = { "an array", "name an element, as with [0]" },
	};

	ks_error_set(err, "field '%s' is %s in %s/%s; %s", field->name,
		     descriptions[field->kind][0], event->system, event->name,
		     descriptions[field->kind][1]);
}

enum ks_binding ks_predicate_get_binding(const struct ks_predicate *predicate, size_t index,
					 struct ks_error *err)
{
	const struct binding *binding = &predicate->bindings[index];
	const char *name = predicate->filter->references[index].field.name;
	const struct ks_event *event = predicate->event;

	if (binding->status == KS_BINDING_WRONG_TYPE)
		describe_wrong_type(event, ks_event_find_field(event, name), err);
	else if (binding->status == KS_BINDING_UNKNOWN_NAME)
		ks_error_set(err, "field '%s' of %s/%s has no such name; its names are %s", name,
			     event->system, event->name,
			     *binding->names ? binding->names : "unknown");
	return binding->status;
}

int ks_predicate_test(const struct ks_predicate *predicate, const struct ks_entry *entry,
		      const char *comm, struct ks_symbols *symbols, struct ks_error *err)
{
	struct ks_evaluation evaluation = {
		.entry = entry,
		.symbols = symbols,
		.machine = predicate->header->streams[entry->stream].machine,
		.pid = ks_entry_get_recorded_pid(predicate->header, entry),
		.comm = comm,
	};
	ks_number result = predicate->root ? ks_evaluate_number(predicate->root, &evaluation) : 1;

	if (G_LIKELY(!evaluation.fault))
		return result && result != KS_UNKNOWN;
	if (evaluation.fault == KS_FAULT_OUTSIDE_PAYLOAD)
		return ks_fail(err,
			       "the %s entry at %" PRId64 " on CPU %u is damaged: field '%s' lies "
			       "outside its %u bytes",
			       predicate->event->name, entry->ts, entry->cpu,
			       evaluation.faulty_field->name, entry->size);
	if (evaluation.fault == KS_FAULT_NO_SYMBOLS)
		return ks_fail(err,
			       "field '%s' of %s cannot be compared with a function's name: "
			       "the trace has no kernel symbols",
			       evaluation.faulty_field->name, predicate->event->name);
	describe_wrong_type(predicate->event, evaluation.faulty_field, err);
	return ks_fail_in(err, "the entry at %" PRId64 " cannot be compared", entry->ts);
}
