/* The set of lanes, and the runs and waits in them. */
#include "builder.h"
#include "event/pool.h"

static int compare_ids(const struct ks_timeline_lane *a, const struct ks_timeline_lane *b)
{
	return ks_compare(a->machine, b->machine)	  ?:
		       ks_compare(a->is_task, b->is_task) ?:
							    ks_compare(a->id, b->id);
}

int ks_timeline_lane_compare(const struct ks_timeline_lane *a, const struct ks_timeline_lane *b)
{
	return compare_ids(a, b)		      ?:
		       ks_compare(a->life, b->life)   ?:
		       ks_compare(a->group, b->group) ?:
							ks_compare(a->row, b->row);
}

int ks_timeline_compare_busy_times(const void *left, const void *right)
{
	const struct ks_timeline_lane *a = *(struct ks_timeline_lane *const *)left;
	const struct ks_timeline_lane *b = *(struct ks_timeline_lane *const *)right;

	return (a->busy_time < b->busy_time) - (a->busy_time > b->busy_time) ?:
		       ks_timeline_lane_compare(a, b);
}

static int64_t get_longest_delay(const struct ks_timeline_lane *task)
{
	return MAX(ks_box_interval_get_duration(&task->longest_wait), task->longest_user_span);
}

int ks_builder_compare_ranks(const void *left, const void *right)
{
	const struct ks_timeline_lane *a = *(struct ks_timeline_lane *const *)left;
	const struct ks_timeline_lane *b = *(struct ks_timeline_lane *const *)right;

	return ks_compare(a->owner->chain_position ?: UINT_MAX, b->owner->chain_position ?: UINT_MAX) ?:
		       ks_compare(get_longest_delay(b->owner), get_longest_delay(a->owner)) ?:
		       ks_compare(b->owner->longest_other, a->owner->longest_other)	    ?:
		       ks_timeline_lane_compare(a, b);
}

bool ks_builder_is_candidate(const struct builder *builder, const struct ks_timeline_lane *task)
{
	return builder->is_machine_selected[task->machine] &&
	       (builder->by_task ? task->is_selected :
				   task->longest_wait.task || task->longest_other);
}

size_t ks_timeline_lane_list_tracks(struct ks_timeline_lane *lane,
				    struct ks_track *tracks[MAX_LANE_TRACKS])
{
	size_t count = 0;

	for (size_t t = 0; t < KS_LAYER_COUNT; t++)
		tracks[count++] = &lane->tracks[t];
	tracks[count++] = &lane->tracked_sleeps;
	if (lane->rows) {
		tracks[count++] = &lane->rows->large;
		tracks[count++] = &lane->rows->small;
	}
	return count;
}

static int compare_keys(const void *a, const void *b, void *)
{
	return ks_timeline_lane_compare(a, b);
}

static void free_lane(void *data)
{
	struct ks_timeline_lane *lane = data;
	struct ks_track *tracks[MAX_LANE_TRACKS];

	for (size_t t = 0, count = ks_timeline_lane_list_tracks(lane, tracks); t < count; t++)
		g_free(tracks[t]->boxes);
	g_free(lane->rows);
	g_free(lane->columns);
	g_free(lane);
}

void ks_builder_init_lanes(struct builder *builder)
{
	builder->lanes = KS_OWN(builder->events,
				g_tree_new_full(compare_keys, nullptr, free_lane, nullptr));
}

void ks_builder_insert_lane(struct builder *builder, struct ks_timeline_lane *lane)
{
	g_tree_insert(builder->lanes, lane, lane);
	if (lane->is_task && !lane->title)
		g_ptr_array_add(builder->timeline.tasks, lane);
}

struct ks_timeline_lane *ks_builder_look_up_lane(struct builder *builder,
						 const struct ks_timeline_lane *key)
{
	struct ks_timeline_lane *lane = g_tree_lookup(builder->lanes, key);

	if (!lane && key->is_task && !key->title)
		lane = ks_builder_restore_task(builder, key);
	if (lane)
		return lane;
	lane = g_memdup2(key, sizeof(*key));
	lane->owner = key->owner ?: lane;
	lane->comm_ts = INT64_MIN;
	ks_builder_insert_lane(builder, lane);
	return lane;
}

struct ks_timeline_lane *ks_builder_get_sublane(struct builder *builder,
						const struct ks_timeline_lane *owner,
						const char *title, int64_t group, unsigned int row)
{
	uint64_t key = (uintptr_t)owner + (uint64_t)group;
	struct ks_timeline_lane *lane = ks_cache_get(&builder->sublane_cache, key);

	if (lane && lane->owner == owner && lane->group == group && lane->row == row)
		return lane;
	lane = ks_builder_look_up_lane(builder,
				       &(struct ks_timeline_lane){ .machine = owner->machine,
								   .is_task = owner->is_task,
								   .id = owner->id,
								   .life = owner->life,
								   .owner = owner,
								   .title = title,
								   .group = group,
								   .row = row });
	return ks_cache_put(&builder->sublane_cache, key, lane);
}

static int search_pid(const void *lane, const void *key)
{
	return compare_ids(key, lane);
}

struct ks_timeline_lane *ks_builder_find_pid(struct builder *builder, uint16_t machine, int32_t pid)
{
	const struct ks_timeline_lane *lane = g_tree_search(
		builder->lanes, search_pid,
		&(struct ks_timeline_lane){ .machine = machine, .is_task = true, .id = pid });
	uint32_t life = lane ? lane->life : 0;

	return lane || ks_builder_find_spilled_pid(builder, machine, pid, &life) ?
		       ks_builder_get_lane(builder, machine, true, pid, life) :
		       nullptr;
}

void ks_builder_add_run_or_wait(struct builder *builder, const struct ks_box_interval *interval)
{
	const struct ks_bins *bins = &builder->timeline.bins;
	struct ks_timeline_lane *task = interval->task;

	ks_builder_set_task_name(builder, task, interval->comm, interval->end);
	if (interval->kind == KS_BOX_RUN) {
		struct ks_timeline_lane *cpu = ks_builder_get_lane(builder, task->machine, false,
								   interval->cpu, 0);

		task->busy_time += ks_track_add(&cpu->tracks[KS_LAYER_RUNS], bins, interval);
		ks_track_add(&task->tracks[KS_LAYER_RUNS], bins, interval);
	} else if (interval->kind != KS_BOX_DISCARDED) {
		ks_track_add(&task->tracks[KS_LAYER_INTERVALS], bins, interval);
		task->open_count += interval->kind == KS_BOX_OPEN;
		task->uncertain_count += interval->is_uncertain;
		if (!task->longest_wait.task ||
		    ks_box_interval_get_duration(interval) >
			    ks_box_interval_get_duration(&task->longest_wait))
			task->longest_wait = *interval;
	} else if (!interval->is_initial) {
		/* A wait that only the start of the data cuts is no sign of loss. */
		ks_track_add(&task->tracks[KS_LAYER_UNKNOWN], bins, interval);
		task->discarded_count++;
	}
}
