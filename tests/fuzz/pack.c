/* The packer on any text: first with inferred formats, then with its output as the template. */
#include "memory_file.h"
#include "pack/packer.h"

/* template_fd may be -1. Returns a file that holds the stream, or -1 if the text is refused. */
static int pack_text(int text_fd, int template_fd)
{
	struct ks_packer *packer = ks_packer_new("text");
	int stream_fd = memfd_create("stream", 0);
	struct ks_writer *writer = NULL;
	struct ks_header *header;
	struct ks_error err;

	if (template_fd >= 0 && ks_packer_read_template(packer, template_fd, "stream", &err))
		g_error("the packer wrote an invalid stream: %s", err.text);
	lseek(text_fd, 0, SEEK_SET);
	header = ks_packer_read(packer, text_fd, &err);
	if (header)
		writer = ks_writer_open(stream_fd, "stream", header, 0, &err);
	if (!writer || ks_packer_write(packer, writer, &err) || ks_writer_finish(writer, &err)) {
		close(stream_fd);
		stream_fd = -1;
	}
	ks_writer_free(writer);
	ks_packer_free(packer);
	return stream_fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int text_fd = memory_file(data, size);
	int template_fd = pack_text(text_fd, -1);

	if (template_fd >= 0) {
		int stream_fd;

		lseek(template_fd, 0, SEEK_SET);
		stream_fd = pack_text(text_fd, template_fd);
		if (stream_fd >= 0)
			close(stream_fd);
		close(template_fd);
	}
	close(text_fd);
	return 0;
}
