#include <stdlib.h>

#include "cache.h"
#include "layout.h"
#include "pool.h"
#include "symbols.h"

struct symbol {
	uint64_t address;
	uint32_t at, size : 31; /* of its name in the text */
	bool is_used : 1;
};

/* Symbols, or strings, by rising address. A zeroed one follows the last. */
struct table {
	char *text; /* edited in place by the row_fn */
	const char *original_text; /* fetched again for ks_symbols_take_used() */
	GArray *rows;
};

struct machine_symbols {
	struct table functions, strings;
	struct ks_cache *cache; /* the functions' rows, by address */
	GHashTable *by_name; /* the functions' rows; made on first use */
};

struct ks_symbols {
	ks_attachment_loader *fetch;
	void *context;
	struct machine_symbols *machines;
	struct ks_events *events;
};

struct ks_symbols *ks_symbols_new(struct ks_events *events, ks_attachment_loader *fetch,
				  void *context)
{
	struct ks_symbols *symbols = KS_NEW(events, struct ks_symbols, 1);

	*symbols = (struct ks_symbols){ fetch, context, .events = events };
	symbols->machines = KS_NEW(events, struct machine_symbols,
				   ks_events_get_header(events)->n_machines);
	return symbols;
}

/* These get what follows a line's address, and return its name or string, ended by a NUL. */
typedef char *row_fn(char *rest, char *end);

/* " T name", and "\t[module]" for some. */
static char *parse_function_name(char *rest, char *end)
{
	char *name = rest + strlen(" T ");

	/* Absolute symbols are offsets of per-CPU variables, and Arm marks code with "$a". */
	if (end - rest <= name - rest || rest[0] != ' ' || rest[2] != ' ' ||
	    g_ascii_tolower(rest[1]) == 'a' || *name == '$')
		return NULL;
	*strchrnul(name, '\t') = '\0';
	return name;
}

/* " : \"string\"", in which the kernel has escaped only newlines, tabs and quotes. */
static char *parse_printk_string(char *rest, char *end)
{
	char *to = rest;

	if (!g_str_has_prefix(rest, " : \""))
		return NULL;
	end -= end[-1] == '"';
	for (const char *from = rest + strlen(" : \""); from < end; from++) {
		if (*from == '\\' && from + 1 < end && strchr("nt\"", from[1])) {
			from++;
			*to++ = (char)(*from == 'n' ? '\n' : *from == 't' ? '\t' : '"');
		} else {
			*to++ = *from;
		}
	}
	to -= to > rest && to[-1] == '\n';
	*to = '\0';
	return rest;
}

/* strtoull() would take most of the time that a small trace needs. */
static char *read_address(char *text, uint64_t *address)
{
	static const uint8_t values[UINT8_MAX + 1] = {
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16,
	};

	if (text[0] == '0' && text[1] == 'x')
		text += 2;
	for (*address = 0; values[(uint8_t)*text]; text++)
		*address = *address << 4 | (values[(uint8_t)*text] - 1U);
	return text;
}

/* Of several names for one address the last comes first, as in libtraceevent. */
static int compare_rows(const void *a, const void *b)
{
	const struct symbol *left = a;
	const struct symbol *right = b;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return (left->at < right->at) - (left->at > right->at);
}

/* The kernel's own symbols come in order, so only its modules' need sorting and merging in. */
static void sort_rows(GArray *array)
{
	struct symbol *rows = (struct symbol *)array->data;
	g_autofree struct symbol *rest = NULL;
	size_t sorted = 0;
	size_t left;

	for (size_t run = 0; sorted < array->len; sorted = run) {
		if (sorted && rows[sorted].address < rows[sorted - 1].address)
			break;
		while (run < array->len && rows[run].address == rows[sorted].address)
			run++;
		if (run - sorted > 1)
			qsort(rows + sorted, run - sorted, sizeof(*rows), compare_rows);
	}
	left = array->len - sorted;
	if (!left)
		return;
	rest = g_memdup2(rows + sorted, left * sizeof(*rows));
	qsort(rest, left, sizeof(*rest), compare_rows);
	for (size_t to = array->len; left;)
		rows[--to] = sorted && compare_rows(&rows[sorted - 1], &rest[left - 1]) > 0 ?
				     rows[--sorted] :
				     rest[--left];
}

/* Damaged lines are skipped. */
static void load_table(struct ks_symbols *symbols, struct table *table, uint16_t machine,
		       const char *attachment_name, row_fn *parse_row)
{
	table->text = KS_OWN(symbols->events,
			     symbols->fetch(symbols->context, machine, attachment_name));
	table->rows = KS_OWN(symbols->events,
			     g_array_sized_new(TRUE, FALSE, sizeof(struct symbol), 1));
	for (char *line = table->text, *next; *line; line = next) {
		char *end = strchrnul(line, '\n');
		struct symbol row = {};
		char *text;

		next = end + (*end != '\0');
		*end = '\0';
		text = parse_row(read_address(line, &row.address), end);
		if (!text)
			continue;
		row.at = (uint32_t)(text - table->text);
		row.size = strlen(text) & INT32_MAX;
		g_array_append_val(table->rows, row);
	}
	sort_rows(table->rows);
}

/* The last symbol has no known end, so it holds only its own address. */
static int compare_with_extent(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct symbol *row = element;

	if (address < row->address)
		return -1;
	return address != row->address && address >= row[1].address;
}

static struct symbol *find_row(const struct table *table, uint64_t address)
{
	return bsearch(&address, table->rows->data, table->rows->len, sizeof(struct symbol),
		       compare_with_extent);
}

static struct machine_symbols *load_functions(struct ks_symbols *symbols, uint16_t machine)
{
	struct machine_symbols *tables = &symbols->machines[machine];

	if (G_UNLIKELY(!tables->cache)) {
		load_table(symbols, &tables->functions, machine, "kallsyms", parse_function_name);
		tables->cache = KS_NEW(symbols->events, struct ks_cache, 1);
	}
	return tables;
}

static struct symbol *find_function(struct machine_symbols *tables, uint64_t address)
{
	return ks_cache_get(tables->cache, address) ?:
		       ks_cache_put(tables->cache, address, find_row(&tables->functions, address));
}

bool ks_symbols_find_function(struct ks_symbols *symbols, uint16_t machine, uint64_t address,
			      struct ks_bytes *name, uint64_t *offset)
{
	struct machine_symbols *tables = load_functions(symbols, machine);
	const struct symbol *symbol = find_function(tables, address);

	if (!symbol)
		return false;
	*name = (struct ks_bytes){ (uint8_t *)tables->functions.text + symbol->at, symbol->size };
	*offset = address - symbol->address;
	return true;
}

bool ks_symbols_are_missing(struct ks_symbols *symbols, uint16_t machine)
{
	return !load_functions(symbols, machine)->functions.rows->len;
}

uint64_t ks_symbols_find_address(struct ks_symbols *symbols, uint16_t machine, const char *name)
{
	struct machine_symbols *tables = load_functions(symbols, machine);
	const struct table *table = &tables->functions;
	struct symbol *row;

	if (!tables->by_name) {
		tables->by_name = KS_OWN(symbols->events,
					 g_hash_table_new(g_str_hash, g_str_equal));
		for (guint i = table->rows->len; i--;) {
			row = &g_array_index(table->rows, struct symbol, i);
			/* The symbol's type precedes its name, as in "T name". */
			if (g_ascii_tolower(table->text[row->at - strlen("T ")]) == 't')
				g_hash_table_insert(tables->by_name, table->text + row->at, row);
		}
	}
	row = g_hash_table_lookup(tables->by_name, name);
	return row ? row->address : 0;
}

static struct table *load_strings(struct ks_symbols *symbols, uint16_t machine)
{
	struct table *table = &symbols->machines[machine].strings;

	if (!table->text)
		load_table(symbols, table, machine, "printk", parse_printk_string);
	return table;
}

const char *ks_symbols_find_string(struct ks_symbols *symbols, uint16_t machine, uint64_t address)
{
	const struct table *table = load_strings(symbols, machine);
	const struct symbol *row = find_row(table, address);

	return row && row->address == address ? table->text + row->at : NULL;
}

unsigned int ks_event_get_address_alignment(const struct ks_event *event)
{
	for (size_t i = 0; i < event->n_fields; i++)
		if (event->fields[i].width >= sizeof(uint32_t) &&
		    event->fields[i].offset % sizeof(uint32_t))
			return 1;
	return sizeof(uint32_t);
}

struct address_range {
	uint64_t first, last;
};

static struct address_range get_address_range(const struct table *table)
{
	const struct symbol *rows = (const struct symbol *)table->rows->data;

	if (!table->rows->len)
		return (struct address_range){ UINT64_MAX, 0 };
	return (struct address_range){ rows[0].address, rows[table->rows->len - 1].address };
}

static bool contains_address(struct address_range range, uint64_t address)
{
	return address >= range.first && address <= range.last;
}

void ks_symbols_mark_used(struct ks_symbols *symbols, const struct ks_header *header,
			  const struct ks_entry *entry, unsigned int alignment)
{
	uint16_t index = header->streams[entry->stream].machine;
	const struct ks_machine *machine = &header->machines[index];
	const struct table *strings = load_strings(symbols, index);
	struct machine_symbols *tables = load_functions(symbols, index);
	struct address_range function_range = get_address_range(&tables->functions);
	struct address_range string_range = get_address_range(strings);
	struct ks_bytes payload = { entry->data, entry->size };
	unsigned int size = ks_get_long_size(machine);
	bool big_endian = machine->big_endian;

	for (size_t offset = KS_COMMON_SIZE; offset + size <= payload.size; offset += alignment) {
		uint64_t address = ks_load(payload.data + offset, size, big_endian);
		struct symbol *function = contains_address(function_range, address) ?
						  find_function(tables, address) :
						  nullptr;
		struct symbol *string = contains_address(string_range, address) ?
						find_row(strings, address) :
						nullptr;

		if (function)
			function->is_used = true;
		if (string && string->address == address)
			string->is_used = true;
	}
}

static int compare_offsets(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The offsets of the marked rows, in the text's order, which decides among an address's names. */
static GArray *take_used_offsets(const struct table *table, bool needs_end)
{
	GArray *offsets = g_array_new(false, false, sizeof(uint32_t));
	struct symbol *rows = (struct symbol *)table->rows->data;
	guint last = table->rows->len;

	for (guint i = 0; i < table->rows->len; i++) {
		if (rows[i].is_used)
			g_array_append_val(offsets, rows[last = i].at);
		rows[i].is_used = false;
	}
	/* A function ends where the next symbol starts. */
	for (guint i = last; needs_end && i < table->rows->len; i++) {
		needs_end = rows[i].address == rows[last].address;
		if (!needs_end)
			g_array_append_val(offsets, rows[i].at);
	}
	g_array_sort(offsets, compare_offsets);
	return offsets;
}

char *ks_symbols_take_used(struct ks_symbols *symbols, uint16_t machine, const char *name)
{
	bool is_kallsyms = !strcmp(name, "kallsyms");
	struct table *table = is_kallsyms ? &load_functions(symbols, machine)->functions :
					    load_strings(symbols, machine);
	g_autoptr(GArray) offsets = take_used_offsets(table, is_kallsyms);
	const char *text = table->original_text ?:
				   KS_OWN(symbols->events,
					  symbols->fetch(symbols->context, machine, name));
	GString *lines = g_string_new(nullptr);

	table->original_text = text;
	for (guint i = 0; i < offsets->len; i++) {
		const char *previous_end = memrchr(text, '\n', g_array_index(offsets, uint32_t, i));
		const char *line = previous_end ? previous_end + 1 : text;

		g_string_append_len(lines, line, strchrnul(line, '\n') - line);
		g_string_append_c(lines, '\n');
	}
	return g_string_free(lines, false);
}
