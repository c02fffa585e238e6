/* The state that the files of this directory share while they fill a timeline. */
#ifndef KS_TIMELINE_BUILDER_H
#define KS_TIMELINE_BUILDER_H

#include "event/classifier.h"
#include "matching_tasks.h"
#include "timeline.h"

struct builder {
	struct ks_timeline timeline; /* first, so that the two pointers convert */
	struct ks_events *events;
	struct ks_selector *selector;
	struct ks_tgid_history *tgids; /* NULL unless the selector has tgids */
	unsigned int max_task_count, shown_task_count;
	struct ks_histo *by_cpu;
	struct ks_histo *by_task; /* NULL unless the selector restricts tasks */
	struct ks_matching_tasks *matching_tasks; /* likewise */
	bool *is_machine_selected;
	GTree *lanes; /* each is its own key */
	struct ks_cache caches[2]; /* of lanes, by is_task */
	struct ks_cache sublane_cache;

	/* Of lane_spill.c: */
	struct lane_spill *spill;
	unsigned int spilled_candidate_count;

	/* Of entries.c: */
	struct ks_classifier *classes;
	struct ks_intervals *intervals;
	struct ks_names *names;
	bool tracks_names; /* else names gets only intervals, which then have a comm field */
	GStringChunk *span_names;

	/* Of tracking.c: */
	struct ks_tracker *tracker;
	struct ks_cpu_states *cpu_states;
	GArray **tracked_cpus; /* by machine, then by CPU */
	bool *has_thinned_cpu_events; /* by machine: interrupts and timers cannot be paired */
	struct ks_wakeup_context *wakeup; /* of the latest wake-up */

	/* Of explanation.c: */
	struct ks_symbols *symbols;
	struct ks_explainer *explainer; /* NULL unless tasks are selected and waits are known */
};

/* lanes.c */

void ks_builder_init_lanes(struct builder *builder);

/* Takes ownership of a lane whose identity is new. */
void ks_builder_insert_lane(struct builder *builder, struct ks_timeline_lane *lane);

/* Finds the lane with the identity of key, or adds a copy of key. */
struct ks_timeline_lane *ks_builder_look_up_lane(struct builder *builder,
						 const struct ks_timeline_lane *key);

static inline struct ks_timeline_lane *ks_builder_get_lane(struct builder *builder,
							   uint16_t machine, bool is_task,
							   int32_t id, uint32_t life)
{
	uint64_t key = ks_cache_make_key(machine, id);
	struct ks_timeline_lane *lane = ks_cache_get(&builder->caches[is_task], key);

	if (G_LIKELY(lane && lane->life == life))
		return lane;
	lane = ks_builder_look_up_lane(
		builder, &(struct ks_timeline_lane){
				 .machine = machine, .is_task = is_task, .id = id, .life = life });
	return ks_cache_put(&builder->caches[is_task], key, lane);
}

struct ks_timeline_lane *ks_builder_get_sublane(struct builder *builder,
						const struct ks_timeline_lane *owner,
						const char *title, int64_t group, unsigned int row);

/* The lane of any task with that pid, or NULL. */
struct ks_timeline_lane *ks_builder_find_pid(struct builder *builder, uint16_t machine,
					     int32_t pid);

/* Whether the task gets a lane if its rank is high enough. */
bool ks_builder_is_candidate(const struct builder *builder, const struct ks_timeline_lane *task);

/* By position in the chain, then by longest wait or user span, then by longest other interval. */
int ks_builder_compare_ranks(const void *left, const void *right);

constexpr size_t MAX_LANE_TRACKS = KS_LAYER_COUNT + 3;

/* Lists every track that the lane owns, and returns their number. */
size_t ks_timeline_lane_list_tracks(struct ks_timeline_lane *lane,
				    struct ks_track *tracks[MAX_LANE_TRACKS]);

/* Records that the task had the name comm at ts. Calls may be in any order of ts. */
static inline void ks_builder_set_task_name(struct builder *builder, struct ks_timeline_lane *task,
					    const char *comm, int64_t ts)
{
	if (comm != task->comm)
		task->is_selected |= ks_selector_matches_pid_or_comm(builder->selector, task->id,
								     comm);
	if (G_UNLIKELY(builder->tgids) && !task->is_selected)
		task->is_selected = ks_tgid_history_matches(builder->tgids, task->machine, task->id,
							    ts);
	if (ts >= task->comm_ts) {
		task->comm = comm;
		task->comm_ts = ts;
	}
}

/* True if an interval that ends on cpu is to be drawn. */
static inline bool ks_builder_accepts(const struct builder *builder, int64_t start, int64_t end,
				      uint16_t cpu)
{
	return end >= builder->timeline.bins.min && start <= builder->timeline.bins.max &&
	       (builder->by_task || ks_number_set_allows(&builder->selector->cpus, cpu));
}

/* Of an event from KS_EVENT_WAKEUP_LATENCY to KS_EVENT_DISCARDED. */
static inline enum ks_box_kind ks_get_sched_box_kind(int32_t id)
{
	switch (id) {
	case KS_EVENT_RUN:
		return KS_BOX_RUN;
	case KS_EVENT_PREEMPT_LATENCY:
		return KS_BOX_PREEMPT;
	case KS_EVENT_OPEN_WAIT:
		return KS_BOX_OPEN;
	case KS_EVENT_DISCARDED:
		return KS_BOX_DISCARDED;
	default:
		return KS_BOX_WAKEUP;
	}
}

void ks_builder_add_run_or_wait(struct builder *builder, const struct ks_box_interval *interval);

/* lane_spill.c */

void ks_builder_init_spill(struct builder *builder);

/* Once there are many tasks, it may free any task's lane. ts is the input's current time. */
void ks_builder_spill_lanes(struct builder *builder, int64_t ts);

/* Inserts the spilled task with the identity of key and its sublanes, or returns NULL. */
struct ks_timeline_lane *ks_builder_restore_task(struct builder *builder,
						 const struct ks_timeline_lane *key);

/* Finds the life of a task with that pid that has been spilled, if there is one. */
bool ks_builder_find_spilled_pid(struct builder *builder, uint16_t machine, int32_t pid,
				 uint32_t *life);

/* Reports the first I/O error of these functions. */
[[nodiscard]] int ks_builder_check_spill(const struct builder *builder, struct ks_error *err);

/* entries.c: the intervals that the input has as entries. */

void ks_builder_init_entries(struct builder *builder);
[[nodiscard]] int ks_builder_add_entries(struct builder *builder, const struct ks_matrix *matrix,
					 struct ks_error *err);

/* tracking.c: what the tracker and its CPU states derive. */

/* If there is an explainer, its tracker is used. */
void ks_builder_init_tracker(struct builder *builder);
[[nodiscard]] int ks_builder_feed_tracker(struct builder *builder, const struct ks_matrix *matrix,
					  struct ks_error *err);
[[nodiscard]] int ks_builder_finish_tracker(struct builder *builder, struct ks_error *err);

/* explanation.c: the causes of the selected tasks' delays. */

void ks_builder_init_explainer(struct builder *builder);

/* After the subject is chosen. task is the explained one, or NULL. It may show more tasks. */
[[nodiscard]] int ks_builder_explain(struct builder *builder, struct ks_timeline_lane *task,
				     struct ks_error *err);

#endif
