/*
 * A client of libksstream: counts a stream's recorded events by name.
 *
 *	cc count-events.c $(pkg-config --cflags --libs libksstream) -o count-events
 *	ks-read trace.dat | ./count-events
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <ksstream/event.h>
#include <ksstream/reader.h>

struct tally {
	const struct ks_event *event;
	uint64_t count;
};

static void print_tallies(const GArray *tallies)
{
	for (guint i = 0; i < tallies->len; i++) {
		const struct tally *tally = &g_array_index(tallies, struct tally, i);
		/* Names come from the input, and may hold anything. */
		g_autofree char *name = tally->event ? g_strescape(tally->event->name, NULL) : NULL;

		if (name)
			printf("%" PRIu64 "\t%s\n", tally->count, name);
	}
}

static int count_events(struct ks_reader *reader, struct ks_error *err)
{
	g_autoptr(GArray) tallies = g_array_new(FALSE, TRUE, sizeof(struct tally));
	struct ks_header *header = ks_reader_header(reader, err);
	struct ks_events *events;
	struct ks_entry entry;
	int result;

	if (!header)
		return -1;
	events = ks_events_new(header);
	while ((result = ks_reader_entry(reader, &entry, err)) > 0) {
		const struct ks_event *event = ks_events_of(events, &entry);
		struct tally *tally;

		/* Negative ids are what the stages derived, such as loss marks and waits. */
		if (event->id < 0)
			continue;
		if (event->index >= tallies->len)
			g_array_set_size(tallies, event->index + 1);
		tally = &g_array_index(tallies, struct tally, event->index);
		tally->event = event;
		tally->count++;
	}
	/* Only 0 means that the stream was whole. */
	if (result == 0)
		print_tallies(tallies);
	ks_events_free(events);
	return result;
}

int main(void)
{
	struct ks_reader *reader = ks_reader_new(STDIN_FILENO, "standard input", NULL);
	struct ks_error err;
	int result = count_events(reader, &err);

	if (result < 0)
		(void)fprintf(stderr, "count-events: %s\n", err.text);
	ks_reader_free(reader);
	return result < 0 ? 2 : 0;
}
