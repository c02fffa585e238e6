/* The one tracefs instance of this process. Any failure is fatal, and any exit removes it. */
#ifndef LIVE_INSTANCE_H
#define LIVE_INSTANCE_H

#include <stdint.h>

#include <glib.h>

/* Returns option or, if that is NULL, the mount point. *is_copy is set unless it is a tracefs. */
const char *find_tracefs(const char *option, bool *is_copy);

/* Creates it with tracing off and the events ("system/event") enabled. Returns its directory. */
const char *instance_create(const char *tracefs, const GPtrArray *events, int64_t buffer_kib);

/* Makes the markers of the top buffer available. Returns true if they must be read from there. */
bool instance_include_markers(void);

/* Opens a file, which is closed before the instance is removed. */
int instance_open_file(const char *path, int flags);

void instance_start(void);

/* These are async-signal-safe, and do nothing without an instance. */
void instance_stop(void);
void instance_remove(void);

#endif
