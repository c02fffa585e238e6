/* The files of a copy of tracefs, separated by NUL bytes. An accepted copy gives a valid stream. */
#include <glib/gstdio.h>

#include <ksstream/reader.h>

#include "live/metadata.h"
#include "memory_file.h"
#include "stream/schema.h"

static const char *const file_names[] = { "events/header_page", "events/a/b/format",
					  "events/a/c/format", "saved_cmdlines", "printk_formats" };
static const char *const directory_names[] = { "events/a/b", "events/a/c", "events/a", "events",
					       "" };
static char *directory;

static void remove_files(const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		g_autofree char *path = g_build_filename(directory, names[i], nullptr);

		(void)remove(path);
	}
}

static void remove_directories(void)
{
	remove_files(directory_names, G_N_ELEMENTS(directory_names));
}

static void create_directories(void)
{
	directory = g_dir_make_tmp(nullptr, nullptr);
	if (!directory || atexit(remove_directories))
		abort();
	for (size_t i = 0; i < G_N_ELEMENTS(directory_names); i++) {
		g_autofree char *path = g_build_filename(directory, directory_names[i], nullptr);

		if (g_mkdir_with_parents(path, 0700))
			abort();
	}
}

/* The files for which no data is left are absent. */
static void write_files(const char *data, size_t size)
{
	for (size_t i = 0, offset = 0; i < G_N_ELEMENTS(file_names) && offset < size; i++) {
		g_autofree char *path = g_build_filename(directory, file_names[i], nullptr);
		size_t file_size = strnlen(data + offset, size - offset);

		if (!g_file_set_contents_full(path, data + offset, (gssize)file_size,
					      G_FILE_SET_CONTENTS_NONE, 0600, nullptr))
			abort();
		offset += file_size + 1;
	}
}

static void check_stream(int fd)
{
	struct ks_reader *reader = ks_reader_new(fd, "stream", nullptr);
	struct ks_matrix *matrix;
	struct ks_error err;

	lseek(fd, 0, SEEK_SET);
	if (!ks_reader_header(reader, &err) || ks_reader_read_matrix(reader, &matrix, &err))
		g_error("the stream is invalid: %s", err.text);
	ks_reader_free(reader);
}

static void write_stream(struct ks_header *header)
{
	int fd = memfd_create("stream", 0);
	struct ks_writer *writer;
	struct ks_error err;

	(void)KS_APPEND(header->streams, header->n_streams);
	ks_header_set_defaults(header);
	writer = ks_writer_open(fd, "stream", header, 0, &err);
	if (writer && !ks_live_write_attachments(directory, true, writer, &err) &&
	    !ks_writer_finish(writer, &err))
		check_stream(fd);
	ks_writer_free(writer);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
	struct ks_header *header = nullptr;
	struct ks_error err;

	if (!directory)
		create_directories();
	write_files((const char *)data, size);
	if (!ks_live_find_events(directory, "*", events, &err))
		header = ks_live_create_header(directory, true, events, &err);
	if (header) {
		write_stream(header);
		ks_header_free(header);
	}
	remove_files(file_names, G_N_ELEMENTS(file_names));
	return 0;
}
