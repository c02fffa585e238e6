/*
 * Maps streams to another clock, updating the header, the timestamps and the order of entries.
 * Call ks_calibration_new(), open a writer with the reader's header, then ks_calibration_run().
 */
#ifndef KSSTREAM_CALIBRATION_H
#define KSSTREAM_CALIBRATION_H

#include <ksstream/reader.h>

#pragma GCC visibility push(default)

/* num / den, where den is positive. */
struct ks_ratio {
	int64_t num;
	int64_t den;
};

/* ks_table_row.cpu of the rows that apply to every CPU without rows of its own. */
enum { KS_ANY_CPU = -1 };

struct ks_table_row {
	int64_t ts;
	int64_t offset;
	int32_t cpu;
	uint32_t line; /* for errors */
};

/* A piecewise linear offset, extrapolated beyond the first and last row. */
struct ks_table;

/*
 * Copies the rows, which may be in any order. Fails if one ts has two offsets, or if ts + offset
 * decreases. The timestamps of a CPU to which no row applies are unchanged.
 */
[[nodiscard]] struct ks_table *ks_table_new(const struct ks_table_row *rows, size_t count,
					    struct ks_error *err);
void ks_table_free(struct ks_table *table);

/*
 * A caller-defined map: replaces *ts, or returns false if it has no result. It is also called for
 * timestamps without an entry, so it must be a pure function, and non-decreasing in *ts.
 */
typedef bool ks_clock_fn(void *context, uint16_t cpu, int64_t *ts);

/* Every division rounds down. */
enum ks_clock_kind {
	KS_CLOCK_OFFSET, /* ts + offset */
	KS_CLOCK_TSC, /* ts * mult / 2^shift + offset */
	KS_CLOCK_HZ, /* ts * 10^9 / rate */
	KS_CLOCK_DRIFT, /* ts + (ts - anchor) * rate / 10^6 */
	KS_CLOCK_TABLE, /* ts + the table's offset at ts */
	KS_CLOCK_RECORDED, /* the recorded corrections: the only non-monotonic kind */
	KS_CLOCK_CALLBACK,
};

/* Set the members that kind uses. The caller keeps ownership of what they point to. */
struct ks_clock {
	enum ks_clock_kind kind;
	int64_t offset;
	uint32_t mult;
	uint32_t shift;
	struct ks_ratio rate;
	int64_t anchor;
	const struct ks_table *table;
	const struct ks_recorded *recorded;
	ks_clock_fn *callback;
	void *context;
};

struct ks_step {
	/*
	 * KS_CLOCK_RECORDED needs no members: each raw stream gets its machine's
	 * corrections, as ks-read applies them, and other streams are unchanged.
	 */
	struct ks_clock clock;
	const char *text; /* for errors and ks_stream.calibrations: "--offset 300" */
	bool replaces; /* clock.offset replaces ks_stream.offset */
	bool from_start; /* clock.anchor is relative to each machine's first timestamp */
	bool in_ns; /* the parameters are in nanoseconds, so the stream must count nanoseconds */
	bool converts; /* the result is in unit; that of TSC and HZ is in ns by default */
	enum ks_unit unit;
};

struct ks_calibration;

/*
 * Plans the steps, in order, for each stream s with selected[s], or for all if selected is NULL.
 * Updates the spans, units and offsets in the header of reader, from which no entry may have been
 * read. reader and steps must outlive the result. Fails if a step would convert a clock a second
 * time, or invalidate derived durations.
 */
[[nodiscard]] struct ks_calibration *ks_calibration_new(struct ks_reader *reader,
							const struct ks_step *steps, size_t count,
							const bool *selected, struct ks_error *err);
void ks_calibration_free(struct ks_calibration *calibration);

/*
 * Writes every entry with its mapped timestamp, in time order, without finishing writer. If one
 * order-preserving map applies to all streams, the order is unchanged. Otherwise ties are ordered
 * by stream, then by CPU if the map differs between CPUs, then by input order, and delayed
 * entries may be spilled to a temporary file.
 */
[[nodiscard]] int ks_calibration_run(struct ks_calibration *calibration, struct ks_writer *writer,
				     struct ks_error *err);

#pragma GCC visibility pop

#endif
