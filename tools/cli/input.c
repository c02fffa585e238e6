#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clocks.h"
#include "input.h"
#include "interrupt.h"
#include "permissions.h"
#include "program.h"
#include "recording/perf/directory.h"
#include "recording/recording.h"

const char *cli_input_name(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A stream may be rewritten in place. Anything else would be lost. */
static void refuse_input_as_output(const struct stat *input, bool is_stream)
{
	struct stat output;

	if (cli_common.output && !(is_stream && cli_common.output_type == CLI_STREAM) &&
	    S_ISREG(input->st_mode) && !stat(cli_common.output, &output) &&
	    is_same_file(&output, input))
		cli_die("%s: is both the input and the output", cli_common.output);
}

/* Whether path, or the file that would be created there, lies anywhere below directory. */
static bool is_in_directory(const char *path, const struct stat *directory)
{
	g_autofree char *parent = g_path_get_dirname(path);
	g_autofree char *ancestor = realpath(path, nullptr) ?: realpath(parent, nullptr);
	struct stat status;

	for (char *end = ancestor ? strchr(ancestor, '\0') : nullptr; end;
	     end = strrchr(ancestor, '/')) {
		*end = '\0';
		if (!stat(ancestor, &status) && is_same_file(&status, directory))
			return true;
	}
	return false;
}

/* The only directory that is an input is a perf.data recording. */
static void check_directory(int fd, const char *name, const struct stat *directory)
{
	int data_fd = ks_perf_open_directory(fd);
	struct stat status;

	if (data_fd < 0 || fstat(data_fd, &status))
		cli_die("%s: is a directory", name);
	if (cli_common.output && is_in_directory(cli_common.output, directory))
		cli_die("%s: is inside the input %s; give -o another name", cli_common.output,
			name);
	cli_record_input_permissions(fd, directory);
	cli_record_input_permissions(data_fd, &status);
	close(data_fd);
}

static int open_input(const char *path, bool is_stream)
{
	static bool is_stdin_open;
	int fd = STDIN_FILENO;
	struct stat status;

	/* A blocking open of one FIFO could deadlock with a writer that opens another first. */
	if (strcmp(path, "-") != 0)
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (is_stream ? O_NONBLOCK : 0));
	else if (is_stdin_open)
		cli_die_usage("standard input can be read only once");
	else
		is_stdin_open = true;
	if (fd < 0 || fstat(fd, &status))
		cli_die("%s: cannot open: %s", cli_input_name(path), g_strerror(errno));
	if (fcntl(fd, F_GETFL) & O_PATH)
		cli_die("standard input is closed");
	if (S_ISDIR(status.st_mode))
		check_directory(fd, cli_input_name(path), &status);
	if (isatty(fd))
		cli_die_usage("%s is a terminal; name a file or use a pipe", cli_input_name(path));
	refuse_input_as_output(&status, is_stream);
	if (S_ISREG(status.st_mode))
		cli_record_input_permissions(fd, &status);
	return fd;
}

int cli_open_file(const char *path)
{
	return open_input(path, false);
}

struct ks_header *cli_read_header(struct ks_reader *reader)
{
	struct ks_header *header = cli_check_pointer(ks_reader_header(reader, &cli_error));

	if (ks_reader_get_recording(reader))
		cli_note_suspect_clocks(header);
	cli_defer_interrupt_if_live(header);
	return header;
}

struct ks_reader *cli_open_stream(struct ks_header **header)
{
	int count;
	const char *path = cli_operands(1, &count)[0];
	struct ks_reader *reader = ks_reader_new(open_input(path, true), cli_input_name(path),
						 NULL);

	*header = cli_read_header(reader);
	return reader;
}

void cli_raise_open_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static struct cli_inputs open_readers(const char *const *paths, int count)
{
	struct cli_inputs inputs = { .count = count };

	cli_raise_open_file_limit();
	inputs.readers = g_new(struct ks_reader *, inputs.count);
	for (int i = 0; i < inputs.count; i++)
		inputs.readers[i] = ks_reader_new(open_input(paths[i], true),
						  cli_input_name(paths[i]),
						  i ? inputs.readers[0] : NULL);
	return inputs;
}

struct cli_inputs cli_open_readers(int max)
{
	int count;
	char **paths = cli_operands(max, &count);

	return open_readers((const char *const *)paths, count);
}

struct cli_inputs cli_open_readers_with_baseline(const char *baseline_path)
{
	int count;

	return open_readers((const char *const[]){ baseline_path, cli_operands(1, &count)[0] }, 2);
}

void cli_close_streams(struct cli_inputs *inputs)
{
	for (int i = 0; i < inputs->count; i++)
		ks_reader_free(inputs->readers[i]);
	g_free(inputs->readers);
}
