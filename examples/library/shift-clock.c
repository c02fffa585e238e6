/*
 * A client of libksstream: writes a recording or a stream as a stream that is 300 ns later.
 *
 *	cc shift-clock.c $(pkg-config --cflags --libs libksstream) -o shift-clock
 *	./shift-clock < trace.dat > shifted.rec
 */
#include <stdio.h>
#include <unistd.h>

#include <ksstream/calibration.h>

static int shift_clock(struct ks_reader *reader, struct ks_error *err)
{
	static const struct ks_step step = {
		.clock = { .kind = KS_CLOCK_OFFSET, .offset = 300 },
		.text = "--offset 300",
		.in_ns = true,
	};
	struct ks_header *header = ks_reader_header(reader, err);
	struct ks_calibration *calibration;
	struct ks_writer *writer;
	int result = -1;

	/* The calibration changes the header, so it comes before the writer. */
	calibration = header ? ks_calibration_new(reader, &step, 1, nullptr, err) : nullptr;
	if (!calibration)
		return -1;
	writer = ks_writer_open(STDOUT_FILENO, "standard output", header, 0, err);
	if (writer) {
		ks_reader_forward(reader, writer);
		if (!ks_calibration_run(calibration, writer, err))
			result = ks_writer_finish(writer, err);
		ks_writer_free(writer);
	}
	ks_calibration_free(calibration);
	return result;
}

int main(void)
{
	struct ks_reader *reader = ks_reader_new(STDIN_FILENO, "standard input", nullptr);
	struct ks_error err;
	int result = shift_clock(reader, &err);

	if (result < 0)
		(void)fprintf(stderr, "shift-clock: %s\n", err.text);
	ks_reader_free(reader);
	return result < 0 ? 2 : 0;
}
