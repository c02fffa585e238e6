#include "step_counts.h"

struct spooled_range {
	int64_t start, end;
	int64_t max_end; /* of this range and all earlier ones */
	int32_t cpu;
	int32_t is_unknown;
};

/* What an edge of a range changes when time runs backwards. */
struct step {
	int64_t ts;
	int32_t cpu;
	int16_t count_change, unknown_change;
};

struct cpu_counts {
	int64_t ts; /* the time from here on is summarised */
	int64_t count, unknown_count;
	struct ks_step_summary summaries[]; /* by slot */
};

struct ks_step_counts {
	struct ks_bins bins;
	struct spool_array ranges;
	int64_t max_end;
	GArray *steps; /* a binary max-heap by ts */
	int64_t first_ts;
	GPtrArray *cpus; /* of struct cpu_counts, by id; NULL for a CPU that is ignored */
};

struct ks_step_counts *ks_step_counts_new(struct ks_events *events, struct spool *spool,
					  const struct ks_bins *bins)
{
	struct ks_step_counts *counts = KS_NEW(events, struct ks_step_counts, 1);

	counts->bins = *bins;
	counts->max_end = INT64_MIN;
	counts->steps = KS_OWN(events, g_array_new(FALSE, FALSE, sizeof(struct step)));
	counts->cpus = KS_OWN(events, g_ptr_array_new_with_free_func(g_free));
	ks_spool_array_init_owned(&counts->ranges, events, spool, sizeof(struct spooled_range));
	return counts;
}

static void spool_range(struct ks_step_counts *counts, struct spooled_range range)
{
	if (range.start >= range.end)
		return;
	range.max_end = counts->max_end = MAX(counts->max_end, range.end);
	*(struct spooled_range *)ks_spool_array_append(&counts->ranges) = range;
}

void ks_step_counts_add(struct ks_step_counts *counts, int32_t cpu, int64_t start, int64_t end)
{
	spool_range(counts, (struct spooled_range){ start, end, .cpu = cpu });
}

void ks_step_counts_invalidate(struct ks_step_counts *counts, int32_t cpu, int64_t start,
			       int64_t end)
{
	spool_range(counts, (struct spooled_range){ start, end, .cpu = cpu, .is_unknown = true });
}

static void push_step(GArray *heap, struct step step)
{
	size_t index = heap->len;
	struct step *steps = (struct step *)g_array_set_size(heap, heap->len + 1)->data;

	for (; index && steps[(index - 1) / 2].ts < step.ts; index = (index - 1) / 2)
		steps[index] = steps[(index - 1) / 2];
	steps[index] = step;
}

static struct step pop_step(GArray *heap)
{
	struct step *steps = (struct step *)heap->data;
	size_t count = heap->len - 1;
	struct step latest = steps[0];
	size_t index = 0;

	for (size_t child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count && steps[child + 1].ts > steps[child].ts;
		if (steps[child].ts <= steps[count].ts)
			break;
		steps[index] = steps[child];
	}
	steps[index] = steps[count];
	g_array_set_size(heap, (guint)count);
	return latest;
}

/* Adds the time from ts to before cpu->ts to its bins, with the CPU's current count. */
static void summarise_back_to(const struct ks_step_counts *counts, struct cpu_counts *cpu,
			      int64_t ts)
{
	const struct ks_bins *bins = &counts->bins;

	ts = MAX(ts, counts->first_ts);
	while (cpu->ts > ts) {
		uint32_t slot = cpu->ts > bins->max ? bins->count + 1 :
						      ks_bins_get_slot(bins, cpu->ts - 1);
		int64_t start = slot ? MAX(ts, ks_bins_get_edge(bins, slot - 1)) : ts;
		struct ks_step_summary *summary = &cpu->summaries[slot];

		if (cpu->unknown_count) {
			summary->unknown_time += cpu->ts - start;
		} else {
			summary->known_time += cpu->ts - start;
			summary->integral += (double)cpu->count * (double)(cpu->ts - start);
			summary->max_count = MAX(summary->max_count, (uint32_t)cpu->count);
		}
		cpu->ts = start;
	}
}

static void apply_step(struct ks_step_counts *counts, struct step step)
{
	guint end = step.cpu == KS_ALL_CPUS ? counts->cpus->len :
					      MIN((guint)step.cpu + 1, counts->cpus->len);

	for (guint id = (guint)MAX(step.cpu, 0); id < end; id++) {
		struct cpu_counts *cpu = counts->cpus->pdata[id];

		if (!cpu)
			continue;
		summarise_back_to(counts, cpu, step.ts);
		cpu->count += step.count_change;
		cpu->unknown_count += step.unknown_change;
	}
}

/* Applies the steps at ts and later. */
static void apply_steps_from(struct ks_step_counts *counts, int64_t ts)
{
	while (counts->steps->len && g_array_index(counts->steps, struct step, 0).ts >= ts)
		apply_step(counts, pop_step(counts->steps));
}

void ks_step_counts_finish(struct ks_step_counts *counts, struct ks_time_range range,
			   const uint16_t *cpus, size_t cpu_count)
{
	size_t size = sizeof(struct cpu_counts) +
		      (counts->bins.count + 2) * sizeof(struct ks_step_summary);

	counts->first_ts = range.first;
	for (size_t i = 0; i < cpu_count; i++) {
		struct cpu_counts *cpu = g_malloc0(size);

		cpu->ts = range.last;
		g_ptr_array_set_size(counts->cpus, MAX((int)counts->cpus->len, cpus[i] + 1));
		counts->cpus->pdata[cpus[i]] = cpu;
	}
	for (uint64_t i = counts->ranges.count; i--;) {
		const struct spooled_range *spooled = ks_spool_array_get(&counts->ranges, i);
		struct step end = { spooled->end, spooled->cpu, (int16_t)!spooled->is_unknown,
				    (int16_t)spooled->is_unknown };

		apply_steps_from(counts, spooled->max_end);
		push_step(counts->steps, end);
		push_step(counts->steps,
			  (struct step){ spooled->start, end.cpu, (int16_t)-end.count_change,
					 (int16_t)-end.unknown_change });
	}
	apply_steps_from(counts, INT64_MIN);
	apply_step(counts, (struct step){ .ts = range.first, .cpu = KS_ALL_CPUS });
}

struct ks_step_summary ks_step_counts_get(const struct ks_step_counts *counts, uint16_t cpu,
					  uint32_t slot)
{
	const struct cpu_counts *found = cpu < counts->cpus->len ? counts->cpus->pdata[cpu] :
								   nullptr;

	return found ? found->summaries[slot] : (struct ks_step_summary){};
}
