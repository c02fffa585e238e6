/*
 * The transitions that the kernel permits for one task. A hypothesis is one possible
 * state of the task; a tie with several valid orders can leave several.
 */
#ifndef KS_HYPOTHESIS_H
#define KS_HYPOTHESIS_H

#include "tracker_state.h"

/* When the state began: at task.since, in the current tie, or at an unknown time. */
enum age { AGE_KNOWN, AGE_IN_TIE, AGE_UNKNOWN, AGE_COUNT };

struct hypothesis {
	enum task_state state;
	uint8_t age;
	bool pending; /* a sched_waking has yet to get its sched_wakeup */
	int16_t cpu; /* or KS_NO_CPU */
};

/* A set of hypotheses is a mask with a bit at each one's index. It ignores their CPUs. */
static inline unsigned int get_hypothesis_index(struct hypothesis hypothesis)
{
	return (hypothesis.state * 2U + hypothesis.pending) * AGE_COUNT + hypothesis.age;
}

static inline uint64_t get_hypothesis_bit(struct hypothesis hypothesis)
{
	return 1ULL << get_hypothesis_index(hypothesis);
}

/* The first of a set that is not empty. */
static inline struct hypothesis get_first_hypothesis(uint64_t set, int32_t cpu)
{
	int bit = __builtin_ctzll(set);

	return (struct hypothesis){ (enum task_state)(bit / AGE_COUNT / 2),
				    (uint8_t)(bit % AGE_COUNT), bit / AGE_COUNT % 2, (int16_t)cpu };
}

#define HYPOTHESES_WITH_AGE(age) (0x249249249ULL << (age))
#define HYPOTHESES_IN_STATE(state) (0x3fULL << ((state) * 2 * AGE_COUNT))
#define HYPOTHESES_PENDING 0xe38e38e38ULL

/*
 * Applies a step to step.task, or to step.prev if is_switch_out. Returns false if the
 * transition is invalid. strict also requires the CPU that the migrations imply.
 */
bool ks_hypothesis_apply_step(struct hypothesis *hypothesis, const struct step *step,
			      bool is_switch_out, bool strict);

/* The hypotheses that are consistent with the task's state, or 0 if that is unknown. */
uint64_t ks_task_get_hypotheses(const struct machine *machine, const struct task *task);

/* Sets the task's state to that of the hypothesis, as of task.since. */
void ks_task_set_hypothesis(struct ks_tracker *tracker, const struct machine *machine,
			    struct task *task, struct hypothesis hypothesis);

#endif
