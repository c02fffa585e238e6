#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <glib.h>

#include "advice.h"
#include "interrupt.h"
#include "output.h"
#include "program.h"
#include "progress.h"
#include "selector.h"
#include "text.h"

struct cli_common cli_common;
struct ks_error cli_error;

enum {
	HELP_COLUMN = 26,
	MAX_OPTIONS = 48,
	FIRST_SELECTOR_OPTION = 0x200,
	FIRST_PROGRAM_OPTION = 0x300
};
enum { OPT_ROWS = 0x100, OPT_FORMAT, OPT_VERSION };

#define ANY_OUTPUT_KIND (-1)

static const struct {
	struct cli_option option;
	int code; /* its short option, if it has one */
	int output_type;
} common_options[] = {
	{ { "format", "FORMAT", "table, csv or jsonl (default: the suffix of -o,\nelse table)" },
	  OPT_FORMAT,
	  CLI_REPORT },
	{ { "output", "FILE", "write to FILE, which appears only when complete" },
	  'o',
	  ANY_OUTPUT_KIND },
	{ { "zstd", NULL, "compress the stream; implied by -o NAME.zst" }, 'z', CLI_STREAM },
	{ { "rows", NULL, "write one message per entry, for scripts" }, OPT_ROWS, CLI_STREAM },
	{ { "help", NULL, "show this help" }, 'h', ANY_OUTPUT_KIND },
	{ { "version", NULL, "show the version" }, OPT_VERSION, ANY_OUTPUT_KIND },
};

static const struct cli_option folded_format_option = {
	"format", "FORMAT",
	"table, csv, jsonl or folded, for flame graphs\n(default: the suffix of -o, else table)"
};

static struct {
	const struct cli_program *program;
	int argc;
	char **argv;
	struct option table[MAX_OPTIONS];
	const struct cli_option *options[MAX_OPTIONS];
	size_t option_count;
	const char *last_option;
	bool has_format;
	GString *command;
} cli;

void cli_exit_with_error(bool is_usage_error)
{
	if (is_usage_error)
		(void)fprintf(stderr, "Try '%s --help'.\n", cli.program->name);
	cli_clean_up();
	_exit(CLI_ERROR);
}

void cli_note(const char *format, ...)
{
	g_autofree char *text = nullptr, *escaped = nullptr;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	escaped = text_escaped(text);
	cli_progress_clear();
	(void)fprintf(stderr, "%s: %s\n", cli.program ? cli.program->name : "ksstream", escaped);
}

void cli_die_error(void)
{
	cli_die("%s%s", cli_error.text, cli_get_advice(&cli_error));
}

void cli_die_option(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	cli_die_usage("--%s: %s", cli.last_option, text);
}

/* GLib's only fatal error here is a failed allocation. */
static void handle_glib_error(const char *, GLogLevelFlags, const char *, void *)
{
	(void)fprintf(stderr, "%s: out of memory\n", cli.program->name);
	cli_exit_with_error(false);
}

static void register_option(const struct cli_option *option, int code)
{
	g_assert(cli.option_count + 1 < MAX_OPTIONS);
	cli.options[cli.option_count] = option;
	cli.table[cli.option_count++] = (struct option){
		option->name, option->argument ? required_argument : no_argument, NULL, code
	};
}

/*
 * A file opened later must not get the number of a closed standard descriptor.
 * The placeholder fails read() and write() with EBADF, and unlike /dev/null it
 * cannot be reopened for writing as /dev/stdout.
 */
static void reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
			cli_die("cannot reserve closed descriptor %d: %s", fd, g_strerror(errno));
}

void cli_start(const struct cli_program *program, int argc, char **argv)
{
	cli.program = program;
	reserve_standard_fds();
	cli_progress_start();
	cli_common.output_type = program->output_type;
	cli.argc = argc;
	cli.argv = argv;
	cli.command = g_string_new(program->name);
	for (int i = 0; cli_selector_options[i].name; i++)
		if (program->selector & 1U << i)
			register_option(&cli_selector_options[i], FIRST_SELECTOR_OPTION + i);
	for (int i = 0; program->options && program->options[i].name; i++)
		register_option(&program->options[i], !i && program->first_option_letter ?
							      program->first_option_letter :
							      FIRST_PROGRAM_OPTION + i);
	for (size_t i = 0; i < G_N_ELEMENTS(common_options); i++)
		if (common_options[i].output_type == ANY_OUTPUT_KIND ||
		    common_options[i].output_type == (int)program->output_type)
			register_option(common_options[i].code == OPT_FORMAT &&
							program->has_folded_format ?
						&folded_format_option :
						&common_options[i].option,
					common_options[i].code);
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
			  handle_glib_error, NULL);
	/* SIGPIPE terminates the program without a message, even if the parent ignores it. */
	(void)signal(SIGPIPE, SIG_DFL);
	/* A file size limit is reported like a full disk. */
	(void)signal(SIGXFSZ, SIG_IGN);
}

[[noreturn]] static void show_help(void)
{
	const struct cli_program *program = cli.program;

	cli_common.output = NULL;
	cli_printf("Usage: %s [OPTION]...%s%s\n%s\n\nOptions:\n", program->name,
		   *program->operands ? " " : "", program->operands, program->summary);
	for (size_t i = 0; i < cli.option_count; i++) {
		g_autoptr(GString) synopsis = g_string_new("      ");
		g_auto(GStrv) lines = g_strsplit(cli.options[i]->help, "\n", -1);

		if (cli.table[i].val < OPT_ROWS)
			g_string_printf(synopsis, "  -%c, ", cli.table[i].val);
		g_string_append_printf(synopsis, "--%s", cli.table[i].name);
		if (cli.options[i]->argument)
			g_string_append_printf(synopsis, " %s", cli.options[i]->argument);
		if (synopsis->len > HELP_COLUMN) {
			cli_printf("%s\n", synopsis->str);
			g_string_truncate(synopsis, 0);
		}
		for (char **line = lines; *line; line++)
			cli_printf("%-*s  %s\n", HELP_COLUMN, line == lines ? synopsis->str : "",
				   *line);
	}
	cli_printf("\nExample:\n  %s\n\nSee %s(1) and ksstream(7).\n", program->example,
		   program->name);
	exit(cli_finish(CLI_OK));
}

[[noreturn]] static void show_version(void)
{
	cli_common.output = NULL;
	cli_printf("%s (ksstream) %s\n", cli.program->name, KS_VERSION);
	exit(cli_finish(CLI_OK));
}

static void record_option(const struct cli_option *option)
{
	cli.last_option = option->name;
	g_string_append_printf(cli.command, " --%s", cli.last_option);
	if (optarg) {
		g_autofree char *word = text_shell_word(optarg);

		g_string_append_printf(cli.command, " %s", word);
	}
}

int cli_get_suffix_format(const char *const *formats, int fallback)
{
	const char *dot = cli_common.output ? strrchr(cli_common.output, '.') : nullptr;

	for (int i = 0; dot && formats[i]; i++)
		if (!g_ascii_strcasecmp(dot + 1, formats[i]))
			return i;
	return fallback;
}

int cli_next_option(const char **argument)
{
	const char *const report_formats[] = { "table", "csv", "jsonl",
					       cli.program->has_folded_format ? "folded" : nullptr,
					       nullptr };
	char letter = cli.program->first_option_letter;
	g_autofree char *short_options =
		g_strconcat(cli.program->output_type == CLI_STREAM ? ":ho:z" : ":ho:",
			    (char[]){ letter, ':', '\0' }, nullptr);

	for (;;) {
		int code = getopt_long(cli.argc, cli.argv, short_options, cli.table, NULL);

		if (letter && code == letter)
			code = FIRST_PROGRAM_OPTION;
		switch (code) {
		case -1:
			if (!cli.has_format && cli.program->output_type == CLI_REPORT)
				cli_common.format = (enum report_format)cli_get_suffix_format(
					report_formats, REPORT_TABLE);
			return -1;
		case 'h':
			show_help();
		case OPT_VERSION:
			show_version();
		case 'o':
			cli_common.output = strcmp(optarg, "-") ? optarg : NULL;
			break;
		case 'z':
			cli_common.zstd = true;
			break;
		case OPT_ROWS:
			cli_common.rows = true;
			break;
		case OPT_FORMAT:
			cli.last_option = "format";
			cli.has_format = true;
			cli_common.format = (enum report_format)cli_parse_choice(optarg,
										 report_formats);
			break;
		case ':':
			cli_die_usage("option '%s' needs a value", cli.argv[optind - 1]);
		case '?':
			if (optopt && optopt < OPT_ROWS)
				cli_die_usage("unknown option '-%c'", optopt);
			cli_die_usage(optopt ? "option '%s' takes no value" : "unknown option '%s'",
				      cli.argv[optind - 1]);
		default:
			if (code >= FIRST_PROGRAM_OPTION) {
				record_option(&cli.program->options[code - FIRST_PROGRAM_OPTION]);
				*argument = optarg;
				return code - FIRST_PROGRAM_OPTION;
			}
			record_option(&cli_selector_options[code - FIRST_SELECTOR_OPTION]);
			cli_parse_selector_option(code - FIRST_SELECTOR_OPTION, optarg);
		}
	}
}

char **cli_operands(int max, int *count)
{
	static char *standard_input[] = { "-", NULL };

	*count = cli.argc - optind;
	if (*count && !max)
		cli_die_usage("it takes no input, but '%s' is one", cli.argv[optind]);
	if (*count > max && max == 1)
		cli_die_usage("one input only, but '%s' is a second; ks-merge joins streams",
			      cli.argv[optind + 1]);
	if (*count > max)
		cli_die_usage("%d inputs; the limit is %d", *count, max);
	if (*count)
		return cli.argv + optind;
	*count = 1;
	return standard_input;
}

const char *cli_command(void)
{
	return cli.command->str;
}
