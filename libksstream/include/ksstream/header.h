/*
 * The metadata that precedes the entries of a stream. format/README.md specifies
 * each member under the same name.
 *
 * A header owns all that it points to, allocated by GLib. In a header that was
 * read, no text is NULL; in one being built, NULL stands for "".
 */
#ifndef KSSTREAM_HEADER_H
#define KSSTREAM_HEADER_H

#include <glib.h>

#include <ksstream/error.h>
#include <ksstream/time.h>

#pragma GCC visibility push(default)

/*
 * For building a header: appends a zeroed element to array, increments count, and yields the
 * element's address. array must be NULL, from a header that was read, or grown only by this macro.
 */
#define KS_APPEND(array, count) \
	((array) = ks_array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
void *ks_array_grow(void *array, size_t count, size_t element_size);

/* In place of a pid that the recording does not state. */
enum { KS_UNKNOWN_PID = -1 };

/* Keys that this version does not know, kept packed to be written again. */
struct ks_extra {
	char *packed;
	size_t size;
	uint32_t count;
};

struct ks_format {
	int32_t id;
	char *system;
	char *name;
	char *text; /* as in tracefs */
	struct ks_extra extra;
};

struct ks_task {
	int32_t pid;
	char *name;
};

/* A thread and the process that it belongs to. */
struct ks_tgid {
	int32_t pid;
	int32_t tgid;
};

struct ks_vcpu {
	uint16_t cpu; /* in the guest */
	int32_t pid; /* of its thread on the host */
	struct ks_extra extra;
};

struct ks_guest {
	char *name;
	uint64_t trace_id;
	struct ks_vcpu *vcpus;
	size_t n_vcpus;
	struct ks_extra extra;
};

/* One measurement of a guest CPU's clock against its host's. */
struct ks_shift_sample {
	int64_t time;
	int64_t offset;
	uint64_t scaling;
	uint32_t fraction; /* fractional bits of scaling, at most 63 */
};

struct ks_shift_cpu {
	struct ks_shift_sample *samples; /* by strictly ascending time */
	size_t n_samples;
};

/* The clock corrections that trace-cmd stores, in order of application. Zero is the identity. */
struct ks_recorded {
	struct ks_shift_cpu *shift; /* by CPU id */
	size_t n_shift;
	bool interpolate;
	uint32_t tsc_mult; /* 0 for no conversion */
	uint32_t tsc_shift;
	int64_t tsc_offset; /* carried but, as in trace-cmd, not added */
	int64_t offset; /* the OFFSET options, summed */
	int64_t date; /* the DATE options, summed, in nanoseconds */
};

/* One recording. Pids, CPUs and event ids mean something only within it. */
struct ks_machine {
	char *source;
	char *uname; /* "Linux host 6.1.0-9-amd64 x86_64" */
	char *trace_clock; /* the clock that the kernel reported as selected */
	bool big_endian;
	uint32_t long_size;
	uint32_t cpu_count;
	uint64_t trace_id; /* 0 for none */
	uint64_t host_id; /* in a guest, its host's trace_id */
	struct ks_guest *guests;
	size_t n_guests;
	struct ks_recorded recorded;
	uint32_t *formats; /* indexes into ks_header.formats, by ascending id */
	size_t n_formats;
	struct ks_task *tasks; /* the names that the kernel saved, by ascending pid */
	size_t n_tasks;
	struct ks_tgid *tgids; /* by ascending pid */
	size_t n_tgids;
	uint64_t skipped; /* records of the recording that are not trace events */
	char **stages; /* commands, oldest first */
	size_t n_stages;
	char *sched; /* ks-sched's --start, or "" if it has not run */
	char **spans; /* the kinds that ks-span has added; "user" is followed by its options */
	size_t n_spans;
	int32_t *dropped; /* events of which a filter removed every entry */
	size_t n_dropped;
	int32_t *thinned; /* events of which a filter may have removed some */
	size_t n_thinned;
	bool formats_complete; /* no format message follows the header */
	bool live; /* it is still being recorded, so the stream may hold watermarks */
	bool lacks_wakers; /* wake-ups may have KS_UNKNOWN_PID */
	bool lacks_irq_flags; /* a common_flags of 0 was not recorded */
	bool lacks_preempted_state; /* sched_switch's state R may be R+ */
	bool lacks_switches; /* only the events of some tasks were recorded */
	bool staggered; /* its CPUs were started and stopped one after another */
	bool salvaged; /* gaps may represent corrupt parts of the file */
	bool windowed; /* entries outside a time window were removed */
	bool sleeps; /* ks-sched --sleeps has run */
	bool shared_spans; /* a span may begin in this machine and end in another, or the reverse */
	struct ks_extra extra;
};

/* A CPU that the recording has data for. */
struct ks_cpu {
	uint16_t id;
	struct ks_time_range span; /* empty if a time window excludes the CPU */
	struct ks_extra extra;
};

/* The kernel's counters for one CPU's buffer when the recording ended. */
struct ks_cpu_stats {
	uint16_t cpu;
	uint64_t overrun;
	uint64_t commit_overrun;
	uint64_t dropped;
	uint64_t unread;
	uint64_t read;
	bool in_ticks; /* the kernel printed plain counts, so the clock is not in nanoseconds */
	struct ks_extra extra;
};

/* One buffer of one machine. */
struct ks_stream {
	uint16_t machine;
	char *buffer; /* "" for the top buffer */
	char *clock;
	enum ks_unit unit;
	int64_t resolution; /* in nanoseconds, if the recording rounds its times; else 0 */
	bool raw; /* the machine's recorded corrections are not applied */
	int64_t offset; /* what ks-calib's offsets have added */
	char **calibrations; /* ks-calib's steps, oldest first */
	size_t n_calibrations;
	char *conversion; /* the step that converted it to nanoseconds at a given rate, or "" */
	bool table_applied; /* a table of offsets has mapped it to another clock */
	struct ks_cpu *cpus; /* by ascending id; none if the span is unknown */
	size_t n_cpus;
	struct ks_cpu_stats *stats;
	size_t n_stats;
	struct ks_extra extra;
};

struct ks_header {
	struct ks_machine *machines;
	size_t n_machines;
	struct ks_stream *streams;
	size_t n_streams;
	struct ks_format *formats; /* shared between machines; may move as it grows */
	size_t n_formats;
	struct ks_extra extra;
	GHashTable *format_index; /* private */
};

struct ks_header *ks_header_new(void);
void ks_header_free(struct ks_header *header);

/* Adds a copy of format to a machine. Fails if the machine has a different one with that id. */
[[nodiscard]] int ks_header_add_format(struct ks_header *header, uint16_t machine,
				       const struct ks_format *format, struct ks_error *err);

/* NULL if the machine has no format with that id. */
const struct ks_format *ks_header_find_format(const struct ks_header *header, uint16_t machine,
					      int32_t id);

/* Appends a copy of command to the stages of every machine. */
void ks_header_add_stage(struct ks_header *header, const char *command);

/* Whether any machine is live. */
bool ks_header_is_live(const struct ks_header *header);

/* The union of the CPUs' spans. For streams without any, see ks_reader_find_time_ranges(). */
struct ks_time_range ks_header_get_time_range(const struct ks_header *header);
struct ks_time_range ks_machine_get_time_range(const struct ks_header *header, uint16_t machine);
struct ks_time_range ks_stream_get_time_range(const struct ks_stream *stream);

/* NULL if the stream has no data for that CPU. */
struct ks_cpu *ks_stream_find_cpu(const struct ks_stream *stream, uint16_t id);

/* Extends a CPU's span to include span, and adds the CPU if it is new. */
void ks_stream_extend_time_range(struct ks_stream *stream, uint16_t id, struct ks_time_range span);

/* The unit of the first stream that does not count nanoseconds, else KS_UNIT_NS. */
enum ks_unit ks_header_get_unit(const struct ks_header *header);

/* Sorts tasks and tgids by pid, as the lookups require. Of duplicate pids, the first is kept. */
void ks_machine_sort_tasks(struct ks_machine *machine);

/* The saved name, or as in trace-cmd "<idle>" for pid 0 and "<...>" if unknown. */
const char *ks_machine_get_saved_name(const struct ks_machine *machine, int32_t pid);

/* KS_UNKNOWN_PID if the recording does not state it. */
int32_t ks_machine_get_tgid(const struct ks_machine *machine, int32_t pid);

#pragma GCC visibility pop

#endif
