#include <inttypes.h>

#include "cpu_event.h"
#include "event/classifier.h"
#include "event/filtered.h"
#include "event/symbolic.h"
#include "kvm_event.h"

enum { SOFTIRQ_VECTOR_COUNT = 32, MAX_VALUES = 3 };

static const struct event_spec {
	const char *pattern;
	enum ks_cpu_event_kind kind;
	enum ks_irq_class irq_class;
	const char *name_field;
	const char *value_fields[MAX_VALUES]; /* in the order of ks_cpu_event.values */
} specs[] = {
	{ "softirq_entry", KS_CPU_IRQ_ENTRY, KS_IRQ_SOFT, "vec", {} },
	{ "softirq_exit", KS_CPU_IRQ_EXIT, KS_IRQ_SOFT, NULL, {} },
	{ "irq_handler_entry", KS_CPU_IRQ_ENTRY, KS_IRQ_HANDLER, "name", { "irq" } },
	{ "irq_handler_exit", KS_CPU_IRQ_EXIT, KS_IRQ_HANDLER, NULL, { "irq" } },
	{ "irq_vectors/*_entry", KS_CPU_IRQ_ENTRY, .irq_class = KS_IRQ_VECTOR },
	{ "irq_vectors/*_exit", KS_CPU_IRQ_EXIT, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/timer_interrupt_entry", KS_CPU_IRQ_ENTRY, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/timer_interrupt_exit", KS_CPU_IRQ_EXIT, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/doorbell_entry", KS_CPU_IRQ_ENTRY, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/doorbell_exit", KS_CPU_IRQ_EXIT, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/irq_entry", KS_CPU_IRQ_ENTRY, .irq_class = KS_IRQ_VECTOR },
	{ "powerpc/irq_exit", KS_CPU_IRQ_EXIT, .irq_class = KS_IRQ_VECTOR },
	{ "ipi_entry", KS_CPU_IRQ_ENTRY, .irq_class = KS_IRQ_IPI },
	{ "ipi_exit", KS_CPU_IRQ_EXIT, .irq_class = KS_IRQ_IPI },
	{ "nmi_handler", KS_CPU_NMI, .value_fields = { "delta_ns" } },
	{ "cobalt_switch_context", KS_CPU_COKERNEL_SWITCH, 0, "next_name", { "next_pid" } },
	{ "evl_switch_context", KS_CPU_COKERNEL_SWITCH, 0, "next_name", { "next_pid" } },
	{ "hrtimer_start", KS_CPU_TIMER_START, 0, NULL, { "hrtimer", "expires", "softexpires" } },
	{ "hrtimer_expire_entry",
	  KS_CPU_TIMER_ENTRY,
	  0,
	  "function",
	  { "hrtimer", "now", "function" } },
	{ "hrtimer_expire_exit", .kind = KS_CPU_TIMER_EXIT },
	{ "kvm_entry", .kind = KS_CPU_GUEST_ENTRY },
	{ "kvm_enter", .kind = KS_CPU_GUEST_ENTRY },
	{ "kvm_reenter", .kind = KS_CPU_GUEST_ENTRY },
	{ "kvm_guest_enter", .kind = KS_CPU_GUEST_ENTRY },
	{ "kvm_s390_sie_enter", .kind = KS_CPU_GUEST_ENTRY },
	{ "kvm_exit", .kind = KS_CPU_GUEST_EXIT },
	{ "kvm_guest_exit", .kind = KS_CPU_GUEST_EXIT },
	{ "kvm_s390_sie_exit", .kind = KS_CPU_GUEST_EXIT },
};

/* An event_spec, resolved against one format. Any field may be NULL. */
struct layout {
	const struct event_spec *spec;
	const struct ks_event *event;
	const struct ks_field *name, *prev_name, *values[MAX_VALUES];
	enum ks_cause_kind cause_kind;
	const struct ks_cause *default_cause; /* for an entry without a name */
	const struct ks_cause *softirqs[SOFTIRQ_VECTOR_COUNT];
	struct kvm_exit_layout exit;
};

struct ks_cpu_decoder {
	const struct ks_header *header;
	struct ks_causes *causes;
	unsigned int features;
	struct ks_classifier *layouts;
	GHashTable *exit_causes; /* by event, table and number */
};

static const struct event_spec *find_spec(const struct ks_event *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
		if (ks_event_matches(specs[i].pattern, event->system, event->name))
			return &specs[i];
	return NULL;
}

bool ks_cpu_decoder_accepts(const struct ks_cpu_decoder *decoder, const struct ks_event *event)
{
	const struct event_spec *spec = find_spec(event);

	if (!spec ||
	    ks_machine_get_filter_state(&decoder->header->machines[event->machine], event->id))
		return false;
	if (spec->kind >= KS_CPU_GUEST_ENTRY)
		return decoder->features & KS_TRACK_GUEST_MODE;
	return decoder->features &
	       (spec->kind >= KS_CPU_TIMER_START ? KS_TRACK_TIMERS : KS_TRACK_INTERRUPTS);
}

char *ks_cpu_get_paired_event_name(const struct ks_event *event)
{
	const struct event_spec *spec = find_spec(event);

	/* The name goes into a suggested command, so it must be an identifier. */
	if (!spec || spec->kind > KS_CPU_IRQ_EXIT ||
	    event->name[strspn(event->name, G_CSET_a_2_z G_CSET_DIGITS "_")])
		return NULL;
	return g_strdup_printf("%.*s_%s", (int)(strrchr(event->name, '_') - event->name),
			       event->name, spec->kind == KS_CPU_IRQ_ENTRY ? "exit" : "entry");
}

static void *create_layout(void *context, const struct ks_event *event)
{
	const struct ks_cpu_decoder *decoder = context;
	const struct event_spec *spec = find_spec(event);
	g_autofree char *default_name = NULL;
	struct layout *layout;

	if (!ks_cpu_decoder_accepts(decoder, event))
		return NULL;
	layout = g_new(struct layout, 1);
	*layout = (struct layout){ spec, event, .cause_kind = KS_CAUSE_IRQ };
	if (spec->name_field)
		layout->name = ks_event_find_field(event, spec->name_field);
	for (size_t i = 0; i < MAX_VALUES && spec->value_fields[i]; i++)
		layout->values[i] = ks_event_find_field(event, spec->value_fields[i]);
	if (spec->kind == KS_CPU_IRQ_ENTRY) {
		layout->cause_kind = spec->irq_class == KS_IRQ_SOFT ? KS_CAUSE_SOFTIRQ :
								      KS_CAUSE_IRQ;
		default_name = g_strndup(event->name, strlen(event->name) - strlen("_entry"));
	} else if (spec->kind == KS_CPU_NMI) {
		default_name = g_strdup("NMI");
	} else if (spec->kind == KS_CPU_COKERNEL_SWITCH) {
		layout->prev_name = ks_event_find_field(event, "prev_name");
	} else if (spec->kind == KS_CPU_GUEST_EXIT) {
		layout->exit = ks_kvm_get_exit_layout(decoder->header, event);
		layout->name = layout->exit.reason;
		layout->cause_kind = KS_CAUSE_HYPERVISOR;
		default_name = g_strdup("exit");
	}
	if (default_name)
		layout->default_cause = ks_causes_get_named(decoder->causes, layout->cause_kind,
							    default_name);
	return layout;
}

struct ks_cpu_decoder *ks_cpu_decoder_new(struct ks_events *events, struct ks_causes *causes,
					  unsigned int features)
{
	struct ks_cpu_decoder *decoder = KS_NEW(events, struct ks_cpu_decoder, 1);

	*decoder = (struct ks_cpu_decoder){ ks_events_get_header(events), causes, features,
					    ks_classifier_new(events, create_layout, decoder),
					    KS_OWN(events, g_hash_table_new(NULL, NULL)) };
	return decoder;
}

static const struct ks_cause *get_softirq_cause(struct ks_causes *causes, struct layout *layout,
						const struct ks_entry *entry)
{
	int64_t vector;

	if (!ks_field_read_number(layout->name, entry, &vector) || vector < 0 ||
	    vector >= SOFTIRQ_VECTOR_COUNT)
		return layout->default_cause;
	if (!layout->softirqs[vector]) {
		g_autofree char *name = ks_symbolic_name(layout->event->text, 0, vector);

		if (!name)
			name = g_strdup_printf("vector %" PRId64, vector);
		layout->softirqs[vector] = ks_causes_get_named(causes, KS_CAUSE_SOFTIRQ, name);
	}
	return layout->softirqs[vector];
}

static const struct ks_cause *get_exit_cause(struct ks_cpu_decoder *decoder,
					     const struct layout *layout,
					     const struct ks_entry *entry)
{
	struct kvm_exit_reason reason;
	const struct ks_cause *cause;
	void *key;

	if (!ks_kvm_read_exit_reason(&layout->exit, entry, &reason))
		return layout->default_cause;
	key = GSIZE_TO_POINTER(((uint64_t)layout->event->index * 2 + reason.table) << 32 |
			       reason.number);
	cause = g_hash_table_lookup(decoder->exit_causes, key);
	if (!cause) {
		g_autofree char *name = ks_kvm_get_exit_name(&layout->exit, reason);

		cause = ks_causes_get_named(decoder->causes, KS_CAUSE_HYPERVISOR, name);
		g_hash_table_insert(decoder->exit_causes, key, (void *)cause);
	}
	return cause;
}

static bool read_text(const struct ks_field *field, const struct ks_entry *entry,
		      struct ks_bytes *text)
{
	return field && field->kind == KS_FIELD_STRING && ks_field_read_bytes(field, entry, text);
}

/* A co-kernel calls Linux "ROOT", or "ROOT/n" on CPU n. */
static bool is_root_thread(struct ks_bytes name)
{
	constexpr size_t length = sizeof("ROOT/") - 1;

	return ks_bytes_equal_string(name, "ROOT") ||
	       (name.size > length && !memcmp(name.data, "ROOT/", length));
}

static bool decode_cokernel_switch(struct ks_causes *causes, const struct layout *layout,
				   const struct ks_entry *entry, struct ks_cpu_event *event)
{
	struct ks_tracked_task thread = { .pid = (int32_t)event->next_pid,
					  .machine = layout->event->machine };
	struct ks_bytes prev_name, next_name;

	if (!read_text(layout->prev_name, entry, &prev_name) ||
	    !read_text(layout->name, entry, &next_name))
		return false;
	event->is_from_linux = is_root_thread(prev_name);
	if (is_root_thread(next_name))
		return true;
	thread.comm = ks_causes_get_named_bytes(causes, KS_CAUSE_TASK, next_name)->name;
	/* Its priority is on the co-kernel's scale, above all of Linux's. */
	event->cause = thread.pid ? ks_causes_get_task(causes, &thread, KS_NO_PRIO) :
				    &ks_cause_unrecorded;
	return true;
}

bool ks_cpu_decode(struct ks_cpu_decoder *decoder, const struct ks_entry *entry,
		   struct ks_cpu_event *event)
{
	struct layout *layout = ks_classifier_get(decoder->layouts, entry->stream, entry->event);
	struct ks_bytes name;

	if (!layout)
		return false;
	*event = (struct ks_cpu_event){ layout->spec->kind, layout->spec->irq_class,
					.cause = layout->default_cause };
	for (size_t i = 0; i < MAX_VALUES; i++)
		if (!ks_field_read_number(layout->values[i], entry, &event->values[i]))
			event->values[i] = KS_NO_VALUE;
	if (event->kind == KS_CPU_COKERNEL_SWITCH)
		return decode_cokernel_switch(decoder->causes, layout, entry, event);
	if (read_text(layout->name, entry, &name))
		event->cause = ks_causes_get_named_bytes(decoder->causes, layout->cause_kind, name);
	else if (layout->name && layout->cause_kind == KS_CAUSE_SOFTIRQ)
		event->cause = get_softirq_cause(decoder->causes, layout, entry);
	else if (event->kind == KS_CPU_GUEST_EXIT)
		event->cause = get_exit_cause(decoder, layout, entry);
	return true;
}
