/*
 * The benchmark's baseline: load, calibrate, merge and bin with libkshark.
 *
 *   kshark-job load A.dat
 *   kshark-job histo BINS OFFSET A.dat [B.dat]...
 *
 * OFFSET applies to A. Prints the entry count and, for histo, the sum of the bin counts.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kernelshark/libkshark-model.h>
#include <kernelshark/libkshark-tepdata.h>
#include <kernelshark/libkshark.h>

static int open_trace(struct kshark_context *context, const char *path)
{
	int stream = kshark_open(context, path);

	if (stream < 0) {
		(void)fprintf(stderr, "kshark-job: cannot open %s\n", path);
		exit(2);
	}
	kshark_tep_init_all_buffers(context, stream);
	return stream;
}

/*
 * Sets the calibration before loading, as KernelShark does for a saved session.
 * kshark_set_clock_offset() afterwards would sort every entry again.
 */
static void set_offset(struct kshark_context *context, int stream_id, int64_t offset)
{
	struct kshark_data_stream *stream = kshark_get_data_stream(context, stream_id);

	stream->calib = kshark_offset_calib;
	stream->calib_array = malloc(sizeof(*stream->calib_array));
	if (!stream->calib_array)
		exit(2);
	stream->calib_array[0] = offset;
	stream->calib_array_size = 1;
}

static size_t count_in_bins(struct kshark_entry **entries, size_t count, size_t bin_count)
{
	struct kshark_trace_histo histo;
	size_t total = 0;

	ksmodel_init(&histo);
	ksmodel_set_bining(&histo, bin_count, entries[0]->ts, entries[count - 1]->ts);
	ksmodel_fill(&histo, entries, count);
	for (size_t bin = 0; bin < bin_count; bin++)
		total += ksmodel_bin_count(&histo, (int)bin);
	ksmodel_clear(&histo);
	return total;
}

int main(int argc, char **argv)
{
	bool is_histo = argc > 4 && !strcmp(argv[1], "histo");
	struct kshark_context *context = NULL;
	struct kshark_entry **entries = NULL;
	int first_path = is_histo ? 4 : 2;
	ssize_t count;

	if (argc <= first_path || !kshark_instance(&context))
		return 2;
	for (int i = first_path; i < argc; i++) {
		int stream = open_trace(context, argv[i]);

		if (is_histo && i == first_path)
			set_offset(context, stream, strtoll(argv[3], NULL, 10));
	}
	count = kshark_load_all_entries(context, &entries);
	printf("%zd entries\n", count);
	if (is_histo && count > 0)
		printf("%zu in bins\n",
		       count_in_bins(entries, (size_t)count, strtoul(argv[2], NULL, 10)));
	/* The entries are not freed, to exclude that from the measured time. */
	(void)fflush(stdout);
	_Exit(count < 0 ? 2 : 0);
}
