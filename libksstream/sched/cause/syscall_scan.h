/*
 * Tracks each task's open system call beside the tracker. Only a task's last entry before a switch
 * matters, so the others are neither decoded nor passed through the tracker.
 */
#ifndef KS_SYSCALL_SCAN_H
#define KS_SYSCALL_SCAN_H

#include "history.h"

struct ks_syscall_scan;

struct ks_syscall_scan *ks_syscall_scan_new(struct ks_history *history, struct ks_events *events);

/* matrix must last until a call of ks_syscall_scan_advance() with INT64_MAX. */
void ks_syscall_scan_start(struct ks_syscall_scan *scan, const struct ks_matrix *matrix);

/* Applies the matrix's entries up to and including ts to the tasks' contexts. */
void ks_syscall_scan_advance(struct ks_syscall_scan *scan, int64_t ts);

#endif
