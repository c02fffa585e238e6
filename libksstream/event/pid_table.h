/* A 32-bit value for each pid of each machine, in about 5 bytes where pids are consecutive. */
#ifndef KS_PID_TABLE_H
#define KS_PID_TABLE_H

#include <ksstream/event.h>

/* The number of task records at which a table first releases those that it can. */
constexpr unsigned int KS_TASK_RELEASE_THRESHOLD = 16384;

struct ks_pid_table;

/* The result lasts as long as events. Every value is 0 at first. */
struct ks_pid_table *ks_pid_table_new(struct ks_events *events);

uint32_t ks_pid_table_get(const struct ks_pid_table *table, uint16_t machine, int32_t pid);
void ks_pid_table_set(struct ks_pid_table *table, uint16_t machine, int32_t pid, uint32_t value);

/* Visits the values other than 0, in no particular order. */
void ks_pid_table_foreach(const struct ks_pid_table *table,
			  void (*visit)(void *context, uint16_t machine, int32_t pid,
					uint32_t value),
			  void *context);

#endif
