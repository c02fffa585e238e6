/*
 * ks-dump's formats on a damaged trace. An input is a format, kallsyms and printk
 * text, each ended by a NUL, then a byte that chooses the machine, and a payload.
 */
#include "cli/program.h"
#include "ks-dump/dumper.h"
#include "memory_file.h"

enum { FORMAT, KALLSYMS, PRINTK, TEXT_COUNT };

static char *fetch_attachment(void *texts, uint16_t, const char *name)
{
	return g_strdup(((char **)texts)[strcmp(name, "printk") ? KALLSYMS : PRINTK]);
}

static struct ks_header *make_header(char *text, uint8_t choice)
{
	static char *const special_names[] = { "bprint", "bputs", "kernel_stack" };
	struct ks_header *header = ks_header_new();
	struct ks_format format = { .id = 1, .system = "ftrace", .text = text };

	format.name = "event";
	for (size_t i = 0; i < G_N_ELEMENTS(special_names); i++)
		if (strstr(text, special_names[i]))
			format.name = special_names[i];
	*KS_APPEND(header->machines, header->n_machines) = (struct ks_machine){
		.source = g_strdup(""), .big_endian = choice & 1, .long_size = choice & 2 ? 4 : 8
	};
	KS_APPEND(header->streams, header->n_streams)->buffer = g_strdup("");
	cli_check(ks_header_add_format(header, 0, &format, &cli_error));
	return header;
}

static void print_entry(const struct output_format *format, struct ks_symbols *symbols,
			struct ks_events *events, const struct ks_entry *entry)
{
	struct dumper *dumper = dumper_new(format, events, symbols, nullptr);
	struct ks_matrix matrix = { 0 };

	ks_matrix_append(&matrix, entry);
	dumper_print_matrix(dumper, &matrix);
	ks_matrix_release(&matrix);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ks_entry entry = { .event = 1, .visible = KS_VISIBLE_TEXT };
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	char *texts[TEXT_COUNT];
	struct ks_header *header;
	struct ks_events *events;
	struct ks_symbols *symbols;
	size_t offset = 0;

	cli_common.output = "/dev/null";
	for (int i = 0; i < TEXT_COUNT; i++) {
		texts[i] = g_strndup((const char *)data + offset, size - offset);
		g_ptr_array_add(owned, texts[i]);
		offset = MIN(offset + strlen(texts[i]) + 1, size);
	}
	if (offset == size)
		return 0;
	header = make_header(texts[FORMAT], data[offset++]);
	entry.data = data + offset;
	entry.size = (uint32_t)(size - offset);
	events = ks_events_new(header);
	symbols = ks_symbols_new(events, fetch_attachment, texts);
	print_entry(&text_format, symbols, events, &entry);
	print_entry(size % 2 ? &csv_format : &jsonl_format, symbols, events, &entry);
	ks_events_free(events);
	ks_header_free(header);
	return 0;
}
