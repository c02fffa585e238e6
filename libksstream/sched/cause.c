#include "cause.h"
#include "event/pool.h"

const struct ks_cause ks_cause_unrecorded = { .kind = KS_CAUSE_UNKNOWN,
					      .name = "the trace does not show what ran" };
const struct ks_cause ks_cause_lost = { .kind = KS_CAUSE_UNKNOWN, .name = "events are missing" };
const struct ks_cause ks_cause_unrecorded_migration = {
	.kind = KS_CAUSE_UNKNOWN, .name = "it changed CPU at an unrecorded time"
};
const struct ks_cause ks_cause_unknown_cpu = {
	.kind = KS_CAUSE_UNKNOWN, .name = "the trace does not show on which CPU it waited"
};
const struct ks_cause ks_cause_offline = { .kind = KS_CAUSE_UNKNOWN,
					   .name = "the CPU was offline, or coming online" };
const struct ks_cause ks_cause_ambiguous = { .kind = KS_CAUSE_UNKNOWN,
					     .name = "events with one timestamp leave it open" };
const struct ks_cause ks_cause_filtered = { .kind = KS_CAUSE_UNKNOWN,
					    .name = "the recording's filter hides what ran" };

static const struct ks_cause idle_task = { .kind = KS_CAUSE_IDLE, .name = "<idle>" };

constexpr size_t BLOCK_CAUSE_COUNT = 256;

struct ks_causes {
	struct ks_events *events;
	GHashTable *all;
	struct ks_cause *block; /* from which causes are allocated, without a header for each */
	size_t unused_count; /* in block */
	GStringChunk *names;
};

const char *ks_cause_get_kind_name(enum ks_cause_kind kind)
{
	static const char *const names[] = { "task",	   "irq",	"softirq",   "idle",
					     "hypervisor", "host-task", "throttled", "unknown",
					     "running",	   "sleep" };

	return names[kind];
}

static unsigned int hash_cause(const void *key)
{
	const struct ks_cause *cause = key;

	return ((g_direct_hash(cause->name) + cause->life) * 31 + (unsigned int)cause->pid) * 31 +
	       (unsigned int)cause->prio + cause->machine;
}

/* The tracker's names and those of ks_causes_get_named() have one address each. */
static gboolean causes_equal(const void *a, const void *b)
{
	const struct ks_cause *left = a;
	const struct ks_cause *right = b;

	return left->kind == right->kind && left->name == right->name &&
	       left->machine == right->machine && left->pid == right->pid &&
	       left->life == right->life && left->prio == right->prio;
}

struct ks_causes *ks_causes_new(struct ks_events *events)
{
	struct ks_causes *causes = KS_NEW(events, struct ks_causes, 1);

	causes->events = events;
	causes->all = KS_OWN(events, g_hash_table_new(hash_cause, causes_equal));
	causes->names = KS_OWN(events, g_string_chunk_new(256));
	return causes;
}

static struct ks_cause *intern(struct ks_causes *causes, const struct ks_cause *like)
{
	struct ks_cause *cause = g_hash_table_lookup(causes->all, like);

	if (cause)
		return cause;
	if (!causes->unused_count) {
		causes->block = KS_NEW(causes->events, struct ks_cause, BLOCK_CAUSE_COUNT);
		causes->unused_count = BLOCK_CAUSE_COUNT;
	}
	cause = &causes->block[--causes->unused_count];
	*cause = *like;
	g_hash_table_add(causes->all, cause);
	return cause;
}

const struct ks_cause *ks_causes_get_task(struct ks_causes *causes,
					  const struct ks_tracked_task *task, int32_t prio)
{
	if (!task->pid)
		return &idle_task;
	return intern(causes, &(struct ks_cause){ .kind = KS_CAUSE_TASK,
						  .name = task->comm,
						  .machine = task->machine,
						  .pid = task->pid,
						  .life = task->life,
						  .prio = prio });
}

const struct ks_cause *ks_causes_get_listed_task(struct ks_causes *causes,
						 const struct ks_tracked_task *task, int32_t prio,
						 GSList **created)
{
	unsigned int count = g_hash_table_size(causes->all);
	const struct ks_cause *cause = ks_causes_get_task(causes, task, prio);

	if (g_hash_table_size(causes->all) > count)
		*created = g_slist_prepend(*created, (void *)cause);
	return cause;
}

void ks_causes_unindex(struct ks_causes *causes, GSList *created)
{
	for (const GSList *link = created; link; link = link->next)
		g_hash_table_remove(causes->all, link->data);
	g_slist_free(created);
}

const struct ks_cause *ks_causes_get_idle_state(struct ks_causes *causes, uint32_t state)
{
	struct ks_cause cause = idle_task;

	cause.idle_state_number = state + 1;
	return intern(causes, &cause);
}

const struct ks_cause *ks_causes_get_running(struct ks_causes *causes, const struct ks_cause *task)
{
	return intern(causes, &(struct ks_cause){ .kind = KS_CAUSE_RUNNING,
						  .name = task->name,
						  .machine = task->machine,
						  .pid = task->pid,
						  .life = task->life,
						  .prio = KS_NO_PRIO });
}

const struct ks_cause *ks_causes_get_folded(struct ks_causes *causes, enum ks_cause_kind kind,
					    const struct ks_cause *task)
{
	return intern(causes, &(struct ks_cause){ .kind = kind,
						  .name = task->name,
						  .machine = task->machine,
						  .pid = KS_FOLDED_PID,
						  .prio = KS_NO_PRIO });
}

const struct ks_cause *ks_causes_get_named(struct ks_causes *causes, enum ks_cause_kind kind,
					   const char *name)
{
	return intern(causes, &(struct ks_cause){
				      .kind = kind,
				      .name = g_string_chunk_insert_const(causes->names, name) });
}

const struct ks_cause *ks_causes_get_named_bytes(struct ks_causes *causes, enum ks_cause_kind kind,
						 struct ks_bytes name)
{
	g_autofree char *text = g_strndup((const char *)name.data, name.size);

	return ks_causes_get_named(causes, kind, text);
}

const struct ks_cause *ks_causes_get_for_guest(struct ks_causes *causes,
					       const struct ks_cause *cause)
{
	static const struct ks_cause idle = { .kind = KS_CAUSE_HYPERVISOR,
					      .name = "host CPU idle" };
	struct ks_cause as_host_task;
	struct ks_cause *interned;

	if (cause->kind == KS_CAUSE_UNKNOWN)
		return cause;
	if (cause->kind == KS_CAUSE_IDLE)
		return &idle;
	if (cause->for_guest)
		return cause->for_guest;
	interned = intern(causes, cause);
	if (cause->kind == KS_CAUSE_TASK) {
		as_host_task = *cause;
		as_host_task.kind = KS_CAUSE_HOST_TASK;
		interned->for_guest = intern(causes, &as_host_task);
	} else {
		g_autofree char *name = g_strdup_printf(
			"host %s %s", ks_cause_get_kind_name(cause->kind), cause->name);

		interned->for_guest = ks_causes_get_named(causes, KS_CAUSE_HYPERVISOR, name);
	}
	return interned->for_guest;
}
