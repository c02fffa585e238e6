/*
 * A persistent buffer holds the events of the previous boot, while the file's symbols,
 * printk strings and task names are those of the boot that extracted it.
 */
#include <inttypes.h>

#include "metadata.h"

#define KERNEL_LABEL "[kernel]"
#define DELTA_LABEL "text delta:"

struct relocation {
	GHashTable *old_bases; /* uint64_t by module name, or by KERNEL_LABEL */
	GHashTable *new_bases; /* likewise, for the modules of the current boot */
	uint64_t kernel_first, kernel_last; /* the current kernel's symbols, from _text on */
	uint64_t kernel_shift; /* to add, modulo 2^64 */
	bool has_kernel_shift;
};

/* One line of kallsyms: "ADDRESS TYPE NAME", and "\t[MODULE]" for some. */
struct symbol {
	uint64_t address;
	char type;
	const char *name;
	const char *module; /* NULL for the kernel's own */
};

int ks_last_boot_select(struct trace *trace, struct ks_error *err)
{
	const struct ks_header *header = trace->header;
	struct ks_machine *machine = get_machine(trace);
	const char *fallback = nullptr;

	/* trace-cmd ignores the name, so it need not be that of a file's only buffer. */
	if (g_hash_table_size(trace->last_boots) == 1 && trace->n_buffers == 1) {
		g_autoptr(GList) values = g_hash_table_get_values(trace->last_boots);

		fallback = values->data;
	}
	for (size_t s = 0; s < header->n_streams; s++) {
		const char *buffer = header->streams[s].buffer;
		const char *info = g_hash_table_lookup(trace->last_boots, buffer) ?: fallback;

		if (s && g_strcmp0(info, trace->last_boot))
			return ks_fail_as(err, KS_ERROR_MIXED_BOOTS,
					  "buffers '%s' and '%s' are from different boots",
					  get_buffer_label(header->streams[0].buffer), buffer);
		trace->last_boot = info;
	}
	while (trace->last_boot && machine->n_tasks)
		g_free(machine->tasks[--machine->n_tasks].name);
	return 0;
}

static void add_base(GHashTable *bases, const char *name, uint64_t address)
{
	if (address)
		g_hash_table_insert(bases, g_strdup(name), g_memdup2(&address, sizeof(address)));
}

/* Lines of "ADDRESS\tMODULE". Before Linux 6.15, only the distance that the kernel has moved. */
static void parse_boot_info(struct relocation *relocation, const char *info)
{
	g_autofree char *text = g_strdup(info);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = g_ascii_strtoull(line, &end, 16);

		if (g_str_has_prefix(line, DELTA_LABEL)) {
			relocation->kernel_shift =
				-(uint64_t)g_ascii_strtoll(line + strlen(DELTA_LABEL), nullptr, 10);
			relocation->has_kernel_shift = true;
		} else if (*end == '\t') {
			add_base(relocation->old_bases, end + 1, address);
		}
	}
}

/* Lines of /proc/modules: "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". */
static void parse_modules(struct relocation *relocation, const char *modules)
{
	g_autofree char *text = g_strdup(modules);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");
		const char *address = line ? strstr(line, " 0x") : nullptr;

		if (address)
			add_base(relocation->new_bases, name,
				 g_ascii_strtoull(address, nullptr, 16));
	}
}

/* Splits text in place. Returns an array of struct symbol, without the lines that are damaged. */
static GArray *parse_symbols(char *text)
{
	GArray *symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	for (char *line; (line = strsep(&text, "\n"));) {
		struct symbol symbol = { .address = g_ascii_strtoull(line, &line, 16) };

		if (line[0] != ' ' || !line[1] || line[2] != ' ')
			continue;
		symbol.type = line[1];
		line += strlen(" T ");
		symbol.name = strsep(&line, "\t");
		if (line) {
			line += *line == '[';
			symbol.module = strsep(&line, "]");
		}
		g_array_append_val(symbols, symbol);
	}
	return symbols;
}

static void locate_kernel(struct relocation *relocation, const GArray *symbols)
{
	const uint64_t *old_base = g_hash_table_lookup(relocation->old_bases, KERNEL_LABEL);

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (symbol->module)
			continue;
		if (!strcmp(symbol->name, "_text"))
			relocation->kernel_first = symbol->address;
		relocation->kernel_last = MAX(relocation->kernel_last, symbol->address);
	}
	if (old_base && relocation->kernel_first) {
		relocation->kernel_shift = *old_base - relocation->kernel_first;
		relocation->has_kernel_shift = true;
	}
}

static bool relocate_kernel_address(const struct relocation *relocation, uint64_t *address)
{
	if (!relocation->has_kernel_shift || *address < relocation->kernel_first ||
	    *address > relocation->kernel_last)
		return false;
	*address += relocation->kernel_shift;
	return true;
}

/* Only a module's code keeps its distance from the base: its data is allocated separately. */
static bool relocate_module_symbol(const struct relocation *relocation, struct symbol *symbol)
{
	const uint64_t *old_base = g_hash_table_lookup(relocation->old_bases, symbol->module);
	const uint64_t *new_base = g_hash_table_lookup(relocation->new_bases, symbol->module);

	if (!old_base || !new_base || g_ascii_tolower(symbol->type) != 't')
		return false;
	symbol->address += *old_base - *new_base;
	return true;
}

/* Without these, the code of a module that has no symbols would get its predecessor's last name. */
static void append_module_names(const struct relocation *relocation, GString *output)
{
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(relocation->old_bases),
					     (GCompareFunc)strcmp);

	for (const GList *item = names; item; item = item->next) {
		const char *name = item->data;
		const uint64_t *base = g_hash_table_lookup(relocation->old_bases, name);

		if (strcmp(name, KERNEL_LABEL) != 0)
			g_string_append_printf(output, "%" PRIx64 " t [%s]\n", *base, name);
	}
}

static char *format_symbols(const struct relocation *relocation, const GArray *symbols)
{
	GString *output = g_string_new(nullptr);

	/* Of several names for one address, the last one is used. */
	append_module_names(relocation, output);
	for (guint i = 0; i < symbols->len; i++) {
		struct symbol symbol = g_array_index(symbols, struct symbol, i);

		if (symbol.module ? !relocate_module_symbol(relocation, &symbol) :
				    !relocate_kernel_address(relocation, &symbol.address))
			continue;
		g_string_append_printf(output, "%" PRIx64 " %c %s", symbol.address, symbol.type,
				       symbol.name);
		if (symbol.module)
			g_string_append_printf(output, "\t[%s]", symbol.module);
		g_string_append_c(output, '\n');
	}
	return g_string_free(output, FALSE);
}

/* Lines of "0xADDRESS : STRING". Splits text in place. */
static char *relocate_strings(const struct relocation *relocation, char *text)
{
	GString *output = g_string_new(nullptr);

	for (char *line; (line = strsep(&text, "\n"));) {
		uint64_t address = g_ascii_strtoull(line, &line, 16);

		if (*line && relocate_kernel_address(relocation, &address))
			g_string_append_printf(output, "0x%" PRIx64 "%s\n", address, line);
	}
	return g_string_free(output, FALSE);
}

void ks_last_boot_relocate(const struct trace *trace, char *texts[static BLOB_COUNT])
{
	g_autoptr(GHashTable) old_bases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								g_free);
	g_autoptr(GHashTable) new_bases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								g_free);
	struct relocation relocation = { .old_bases = old_bases, .new_bases = new_bases };
	g_autofree char *kallsyms = texts[BLOB_KALLSYMS];
	g_autofree char *strings = texts[BLOB_PRINTK];
	g_autoptr(GArray) symbols = parse_symbols(kallsyms);

	parse_boot_info(&relocation, trace->last_boot);
	parse_modules(&relocation, trace->modules);
	locate_kernel(&relocation, symbols);
	texts[BLOB_KALLSYMS] = format_symbols(&relocation, symbols);
	texts[BLOB_PRINTK] = relocate_strings(&relocation, strings);
}
