#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <glib.h>

#include "file.h"
#include "pipe_budget.h"
#include "pipe_output.h"

constexpr size_t HUGE_PAGE_SIZE = 2 << 20;
/* Zeroing a huge page costs more than it saves on a stream below this size. */
constexpr size_t MIN_VMSPLICE_OUTPUT = 2 << 20;
/* Each write may wake the reader, so writes are few and large. */
constexpr size_t BATCH_SIZE = 512 << 10;

void ks_pipe_output_init(struct ks_pipe_output *output, int fd, const char *name)
{
	*output = (struct ks_pipe_output){
		.fd = fd,
		.name = g_strdup(name),
		.is_pipe = fcntl(fd, F_GETPIPE_SZ) > 0,
	};
	output->uses_vmsplice = output->is_pipe;
}

void ks_pipe_output_release(struct ks_pipe_output *output)
{
	if (output->mapping)
		munmap(output->mapping, 2 * HUGE_PAGE_SIZE);
	g_free(output->name);
}

/* Replaces the page; the pipe keeps the old one. False if the new one is not huge. */
static bool renew_page(struct ks_pipe_output *output)
{
	size_t small_page = (size_t)getpagesize();
	unsigned char resident;

	if (!output->page) {
		uint8_t *mapping = mmap(NULL, 2 * HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (mapping == MAP_FAILED)
			return false;
		output->mapping = mapping;
		output->page = mapping + (-(uintptr_t)mapping & (HUGE_PAGE_SIZE - 1));
		madvise(output->page, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	}
	if (madvise(output->page, HUGE_PAGE_SIZE, MADV_DONTNEED))
		return false;
	output->used = 0;
	output->sent = 0;
	/* A fault on the first byte makes the last one resident only if the page is huge. */
	*(volatile uint8_t *)output->page = 0;
	return !mincore(output->page + HUGE_PAGE_SIZE - small_page, small_page, &resident) &&
	       (resident & 1);
}

int ks_pipe_output_flush(struct ks_pipe_output *output, struct ks_error *err)
{
	struct iovec part;
	ssize_t result;

	if (output->sent == output->used)
		return 0;
	part = (struct iovec){ output->page + output->sent, output->used - output->sent };
	output->sent = output->used;
	while (part.iov_len && (result = vmsplice(output->fd, &part, 1, 0)) > 0)
		part = (struct iovec){ (uint8_t *)part.iov_base + result,
				       part.iov_len - (size_t)result };
	return ks_file_write(output->fd, output->name, part.iov_base, part.iov_len, err);
}

int ks_pipe_output_write(struct ks_pipe_output *output, const void *data, size_t size,
			 struct ks_error *err)
{
	const uint8_t *next = data;

	if (output->written < KS_PIPE_GROWTH_THRESHOLD &&
	    output->written + size >= KS_PIPE_GROWTH_THRESHOLD)
		ks_pipe_grow_unmanaged(output->fd);
	output->written += size;
	while (size && output->uses_vmsplice && output->written > MIN_VMSPLICE_OUTPUT) {
		size_t part;

		if (output->used == HUGE_PAGE_SIZE || !output->page) {
			output->uses_vmsplice = renew_page(output);
			continue;
		}
		part = MIN(size, BATCH_SIZE - output->used % BATCH_SIZE);
		memcpy(output->page + output->used, next, part);
		output->used += part;
		next += part;
		size -= part;
		if (output->used % BATCH_SIZE == 0 && ks_pipe_output_flush(output, err))
			return -1;
	}
	return ks_file_write(output->fd, output->name, next, size, err);
}
