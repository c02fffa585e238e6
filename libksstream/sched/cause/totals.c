#include "totals.h"

enum {
	DEFAULT_MAX_SIZE = 16384,
	/* Past this many shares, a new task needs a segment of 1 / MIN_SEGMENT_DIVISOR of their
	   sum. */
	MAX_UNFOLDED_SHARES = 32768,
	MIN_SEGMENT_DIVISOR = 4096,
};

const struct ks_waker_chain ks_waker_chain_omitted = { .length = UINT32_MAX };

GPtrArray *ks_waker_chain_list_tasks(const struct ks_waker_chain *chain)
{
	GPtrArray *tasks = g_ptr_array_new();

	if (chain && chain->task)
		g_ptr_array_set_size(tasks, (int)chain->length);
	for (; chain && chain->task; chain = chain->parent)
		tasks->pdata[chain->length - 1] = (void *)chain->task;
	return tasks;
}

static unsigned int hash_addresses(const void *a, const void *b)
{
	return (unsigned int)((uintptr_t)a / 16 * 8191 + (uintptr_t)b / 16);
}

static unsigned int hash_share(const void *key)
{
	const struct ks_share *share = key;

	return hash_addresses(share->chain, share->cause);
}

static gboolean shares_equal(const void *a, const void *b)
{
	const struct ks_share *left = a;
	const struct ks_share *right = b;

	return left->cause == right->cause && left->chain == right->chain;
}

static unsigned int hash_chain(const void *key)
{
	const struct ks_waker_chain *chain = key;

	return hash_addresses(chain->parent, NULL) + (unsigned int)chain->task->pid;
}

/* A waker is the same at any priority. */
static int compare_wakers(const struct ks_cause *left, const struct ks_cause *right)
{
	if (left->pid != right->pid)
		return ks_compare(left->pid, right->pid);
	if (left->life != right->life)
		return ks_compare(left->life, right->life);
	return ks_compare(left->machine, right->machine) ?: strcmp(left->name, right->name);
}

static gboolean chains_equal(const void *a, const void *b)
{
	const struct ks_waker_chain *left = a;
	const struct ks_waker_chain *right = b;

	return left->parent == right->parent && !compare_wakers(left->task, right->task);
}

static void add_own_segment(struct ks_cause_sink *sink, const struct ks_cause_segment *segment)
{
	ks_cause_totals_add((struct ks_cause_totals *)sink, NULL, segment);
}

struct ks_cause_totals ks_cause_totals_make(void)
{
	return (struct ks_cause_totals){ { add_own_segment }, .max_size = DEFAULT_MAX_SIZE };
}

static const struct ks_cause *fold_cause(const struct ks_cause_totals *totals,
					 const struct ks_cause *cause)
{
	if (!totals->folds_names || !ks_cause_is_task(cause))
		return cause;
	return ks_causes_get_folded(totals->causes, cause->kind, cause);
}

bool ks_cause_totals_is_full(const struct ks_cause_totals *totals, int64_t duration)
{
	return duration <= totals->duration / MIN_SEGMENT_DIVISOR && totals->causes &&
	       totals->shares && g_hash_table_size(totals->shares) >= MAX_UNFOLDED_SHARES;
}

static struct ks_share *get_share(struct ks_cause_totals *totals,
				  const struct ks_waker_chain *chain, const struct ks_cause *cause,
				  int64_t duration)
{
	struct ks_share key = { .chain = chain, .cause = cause };
	struct ks_share *share;

	if (!totals->shares)
		totals->shares = g_hash_table_new_full(hash_share, shares_equal, g_free, NULL);
	share = g_hash_table_lookup(totals->shares, &key);
	if (!share && chain && totals->size >= totals->max_size) {
		key.chain = &ks_waker_chain_omitted;
		share = g_hash_table_lookup(totals->shares, &key);
	}
	if (!share && ks_cause_is_task(cause) && ks_cause_totals_is_full(totals, duration)) {
		key.cause = ks_causes_get_folded(totals->causes, cause->kind, cause);
		share = g_hash_table_lookup(totals->shares, &key);
	}
	if (!share) {
		share = g_memdup2(&key, sizeof(key));
		g_hash_table_add(totals->shares, share);
		totals->size++;
	}
	return share;
}

/* A cause suspends those of lower levels, and ends the others. */
static unsigned int get_nesting_level(const struct ks_cause *cause)
{
	switch (cause->kind) {
	case KS_CAUSE_SOFTIRQ:
		return 1;
	case KS_CAUSE_IRQ:
		return 2;
	case KS_CAUSE_HYPERVISOR:
	case KS_CAUSE_HOST_TASK:
		return 3;
	default:
		return 0;
	}
}

struct ks_share *ks_cause_totals_add(struct ks_cause_totals *totals,
				     const struct ks_waker_chain *chain,
				     const struct ks_cause_segment *segment)
{
	const struct ks_cause *cause = fold_cause(totals, segment->cause);
	unsigned int level = get_nesting_level(cause);
	struct occurrence *occurrence = &totals->occurrences[level];
	int64_t duration = ks_get_elapsed(segment->from, segment->to);
	struct ks_share *share;

	for (unsigned int i = 0; i < KS_NESTING_LEVELS; i++)
		if (i > level || segment->from != totals->end)
			totals->occurrences[i].share = NULL;
	totals->end = segment->to;
	share = occurrence->share;
	if (!share || share->cause != cause || share->chain != chain) {
		share = get_share(totals, chain, cause, duration);
		if (share != occurrence->share) {
			*occurrence = (struct occurrence){ .share = share };
			share->has_several_cpus |= share->count++ && share->cpu != segment->cpu;
		}
	}
	totals->duration = ks_add_durations(totals->duration, duration);
	share->duration = ks_add_durations(share->duration, duration);
	occurrence->duration = ks_add_durations(occurrence->duration, duration);
	if (occurrence->duration > share->max_duration) {
		share->max_duration = occurrence->duration;
		share->cpu = segment->cpu;
	}
	if (totals->on_segment)
		totals->on_segment(totals->context, segment, share->chain);
	return share;
}

const struct ks_waker_chain *ks_cause_totals_extend_chain(struct ks_cause_totals *totals,
							  const struct ks_waker_chain *chain,
							  const struct ks_cause *waker)
{
	struct ks_waker_chain key = { chain, fold_cause(totals, waker),
				      chain ? chain->length + 1 : 1 };
	struct ks_waker_chain *extended;

	if (chain == &ks_waker_chain_omitted ||
	    (totals->folds_names && chain && chain->task == key.task))
		return chain;
	if (!totals->chains)
		totals->chains = g_hash_table_new_full(hash_chain, chains_equal, g_free, NULL);
	extended = g_hash_table_lookup(totals->chains, &key);
	if (extended)
		return extended;
	if (totals->size >= totals->max_size)
		return &ks_waker_chain_omitted;
	extended = g_memdup2(&key, sizeof(key));
	g_hash_table_add(totals->chains, extended);
	totals->size++;
	return extended;
}

static void append_share(void *share, void *, void *context)
{
	struct ks_shares *shares = context;

	shares->items[shares->count++] = *(const struct ks_share *)share;
}

static int compare_chains(const struct ks_waker_chain *left, const struct ks_waker_chain *right)
{
	int order = ks_compare(left ? left->length : 0, right ? right->length : 0);

	for (; !order && left && right && left != right; left = left->parent, right = right->parent)
		order = compare_wakers(left->task, right->task);
	return order;
}

int ks_shares_compare_keys(const struct ks_share *left, const struct ks_share *right)
{
	const int64_t keys[][2] = {
		{ left->cause->kind, right->cause->kind },
		{ left->cause->pid, right->cause->pid },
		{ left->cause->life, right->cause->life },
		{ left->cause->prio, right->cause->prio },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (keys[i][0] != keys[i][1])
			return ks_compare(keys[i][0], keys[i][1]);
	return strcmp(left->cause->name, right->cause->name)	 ?:
		       compare_chains(left->chain, right->chain) ?:
		       ks_compare(left->cause->machine, right->cause->machine);
}

/* A total order, since that of a hash table is not repeatable. */
static int compare_shares(const void *a, const void *b)
{
	const struct ks_share *left = a;
	const struct ks_share *right = b;

	return ks_compare(right->duration, left->duration) ?: ks_shares_compare_keys(left, right);
}

struct ks_shares ks_cause_totals_take_shares(struct ks_cause_totals *totals)
{
	g_autoptr(GHashTable) table = g_steal_pointer(&totals->shares);
	struct ks_shares shares = { .chains = g_steal_pointer(&totals->chains) };

	totals->size = 0;
	totals->duration = 0;
	memset(totals->occurrences, 0, sizeof(totals->occurrences));
	if (!table)
		return shares;
	shares.items = g_new(struct ks_share, g_hash_table_size(table));
	g_hash_table_foreach(table, append_share, &shares);
	qsort(shares.items, shares.count, sizeof(*shares.items), compare_shares);
	return shares;
}

void ks_shares_release(struct ks_shares *shares)
{
	g_free(shares->items);
	g_clear_pointer(&shares->chains, g_hash_table_unref);
}

const struct ks_share *ks_shares_find_inversion(struct ks_shares shares)
{
	const struct ks_share *longest = NULL;

	for (size_t i = 0; i < shares.count; i++)
		if (shares.items[i].inversion_duration >
		    (longest ? longest->inversion_duration : 0))
			longest = &shares.items[i];
	return longest;
}
