/* Reading from one of several descriptors without deadlocking their common writer. */
#ifndef KS_FD_INPUT_H
#define KS_FD_INPUT_H

#include <stdint.h>

#include "file.h"

/* The result of a read that would block past the deadline. It sets no error. */
enum { KS_INPUT_TIMEOUT = -2 };

struct ks_fd_input {
	int fd;
	bool is_file; /* it never blocks */
	bool is_pipe;
	bool needs_poll; /* before each read */
	bool is_eof; /* of fd; the backlog may hold more */
	int poll_timeout_ms;
	int64_t deadline_us; /* by g_get_monotonic_time(); 0 for none */
	int pipe_count; /* in the ring; 0 until counted */
	int pipe_share; /* see pipe_budget.h; 0 until published */
	uint64_t next_balance_position;
	int null_fd; /* /dev/null, for skipped bytes; -1 until needed */
	struct ks_spill backlog; /* bytes that were read from fd in advance */
	off_t backlog_position;
	struct ks_fd_input *next, *previous; /* the ring of siblings */
};

void ks_fd_input_init(struct ks_fd_input *input, int fd, struct ks_fd_input *sibling);
void ks_fd_input_release(struct ks_fd_input *input);

/* As read(2), or KS_INPUT_TIMEOUT. */
ssize_t ks_fd_input_read(struct ks_fd_input *input, void *to, size_t size, struct ks_error *err);

/* Moves up to size bytes to fd, or drops them if fd is -1. Returns the count; 0 on failure. */
size_t ks_fd_input_splice(struct ks_fd_input *input, size_t size, int fd);

/*
 * Gives a pipe its share of the budget of the stage that writes to output_fd
 * (-1 if unknown). position is the number of bytes read. Call it periodically.
 */
void ks_fd_input_balance_pipe(struct ks_fd_input *input, int output_fd, uint64_t position);

#endif
