/* Common to every program: options, help, messages and exit status. */
#ifndef CLI_PROGRAM_H
#define CLI_PROGRAM_H

#include <ksstream/error.h>

enum cli_status { CLI_OK = 0, CLI_CHECK_FAILED = 1, CLI_ERROR = 2 };

/* What a program writes decides which common options it has, besides -o. */
enum cli_output_type {
	CLI_STREAM, /* -z, --rows */
	CLI_REPORT, /* --format table|csv|jsonl */
	CLI_OTHER,
};

struct cli_option {
	const char *name;
	const char *argument; /* its name in the help; NULL for a flag */
	const char *help; /* one line of up to 52 columns, or several */
};

/* The selector options, as bits of cli_program.selector; see selector.h. */
enum {
	CLI_SELECT_PID = 1 << 0,
	CLI_SELECT_TGID = 1 << 1,
	CLI_SELECT_COMM = 1 << 2,
	CLI_SELECT_CPU = 1 << 3,
	CLI_SELECT_STREAM = 1 << 4,
	CLI_SELECT_EVENT = 1 << 5,
	CLI_SELECT_WHERE = 1 << 6,
	CLI_SELECT_WINDOW = 7 << 7, /* --from, --to and --duration */
	CLI_SELECT_ALL = (1 << 10) - 1,
};

struct cli_program {
	const char *name;
	const char *operands; /* "[FILE]" */
	const char *summary;
	const char *example;
	enum cli_output_type output_type;
	bool has_folded_format; /* a report that cli/report.h does not print */
	char first_option_letter; /* the short form of options[0], which takes a value; or 0 */
	const struct cli_option *options; /* terminated by a zeroed element; may be NULL */
	unsigned int selector; /* the selector options that it has */
};

enum report_format { REPORT_TABLE, REPORT_CSV, REPORT_JSONL, REPORT_FOLDED };

/* The common options, complete once cli_next_option() has returned -1. */
struct cli_common {
	enum cli_output_type output_type;
	const char *output; /* NULL for standard output */
	enum report_format format;
	const char *export_format; /* of the exports that -o may replace; NULL for none */
	bool zstd;
	bool rows;
};

extern struct cli_common cli_common;

void cli_start(const struct cli_program *program, int argc, char **argv);

/* The next of the program's own options, as its index, in the order given; then -1. */
int cli_next_option(const char **argument);

/* The index of the format that is the suffix of -o, else fallback. formats ends with NULL. */
int cli_get_suffix_format(const char *const *formats, int fallback);

/* The operands, at most max of them; none given yields the one operand "-". */
char **cli_operands(int max, int *count);

/* The program's name with its own and its selector options, for a stream's list of stages. */
const char *cli_command(void);

/* These print "program: text" on standard error, with control bytes escaped. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define cli_die(...) (cli_note(__VA_ARGS__), cli_exit_with_error(false))

/* For a usage error: also refers to --help. */
#define cli_die_usage(...) (cli_note(__VA_ARGS__), cli_exit_with_error(true))
[[noreturn]] void cli_exit_with_error(bool is_usage_error);

/* For an invalid argument: names the option that cli_next_option() returned last. */
[[noreturn]] void cli_die_option(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Pass &cli_error to the library, and its result to one of these: failure is fatal. */
extern struct ks_error cli_error;

/* Prints cli_error, with the advice for its code. */
[[noreturn]] void cli_die_error(void);

static inline int cli_check(int result)
{
	if (result < 0)
		cli_die_error();
	return result;
}

static inline void *cli_check_pointer(void *result)
{
	if (!result)
		cli_die_error();
	return result;
}

#endif
