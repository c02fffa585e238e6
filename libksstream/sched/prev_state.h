/* The ways in which kernels have encoded sched_switch's prev_state. */
#ifndef KS_PREV_STATE_H
#define KS_PREV_STATE_H

#include "sched_event.h"

struct ks_state_code {
	enum {
		KS_CODE_RAW, /* the task's own state bits, before 4.14 */
		KS_CODE_INDEX, /* 1 for S, 2 for D, 3 for T, in early 4.14 */
		KS_CODE_SHIFTED, /* 1 << index, so that 1 means running */
		KS_CODE_REPORTED, /* enum ks_state */
	} scheme;
	uint64_t preempted; /* the flag; 0 before 3.2 */
	bool is_tentative; /* SHIFTED or REPORTED, inferred only from the version */
};

struct ks_state_code ks_state_code_find(const char *format, const char *uname);

/* May confirm or correct a tentative encoding from value. */
enum ks_state ks_state_decode(struct ks_state_code *code, uint64_t value, int32_t prev_pid,
			      int32_t next_pid);

#endif
