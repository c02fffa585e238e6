/*
 * The part of a stream that its consumer uses. It is a permission to omit the rest, which a stage
 * may ignore, apply from any entry on, or pass to its input. Omissions do not change the header.
 */
#ifndef KS_DEMAND_H
#define KS_DEMAND_H

#include <ksstream/reader.h>

/* format/README.md fixes the values. */
enum ks_demand {
	KS_DEMAND_ALL,
	KS_DEMAND_COLUMNS, /* the payloads of recorded entries with KS_UNTOUCHED may be empty */
	KS_DEMAND_DERIVED, /* recorded entries and runs may be missing */
	KS_DEMAND_COUNT,
};

/* After the last stage has been pushed. Only the first demand other than KS_DEMAND_ALL counts. */
void ks_reader_set_demand(struct ks_reader *reader, enum ks_demand demand);

/*
 * As ks_reader_forward(), for a caller that writes every entry to writer and reads no payload.
 * The reader then adopts the demand of the process that reads writer's pipe.
 */
void ks_reader_forward_on_demand(struct ks_reader *reader, struct ks_writer *writer);

/* Publishes this process's demand on the read end of a pipe, until it exits or closes the pipe. */
void ks_pipe_publish_demand(int fd, enum ks_demand demand);

/* The demand that the reader of a pipe has published, else KS_DEMAND_ALL. */
enum ks_demand ks_pipe_query_demand(int fd);

#endif
