/* How libksstream reports failure. It never prints and never exits. */
#ifndef KSSTREAM_ERROR_H
#define KSSTREAM_ERROR_H

#pragma GCC visibility push(default)

/* The failures that a caller can act on. The text states only the fact. */
enum ks_error_code {
	KS_ERROR_OTHER,

	/* A stream's clock does not count nanoseconds, and: */
	KS_ERROR_UNIT_JIFFIES, /* it counts jiffies */
	KS_ERROR_UNIT_RAW, /* its recorded conversion is not applied */
	KS_ERROR_UNIT_SPLIT, /* trace-cmd split may have converted it */
	KS_ERROR_UNIT_TICKS, /* its rate is unknown */

	/* A recording describes its clock incorrectly. */
	KS_ERROR_CLOCKS_DISJOINT, /* the time ranges of its buffers are far apart */
	KS_ERROR_CLOCK_MISLABELLED, /* ks_error.stream does not count nanoseconds */
	KS_ERROR_CLOCK_UNDETERMINED, /* it may or may not have been converted */
	KS_ERROR_CLOCK_RESCALED, /* a TSC conversion was applied to nanoseconds */

	/* A calibration step is not applicable. */
	KS_ERROR_STEP_NEEDS_NS,
	KS_ERROR_STEP_CONVERTED, /* an earlier stage converted the clock */
	KS_ERROR_STEP_CORRECTED, /* the recorded corrections converted the clock */
	KS_ERROR_STEP_AFTER_SCHED, /* it would invalidate derived durations */
	KS_ERROR_TABLE_STREAM_COLUMN,

	/* The map between two clocks cannot be estimated. */
	KS_ERROR_SYNC_MIXED_UNITS,
	KS_ERROR_SYNC_FEW_EVENTS,
	KS_ERROR_SYNC_NO_FIT,
	KS_ERROR_SYNC_AMBIGUOUS,
	KS_ERROR_SYNC_DISCONTINUITY,
	KS_ERROR_SYNC_BAD_KEY,
	KS_ERROR_SYNC_NO_FIELD,
	KS_ERROR_SYNC_CAUSALITY,

	/* JSON Lines cannot be converted to a stream. */
	KS_ERROR_UTF16_INPUT,
	KS_ERROR_RECORDING_INPUT,
	KS_ERROR_BINARY_INPUT,
	KS_ERROR_NEEDS_TEMPLATE,

	KS_ERROR_SCHED_FILTERED, /* an earlier stage removed some scheduler events */
	KS_ERROR_PER_TASK_RECORDING, /* it holds only the events of some tasks */
	KS_ERROR_NO_TRACEPOINTS, /* a perf.data file holds no usable tracepoint samples */
	KS_ERROR_RECORDER_KILLED, /* perf record did not complete the file */
	KS_ERROR_PART_OF_DIRECTORY, /* the rest of the recording is in other files */
	KS_ERROR_MIXED_BOOTS, /* the buffers of a recording are from different boots */
	KS_ERROR_LATENCY_TRACE, /* the recording holds the text of a latency tracer */
	KS_ERROR_SEVERAL_MACHINES, /* or clock units; the output format holds one */
	KS_ERROR_NO_FTRACE_DATA, /* a Perfetto trace has only other data sources */
	KS_ERROR_LATENCY_TEXT, /* text in the latency format, or that of function_graph */
	KS_ERROR_UNTERMINATED_LINE, /* the last line of a text may be truncated */
	KS_ERROR_NEGATIVE_TIME, /* the output format cannot represent it */
	KS_ERROR_CPU_LIMIT, /* likewise */
	KS_ERROR_JSON_INPUT,
	KS_ERROR_TRAILING_BYTES, /* after a stream's end message */
	KS_ERROR_SALVAGEABLE, /* salvage would mark this damage as loss */
	KS_ERROR_BAD_CORRECTIONS, /* the recorded clock corrections cannot be applied */
	KS_ERROR_NO_INTERVALS, /* the event or field exists only in derived intervals */
	KS_ERROR_OLD_INTERVALS, /* an earlier version derived them, without the field */
	KS_ERROR_NO_TIMERS, /* the trace lacks the events of hrtimers */
	KS_ERROR_NO_TGIDS, /* no task has a known process */
	KS_ERROR_FIELD_TYPE, /* a summarised field is no integer in some event */
	KS_ERROR_TOO_MANY_GROUPS,
	KS_ERROR_BUFFER_OVERFLOW, /* events were lost in a full kernel buffer */
	KS_ERROR_SPAN_FILTERED, /* an earlier stage removed some begins or ends of spans */
	KS_ERROR_SPAN_PATTERN, /* a pattern for a begin or an end matches no event */
	KS_ERROR_STEP_AFTER_SPAN, /* a calibration would invalidate the durations of spans */
	KS_ERROR_TOO_MANY_CAUSES, /* in a summary, over all its tasks */
};

/*
 * A function that takes a struct ks_error returns -1 or NULL on failure, and sets text to one
 * line, "file: cause", which may contain unescaped input. After a failure, the only valid call
 * on the object is the one that frees it.
 */
struct ks_error {
	char text[1024];
	enum ks_error_code code;
	int stream; /* valid only where the code or the function documents it */
};

/* Sets the text, and the code to KS_ERROR_OTHER. */
[[gnu::format(printf, 2, 3), gnu::cold]] void ks_error_set(struct ks_error *err, const char *format,
							   ...);

/* Prepends the formatted text and ": ", and keeps the code. */
[[gnu::format(printf, 2, 3), gnu::cold]] void ks_error_prefix(struct ks_error *err,
							      const char *format, ...);

/* The same as expressions with the value -1: return ks_fail(err, "..."). */
#define ks_fail(...) (ks_error_set(__VA_ARGS__), -1)
#define ks_fail_in(...) (ks_error_prefix(__VA_ARGS__), -1)
#define ks_fail_as(err, error_code, ...) \
	(ks_error_set(err, __VA_ARGS__), (err)->code = (error_code), -1)

#pragma GCC visibility pop

#endif
