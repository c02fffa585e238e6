#include <inttypes.h>

#include "event/classifier.h"
#include "marker.h"
#include "sched/cpu_event.h"
#include "syscall_name.h"

const char *const ks_span_kind_names[] = {
	"irq",	"softirq",  "nmi",    "syscall",   "timer", "work", "block", "lock",
	"exit", "function", "marker", "frequency", "idle",  "user", nullptr,
};

/* KEY is required where it is named. The meaning of DETAIL and TEXT depends on the kind. */
enum role { KEY, DETAIL, DEVICE, TEXT, ROLE_COUNT };

/* The events that sched/cpu_event.c does not pair by a key. */
static const struct event_spec {
	const char *pattern;
	enum ks_span_kind kind;
	enum ks_span_phase phase;
	const char *fields[ROLE_COUNT];
} specs[] = {
	{ "sys_enter", KS_SPAN_SYSCALL, KS_SPAN_BEGIN, { "id" } },
	{ "sys_exit", KS_SPAN_SYSCALL, KS_SPAN_END, { "id", "ret" } },
	{ "sys_enter_*", KS_SPAN_SYSCALL, KS_SPAN_BEGIN, { "__syscall_nr" } },
	{ "sys_exit_*", KS_SPAN_SYSCALL, KS_SPAN_END, { "__syscall_nr", "ret" } },
	{ "sys_enter_*", KS_SPAN_SYSCALL, KS_SPAN_BEGIN, { "nr" } }, /* before Linux 4.6 */
	{ "sys_exit_*", KS_SPAN_SYSCALL, KS_SPAN_END, { "nr", "ret" } },
	{ "sys_enter_*", KS_SPAN_SYSCALL, KS_SPAN_BEGIN, {} }, /* converted from text */
	{ "sys_exit_*", KS_SPAN_SYSCALL, KS_SPAN_END, { [DETAIL] = "ret" } },
	{ "hrtimer_expire_entry", KS_SPAN_TIMER, KS_SPAN_BEGIN, { "hrtimer", "function" } },
	{ "hrtimer_expire_exit", KS_SPAN_TIMER, KS_SPAN_END, { "hrtimer" } },
	{ "workqueue_execute_start", KS_SPAN_WORK, KS_SPAN_BEGIN, { "work", "function" } },
	{ "workqueue_execute_end", KS_SPAN_WORK, KS_SPAN_END, { "work", "function" } },
	{ "block_rq_issue",
	  KS_SPAN_BLOCK,
	  KS_SPAN_BEGIN,
	  { "sector", "nr_sector", "dev", "rwbs" } },
	{ "block_rq_requeue",
	  KS_SPAN_BLOCK,
	  KS_SPAN_REQUEUE,
	  { "sector", "nr_sector", "dev", "rwbs" } },
	{ "block_rq_complete",
	  KS_SPAN_BLOCK,
	  KS_SPAN_END,
	  { "sector", "nr_sector", "dev", "rwbs" } },
	{ "contention_begin", KS_SPAN_LOCK, KS_SPAN_BEGIN, { "lock_addr", "flags" } },
	{ "contention_end", KS_SPAN_LOCK, KS_SPAN_END, { "lock_addr" } },
	{ "funcgraph_entry", KS_SPAN_FUNCTION, KS_SPAN_BEGIN, { "func", "depth" } },
	{ "funcgraph_exit", KS_SPAN_FUNCTION, KS_SPAN_END, { "func", "depth" } },
	{ "print", KS_SPAN_MARKER, KS_SPAN_BEGIN, { "buf" } },
	{ "cpu_frequency", KS_SPAN_FREQUENCY, KS_SPAN_RESTART, { "cpu_id", "state" } },
	{ "cpu_idle", KS_SPAN_IDLE, KS_SPAN_RESTART, { "cpu_id", "state" } },
};

/* Covers the numbers of every architecture but x32's and Arm's private calls. */
constexpr int64_t CACHED_SYSCALL_COUNT = 8192;

struct syscall {
	const char *name;
	bool never_returns;
	bool returns_in_child;
};

/* How to decode one event. */
struct layout {
	const struct event_spec *spec; /* NULL for an event of sched/cpu_event.h */
	const struct ks_field *fields[ROLE_COUNT];
	uint16_t machine;
	struct syscall syscall; /* of an event of the system "syscalls" */
	uint32_t syscall_table; /* of raw_syscalls */
	struct syscall *syscalls; /* by number; filled on demand */
	const char *vector_name; /* of an interrupt's entry or exit: the event's, less the suffix */
};

struct ks_span_decoder {
	struct ks_events *events;
	struct ks_symbols *symbols;
	uint32_t kinds;
	struct ks_classifier *layouts;
	struct ks_cpu_decoder *cpu_decoder;
	GStringChunk *names;
	char name[KS_MAX_SPAN_NAME + 1]; /* the transient one */
	GString *key_text;
};

size_t ks_span_limit_name(struct ks_bytes text)
{
	constexpr size_t max_continuation_bytes = 3;
	size_t size = MIN(text.size, KS_MAX_SPAN_NAME);

	while (size < text.size && size > KS_MAX_SPAN_NAME - max_continuation_bytes &&
	       (text.data[size] & 0xc0) == 0x80)
		size--;
	return size;
}

static struct syscall describe_syscall(const char *name)
{
	/* sigreturn does return, but with the number -1, if it has an exit event at all. */
	static const char *const exits[] = { "exit", "exit_group", "sigreturn", "rt_sigreturn",
					     nullptr };
	static const char *const forks[] = { "clone", "clone3", "fork", "vfork", nullptr };

	return (struct syscall){ name, g_strv_contains(exits, name), g_strv_contains(forks, name) };
}

static const struct event_spec *find_spec(const struct ks_event *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
		if (ks_event_matches(specs[i].pattern, event->system, event->name) &&
		    (!specs[i].fields[KEY] || ks_event_find_field(event, specs[i].fields[KEY])))
			return &specs[i];
	return nullptr;
}

static void *create_cpu_layout(struct ks_span_decoder *decoder, const struct ks_event *event)
{
	g_autofree char *paired_name = ks_cpu_get_paired_event_name(event);
	struct layout layout = { .fields[KEY] = ks_event_find_field(event, "vec") };
	enum ks_span_kind kind;

	if (!ks_cpu_decoder_accepts(decoder->cpu_decoder, event))
		return nullptr;
	if (paired_name)
		kind = g_str_has_prefix(event->name, "softirq") ? KS_SPAN_SOFTIRQ : KS_SPAN_IRQ;
	else if (g_str_has_prefix(event->name, "kvm"))
		kind = KS_SPAN_EXIT;
	else if (g_str_has_prefix(event->name, "nmi"))
		kind = KS_SPAN_NMI;
	else
		return nullptr;
	if (paired_name) {
		*strrchr(paired_name, '_') = '\0';
		layout.vector_name = g_string_chunk_insert_const(decoder->names, paired_name);
	}
	return decoder->kinds & 1U << kind ? g_memdup2(&layout, sizeof(layout)) : nullptr;
}

static void *create_layout(void *context, const struct ks_event *event)
{
	struct ks_span_decoder *decoder = context;
	struct layout layout = { find_spec(event), .machine = event->machine };

	if (event->id < 0)
		return nullptr;
	if (!layout.spec)
		return create_cpu_layout(decoder, event);
	if (!(decoder->kinds & 1U << layout.spec->kind))
		return nullptr;
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (layout.spec->fields[role])
			layout.fields[role] = ks_event_find_field(event, layout.spec->fields[role]);
	if (layout.spec->kind == KS_SPAN_MARKER && !ks_event_find_marker_field(event))
		return nullptr;
	if (g_str_has_suffix(layout.spec->pattern, "*"))
		layout.syscall = describe_syscall(event->name + strlen(layout.spec->pattern) - 1);
	else if (layout.spec->kind == KS_SPAN_SYSCALL)
		layout.syscall_table = ks_syscall_find_table(ks_events_get_header(decoder->events),
							     event->machine,
							     layout.fields[KEY]->width);
	return g_memdup2(&layout, sizeof(layout));
}

struct ks_span_decoder *ks_span_decoder_new(struct ks_events *events, struct ks_symbols *symbols,
					    uint32_t kinds)
{
	struct ks_span_decoder *decoder = KS_NEW(events, struct ks_span_decoder, 1);

	*decoder = (struct ks_span_decoder){
		.events = events,
		.symbols = symbols,
		.kinds = kinds,
		.layouts = ks_classifier_new(events, create_layout, decoder),
		.names = KS_OWN(events, g_string_chunk_new(1024)),
		.key_text = KS_OWN(events, g_string_new(nullptr)),
	};
	decoder->cpu_decoder = ks_cpu_decoder_new(events, ks_causes_new(events),
						  KS_TRACK_INTERRUPTS | KS_TRACK_GUEST_MODE);
	return decoder;
}

bool ks_span_decoder_accepts(struct ks_span_decoder *decoder, const struct ks_event *event)
{
	return ks_classifier_get_by_event(decoder->layouts, event);
}

static inline bool read_number(const struct layout *layout, enum role role,
			       const struct ks_entry *entry, int64_t *value)
{
	return layout->fields[role] && ks_field_read_number(layout->fields[role], entry, value);
}

static void copy_name(struct ks_span_decoder *decoder, struct ks_span_event *event,
		      struct ks_bytes name)
{
	name.size = ks_span_limit_name(name);
	ks_payload_encode_string((uint8_t *)decoder->name, name);
	event->name = decoder->name;
	event->is_name_transient = true;
}

[[gnu::format(printf, 3, 4)]] static void format_name(struct ks_span_decoder *decoder,
						      struct ks_span_event *event,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(decoder->name, sizeof(decoder->name), format, arguments);
	va_end(arguments);
	event->name = decoder->name;
	event->is_name_transient = true;
}

/* NULL if there is no symbol at address or, unless is_exact, before it. */
static const char *find_symbol(const struct ks_span_decoder *decoder, const struct layout *layout,
			       int64_t address, bool is_exact)
{
	struct ks_bytes name;
	uint64_t offset;

	if (!decoder->symbols || !ks_symbols_find_function(decoder->symbols, layout->machine,
							   (uint64_t)address, &name, &offset))
		return nullptr;
	return is_exact && offset ? nullptr : (const char *)name.data;
}

/* The field is an address, or text in a stream that was converted from text. */
static void set_function_name(struct ks_span_decoder *decoder, const struct layout *layout,
			      enum role role, const struct ks_entry *entry,
			      struct ks_span_event *event)
{
	const struct ks_field *field = layout->fields[role];
	struct ks_bytes text;
	int64_t address;

	if (read_number(layout, role, entry, &address)) {
		event->name = find_symbol(decoder, layout, address, false);
		if (!event->name)
			format_name(decoder, event, "0x%" PRIx64, (uint64_t)address);
	} else if (field && field->kind == KS_FIELD_STRING &&
		   ks_field_read_bytes(field, entry, &text)) {
		copy_name(decoder, event, text);
	}
}

[[gnu::noinline]] static struct syscall look_up_syscall(struct ks_span_decoder *decoder,
							struct layout *layout,
							struct ks_span_event *event)
{
	g_autofree char *name = ks_syscall_get_name(layout->syscall_table, event->key);

	if (event->key < 0 || event->key >= CACHED_SYSCALL_COUNT) {
		copy_name(decoder, event, ks_bytes_from_string(name));
		return describe_syscall(event->name);
	}
	if (!layout->syscalls)
		layout->syscalls = KS_NEW(decoder->events, struct syscall, CACHED_SYSCALL_COUNT);
	return layout->syscalls[event->key] =
		       describe_syscall(g_string_chunk_insert_const(decoder->names, name));
}

static inline bool decode_syscall(struct ks_span_decoder *decoder, struct layout *layout,
				  const struct ks_entry *entry, struct ks_span_event *event)
{
	struct syscall syscall = layout->syscall;
	int64_t result;

	if (!syscall.name) {
		/* A tracer or seccomp skipped the call, or sigreturn has replaced its number. */
		if (event->key < 0)
			return false;
		event->variant = 1;
		if (layout->syscalls && event->key < CACHED_SYSCALL_COUNT)
			syscall = layout->syscalls[event->key];
		if (!syscall.name)
			syscall = look_up_syscall(decoder, layout, event);
	}
	event->name = syscall.name;
	if (syscall.returns_in_child && read_number(layout, DETAIL, entry, &result) && !result)
		return false;
	return !syscall.never_returns;
}

/* rwbs has an optional F for a preceding flush, the operation, and then flags. */
static const char *get_block_operation(struct ks_bytes rwbs)
{
	static const char letters[] = "RWDF";
	static const char *const names[] = { "read", "write", "discard", "flush" };
	bool has_preflush = rwbs.size > 1 && rwbs.data[0] == 'F' && strchr("RWDFN", rwbs.data[1]);
	const char *letter = rwbs.size ? strchr(letters, rwbs.data[has_preflush]) : nullptr;

	return letter ? names[letter - letters] : "other";
}

static bool decode_block_request(struct ks_span_decoder *decoder, const struct layout *layout,
				 const struct ks_entry *entry, struct ks_span_event *event)
{
	constexpr unsigned int minor_bits = 20;
	const struct ks_field *field = layout->fields[TEXT];
	struct ks_bytes rwbs = {};
	const char *operation;
	int64_t device;

	if (!read_number(layout, DEVICE, entry, &device) ||
	    !read_number(layout, DETAIL, entry, &event->sector_count))
		return false;
	if (field && field->kind == KS_FIELD_STRING && !ks_field_read_bytes(field, entry, &rwbs))
		return false;
	operation = get_block_operation(rwbs);
	if (!event->sector_count) {
		/* A write with a flush completes once more, without data and without an issue. */
		if (event->phase == KS_SPAN_END && !strcmp(operation, "write"))
			event->phase = KS_SPAN_STOP;
		/* Without data, the sector is 0 in the issue and -1 in the completion. */
		event->key = 0;
	}
	format_name(decoder, event, "%" PRIu32 ",%" PRIu32 " %s", (uint32_t)device >> minor_bits,
		    (uint32_t)device & ((1U << minor_bits) - 1), operation);
	event->scope = KS_SCOPE_MACHINE;
	event->key_text = event->name;
	return true;
}

static void decode_lock(const struct ks_span_decoder *decoder, const struct layout *layout,
			const struct ks_entry *entry, struct ks_span_event *event)
{
	/* The kernel's LCB_F_ flags. */
	enum { SPIN = 1, READ = 2, WRITE = 4, RT = 8, PERCPU = 16, MUTEX = 32 };
	static const char *const types[] = {
		[0] = "semaphore",
		[SPIN] = "spinlock",
		[SPIN | READ] = "rwlock read",
		[SPIN | WRITE] = "rwlock write",
		[READ] = "rwsem read",
		[WRITE] = "rwsem write",
		[RT] = "rtmutex",
		[RT | READ] = "rt rwlock read",
		[RT | WRITE] = "rt rwlock write",
		[PERCPU | READ] = "percpu rwsem read",
		[PERCPU | WRITE] = "percpu rwsem write",
		[MUTEX] = "mutex",
		[MUTEX | SPIN] = "mutex",
	};
	const char *type = "";
	int64_t flags;

	if (read_number(layout, DETAIL, entry, &flags)) {
		type = (uint64_t)flags < G_N_ELEMENTS(types) && types[flags] ? types[flags] :
									       "lock";
		/* A mutex has a begin for each change between spinning and sleeping. */
		if (flags & MUTEX)
			event->phase = KS_SPAN_CONTINUE;
	}
	/* A lock on the heap lies at an arbitrary offset from an unrelated symbol. */
	event->name = find_symbol(decoder, layout, event->key, true) ?: type;
}

static bool decode_marker(struct ks_span_decoder *decoder, const struct layout *layout,
			  const struct ks_entry *entry, struct ks_span_event *event)
{
	struct ks_atrace_marker marker;
	struct ks_bytes text;

	if (!ks_marker_read_text(layout->fields[KEY], entry, &text) ||
	    !ks_marker_parse_atrace(text, &marker))
		return false;
	event->phase = marker.phase;
	event->has_key = false;
	copy_name(decoder, event, marker.name);
	if (marker.async_key.size) {
		event->scope = KS_SCOPE_MACHINE;
		event->key_text = g_string_append_len(g_string_truncate(decoder->key_text, 0),
						      (const char *)marker.async_key.data,
						      (gssize)marker.async_key.size)
					  ->str;
	}
	return true;
}

static bool decode_power_state(struct ks_span_decoder *decoder, const struct layout *layout,
			       const struct ks_entry *entry, struct ks_span_event *event)
{
	int64_t state;

	if (event->key < 0 || event->key >= KS_MAX_CPUS ||
	    !read_number(layout, DETAIL, entry, &state))
		return false;
	event->scope = KS_SCOPE_MACHINE;
	event->key_text = "";
	if (event->kind == KS_SPAN_IDLE && (uint32_t)state == UINT32_MAX)
		event->phase = KS_SPAN_STOP;
	else
		format_name(decoder, event, "%" PRId64, state);
	return true;
}

static bool decode_cpu_event(struct ks_span_decoder *decoder, const struct layout *layout,
			     const struct ks_entry *entry, struct ks_span_event *event)
{
	struct ks_cpu_event decoded;

	if (!ks_cpu_decode(decoder->cpu_decoder, entry, &decoded))
		return false;
	*event = (struct ks_span_event){ .name = decoded.cause ? decoded.cause->name : "" };
	if (decoded.kind == KS_CPU_NMI) {
		event->kind = KS_SPAN_NMI;
		event->phase = KS_SPAN_WHOLE;
		event->duration = decoded.nmi_duration;
		return decoded.nmi_duration >= 0;
	}
	if (decoded.kind >= KS_CPU_GUEST_ENTRY) {
		event->kind = KS_SPAN_EXIT;
		event->phase = decoded.kind == KS_CPU_GUEST_EXIT ? KS_SPAN_BEGIN : KS_SPAN_END;
		return true;
	}
	event->kind = decoded.irq_class == KS_IRQ_SOFT ? KS_SPAN_SOFTIRQ : KS_SPAN_IRQ;
	event->phase = decoded.kind == KS_CPU_IRQ_ENTRY ? KS_SPAN_BEGIN : KS_SPAN_END;
	event->variant = (uint8_t)decoded.irq_class;
	if (decoded.irq_class == KS_IRQ_SOFT) {
		event->has_key = read_number(layout, KEY, entry, &event->key);
	} else if (decoded.irq_class == KS_IRQ_HANDLER) {
		event->has_key = decoded.irq_number != KS_NO_VALUE;
		event->key = decoded.irq_number;
	} else {
		event->has_key = true;
		event->key = (intptr_t)layout->vector_name;
		event->name = layout->vector_name;
	}
	return true;
}

bool ks_span_decode(struct ks_span_decoder *decoder, const struct ks_entry *entry,
		    struct ks_span_event *event)
{
	struct layout *layout = ks_classifier_get(decoder->layouts, entry->stream, entry->event);

	if (!layout)
		return false;
	if (!layout->spec)
		return decode_cpu_event(decoder, layout, entry, event);
	*event = (struct ks_span_event){ layout->spec->kind, layout->spec->phase, .has_key = true,
					 .name = "" };
	if (event->kind == KS_SPAN_MARKER)
		return decode_marker(decoder, layout, entry, event);
	if (G_UNLIKELY(!layout->fields[KEY]))
		event->key = INT64_MIN + g_str_hash(layout->syscall.name);
	else if (!read_number(layout, KEY, entry, &event->key))
		return false;
	switch (event->kind) {
	case KS_SPAN_SYSCALL:
		return decode_syscall(decoder, layout, entry, event);
	case KS_SPAN_BLOCK:
		return decode_block_request(decoder, layout, entry, event);
	case KS_SPAN_FREQUENCY:
	case KS_SPAN_IDLE:
		return decode_power_state(decoder, layout, entry, event);
	case KS_SPAN_LOCK:
		decode_lock(decoder, layout, entry, event);
		return true;
	case KS_SPAN_FUNCTION:
		set_function_name(decoder, layout, KEY, entry, event);
		return read_number(layout, DETAIL, entry, &event->call_depth);
	default:
		set_function_name(decoder, layout, DETAIL, entry, event);
		return true;
	}
}
