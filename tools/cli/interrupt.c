#include <signal.h>

#include "interrupt.h"
#include "output_file.h"

static void (*volatile cleanup_function)(void);
static void (*volatile deferred_function)(void);

void cli_set_cleanup(void (*cleanup)(void))
{
	cleanup_function = cleanup;
	cli_catch_fatal_signals();
}

void cli_clean_up(void)
{
	if (cleanup_function)
		cleanup_function();
	cli_output_abandon();
}

static void handle_fatal_signal(int number)
{
	cli_clean_up();
	(void)signal(number, SIG_DFL);
	(void)raise(number);
}

static void handle_deferred_signal(int number)
{
	static int64_t first_us;
	int64_t now_us = g_get_monotonic_time();

	if (!first_us) {
		first_us = now_us;
		if (deferred_function)
			deferred_function();
	} else if (now_us - first_us >= G_USEC_PER_SEC) {
		handle_fatal_signal(number);
	}
}

static void set_handler(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };

	sigfillset(&action.sa_mask);
	sigaction(number, &action, nullptr);
}

static bool has_action(int number, void (*handler)(int))
{
	struct sigaction action;

	return !sigaction(number, nullptr, &action) && action.sa_handler == handler;
}

void cli_catch_fatal_signals(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };

	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		if (has_action(signals[i], SIG_DFL))
			set_handler(signals[i], handle_fatal_signal);
}

void cli_defer_signal(int number, void (*on_signal)(void))
{
	deferred_function = on_signal;
	set_handler(number, handle_deferred_signal);
}

void cli_defer_interrupt_if_live(const struct ks_header *header)
{
	if (ks_header_is_live(header) && !has_action(SIGINT, SIG_IGN))
		cli_defer_signal(SIGINT, nullptr);
}
