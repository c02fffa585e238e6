#include <sched.h>

#include <glib.h>

#include "prefetch.h"

struct slot {
	int result;
	struct ks_error error;
};

struct prefetch {
	prefetch_fn *produce;
	void *context;
	GThread *thread;
	GAsyncQueue *empty_slots; /* the prefetch itself in place of a slot stops the thread */
	GAsyncQueue *full_slots;
	struct slot *current; /* the caller's */
	struct slot slots[PREFETCH_SLOT_COUNT];
};

static void *run_worker(void *data)
{
	struct prefetch *prefetch = data;
	struct slot *slot;
	int result = 1;

	while (result > 0 && (slot = g_async_queue_pop(prefetch->empty_slots)) != data) {
		result = slot->result = prefetch->produce(
			prefetch->context, (size_t)(slot - prefetch->slots), &slot->error);
		g_async_queue_push(prefetch->full_slots, slot);
	}
	return nullptr;
}

struct prefetch *ks_prefetch_new(prefetch_fn *produce, void *context)
{
	struct prefetch *prefetch;
	cpu_set_t cores;

	if (!sched_getaffinity(0, sizeof(cores), &cores) && CPU_COUNT(&cores) < 2)
		return nullptr;
	prefetch = g_new(struct prefetch, 1);
	*prefetch = (struct prefetch){ .produce = produce,
				       .context = context,
				       .empty_slots = g_async_queue_new(),
				       .full_slots = g_async_queue_new() };
	for (size_t i = 0; i < PREFETCH_SLOT_COUNT; i++)
		g_async_queue_push(prefetch->empty_slots, &prefetch->slots[i]);
	prefetch->thread = g_thread_try_new(nullptr, run_worker, prefetch, nullptr);
	if (prefetch->thread)
		return prefetch;
	ks_prefetch_free(prefetch);
	return nullptr;
}

void ks_prefetch_free(struct prefetch *prefetch)
{
	if (!prefetch)
		return;
	g_async_queue_push_front(prefetch->empty_slots, prefetch);
	if (prefetch->thread)
		g_thread_join(prefetch->thread);
	g_async_queue_unref(prefetch->empty_slots);
	g_async_queue_unref(prefetch->full_slots);
	g_free(prefetch);
}

int ks_prefetch_next(struct prefetch *prefetch, size_t *slot_index, struct ks_error *err)
{
	struct slot *slot = prefetch->current;

	if (slot && slot->result > 0)
		g_async_queue_push(prefetch->empty_slots, g_steal_pointer(&slot));
	if (!slot)
		slot = prefetch->current = g_async_queue_pop(prefetch->full_slots);
	*slot_index = (size_t)(slot - prefetch->slots);
	if (slot->result < 0)
		*err = slot->error;
	return slot->result;
}
