#include "clock_check.h"
#include "plan.h"

/*
 * The buffers of one recording were enabled together, but one with rare events may not overlap
 * the others. So a gap must exceed both limits: in ticks, and in multiples of the longest range.
 */
constexpr int64_t MIN_GAP = 10'000'000'000;
constexpr int MIN_GAP_FACTOR = 10;

/* An overrun has removed the first events, so the buffer may start later than the others. */
static bool has_overrun(const struct ks_stream *stream)
{
	for (size_t i = 0; i < stream->n_stats; i++)
		if (stream->stats[i].overrun)
			return true;
	return false;
}

/* Only these are compared: further calibrations have moved a stream intentionally. */
static const struct ks_stream *find_least_calibrated(const struct ks_header *header,
						     uint16_t machine)
{
	const struct ks_stream *least = NULL;

	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == machine &&
		    (!least || header->streams[s].n_calibrations < least->n_calibrations))
			least = &header->streams[s];
	return least;
}

static const char *get_buffer_name(const struct ks_stream *stream)
{
	return stream->buffer && *stream->buffer ? stream->buffer : "top";
}

int ks_check_buffer_distance(const struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	const struct ks_stream *reference = find_least_calibrated(header, machine);
	int64_t earliest_end = INT64_MAX;
	int64_t latest_start = INT64_MIN;
	__int128 longest = 0;
	size_t early_stream = 0;
	size_t late_stream = 0;
	__int128 gap;

	for (size_t s = 0; reference && s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];
		struct ks_time_range range;

		if (stream->machine != machine || stream->unit != reference->unit ||
		    stream->n_calibrations != reference->n_calibrations)
			continue;
		range = ks_stream_get_time_range(stream);
		longest = MAX(longest, (__int128)range.last - range.first);
		if (!ks_time_range_is_empty(range) && range.last < earliest_end) {
			earliest_end = range.last;
			early_stream = s;
		}
		if (!ks_time_range_is_empty(range) && range.first > latest_start &&
		    !has_overrun(stream)) {
			latest_start = range.first;
			late_stream = s;
		}
	}
	gap = (__int128)latest_start - earliest_end;
	if (!longest || gap < MIN_GAP || gap < MIN_GAP_FACTOR * longest)
		return 0;
	return ks_fail_as(err, KS_ERROR_CLOCKS_DISJOINT,
			  "streams %zu (buffer %s) and %zu (buffer %s) lie far apart, so the "
			  "file's buffers seem to use different clocks under the label '%s'",
			  early_stream, get_buffer_name(&header->streams[early_stream]),
			  late_stream, get_buffer_name(&header->streams[late_stream]),
			  reference->clock ? reference->clock : "");
}

enum ks_unit ks_check_clock_unit(const struct ks_header *header, const struct ks_stream *stream)
{
	bool in_ticks = false;

	for (size_t i = 0; i < stream->n_stats; i++)
		in_ticks |= stream->stats[i].in_ticks;
	if (!in_ticks || stream->unit != KS_UNIT_NS || stream->table_applied ||
	    ks_stream_is_converted(stream) ||
	    (!stream->raw && header->machines[stream->machine].recorded.tsc_mult))
		return stream->unit;
	return KS_UNIT_COUNTS;
}

/* ks-read gives a cycle counter the unit "counts" if trace-cmd split may have converted it. */
static bool may_be_converted(const struct ks_stream *stream)
{
	return stream->unit == KS_UNIT_COUNTS && stream->clock &&
	       ks_clock_get_unit(stream->clock) == KS_UNIT_CYCLES;
}

enum ks_error_code ks_stream_get_conversion_code(const struct ks_header *header,
						 const struct ks_stream *stream)
{
	if (stream->unit == KS_UNIT_JIFFIES)
		return KS_ERROR_UNIT_JIFFIES;
	if (stream->raw && header->machines[stream->machine].recorded.tsc_mult)
		return KS_ERROR_UNIT_RAW;
	return may_be_converted(stream) ? KS_ERROR_UNIT_SPLIT : KS_ERROR_UNIT_TICKS;
}

int ks_check_mixed_clocks(const struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];

		if (stream->machine != machine ||
		    ks_check_clock_unit(header, stream) == stream->unit)
			continue;
		err->stream = (int)s;
		return ks_fail_as(
			err, KS_ERROR_CLOCK_MISLABELLED,
			"by the kernel's statistics, stream %zu (buffer %s) does not count "
			"nanoseconds, so the file's buffers use different clocks under the "
			"label '%s'",
			s, get_buffer_name(stream), stream->clock);
	}
	return ks_check_buffer_distance(header, machine, err);
}

int ks_check_tsc_conversion(const struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	const struct ks_machine *owner = &header->machines[machine];
	bool is_corrected = false;

	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];

		if (stream->machine == machine && may_be_converted(stream))
			return ks_fail_as(
				err, KS_ERROR_CLOCK_UNDETERMINED,
				"the file does not say whether its clock '%s' has been converted",
				stream->clock);
		is_corrected |= stream->machine == machine && !stream->raw;
	}
	if (!is_corrected || !owner->recorded.tsc_mult || !owner->trace_clock ||
	    ks_clock_get_unit(owner->trace_clock) != KS_UNIT_NS)
		return 0;
	return ks_fail_as(err, KS_ERROR_CLOCK_RESCALED,
			  "the file converts TSC cycles to nanoseconds, but its clock '%s' "
			  "counts nanoseconds already, so times are %.3f of the true ones",
			  owner->trace_clock,
			  owner->recorded.tsc_mult /
				  (double)(UINT64_C(1) << owner->recorded.tsc_shift));
}

int ks_check_nanoseconds(const struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	const struct ks_machine *own = &header->machines[machine];

	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];

		if (stream->machine == machine && stream->unit != KS_UNIT_NS)
			return ks_fail_as(err, ks_stream_get_conversion_code(header, stream),
					  "%s: its clock, %s, counts %s, not nanoseconds",
					  own->source, stream->clock, ks_unit_names[stream->unit]);
	}
	if (ks_check_tsc_conversion(header, machine, err) ||
	    ks_check_mixed_clocks(header, machine, err))
		return ks_fail_in(err, "%s", own->source);
	return 0;
}
