#include "pid_table.h"
#include "pool.h"

constexpr uint32_t PAGE_PID_COUNT = 64;

struct page {
	uint64_t key; /* first, for g_int64_equal(): the machine, then the first pid in 32 bits */
	uint32_t values[PAGE_PID_COUNT];
};

struct ks_pid_table {
	GHashTable *pages; /* a set */
};

static unsigned int hash_key(const void *key)
{
	return (unsigned int)(*(const uint64_t *)key * 0x9e3779b97f4a7c15 >> 32);
}

struct ks_pid_table *ks_pid_table_new(struct ks_events *events)
{
	struct ks_pid_table *table = KS_NEW(events, struct ks_pid_table, 1);

	table->pages = KS_OWN(events,
			      g_hash_table_new_full(hash_key, g_int64_equal, g_free, nullptr));
	return table;
}

static uint64_t make_page_key(uint16_t machine, int32_t pid)
{
	return (uint64_t)machine << 32 | ((uint32_t)pid & -PAGE_PID_COUNT);
}

uint32_t ks_pid_table_get(const struct ks_pid_table *table, uint16_t machine, int32_t pid)
{
	uint64_t key = make_page_key(machine, pid);
	const struct page *page = g_hash_table_lookup(table->pages, &key);

	return page ? page->values[(uint32_t)pid % PAGE_PID_COUNT] : 0;
}

void ks_pid_table_set(struct ks_pid_table *table, uint16_t machine, int32_t pid, uint32_t value)
{
	uint64_t key = make_page_key(machine, pid);
	struct page *page = g_hash_table_lookup(table->pages, &key);

	if (!page && value) {
		page = g_new0(struct page, 1);
		page->key = key;
		g_hash_table_add(table->pages, page);
	}
	if (page)
		page->values[(uint32_t)pid % PAGE_PID_COUNT] = value;
}

void ks_pid_table_foreach(const struct ks_pid_table *table,
			  void (*visit)(void *context, uint16_t machine, int32_t pid,
					uint32_t value),
			  void *context)
{
	const struct page *page;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, table->pages);
	while (g_hash_table_iter_next(&iterator, (void **)&page, nullptr))
		for (uint32_t i = 0; i < PAGE_PID_COUNT; i++)
			if (page->values[i])
				visit(context, (uint16_t)(page->key >> 32),
				      (int32_t)((uint32_t)page->key + i), page->values[i]);
}
