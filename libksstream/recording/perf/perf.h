/*
 * The state of a perf.data reader. Opening scans all records once, since the header needs each
 * CPU's span and the task names, and since perf's rounds do not bound the disorder of a file.
 */
#ifndef PERF_PERF_H
#define PERF_PERF_H

#include "lane_reader.h"
#include "prefetch.h"
#include "recording/tracedat/metadata.h"
#include "tasks.h"

/* The sections after the data of a file, or FEATURE records of a pipe. */
enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_HOSTNAME = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_DIRECTORY = 24,
	FEATURE_COMPRESSED = 27,
};

/* Which tasks the tracepoints were opened for. */
enum scope { SCOPE_UNKNOWN, SCOPE_ALL_TASKS, SCOPE_SOME_TASKS };

struct perf_data {
	struct trace trace; /* the tracing data is laid out like the start of a trace.dat file */
	bool is_pipe;
	bool is_directory;
	bool is_compressed;
	bool has_tracing_data;
	bool has_forward_tracepoints; /* trace.buffers then starts with theirs */
	uint64_t data_offset, data_end; /* of the records in trace.file */
	struct dat_file *parts; /* a directory's data.N */
	size_t n_parts;
	char *hostname, *release, *architecture; /* NULL if absent */
	enum scope id_scope, thread_map_scope; /* as ID_INDEX and THREAD_MAP records state it */
	uint64_t sample_count, damaged_size;
	uint64_t *lost_totals[2]; /* from LOST_SAMPLES records, by is_backward, then CPU; may be
				     NULL */
	struct attr_table attrs;
	struct task_table tasks;
	struct lane_index *index;
	struct sample_decoder decoder;
	struct lane_reader *readers; /* in the order of the header's CPUs */
	size_t n_readers;
	struct ks_cpu_merge *merge;
	/* It may be NULL; else its thread uses attrs, decoder, readers and merge. */
	struct prefetch *prefetch;
	struct prefetched_matrix {
		struct ks_matrix matrix;
		uint64_t bytes_read;
	} prefetched[PREFETCH_SLOT_COUNT];
	bool has_started;
};

/* Reads all that lies outside the records, and opens the other files of a directory. */
[[nodiscard]] int ks_perf_read_header(struct perf_data *perf, struct ks_error *err);

/* An unknown feature is ignored. */
[[nodiscard]] int ks_perf_read_feature(struct perf_data *perf, uint64_t feature,
				       struct cursor *cursor);

/* Opens the data.N files. The recording must be a directory. */
[[nodiscard]] int ks_perf_open_parts(struct perf_data *perf, struct ks_error *err);

/* Opens the symbols that perf record --kcore saves. Sets file->fd to -1 if there are none. */
void ks_perf_open_kallsyms(const struct perf_data *perf, struct dat_file *file);

/* Reads the records of all files, and completes the index. */
[[nodiscard]] int ks_perf_scan_records(struct perf_data *perf, struct ks_error *err);

#endif
