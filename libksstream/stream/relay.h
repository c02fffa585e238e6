/* The writer's internal interface, through which a reader forwards messages. */
#ifndef KS_RELAY_H
#define KS_RELAY_H

#include <ksstream/writer.h>

#include "demand.h"
#include "message.h"
#include "pipe_output.h"

[[nodiscard]] int ks_writer_write_message(struct ks_writer *writer, const msgpack_object *message,
					  struct ks_error *err);

/*
 * Returns the demand of the process that reads the output. Unless it is KS_DEMAND_ALL, the stream
 * states from here on that it is reduced, so that no other reader accepts it.
 */
enum ks_demand ks_writer_accept_demand(struct ks_writer *writer);

struct ks_pipe_output *ks_writer_get_output(struct ks_writer *writer);

/* Whether the output is a file without a name, which nothing reads before it is complete. */
bool ks_writer_is_unlinked(const struct ks_writer *writer);

/* Whether payloads may bypass the writer: they are not compressed, checksummed or in rows. */
bool ks_writer_is_plain(const struct ks_writer *writer);

/* Writes a matrix with a prefix of its payloads. The caller writes the rest to the output. */
[[nodiscard]] int ks_writer_start_matrix(struct ks_writer *writer, const struct ks_matrix *matrix,
					 struct ks_bytes payloads, struct ks_error *err);

#endif
