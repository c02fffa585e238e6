/*
 * A client of libksstream: finds the longest wake-up wait in a recording or a stream.
 *
 *	cc longest-wait.c $(pkg-config --cflags --libs libksstream) -o longest-wait
 *	./longest-wait < trace.dat
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <ksstream/interval.h>

struct wait {
	int64_t duration;
	int64_t waker;
	int32_t pid;
};

static int find_longest_wait(struct ks_reader *reader, struct ks_events *events,
			     struct wait *longest, struct ks_error *err)
{
	struct ks_intervals *intervals = ks_intervals_new(events);
	struct ks_interval interval;
	struct ks_entry entry;
	int result;

	while ((result = ks_reader_entry(reader, &entry, err)) > 0) {
		const struct ks_field *waker;

		if (entry.event != KS_EVENT_WAKEUP_LATENCY)
			continue;
		result = ks_intervals_read(intervals, &entry, &interval, err);
		if (result < 0)
			break;
		if (entry.ts - interval.start <= longest->duration)
			continue;
		*longest = (struct wait){ entry.ts - interval.start, -1, entry.pid };
		waker = ks_event_find_field(ks_events_of(events, &entry), "waker");
		if (waker)
			(void)ks_field_read_number(waker, &entry, &longest->waker);
	}
	return result;
}

int main(void)
{
	struct ks_reader *reader = ks_reader_new(STDIN_FILENO, "standard input", nullptr);
	struct wait longest = { .duration = -1 };
	struct ks_error err;
	int result = ks_reader_derive_intervals(reader, &err);

	if (result == 0) {
		struct ks_events *events = ks_events_new(ks_reader_header(reader, &err));

		result = find_longest_wait(reader, events, &longest, &err);
		ks_events_free(events);
	}
	if (result < 0)
		(void)fprintf(stderr, "longest-wait: %s\n", err.text);
	else if (longest.duration >= 0)
		printf("pid %" PRId32 " waited %" PRId64 " ns, woken by pid %" PRId64 "\n",
		       longest.pid, longest.duration, longest.waker);
	ks_reader_free(reader);
	return result < 0 ? 2 : 0;
}
