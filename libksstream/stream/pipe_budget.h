/*
 * The capacity of input pipes. A pipe that holds several matrices seldom blocks
 * either end. But Linux charges capacity to a per-user quota, 64 MiB by default,
 * beyond which each new pipe of that user gets two pages (pipe(7)).
 *
 * So the last stage of a pipeline has a fixed budget. Each stage divides its
 * budget among its input pipes, and a pipe's share is the budget of the stage
 * that writes to it. The share is published as the length of a read lock on the
 * pipe, which the writer can query and which blocks no I/O.
 *
 * All of this is best effort: a failure affects only speed.
 */
#ifndef KS_PIPE_BUDGET_H
#define KS_PIPE_BUDGET_H

#include <stdint.h>

/* Pipes keep their default capacity until this many bytes have passed. */
constexpr uint64_t KS_PIPE_GROWTH_THRESHOLD = 2 << 20;

/* The budget, in bytes, of a stage that writes to output_fd, which may be -1 or no pipe. */
int ks_pipe_get_budget(int output_fd);

/* Publishes a positive share, in bytes, on the read end of a pipe. */
void ks_pipe_publish_share(int fd, int share);

/* Resizes a pipe to fit share, between the default capacity and 1 MiB. */
void ks_pipe_resize(int fd, int share);

/* Resizes an output pipe whose reader publishes no share, such as cat or ssh. */
void ks_pipe_grow_unmanaged(int fd);

#endif
