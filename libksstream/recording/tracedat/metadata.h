/* Everything in a trace.dat file but its pages. */
#ifndef TRACEDAT_METADATA_H
#define TRACEDAT_METADATA_H

#include "file.h"
#include "recording/recording.h"

#define TRACE_MAGIC "\x17\x08\x44tracing"

enum option_id {
	OPTION_DATE = 1,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPUCOUNT = 8,
	OPTION_TRACEID = 11,
	OPTION_TIME_SHIFT = 12,
	OPTION_GUEST = 13,
	OPTION_TSC2NSEC = 14,
	OPTION_FIRST_PART = 16,
	OPTION_BUFFER_TEXT = 22,
	OPTION_LAST_BOOT_INFO = 24,
};

/* The kernel's statistics for one CPU of one buffer. */
struct cpu_stats {
	struct ks_cpu_stats counters;
	int64_t oldest_ts; /* raw time of the oldest page in the buffer; 0 if unknown */
};

/* The file range of one CPU's pages. */
struct cpu_data {
	uint16_t cpu;
	uint64_t offset, size;
	bool is_truncated; /* salvage: further pages may be missing */
	const struct cpu_stats *stats; /* NULL if the file has none */
};

struct trace_buffer {
	char *name; /* "" for the top buffer */
	char *clock; /* NULL if not recorded */
	uint64_t offset; /* of its table in version 6, of its section in version 7 */
	uint32_t page_size;
	bool is_chunked;
	bool is_excluded; /* by ks_dat_select_buffers() */
	struct cpu_data *cpus;
	size_t n_cpus;
	const struct buffer_stats *stats; /* NULL if the file has none */
};

/* The recorder's statistics for one buffer. */
struct buffer_stats {
	char *name;
	struct cpu_stats *cpus;
	size_t n_cpus;
};

/* Kernel symbols or printk strings, read only when they are needed. */
struct blob {
	uint64_t offset, size; /* of the text, if it is not compressed */
	struct chunk chunk; /* if compressed: a 4-byte length, then the text */
};

enum { BLOB_KALLSYMS, BLOB_PRINTK, BLOB_COUNT };

/* The metadata sections, in file order and in the order of their version 7 ids. */
enum part {
	PART_HEADERS,
	PART_FTRACE,
	PART_FORMATS,
	PART_KALLSYMS,
	PART_PRINTK,
	PART_TASKS,
	PART_COUNT
};

struct trace {
	struct ks_recording base;
	struct dat_file file;
	unsigned int version;
	uint32_t page_size;
	unsigned int commit_size; /* the kernel's long */
	struct ks_header *header; /* only while the file is being opened */
	struct ks_recorded corrections; /* those to apply; zero for raw times */
	struct trace_buffer *buffers; /* the top one first */
	size_t n_buffers;
	struct buffer_stats *stats;
	size_t n_stats;
	struct blob blobs[BLOB_COUNT];
	GHashTable *last_boots; /* the text of last_boot_info, by the name of its buffer */
	const char *last_boot; /* the one that applies to the streams, or NULL */
	char *modules; /* the text of /proc/modules, or NULL */
	uint64_t sections[PART_COUNT]; /* version 7: the offset of each, or 0 */
	uint64_t last_options; /* version 7: the offset of the last options section read, or 0 */
	uint64_t bad_options; /* and of the first damaged one */
	int64_t resolution; /* from an export's note; else 0 */
	bool has_clock_option;
	bool is_latency;
	bool has_lost_options; /* salvage has skipped options that may hold clock corrections */
};

static inline const char *get_buffer_label(const char *name)
{
	return *name ? name : "top";
}

static inline struct ks_machine *get_machine(const struct trace *trace)
{
	return &trace->header->machines[0];
}

/* Fills the zeroed trace and the header's machine. Release the trace even after a failure. */
int ks_dat_read_metadata(struct trace *trace, int fd, struct ks_header *header,
			 struct ks_error *err);
void ks_dat_release_metadata(struct trace *trace);

/* The first steps of ks_dat_read_metadata(), for other files that embed these sections. */
void ks_dat_init_metadata(struct trace *trace, int fd, struct ks_header *header);
/* Reads the byte order, the size of a long and the page size. */
void ks_dat_read_machine_layout(struct trace *trace, struct cursor *cursor);

/* Sets trace->corrections to a deep copy of those in the header. */
void ks_dat_copy_corrections(struct trace *trace);
void ks_dat_free_time_shift(struct ks_recorded *recorded);

/* Each continues after the fields that both file versions start with. */
int ks_dat_read_v6(struct trace *trace, struct cursor *cursor);
int ks_dat_read_v7(struct trace *trace, struct cursor *cursor);

extern const char *const ks_dat_section_names[PART_COUNT];
int ks_dat_read_section(struct trace *trace, enum part part, struct cursor *cursor);

/* Adds a format file to machine 0, by the name and id in its first two lines. */
int ks_dat_add_format(struct ks_header *header, char *system, struct ks_bytes bytes,
		      struct ks_error *err);

/* Adds the names in saved_cmdlines, whose text it changes. False if they exceed the limit. */
bool ks_dat_parse_tasks(struct ks_machine *machine, char *text);

/* Parses one option. An unknown id is skipped. */
int ks_dat_read_option(struct trace *trace, unsigned int id, struct ks_bytes payload,
		       struct ks_error *err);

/* The word in brackets in the kernel's list of clocks, or NULL. The caller frees it. */
char *ks_dat_parse_clock(const char *list);

/* Finds the CPUs of a version 7 buffer whose table is lost, between two offsets. */
void ks_dat_rebuild_buffer(struct trace *trace, size_t index, uint64_t offset, uint64_t end,
			   bool is_chunked);

/* Excludes the buffers that options do not select. An unknown name is an error. */
int ks_dat_select_buffers(struct trace *trace, const struct ks_recording_options *options,
			  struct ks_error *err);

/* Adds the buffer to the header, as a stream without CPUs. */
struct ks_stream *ks_dat_add_stream(struct trace *trace, const struct trace_buffer *buffer,
				    bool raw_ts);

/* The nanoseconds in a tick, if every buffer uses a clock whose rate the kernel fixes. Else 0. */
uint32_t ks_dat_get_tick_length(const struct trace *trace);

/* After the streams are added: sets last_boot, and drops the other boot's task names. */
[[nodiscard]] int ks_last_boot_select(struct trace *trace, struct ks_error *err);

/* Moves kallsyms and printk_formats to last_boot's addresses, omitting lines without one. */
void ks_last_boot_relocate(const struct trace *trace, char *texts[static BLOB_COUNT]);

/* For salvage: omits those that do not decompress. Without it, their consumer reports that. */
void ks_dat_drop_damaged_attachments(struct trace *trace);
int ks_dat_read_attachments(struct ks_recording *recording, struct ks_error *err);

/* index is a BLOB_ value. Releases source, which yields zstd frames if is_compressed, else text. */
int ks_dat_write_attachment(struct trace *trace, size_t index, struct cursor source,
			    bool is_compressed);

#endif
