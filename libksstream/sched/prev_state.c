#include "prev_state.h"
#include "event/symbolic.h"
#include "sched/kernel.h"

enum {
	RAW_DEAD = 0x70, /* zombie, exit-dead and dead */
	RAW_PARKED = 0x200,
	RAW_NO_LOAD = 0x400,
	INDEX_PREEMPTED = 0x1000,
	LAST_INDEX = 8,
};

/* The FLAG in: REC->prev_state & FLAG ? "+" : "". 0 if there is none. */
static uint64_t parse_preempt_flag(const char *format)
{
	static const char test[] = "REC->prev_state &";
	const char *plus = strstr(format, "\"+\"");
	const char *at = plus ? g_strrstr_len(format, plus - format, test) : NULL;
	int64_t flag;

	if (!at)
		return 0;
	at += strlen(test);
	return ks_symbolic_constant(&at, &flag) ? (uint64_t)flag : 0;
}

/* For a format that was not written by a kernel. */
static uint64_t get_preempt_flag_by_version(unsigned int version)
{
	if (!version || version >= KERNEL_VERSION(4, 14, 64))
		return KS_STATE_PREEMPTED;
	if (version >= KERNEL_VERSION(4, 8, 0))
		return 0x1000;
	if (version >= KERNEL_VERSION(4, 2, 0))
		return 0x800;
	if (version >= KERNEL_VERSION(3, 9, 0))
		return 0x400;
	return version >= KERNEL_VERSION(3, 2, 0) ? 0x200 : 0;
}

static bool has_shifted_states(unsigned int version)
{
	return (version >= KERNEL_VERSION(4, 14, 0) && version <= KERNEL_VERSION(4, 14, 101)) ||
	       (version >= KERNEL_VERSION(4, 15, 0) && version <= KERNEL_VERSION(4, 19, 7));
}

struct ks_state_code ks_state_code_find(const char *format, const char *uname)
{
	unsigned int version = ks_kernel_parse_version(uname);
	bool has_letters = strstr(format, "__print_flags");
	struct ks_state_code code = { KS_CODE_RAW, parse_preempt_flag(format), false };

	if (!code.preempted && (!has_letters || strstr(format, "\"+\"")))
		code.preempted = get_preempt_flag_by_version(version);
	if (code.preempted == INDEX_PREEMPTED &&
	    (strstr(format, "\"I\"") || version / 1000 == KERNEL_VERSION(4, 14, 0) / 1000))
		code.scheme = KS_CODE_INDEX;
	if (code.preempted == KS_STATE_PREEMPTED) {
		code.scheme = has_shifted_states(version) ? KS_CODE_SHIFTED : KS_CODE_REPORTED;
		/* Distributions took the fix without changing the version. */
		code.is_tentative = version ? version < KERNEL_VERSION(4, 20, 0) : has_letters;
	}
	return code;
}

static enum ks_state decode_reported(uint64_t value)
{
	uint64_t lowest = value & -value;

	return lowest > KS_STATE_IDLE ? KS_STATE_SLEEPING : (enum ks_state)lowest;
}

static enum ks_state decode_raw(uint64_t value)
{
	if (value & RAW_DEAD)
		return KS_STATE_DEAD;
	if ((value & KS_STATE_BLOCKED) && (value & RAW_NO_LOAD))
		return KS_STATE_IDLE;
	if (value & RAW_PARKED)
		return KS_STATE_PARKED;
	return value && !(value & 0xf) ? KS_STATE_SLEEPING : decode_reported(value & 0xf);
}

enum ks_state ks_state_decode(struct ks_state_code *code, uint64_t value, int32_t prev_pid,
			      int32_t next_pid)
{
	/* A shifted kernel never records 0, and the idle task never sleeps. */
	if (code->is_tentative && (!value || (!prev_pid && value == 1))) {
		code->scheme = value ? KS_CODE_SHIFTED : KS_CODE_REPORTED;
		code->is_tentative = false;
	}
	/* Until a value determines the encoding, 1 is R or S. A switch to idle rules out R. */
	if (code->is_tentative && code->scheme == KS_CODE_SHIFTED && value == 1)
		return next_pid ? KS_STATE_RUNNABLE_OR_SLEEPING : KS_STATE_SLEEPING;
	if (value & code->preempted) {
		if (code->scheme != KS_CODE_SHIFTED || !prev_pid)
			return KS_STATE_PREEMPTED;
		return next_pid ? KS_STATE_PREEMPTED_OR_IDLE : KS_STATE_IDLE;
	}
	if (code->scheme == KS_CODE_RAW)
		return decode_raw(value);
	if (code->scheme == KS_CODE_INDEX)
		return value > LAST_INDEX ? KS_STATE_SLEEPING : decode_reported(1U << value >> 1);
	return decode_reported(code->scheme == KS_CODE_SHIFTED ? value >> 1 : value);
}

const char *ks_state_name(enum ks_state state)
{
	static const char *const by_bit[] = { "S", "D", "T", "t", "X", "Z", "P", "I", "R+" };

	if (state == KS_STATE_PREEMPTED_OR_IDLE)
		return "R+|I";
	if (state == KS_STATE_RUNNABLE_OR_SLEEPING)
		return "R|S";
	return state ? by_bit[__builtin_ctz(state)] : "R";
}
