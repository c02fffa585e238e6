/* Opening a program's inputs. Any failure is fatal. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include <ksstream/reader.h>

/* "standard input" for "-", else the path. */
const char *cli_input_name(const char *path);

/* A blocking descriptor for a path or "-". A terminal is refused, not waited on. */
int cli_open_file(const char *path);

/* Reads the header, and prints the notes that ks-read prints for a recording. Call it once. */
struct ks_header *cli_read_header(struct ks_reader *reader);

/* The one stream that the operands name. The reader owns *header. */
struct ks_reader *cli_open_stream(struct ks_header **header);

/* The usual soft limit of 1,024 descriptors is too low for a thousand inputs. */
void cli_raise_open_file_limit(void);

/* Several streams, as siblings that cannot deadlock. A reader that is freed early becomes NULL. */
struct cli_inputs {
	struct ks_reader **readers;
	int count;
};

/* The streams that the operands name, at most max, with nothing read yet. */
struct cli_inputs cli_open_readers(int max);

/* Likewise: the stream at baseline_path, then the one that the operands name. */
struct cli_inputs cli_open_readers_with_baseline(const char *baseline_path);
void cli_close_streams(struct cli_inputs *inputs);

#endif
