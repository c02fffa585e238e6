/* Buffered text or a stream, written to standard output or a file. Any failure is fatal. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <ksstream/writer.h>

#include "output_file.h"
#include "program.h"

/* A program may have any number of these. */
struct cli_output;

/* Opens path, or standard output if it is NULL; see output_file.h. */
[[nodiscard]] struct cli_output *cli_output_open(const char *path);

/*
 * Starts a stream, as -z, --rows and the suffix .zst select. The output owns the
 * writer. A terminal is refused.
 */
struct ks_writer *cli_output_start_stream(struct cli_output *output,
					  const struct ks_header *header);

/* Text from a trace must be escaped with text.h first. */
void cli_output_write(struct cli_output *output, const void *data, size_t size);

/* Ends the stream, if any, flushes, commits the file and frees output. */
void cli_output_commit(struct cli_output *output);

/* The functions below use the default output, that of -o, which is opened on first use. */

bool cli_output_is_terminal(void);

/* The terminal's width in columns; 80 if the output is no terminal. */
unsigned int cli_output_columns(void);

/* Call before writing binary data. */
void cli_refuse_terminal(void);

/* Adds this stage to the header and starts the stream. cli_finish() ends and frees it. */
struct ks_writer *cli_write_stream(struct ks_header *header);

/* The same without adding a stage, for a program that changes nothing. */
struct ks_writer *cli_copy_stream(const struct ks_header *header);

void cli_write(const void *data, size_t size);
[[gnu::format(printf, 1, 2)]] void cli_printf(const char *format, ...);

/* Formatting without a copy: reserve size bytes of the buffer, then pass the end of those used. */
char *cli_reserve(size_t size);
void cli_advance(const char *end);

/* Writes the buffered text. */
void cli_flush(void);

/* Commits the default output. Returns status, for main(). */
int cli_finish(enum cli_status status);

#endif
