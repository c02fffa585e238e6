#include <inttypes.h>
#include <stdckdint.h>

#include "event/derived.h"
#include "plan.h"
#include "table.h"

struct planner {
	struct ks_calibration *calibration;
	struct ks_header *header;
	const bool *selected;
	const bool *was_converted; /* by stream: by an earlier stage */
	struct ks_time_range *ranges; /* by machine, of its selected streams */
};

int ks_transform_fail(const struct ks_transform *transform, size_t stream, int64_t ts,
		      struct ks_error *err)
{
	return ks_fail(err, "stream %zu: %s: %s %" PRId64, stream, transform->step->text,
		       transform->clock.kind == KS_CLOCK_CALLBACK ?
			       "no result for timestamp" :
			       "the result overflows 64 bits for timestamp",
		       ts);
}

static bool converts_cycles(const struct ks_clock *clock)
{
	return clock->kind == KS_CLOCK_TSC || clock->kind == KS_CLOCK_HZ ||
	       (clock->kind == KS_CLOCK_RECORDED && clock->recorded->tsc_mult);
}

bool ks_stream_is_converted(const struct ks_stream *stream)
{
	return stream->conversion && *stream->conversion;
}

static int check_transform(const struct planner *planner, size_t s,
			   const struct ks_transform *transform, struct ks_error *err)
{
	const struct ks_stream *stream = &planner->header->streams[s];
	const struct ks_machine *machine = &planner->header->machines[stream->machine];
	bool recorded = transform->clock.kind == KS_CLOCK_RECORDED;
	/* Two conversions in one plan are intentional; one after an earlier stage's is a mistake.
	 */
	bool is_converted = recorded ? ks_stream_is_converted(stream) : planner->was_converted[s];

	if (transform->step->in_ns && stream->unit != KS_UNIT_NS)
		return ks_fail_as(err, KS_ERROR_STEP_NEEDS_NS,
				  "this gives a time, but the clock counts %s",
				  ks_unit_names[stream->unit]);
	if (converts_cycles(&transform->clock) && is_converted)
		return ks_fail_as(err, KS_ERROR_STEP_CONVERTED,
				  "'%s' has converted this clock to nanoseconds already",
				  stream->conversion);
	if (converts_cycles(&transform->clock) && !stream->raw && machine->recorded.tsc_mult)
		return ks_fail_as(err, KS_ERROR_STEP_CORRECTED,
				  "the file's own correction has converted this clock to "
				  "nanoseconds already");
	if (machine->sched && *machine->sched && !ks_clock_is_shift(&transform->clock))
		return ks_fail_as(err, KS_ERROR_STEP_AFTER_SCHED,
				  "a change of rate would falsify the durations that ks-sched "
				  "has derived");
	if (machine->n_spans && !ks_clock_is_shift(&transform->clock))
		return ks_fail_as(err, KS_ERROR_STEP_AFTER_SPAN,
				  "a change of rate would falsify the durations that ks-span "
				  "has derived");
	return 0;
}

static int map_ranges(struct ks_stream *stream, size_t s, const struct ks_transform *transform,
		      struct ks_error *err)
{
	for (size_t c = 0; c < stream->n_cpus; c++) {
		struct ks_time_range *span = &stream->cpus[c].span;
		uint16_t cpu = stream->cpus[c].id;

		if (ks_time_range_is_empty(*span))
			continue;
		if (transform->clock.kind == KS_CLOCK_TABLE &&
		    ks_table_check_extrapolation(transform->clock.table, cpu, *span, err))
			return ks_fail_in(err, "stream %zu: %s", s, transform->step->text);
		if (!ks_clock_apply(&transform->clock, cpu, &span->first))
			return ks_transform_fail(transform, s, span->first, err);
		if (!ks_clock_apply(&transform->clock, cpu, &span->last))
			return ks_transform_fail(transform, s, span->last, err);
		span->last = MAX(span->first, span->last);
	}
	return 0;
}

/* Updates ks_stream.offset, in the stream's new unit, so that a later step can replace it. */
static bool update_total_offset(const struct ks_clock *clock, int64_t *offset)
{
	struct ks_clock scale = *clock;

	if (clock->kind == KS_CLOCK_OFFSET)
		return !ckd_add(offset, *offset, clock->offset);
	if (!converts_cycles(clock))
		return true;
	scale.offset = 0;
	if (clock->kind == KS_CLOCK_RECORDED)
		scale = (struct ks_clock){ .kind = KS_CLOCK_TSC,
					   .mult = clock->recorded->tsc_mult,
					   .shift = clock->recorded->tsc_shift };
	return ks_clock_apply(&scale, 0, offset);
}

/* Sets the parameters that depend on the stream. Returns false on overflow. */
static bool resolve_parameters(const struct planner *planner, const struct ks_stream *stream,
			       struct ks_transform *transform)
{
	struct ks_clock *clock = &transform->clock;

	transform->before = planner->ranges[stream->machine];
	if (transform->step->from_start && !ks_time_range_is_empty(transform->before) &&
	    ckd_add(&clock->anchor, clock->anchor, transform->before.first))
		return false;
	if (clock->kind == KS_CLOCK_RECORDED)
		clock->recorded = &planner->header->machines[stream->machine].recorded;
	return !transform->step->replaces ||
	       !ckd_sub(&clock->offset, clock->offset, stream->offset);
}

static int add_transform(struct planner *planner, size_t s, const struct ks_step *step,
			 struct ks_error *err)
{
	struct ks_stream *stream = &planner->header->streams[s];
	struct ks_chain *chain = &planner->calibration->chains[s];
	struct ks_transform transform = { .clock = step->clock, .step = step };
	bool recorded = step->clock.kind == KS_CLOCK_RECORDED;

	if (recorded && !stream->raw)
		return 0;
	if (!resolve_parameters(planner, stream, &transform) ||
	    !update_total_offset(&transform.clock, &stream->offset))
		return ks_fail(err,
			       "stream %zu: %s: the anchor or the total offset overflows 64 bits",
			       s, step->text);
	if (check_transform(planner, s, &transform, err))
		return ks_fail_in(err, "stream %zu: %s", s, step->text);
	if (map_ranges(stream, s, &transform, err))
		return -1;
	if (step->converts || converts_cycles(&transform.clock))
		stream->unit = step->converts ? step->unit : KS_UNIT_NS;
	if (!recorded && converts_cycles(&transform.clock) && !ks_stream_is_converted(stream)) {
		g_free(stream->conversion);
		stream->conversion = g_strdup(step->text);
	}
	stream->table_applied |= transform.clock.kind == KS_CLOCK_TABLE;
	stream->raw &= !recorded;
	*KS_APPEND(stream->calibrations, stream->n_calibrations) = g_strdup(step->text);
	*KS_APPEND(chain->transforms, chain->count) = transform;
	/* The recording reader orders the ties that a recorded conversion creates by CPU. */
	chain->is_per_cpu |= recorded ? !ks_clock_is_shift(&transform.clock) :
					!ks_clock_preserves_order(&transform.clock);
	return recorded ? ks_marks_define(planner->header, stream->machine, err) : 0;
}

/* The buffers of a machine share an anchor, so that a drift keeps them aligned. */
static void update_machine_ranges(struct planner *planner)
{
	const struct ks_header *header = planner->header;

	for (size_t m = 0; m < header->n_machines; m++)
		planner->ranges[m] = KS_TIME_RANGE_EMPTY;
	for (size_t s = 0; s < header->n_streams; s++) {
		struct ks_time_range *span = &planner->ranges[header->streams[s].machine];

		if (!planner->selected || planner->selected[s])
			*span = ks_time_range_union(*span,
						    ks_stream_get_time_range(&header->streams[s]));
	}
}

static int add_step(struct planner *planner, const struct ks_step *step, struct ks_error *err)
{
	const struct ks_header *header = planner->header;

	if (ks_clock_check(&step->clock, err))
		return ks_fail_in(err, "%s", step->text);
	for (size_t s = 0; s < header->n_streams; s++)
		if ((!planner->selected || planner->selected[s]) &&
		    add_transform(planner, s, step, err))
			return -1;
	update_machine_ranges(planner);
	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_chain *chain = &planner->calibration->chains[s];

		if (chain->count && chain->transforms[chain->count - 1].step == step)
			chain->transforms[chain->count - 1].after =
				planner->ranges[header->streams[s].machine];
	}
	return 0;
}

/* The total offset of a chain of constant shifts, modulo 2^64. */
static uint64_t get_total_shift(const struct ks_chain *chain)
{
	uint64_t total = 0;

	for (size_t i = 0; i < chain->count; i++) {
		int64_t shift = 0;

		ks_clock_apply(&chain->transforms[i].clock, 0, &shift);
		total += (uint64_t)shift;
	}
	return total;
}

/* A derived interval can start in one buffer and end in another, and a span in another machine. */
static int check_equal_shifts(const struct ks_calibration *calibration, struct ks_error *err)
{
	const struct ks_header *header = calibration->header;
	/* By machine. The last element is for all machines with shared_spans. */
	const struct ks_chain **previous = g_new0(const struct ks_chain *, header->n_machines + 1);
	int result = 0;

	for (size_t s = 0; !result && s < header->n_streams; s++) {
		const struct ks_machine *machine = &header->machines[header->streams[s].machine];
		size_t group = machine->shared_spans ? header->n_machines :
						       header->streams[s].machine;
		bool has_waits = machine->sched && *machine->sched && !machine->shared_spans;

		if (previous[group] && (has_waits || machine->n_spans) &&
		    get_total_shift(previous[group]) != get_total_shift(&calibration->chains[s]))
			result = ks_fail_as(
				err,
				has_waits ? KS_ERROR_STEP_AFTER_SCHED : KS_ERROR_STEP_AFTER_SPAN,
				"stream %zu: moving %s apart would falsify the durations that %s has derived",
				s, machine->shared_spans ? "the machines" : "a machine's buffers",
				has_waits ? "ks-sched" : "ks-span");
		previous[group] = &calibration->chains[s];
	}
	g_free(previous);
	return result;
}

/* An anchor and a sloped table need the time range, and a per-CPU map needs the list of CPUs. */
static bool needs_ranges(const struct ks_step *step)
{
	return step->from_start || step->clock.kind == KS_CLOCK_RECORDED ||
	       (step->clock.kind == KS_CLOCK_TABLE && !ks_clock_is_shift(&step->clock)) ||
	       !ks_clock_preserves_order(&step->clock);
}

static int add_steps(struct ks_calibration *calibration, const struct ks_step *steps, size_t count,
		     const bool *selected, struct ks_error *err)
{
	struct ks_header *header = calibration->header;
	bool *was_converted = g_new(bool, header->n_streams);
	struct ks_time_range *ranges = g_new0(struct ks_time_range, header->n_machines);
	struct planner planner = { calibration, header, selected, was_converted, ranges };
	int result = 0;

	for (size_t s = 0; s < header->n_streams; s++)
		was_converted[s] = ks_stream_is_converted(&header->streams[s]);
	update_machine_ranges(&planner);
	for (size_t i = 0; !result && i < count; i++)
		result = add_step(&planner, &steps[i], err);
	g_free(was_converted);
	g_free(ranges);
	return result ?: check_equal_shifts(calibration, err);
}

struct ks_calibration *ks_calibration_new(struct ks_reader *reader, const struct ks_step *steps,
					  size_t count, const bool *selected, struct ks_error *err)
{
	struct ks_header *header = ks_reader_header(reader, err);
	struct ks_calibration *calibration;

	if (!header)
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (needs_ranges(&steps[i]) && ks_reader_find_time_ranges(reader, err))
			return NULL;
	calibration = g_new(struct ks_calibration, 1);
	*calibration = (struct ks_calibration){ reader, header,
						g_new0(struct ks_chain, header->n_streams) };
	if (add_steps(calibration, steps, count, selected, err)) {
		ks_error_prefix(err, "%s", ks_reader_get_name(reader));
		g_clear_pointer(&calibration, ks_calibration_free);
	}
	return calibration;
}

void ks_calibration_free(struct ks_calibration *calibration)
{
	if (!calibration)
		return;
	for (size_t s = 0; s < calibration->header->n_streams; s++)
		g_free(calibration->chains[s].transforms);
	g_free(calibration->chains);
	g_free(calibration);
}
