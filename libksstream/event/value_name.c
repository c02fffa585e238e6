#include "value_name.h"
#include "layout.h"
#include "pool.h"
#include "print/format.h"

struct ks_value_namer {
	uint16_t machine;
	GPtrArray *arena;
	GPtrArray *nodes; /* text expressions; several if parts of the field are named separately */
	GString *name;
};

struct ks_value_namer *ks_value_namer_new(struct ks_events *events, const struct ks_event *event,
					  const struct ks_field *field)
{
	uint8_t long_size =
		ks_get_long_size(&ks_events_get_header(events)->machines[event->machine]);
	struct ks_value_namer *namer = KS_NEW(events, struct ks_value_namer, 1);
	const struct ks_print_format *format = NULL;

	*namer = (struct ks_value_namer){ event->machine,
					  KS_OWN(events, g_ptr_array_new_with_free_func(g_free)),
					  KS_OWN(events, g_ptr_array_new()),
					  KS_OWN(events, g_string_new(NULL)) };
	if (field->kind == KS_FIELD_NUMBER)
		format = ks_print_format_compile(event, long_size, NULL, namer->arena);
	for (size_t i = 0; format && i < format->step_count; i++)
		if (ks_print_step_is_enumeration(&format->steps[i], field))
			g_ptr_array_add(namer->nodes, (void *)format->steps[i].argument);
	if (format && !namer->nodes->len && field->width == long_size) {
		struct ks_node value = { .op = KS_OP_FIELD, .field = *field };
		struct ks_node text = { .op = ks_print_format_get_text_op(format, field),
					.operands = { ks_node_new(namer->arena, value) } };

		if (text.op != KS_OP_DECIMAL)
			g_ptr_array_add(namer->nodes, ks_node_new(namer->arena, text));
	}
	return namer->nodes->len ? namer : NULL;
}

bool ks_value_namer_get_name(struct ks_value_namer *namer, const struct ks_entry *entry,
			     struct ks_symbols *symbols, struct ks_bytes *name)
{
	struct ks_evaluation evaluation = { .entry = entry,
					    .symbols = symbols,
					    .machine = namer->machine };

	namer->name->len = 0;
	for (guint i = 0; i < namer->nodes->len; i++) {
		struct ks_bytes part;

		if (!ks_evaluate_name(namer->nodes->pdata[i], &evaluation, &part))
			return false;
		ks_put(namer->name, " ", namer->name->len && part.size);
		ks_put(namer->name, part.data, part.size);
	}
	*name = ks_get_bytes(namer->name);
	return name->size;
}
