/* Signals, and what a program must undo when it ends early. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <ksstream/header.h>

/* Adds an async-signal-safe function to cli_clean_up(), and catches the fatal signals. */
void cli_set_cleanup(void (*cleanup)(void));

/* Calls that function and abandons the output files. Errors and caught fatal signals call it. */
void cli_clean_up(void);

/* Catches those of SIGHUP, SIGINT, SIGPIPE and SIGTERM that have their default action. */
void cli_catch_fatal_signals(void);

/*
 * Makes the first such signal call on_signal, which is async-signal-safe or NULL. One that
 * comes at least a second later is fatal: timeout(1) and sudo(8) can deliver one signal twice.
 */
void cli_defer_signal(int number, void (*on_signal)(void));

/* Ctrl-C makes the source of a live stream end it, so its readers continue to that end. */
void cli_defer_interrupt_if_live(const struct ks_header *header);

#endif
