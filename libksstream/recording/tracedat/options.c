/* The options of a trace.dat file: clocks, guests, buffers and statistics. */
#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>

#include <ksstream/limits.h>

#include "metadata.h"
#include "stream/search.h"

enum { MAX_SHIFT = 63, SHIFT_INTERPOLATES = 1, NS_PER_US = 1000 };

static uint32_t read_bounded(struct cursor *cursor, unsigned int width, uint32_t max,
			     const char *label)
{
	uint64_t value = ks_cursor_read_uint(cursor, width);

	if (value > max)
		ks_cursor_fail(cursor, "%s is %" PRIu64 "; the limit is %u", label, value, max);
	return cursor->failed ? 0 : (uint32_t)value;
}

/*
 * gpuvis stores tracefs's saved_tgids under the id of OPTION_CPUCOUNT: "PID TGID" on each line.
 * The id is not reserved for that, so any other content is ignored.
 */
static void read_tgid_table(struct ks_machine *machine, struct cursor *cursor)
{
	g_autofree char *text = ks_cursor_read_remainder(cursor);
	char *end = text;

	while (text && *end && machine->n_tgids < KS_MAX_TASKS) {
		int64_t pid = g_ascii_strtoll(end, &end, 10);
		int64_t tgid = *end == ' ' ? g_ascii_strtoll(end, &end, 10) : -1;

		if (pid < 0 || pid >= KS_MAX_TASKS || tgid < 0 || tgid >= KS_MAX_TASKS ||
		    *end != '\n') {
			g_clear_pointer(&machine->tgids, g_free);
			machine->n_tgids = 0;
			return;
		}
		end++;
		if (pid && tgid)
			*KS_APPEND(machine->tgids, machine->n_tgids) =
				(struct ks_tgid){ (int32_t)pid, (int32_t)tgid };
	}
	KS_SORT_BY(machine->tgids, machine->n_tgids, pid);
}

static void add_offset(struct cursor *cursor, int64_t scale, int64_t *sum)
{
	g_autofree char *text = ks_cursor_read_remainder(cursor);
	int64_t value;
	char *end;

	errno = 0;
	value = g_ascii_strtoll(text, &end, 0);
	if (errno || end == text || *g_strchug(end) || ckd_mul(&value, value, scale) ||
	    ckd_add(&value, *sum, value))
		ks_cursor_fail(cursor, "damaged: '%.40s' is not a time offset", text);
	else
		*sum = value;
}

char *ks_dat_parse_clock(const char *list)
{
	const char *open = strchr(list, '[');

	return open ? g_strndup(open + 1, strcspn(open + 1, "]")) : nullptr;
}

/* Seconds with a decimal point, or a bare count if the clock is not nanoseconds. 0 if invalid. */
static int64_t parse_stats_time(const char *text)
{
	g_autofree char *time = g_strconcat(text, strchr(text, '.') ? "s" : "", nullptr);
	struct ks_error unused;
	int64_t ts;

	return ks_time_parse(g_strchug(time), &ts, nullptr, &unused) ? 0 : ts;
}

static void parse_counter(struct cpu_stats *cpu, const char *line)
{
	struct ks_cpu_stats *stats = &cpu->counters;
	const struct {
		const char *label;
		uint64_t *value;
	} counters[] = {
		{ "entries: ", &stats->unread },
		{ "overrun: ", &stats->overrun },
		{ "commit overrun: ", &stats->commit_overrun },
		{ "dropped events: ", &stats->dropped },
		{ "read events: ", &stats->read },
	};

	/* This is the only reliable evidence of an instance's clock, which trace-cmd may mislabel.
	 */
	if (g_str_has_prefix(line, "now ts: "))
		stats->in_ticks = !strchr(line, '.');
	if (g_str_has_prefix(line, "oldest event ts: "))
		cpu->oldest_ts = parse_stats_time(line + strlen("oldest event ts: "));
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
		if (g_str_has_prefix(line, counters[i].label))
			*counters[i].value = g_ascii_strtoull(line + strlen(counters[i].label),
							      nullptr, 10);
}

/* A line "Buffer: NAME" starts an instance's statistics, and "CPU: N" those of one CPU. */
static void read_stats(struct trace *trace, struct cursor *cursor)
{
	g_autofree char *text = ks_cursor_read_remainder(cursor);
	struct cpu_stats *cpu = nullptr;
	char *rest = text;

	if (!trace->n_stats)
		KS_APPEND(trace->stats, trace->n_stats)->name = g_strdup("");
	for (char *line; (line = strsep(&rest, "\n")) && trace->n_stats <= KS_MAX_STREAMS;) {
		struct buffer_stats *buffer = &trace->stats[trace->n_stats - 1];
		guint64 id;

		if (g_str_has_prefix(line, "Buffer: ")) {
			KS_APPEND(trace->stats, trace->n_stats)->name =
				g_strdup(line + strlen("Buffer: "));
		} else if (g_str_has_prefix(line, "CPU: ") && buffer->n_cpus < KS_MAX_CPUS &&
			   g_ascii_string_to_unsigned(line + strlen("CPU: "), 10, 0,
						      KS_MAX_CPUS - 1, &id, nullptr)) {
			cpu = KS_APPEND(buffer->cpus, buffer->n_cpus);
			cpu->counters.cpu = (uint16_t)id;
		} else if (cpu) {
			parse_counter(cpu, line);
		}
	}
}

static void read_buffer(struct trace *trace, struct cursor *cursor)
{
	struct trace_buffer buffer = { .page_size = trace->page_size };
	uint32_t count = 0;

	buffer.offset = ks_cursor_read_uint(cursor, 8);
	buffer.name = ks_cursor_read_string(cursor);
	if (trace->version > 6) {
		buffer.clock = ks_cursor_read_string(cursor);
		buffer.page_size = (uint32_t)ks_cursor_read_uint(cursor, 4);
		count = read_bounded(cursor, 4, KS_MAX_CPUS, "the CPU count");
	}
	while (count-- && !cursor->failed) {
		struct cpu_data *data = KS_APPEND(buffer.cpus, buffer.n_cpus);

		data->cpu = (uint16_t)read_bounded(cursor, 4, KS_MAX_CPUS - 1, "a CPU id");
		data->offset = ks_cursor_read_uint(cursor, 8);
		data->size = ks_cursor_read_uint(cursor, 8);
	}
	if (trace->n_buffers == KS_MAX_STREAMS)
		ks_cursor_fail(cursor, "more buffers than the limit of %d", KS_MAX_STREAMS);
	if (cursor->failed) {
		g_free(buffer.name);
		g_free(buffer.clock);
		g_free(buffer.cpus);
		return;
	}
	*KS_APPEND(trace->buffers, trace->n_buffers) = buffer;
}

static void read_samples(struct ks_shift_cpu *table, struct cursor *cursor)
{
	uint64_t count = ks_cursor_read_uint(cursor, 4);

	if (count > ks_cursor_get_remaining(cursor) / (3 * sizeof(int64_t)))
		ks_cursor_fail(cursor,
			       "damaged: sample count %" PRIu64 " exceeds the option's size",
			       count);
	if (cursor->failed)
		return;
	table->samples = g_new0(struct ks_shift_sample, count);
	table->n_samples = count;
	for (size_t i = 0; i < count; i++)
		table->samples[i].time = (int64_t)ks_cursor_read_uint(cursor, 8);
	for (size_t i = 0; i < count; i++)
		table->samples[i].offset = (int64_t)ks_cursor_read_uint(cursor, 8);
	for (size_t i = 0; i < count; i++)
		table->samples[i].scaling = ks_cursor_read_uint(cursor, 8);
}

static void sort_samples(struct ks_shift_cpu *table)
{
	size_t count = 0;

	KS_SORT_BY(table->samples, table->n_samples, time);
	for (size_t i = 0; i < table->n_samples; i++)
		if (!count || table->samples[i].time != table->samples[count - 1].time)
			table->samples[count++] = table->samples[i];
	table->n_samples = count;
}

void ks_dat_free_time_shift(struct ks_recorded *recorded)
{
	while (recorded->n_shift)
		g_free(recorded->shift[--recorded->n_shift].samples);
	g_clear_pointer(&recorded->shift, g_free);
}

void ks_dat_copy_corrections(struct trace *trace)
{
	struct ks_recorded *copy = &trace->corrections;

	*copy = get_machine(trace)->recorded;
	copy->shift = g_memdup2(copy->shift, copy->n_shift * sizeof(*copy->shift));
	for (size_t c = 0; c < copy->n_shift; c++) {
		struct ks_shift_cpu *table = &copy->shift[c];

		table->samples = g_memdup2(table->samples,
					   table->n_samples * sizeof(*table->samples));
	}
}

static void read_time_shift(struct ks_machine *machine, struct cursor *cursor)
{
	struct ks_recorded *recorded = &machine->recorded;
	bool has_fractions;
	uint32_t cpus;

	ks_dat_free_time_shift(recorded);
	machine->host_id = ks_cursor_read_uint(cursor, 8);
	recorded->interpolate = ks_cursor_read_uint(cursor, 4) & SHIFT_INTERPOLATES;
	cpus = read_bounded(cursor, 4, KS_MAX_CPUS, "the CPU count");
	while (cpus-- && !cursor->failed)
		read_samples(KS_APPEND(recorded->shift, recorded->n_shift), cursor);
	has_fractions = ks_cursor_get_remaining(cursor);
	for (size_t c = 0; c < recorded->n_shift; c++) {
		struct ks_shift_cpu *table = &recorded->shift[c];

		for (size_t i = 0; has_fractions && i < table->n_samples; i++)
			table->samples[i].fraction = read_bounded(cursor, 8, MAX_SHIFT,
								  "a fraction");
		sort_samples(table);
	}
	if (cursor->failed)
		ks_dat_free_time_shift(recorded);
}

static void read_guest(struct ks_machine *machine, struct cursor *cursor)
{
	struct ks_guest *guest = KS_APPEND(machine->guests, machine->n_guests);
	uint32_t count;

	guest->name = ks_cursor_read_string(cursor);
	guest->trace_id = ks_cursor_read_uint(cursor, 8);
	count = read_bounded(cursor, 4, KS_MAX_CPUS, "the vCPU count");
	while (count--) {
		struct ks_vcpu vcpu = { .cpu = (uint16_t)read_bounded(cursor, 4, KS_MAX_CPUS - 1,
								      "a vCPU id") };

		vcpu.pid = (int32_t)ks_cursor_read_uint(cursor, 4);
		if (!cursor->failed)
			*KS_APPEND(guest->vcpus, guest->n_vcpus) = vcpu;
	}
}

static void read_tsc(struct ks_recorded *recorded, struct cursor *cursor)
{
	uint32_t mult = (uint32_t)ks_cursor_read_uint(cursor, 4);

	recorded->tsc_shift = read_bounded(cursor, 4, MAX_SHIFT, "the TSC shift");
	recorded->tsc_offset = (int64_t)ks_cursor_read_uint(cursor, 8);
	recorded->tsc_mult = cursor->failed ? 0 : mult;
}

static void read_trace_clock(struct trace *trace, struct cursor *cursor)
{
	g_autofree char *list = ks_cursor_read_remainder(cursor);

	g_free(get_machine(trace)->trace_clock);
	get_machine(trace)->trace_clock = ks_dat_parse_clock(list);
	trace->has_clock_option = true;
}

/* "BUFFER:TEXT" */
static void read_last_boot_info(struct trace *trace, struct cursor *cursor)
{
	g_autofree char *text = ks_cursor_read_remainder(cursor);
	const char *colon = strchr(text, ':');

	if (colon)
		g_hash_table_insert(trace->last_boots, g_strndup(text, (size_t)(colon - text)),
				    g_strdup(colon + 1));
	else
		ks_cursor_fail(cursor, "damaged: last_boot_info has no buffer name");
}

static bool is_clock_correction(unsigned int id)
{
	return id == OPTION_DATE || id == OPTION_OFFSET || id == OPTION_TIME_SHIFT ||
	       id == OPTION_TSC2NSEC;
}

int ks_dat_read_option(struct trace *trace, unsigned int id, struct ks_bytes payload,
		       struct ks_error *err)
{
	struct ks_machine *machine = get_machine(trace);
	char label[sizeof("option 65535")] = "";
	struct cursor cursor = ks_cursor_open_memory(&trace->file, payload, label, err);

	g_snprintf(label, sizeof(label), "option %u", id);
	switch (id) {
	case OPTION_DATE:
		add_offset(&cursor, NS_PER_US, &machine->recorded.date);
		break;
	case OPTION_OFFSET:
		add_offset(&cursor, 1, &machine->recorded.offset);
		break;
	case OPTION_CPUSTAT:
		read_stats(trace, &cursor);
		break;
	case OPTION_BUFFER:
		read_buffer(trace, &cursor);
		break;
	case OPTION_TRACECLOCK:
		read_trace_clock(trace, &cursor);
		break;
	case OPTION_UNAME:
		g_free(machine->uname);
		machine->uname = ks_cursor_read_remainder(&cursor);
		break;
	case OPTION_CPUCOUNT:
		if (payload.size == sizeof(uint32_t))
			machine->cpu_count = read_bounded(&cursor, 4, KS_MAX_CPUS, "the CPU count");
		else if (!machine->n_tgids)
			read_tgid_table(machine, &cursor);
		break;
	case OPTION_TRACEID:
		machine->trace_id = ks_cursor_read_uint(&cursor, 8);
		break;
	case OPTION_TIME_SHIFT:
		read_time_shift(machine, &cursor);
		break;
	case OPTION_GUEST:
		read_guest(machine, &cursor);
		break;
	case OPTION_TSC2NSEC:
		read_tsc(&machine->recorded, &cursor);
		break;
	case OPTION_BUFFER_TEXT:
		trace->is_latency = true;
		break;
	case OPTION_LAST_BOOT_INFO:
		read_last_boot_info(trace, &cursor);
		break;
	default:
		if (trace->version > 6 && id >= OPTION_FIRST_PART &&
		    id - OPTION_FIRST_PART < PART_COUNT)
			trace->sections[id - OPTION_FIRST_PART] = ks_cursor_read_uint(&cursor, 8);
	}
	trace->has_lost_options |= cursor.failed && is_clock_correction(id);
	return cursor.failed ? ks_recording_salvage(&trace->base, err) : 0;
}
