/* An output file that appears under its name only when it is complete. Any failure is fatal. */
#ifndef CLI_OUTPUT_FILE_H
#define CLI_OUTPUT_FILE_H

#include <sys/types.h>

struct cli_output_file {
	int fd;
	char *name; /* for errors */

	/* Private. */
	char *target_path; /* NULL if fd is written in place */
	char *volatile temporary_path; /* the name of fd until the commit; NULL if it has none */
	mode_t mode; /* of the target, before the inputs restrict it */
	struct cli_output_file *volatile next; /* in the list of open files */
};

/*
 * Opens path, or standard output if it is NULL. Devices, FIFOs and /dev/fd/N are
 * written in place. An existing trace.dat or perf.data recording is refused.
 */
[[nodiscard]] struct cli_output_file *cli_output_file_open(const char *path);

/* Sets the mode by permissions.h, atomically gives the file its name, closes and frees it. */
void cli_output_file_commit(struct cli_output_file *file);

/* Unlinks the temporary names of all uncommitted files. Async-signal-safe. */
void cli_output_abandon(void);

#endif
