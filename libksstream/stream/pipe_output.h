/*
 * Bulk output to a descriptor. For each 4 KiB that write(2) puts in a pipe, the kernel allocates,
 * charges and frees a page, at several times the cost of the copy. So pipes get ranges of a huge
 * page by vmsplice(2). That page is never modified again, since later stages may still refer to it.
 */
#ifndef KS_PIPE_OUTPUT_H
#define KS_PIPE_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

#include <ksstream/error.h>

struct ks_pipe_output {
	int fd;
	char *name;
	bool is_pipe;
	bool uses_vmsplice;
	uint64_t written;
	uint8_t *mapping; /* holds page; NULL until needed */
	uint8_t *page;
	size_t used, sent; /* bytes of page */
};

void ks_pipe_output_init(struct ks_pipe_output *output, int fd, const char *name);
void ks_pipe_output_release(struct ks_pipe_output *output);
int ks_pipe_output_write(struct ks_pipe_output *output, const void *data, size_t size,
			 struct ks_error *err);

/* Required at the end, and before anything else writes to the descriptor. */
int ks_pipe_output_flush(struct ks_pipe_output *output, struct ks_error *err);

#endif
