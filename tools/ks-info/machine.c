/* What the header says of a machine, as text. */
#include <inttypes.h>

#include "cli/output.h"
#include "cli/text.h"
#include "print.h"

static GString *append_separator(GString *list, const char *separator)
{
	return g_string_append(list, list->len ? separator : "");
}

char *format_corrections(const struct ks_machine *machine)
{
	const struct ks_recorded *recorded = &machine->recorded;
	GString *list = g_string_new(nullptr);

	if (recorded->n_shift)
		g_string_append_printf(list, "%s shift to the host's clock",
				       recorded->interpolate ? "interpolated" : "stepped");
	if (recorded->tsc_mult)
		g_string_append_printf(append_separator(list, "; "), "tsc %u,%u",
				       recorded->tsc_mult, recorded->tsc_shift);
	if (recorded->offset)
		g_string_append_printf(append_separator(list, "; "), "offset %" PRId64,
				       recorded->offset);
	if (recorded->date)
		g_string_append_printf(append_separator(list, "; "), "date %" PRId64,
				       recorded->date);
	return g_string_free(list, FALSE);
}

char *format_guests(const struct ks_machine *machine)
{
	GString *list = g_string_new(nullptr);

	for (size_t g = 0; g < machine->n_guests; g++) {
		const struct ks_guest *guest = &machine->guests[g];

		g_string_append_printf(append_separator(list, "; "), "\"%s\"", guest->name);
		for (size_t v = 0; v < guest->n_vcpus; v++)
			g_string_append_printf(list, "%s vCPU %u is pid %d", v ? "," : ":",
					       guest->vcpus[v].cpu, guest->vcpus[v].pid);
	}
	return g_string_free(list, FALSE);
}

char *format_omissions(const struct ks_header *header, size_t index)
{
	const struct ks_machine *machine = &header->machines[index];
	GString *list = g_string_new(nullptr);
	int64_t resolution = 0;

	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == index)
			resolution = MAX(resolution, header->streams[s].resolution);
	if (machine->lacks_switches)
		g_string_append(list, "other tasks' events");
	if (machine->lacks_wakers)
		g_string_append(append_separator(list, "; "), "some wakers");
	if (machine->lacks_irq_flags)
		g_string_append(append_separator(list, "; "), "interrupt flags");
	if (machine->lacks_preempted_state)
		g_string_append(append_separator(list, "; "), "the state R+");
	if (resolution)
		g_string_append_printf(append_separator(list, "; "),
				       "times finer than %" PRId64 " ns", resolution);
	return g_string_free(list, FALSE);
}

int find_host(const struct ks_header *header, const struct ks_machine *machine)
{
	for (size_t m = 0; machine->host_id && m < header->n_machines; m++)
		if (header->machines[m].trace_id == machine->host_id)
			return (int)m;
	return -1;
}

char *join_strings(char *const *strings, size_t count, const char *separator)
{
	GString *list = g_string_new(nullptr);

	for (size_t i = 0; i < count; i++)
		g_string_append(append_separator(list, separator), strings[i]);
	return g_string_free(list, FALSE);
}

/* Prints and frees text, unless it is empty. */
static void print_property(const char *label, char *text)
{
	g_autofree char *escaped = text_escaped(text);

	if (*text)
		cli_printf("  %-12s %s\n", label, escaped);
	g_free(text);
}

static void print_streams(const struct ks_header *header, uint16_t index)
{
	GString *list = g_string_new(nullptr);

	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];
		g_autofree char *steps = nullptr;

		if (stream->machine != index)
			continue;
		steps = join_strings(stream->calibrations, stream->n_calibrations, " ");
		g_string_append_printf(append_separator(list, ", "), "%zu", s);
		if (stream->raw || *steps)
			g_string_append_printf(list, " (%s%s%s)", stream->raw ? "raw times" : "",
					       stream->raw && *steps ? "; " : "", steps);
	}
	print_property("streams", g_string_free(list, FALSE));
}

static char *format_hardware(const struct ks_machine *machine)
{
	GString *text = g_string_new(nullptr);

	if (machine->cpu_count)
		g_string_printf(text, "%u CPU%s, ", machine->cpu_count,
				machine->cpu_count == 1 ? "" : "s");
	g_string_append_printf(text, "%u-bit, %s-endian", 8 * machine->long_size,
			       machine->big_endian ? "big" : "little");
	return g_string_free(text, FALSE);
}

void print_machine(const struct ks_header *header, uint16_t index)
{
	const struct ks_machine *machine = &header->machines[index];
	g_autofree char *source = text_escaped(machine->source);
	int host = find_host(header, machine);

	cli_printf("%smachine %u%s%s\n", index ? "\n" : "", index, *source ? ": " : "", source);
	print_property("kernel", g_strdup(machine->uname));
	print_property("hardware", format_hardware(machine));
	print_property("lacks", format_omissions(header, index));
	if (machine->skipped)
		print_property("skipped",
			       g_strdup_printf("%" PRIu64 " records that are not trace events",
					       machine->skipped));
	print_property("corrections", format_corrections(machine));
	if (machine->host_id)
		print_property("guest of", host < 0 ?
						   g_strdup("a host that is not in this stream") :
						   g_strdup_printf("machine %d", host));
	print_property("guests", format_guests(machine));
	print_streams(header, index);
	print_property("stages", join_strings(machine->stages, machine->n_stages, " | "));
}
