#include <inttypes.h>

#include <zstd.h>

#include "symbol_table.h"

/* Not canonical with 48-bit virtual addresses, and exact as a JSON number. */
constexpr uint64_t FIRST_ADDRESS = UINT64_C(1) << 52;
constexpr uint64_t SYMBOL_SIZE = 1 << 20;
constexpr size_t MAX_NAME_SIZE = 512; /* KSYM_NAME_LEN */
constexpr size_t MIN_ADDRESS_DIGITS = 8;

static uint64_t get_address(size_t index)
{
	return FIRST_ADDRESS + index * SYMBOL_SIZE;
}

static uint64_t intern_symbol(struct text_symbols *symbols, struct ks_bytes name)
{
	char key[MAX_NAME_SIZE + 1];
	size_t index;
	void *value;

	if (!symbols->indexes) {
		symbols->indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
		symbols->kallsyms = g_string_new(nullptr);
	}
	*(char *)mempcpy(key, name.data, name.size) = '\0';
	if (g_hash_table_lookup_extended(symbols->indexes, key, nullptr, &value))
		return get_address(GPOINTER_TO_SIZE(value));
	if (symbols->kallsyms->len > MAX_SYMBOL_TEXT) {
		symbols->has_overflowed = true;
		return 0;
	}
	index = g_hash_table_size(symbols->indexes);
	g_hash_table_insert(symbols->indexes, g_strdup(key), GSIZE_TO_POINTER(index));
	g_string_append_printf(symbols->kallsyms, "%016" PRIx64 " t %s\n", get_address(index), key);
	return get_address(index);
}

static bool parse_address(struct ks_bytes word, uint64_t *address)
{
	return (word.size >= MIN_ADDRESS_DIGITS || g_ascii_isdigit(*word.data)) &&
	       take_hexadecimal(&word, address) && !word.size;
}

bool ks_text_take_symbol(struct text_symbols *symbols, struct ks_bytes *text, uint64_t *address)
{
	struct ks_bytes rest = *text;
	struct ks_bytes name = take_identifier(&rest);
	uint64_t offset = 0, size;

	if (!name.size || name.size > MAX_NAME_SIZE)
		return false;
	if ((skip_prefix(&rest, "+") && !take_hexadecimal(&rest, &offset)) ||
	    (skip_prefix(&rest, "/") && !take_hexadecimal(&rest, &size)) || offset >= SYMBOL_SIZE)
		return false;
	if (!parse_address(name, address))
		*address = intern_symbol(symbols, name);
	*address += offset;
	*text = rest;
	if (skip_prefix(&rest, " [") && take_identifier(&rest).size && skip_prefix(&rest, "]"))
		*text = rest;
	return true;
}

uint8_t *ks_text_compress_symbols(const struct text_symbols *symbols, size_t *size)
{
	g_autofree char *text = nullptr;
	uint8_t *frame;

	if (!symbols->indexes)
		return nullptr;
	/* A symbol extends to the next one, so the last needs a successor. */
	text = g_strdup_printf("%s%016" PRIx64 " t _etext\n", symbols->kallsyms->str,
			       get_address(g_hash_table_size(symbols->indexes)));
	*size = ZSTD_compressBound(strlen(text));
	frame = g_malloc(*size);
	*size = ZSTD_compress(frame, *size, text, strlen(text), 1);
	return frame;
}

void ks_text_release_symbols(struct text_symbols *symbols)
{
	if (!symbols->indexes)
		return;
	g_hash_table_destroy(symbols->indexes);
	g_string_free(symbols->kallsyms, TRUE);
}
