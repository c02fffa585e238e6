#include <glib.h>

#include "advice.h"

[[gnu::format(printf, 1, 2)]] static const char *format_advice(const char *format, ...)
{
	static char text[256];
	va_list args;

	va_start(args, format);
	g_vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return text;
}

const char *cli_get_conversion_command(enum ks_error_code code)
{
	if (code == KS_ERROR_UNIT_JIFFIES)
		return "ks-calib --hz 100";
	if (code == KS_ERROR_UNIT_RAW)
		return "ks-calib --recorded";
	if (code == KS_ERROR_UNIT_SPLIT)
		return "ks-calib --hz 1GHz if the file was split from a --tsc2nsec recording, whose "
		       "times are nanoseconds already, or else with --hz and the TSC frequency";
	return "ks-calib --hz FREQUENCY or --tsc MULT,SHIFT";
}

const char *cli_get_advice(const struct ks_error *err)
{
	switch (err->code) {
	case KS_ERROR_OTHER:
	case KS_ERROR_SYNC_NO_FIELD:
		break;
	case KS_ERROR_UNIT_JIFFIES:
	case KS_ERROR_UNIT_RAW:
	case KS_ERROR_UNIT_SPLIT:
	case KS_ERROR_UNIT_TICKS:
		return format_advice("; convert it first with %s",
				     cli_get_conversion_command(err->code));
	case KS_ERROR_CLOCKS_DISJOINT:
		return "; state a stream's true unit with ks-calib --stream N --hz F, or read one "
		       "buffer with ks-read --buffer";
	case KS_ERROR_CLOCK_MISLABELLED:
		return format_advice("; state its true unit with ks-calib --stream %d --hz F, or "
				     "read another buffer with ks-read --buffer",
				     err->stream);
	case KS_ERROR_CLOCK_UNDETERMINED:
		return format_advice("; state its unit with %s",
				     cli_get_conversion_command(KS_ERROR_UNIT_SPLIT));
	case KS_ERROR_CLOCK_RESCALED:
		return "; read it with ks-read --raw-ts";
	case KS_ERROR_STEP_NEEDS_NS:
		return "; give plain integers, or put --hz or --tsc first";
	case KS_ERROR_STEP_CONVERTED:
		return "; --drift corrects a rate";
	case KS_ERROR_STEP_CORRECTED:
		return "; start from ks-read --raw-ts";
	case KS_ERROR_STEP_AFTER_SCHED:
		return "; put ks-calib before ks-sched";
	case KS_ERROR_TABLE_STREAM_COLUMN:
		return "; --stream selects the streams that a table applies to";
	case KS_ERROR_SYNC_MIXED_UNITS:
		return "; convert them with ks-calib --stream N --hz F";
	case KS_ERROR_SYNC_FEW_EVENTS:
		return "; record the same markers in both, or use --cause and --effect";
	case KS_ERROR_SYNC_NO_FIT:
		return "; are the traces unrelated? For two machines use --cause and --effect; "
		       "for events recorded far apart, a larger --tolerance";
	case KS_ERROR_SYNC_AMBIGUOUS:
		return "; give each marker a unique text";
	case KS_ERROR_SYNC_DISCONTINUITY:
		return "; align each part, cut with ks-filter --from and --to";
	case KS_ERROR_SYNC_BAD_KEY:
		return "; --key must name the fields that pair a cause with its effect";
	case KS_ERROR_SYNC_CAUSALITY:
		return "; --key may be wrong, or a clock may step or change its rate";
	case KS_ERROR_FIELD_TYPE:
		return "; make its values integers, or select other events with --event";
	case KS_ERROR_TOO_MANY_GROUPS:
		return "; give --by fewer or coarser keys, or select fewer entries";
	case KS_ERROR_BUFFER_OVERFLOW:
		return "; record with a larger -b (in perf, -m)";
	case KS_ERROR_SCHED_FILTERED:
		return "; filter after ks-sched, or use ks-filter --hide";
	case KS_ERROR_PER_TASK_RECORDING:
		return "; record all tasks, with perf sched record or perf record -a, or in "
		       "Perfetto without tids_to_trace";
	case KS_ERROR_SPAN_FILTERED:
		return "; filter after ks-span, or use ks-filter --hide";
	case KS_ERROR_SPAN_PATTERN:
		return "; ks-stat --by event lists the recorded events";
	case KS_ERROR_STEP_AFTER_SPAN:
		return "; put ks-calib before ks-span";
	case KS_ERROR_NO_TRACEPOINTS:
		return "; record with perf sched record, or perf record -a -R -e SYSTEM:EVENT";
	case KS_ERROR_RECORDER_KILLED:
		return "; record again and stop perf with SIGINT or SIGTERM, or record with -o - "
		       "into a file, which is readable up to any point";
	case KS_ERROR_PART_OF_DIRECTORY:
		return "; name the directory instead";
	case KS_ERROR_MIXED_BOOTS:
		return "; read each with ks-read --buffer";
	case KS_ERROR_LATENCY_TRACE:
		return "; read it with trace-cmd report";
	case KS_ERROR_NO_FTRACE_DATA:
		return "; record the data source linux.ftrace with the events sched/sched_switch "
		       "and sched/sched_waking";
	case KS_ERROR_LATENCY_TEXT:
		return "; record with trace-cmd record, or copy the trace after writing nop to "
		       "current_tracer and nolatency-format to trace_options";
	case KS_ERROR_UNTERMINATED_LINE:
		return "; add the newline if the line is complete, or else use ks-read --salvage";
	case KS_ERROR_UTF16_INPUT:
		return "; convert it with iconv -f UTF-16 -t UTF-8";
	case KS_ERROR_RECORDING_INPUT:
		return "; ks-read turns it into a stream";
	case KS_ERROR_BINARY_INPUT:
		return "; ks-dump --format jsonl prints a stream";
	case KS_ERROR_NEEDS_TEMPLATE:
		return "; name a stream of that kernel with --like";
	case KS_ERROR_SEVERAL_MACHINES:
		return "; select one, as in ks-export --stream 0";
	case KS_ERROR_NEGATIVE_TIME:
		return "; move the trace with ks-calib --offset";
	case KS_ERROR_CPU_LIMIT:
		return "; select those with ks-filter --cpu";
	case KS_ERROR_JSON_INPUT:
		return "; pipe it through ks-pack";
	case KS_ERROR_TRAILING_BYTES:
		return "; join streams with ks-merge, not cat";
	case KS_ERROR_SALVAGEABLE:
		return "; ks-read --salvage may recover the rest";
	case KS_ERROR_BAD_CORRECTIONS:
		return "; ks-read --raw-ts leaves the corrections out";
	case KS_ERROR_OLD_INTERVALS:
		return "; run ks-sched on the recording again";
	case KS_ERROR_TOO_MANY_CAUSES:
		return "; fold tasks with --by comm, or keep fewer with --top, --pid or --comm";
	case KS_ERROR_NO_TGIDS:
		return "; record with perf, with Perfetto's linux.process_stats, or as text with the "
		       "tracefs option record-tgid; trace-cmd record -e task_newtask covers the "
		       "processes that start during the recording";
	case KS_ERROR_NO_TIMERS:
		return "; record them with trace-cmd record -e sched -e timer, without a pid filter";
	case KS_ERROR_NO_INTERVALS:
		return "; pipe the stream through ks-sched first";
	}
	return "";
}
