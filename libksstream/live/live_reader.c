/*
 * The buffers are read in rounds, on a timer: a reader that wakes for each event traces its own
 * wake-ups without end. A CPU that has been read up to the start of the round yields a watermark.
 */
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include <ksstream/limits.h>

#include "live_reader.h"
#include "recording/cpu_merge.h"
#include "stream/schema.h"

constexpr int64_t NS_PER_SECOND = 1'000'000'000;
constexpr int64_t ROUND_NS = 40'000'000;
/* An event is invisible between its timestamp and its commit; up to 35 ms in an emulator. */
constexpr int64_t COMMIT_MARGIN_NS = 100'000'000;
constexpr size_t MAX_BATCH_SIZE = 128 << 10;

struct cpu_progress {
	uint64_t complete_round; /* the latest up to whose start the CPU has been read */
	uint64_t reported_round; /* the latest for which it has yielded a watermark */
	int64_t watermark;
	bool has_ended;
};

struct live_reader {
	struct ks_live_source *source;
	struct cpu_progress *progress;
	bool *has_format; /* by event id */
	uint8_t *page;
	uint64_t round;
	int64_t round_ts; /* its start */
};

int64_t ks_live_get_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void start_round(struct live_reader *reader)
{
	int64_t ts = reader->round_ts + ROUND_NS;
	struct timespec until = { ts / NS_PER_SECOND, ts % NS_PER_SECOND };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
	reader->round++;
	reader->round_ts = ks_live_get_time();
}

/* Removes the unselected and the late events from index first on, and marks the late ones. */
static void filter_events(struct live_reader *reader, const struct cpu_progress *progress,
			  struct ks_batch *batch, uint32_t first)
{
	struct ks_live_source *source = reader->source;
	struct ks_time_range range = { MAX(source->start_ts, progress->watermark),
				       source->stop_ts };
	struct ks_matrix *events = &batch->events;
	struct ks_matrix rest = {};

	while (first < events->count && reader->has_format[events->event[first]] &&
	       events->ts[first] >= range.first && events->ts[first] <= range.last)
		first++;
	if (first == events->count)
		return;
	ks_matrix_append_range(&rest, events, first, events->count);
	events->count = first;
	for (uint32_t i = 0; i < rest.count; i++) {
		if (!reader->has_format[rest.event[i]] || rest.ts[i] < source->start_ts ||
		    rest.ts[i] > range.last)
			continue;
		if (rest.ts[i] >= range.first) {
			ks_matrix_append_range(events, &rest, i, i + 1);
		} else {
			ks_batch_add_gap(batch, events->count, 1);
			source->late_count++;
		}
	}
	ks_matrix_release(&rest);
}

/* Returns 1 if the CPU may have more events from before the round, else 0; or -1. */
static int read_page(struct live_reader *reader, uint32_t index, struct ks_batch *batch,
		     struct ks_error *err)
{
	const struct ks_live_cpu *cpu = &reader->source->cpus[index];
	struct cpu_progress *progress = &reader->progress[index];
	ssize_t size = read(cpu->fd, reader->page, cpu->layout.size);
	uint32_t first = batch->events.count;
	int64_t lost_count;
	bool is_past_round;

	progress->has_ended = !size && reader->source->is_copy;
	/* A CPU that has been offline since the buffer was created gives ENODEV. */
	if (!size || (size < 0 && (errno == EAGAIN || errno == ENODEV)))
		return 0;
	if (size < 0)
		return errno == EINTR ? 1 : ks_fail(err, "cannot read: %s", g_strerror(errno));
	if (size != cpu->layout.size)
		return ks_fail(err, "a page of %zd bytes; expected %u", size, cpu->layout.size);
	if (ks_page_decode(&cpu->layout, reader->page, true, &batch->events, &lost_count, err))
		return ks_fail_in(err, "a page is damaged");
	ks_batch_add_gap(batch, first, lost_count);
	is_past_round = batch->events.count > first && !reader->source->is_copy &&
			batch->events.ts[batch->events.count - 1] >= reader->round_ts;
	filter_events(reader, progress, batch, first);
	return !is_past_round;
}

static int read_batch(void *context, uint32_t index, struct ks_batch *batch, struct ks_error *err)
{
	struct live_reader *reader = context;
	struct cpu_progress *progress = &reader->progress[index];
	int more;

	if (progress->has_ended)
		return KS_READ_END;
	if (progress->reported_round == reader->round)
		start_round(reader);
	if (progress->complete_round == reader->round) {
		if (reader->round_ts > reader->source->stop_ts)
			return KS_READ_END;
		progress->reported_round = reader->round;
		batch->watermark = progress->watermark = reader->round_ts - COMMIT_MARGIN_NS;
		return KS_READ_TIME;
	}
	do
		more = read_page(reader, index, batch, err);
	while (more > 0 && ks_matrix_get_payload_size(&batch->events) < MAX_BATCH_SIZE);
	if (more < 0)
		return ks_fail_in(err, "trace_pipe_raw of CPU %u", reader->source->cpus[index].id);
	if (!more)
		progress->complete_round = reader->round;
	return KS_READ_ENTRIES;
}

/* The merge takes its CPUs from a header, and a live stream's lists none. */
static struct ks_cpu_merge *create_merge(struct live_reader *reader, const struct ks_header *header,
					 struct ks_error *err)
{
	static const struct ks_recorded no_corrections;
	const struct ks_live_source *source = reader->source;
	struct ks_header *copy = ks_header_copy(header, err);
	struct ks_cpu_merge *merge;

	if (!copy)
		return nullptr;
	for (size_t i = 0; i < source->cpu_count; i++)
		ks_stream_extend_time_range(
			&copy->streams[source->cpus[i].stream], source->cpus[i].id,
			(struct ks_time_range){ source->start_ts, source->start_ts });
	merge = ks_cpu_merge_new(copy, &no_corrections, read_batch, reader);
	ks_header_free(copy);
	return merge;
}

int ks_live_copy(struct ks_live_source *source, const struct ks_header *header,
		 struct ks_writer *writer, struct ks_error *err)
{
	struct cpu_progress *progress = g_new0(struct cpu_progress, source->cpu_count);
	bool *has_format = g_new0(bool, KS_MAX_EVENT + 1);
	uint8_t *page = g_malloc0(MAX_PAGE_SIZE + KS_MATRIX_SLACK);
	struct live_reader reader = { source, progress, has_format, page, 1, ks_live_get_time() };
	struct ks_cpu_merge *merge = create_merge(&reader, header, err);
	int64_t watermark;
	enum ks_read_result result = KS_READ_ERROR;
	struct ks_matrix *matrix;

	for (size_t f = 0; f < header->n_formats; f++)
		if (header->formats[f].id >= 0)
			has_format[header->formats[f].id] = true;
	while (merge &&
	       (result = ks_cpu_merge_advance(merge, &matrix, &watermark, err)) > KS_READ_END)
		if (result == KS_READ_TIME ? ks_writer_advance(writer, watermark, err) :
					     ks_writer_write_matrix(writer, matrix, err))
			break;
	g_clear_pointer(&merge, ks_cpu_merge_free);
	g_free(progress);
	g_free(has_format);
	g_free(page);
	return result == KS_READ_END ? 0 : -1;
}
