#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "output.h"
#include "progress.h"
#include "stream/file.h"

constexpr size_t BUFFER_SIZE = 64 << 10;
constexpr unsigned int DEFAULT_COLUMNS = 80;

struct cli_output {
	struct cli_output_file *file; /* NULL until default_output is used */
	struct ks_writer *writer;
	char *buffer;
	size_t used_size, capacity;
};

/* Static, so that cli_reserve() and cli_advance() follow no pointer. */
static struct cli_output default_output;

static const struct cli_output_file *get_file(struct cli_output *output)
{
	if (!output->file)
		output->file = cli_output_file_open(cli_common.output);
	return output->file;
}

struct cli_output *cli_output_open(const char *path)
{
	struct cli_output *output = g_new0(struct cli_output, 1);

	output->file = cli_output_file_open(path);
	return output;
}

[[noreturn]] static void die_on_terminal(void)
{
	cli_die("will not write binary data to a terminal; use a pipe or -o FILE");
}

struct ks_writer *cli_output_start_stream(struct cli_output *output, const struct ks_header *header)
{
	const struct cli_output_file *file = get_file(output);
	bool use_zstd = cli_common.zstd || g_str_has_suffix(file->name, ".zst");
	unsigned int flags = (use_zstd ? KS_WRITE_ZSTD : 0) | (cli_common.rows ? KS_WRITE_ROWS : 0);

	if (isatty(file->fd))
		die_on_terminal();
	output->writer =
		cli_check_pointer(ks_writer_open(file->fd, file->name, header, flags, &cli_error));
	return output->writer;
}

static void write_unbuffered(struct cli_output *output, const void *data, size_t size)
{
	const struct cli_output_file *file = get_file(output);

	cli_check(ks_file_write(file->fd, file->name, data, size, &cli_error));
}

static void flush_buffer(struct cli_output *output)
{
	write_unbuffered(output, output->buffer, output->used_size);
	output->used_size = 0;
}

static inline char *reserve_bytes(struct cli_output *output, size_t size)
{
	if (output->used_size + size >= output->capacity) {
		flush_buffer(output);
		output->capacity = MAX(output->capacity, size + BUFFER_SIZE);
		output->buffer = g_realloc(output->buffer, output->capacity);
	}
	return output->buffer + output->used_size;
}

void cli_output_write(struct cli_output *output, const void *data, size_t size)
{
	if (size >= BUFFER_SIZE) {
		flush_buffer(output);
		write_unbuffered(output, data, size);
	} else if (size) {
		memcpy(reserve_bytes(output, size), data, size);
		output->used_size += size;
	}
}

void cli_output_commit(struct cli_output *output)
{
	if (output->writer)
		cli_check(ks_writer_finish(output->writer, &cli_error));
	ks_writer_free(output->writer);
	flush_buffer(output);
	cli_output_file_commit(output->file);
	g_free(output->buffer);
	*output = (struct cli_output){};
	if (output != &default_output)
		g_free(output);
}

bool cli_output_is_terminal(void)
{
	/* An existing file is opened late, after the inputs have been compared with it. */
	if (cli_common.output && g_file_test(cli_common.output, G_FILE_TEST_IS_REGULAR))
		return false;
	return isatty(get_file(&default_output)->fd);
}

unsigned int cli_output_columns(void)
{
	struct winsize size;

	if (ioctl(get_file(&default_output)->fd, TIOCGWINSZ, &size) || !size.ws_col)
		return DEFAULT_COLUMNS;
	return size.ws_col;
}

void cli_refuse_terminal(void)
{
	if (cli_output_is_terminal())
		die_on_terminal();
}

struct ks_writer *cli_copy_stream(const struct ks_header *header)
{
	return cli_output_start_stream(&default_output, header);
}

struct ks_writer *cli_write_stream(struct ks_header *header)
{
	ks_header_add_stage(header, cli_command());
	return cli_copy_stream(header);
}

char *cli_reserve(size_t size)
{
	return reserve_bytes(&default_output, size);
}

void cli_advance(const char *end)
{
	default_output.used_size = (size_t)(end - default_output.buffer);
}

void cli_write(const void *data, size_t size)
{
	cli_output_write(&default_output, data, size);
}

void cli_printf(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	cli_write(text, strlen(text));
}

void cli_flush(void)
{
	flush_buffer(&default_output);
}

int cli_finish(enum cli_status status)
{
	cli_progress_clear();
	cli_output_commit(&default_output);
	return (int)status;
}
