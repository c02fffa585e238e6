#include "task_state.h"
#include "event/kernel_events.h"

enum { SLEEPING = 0x01, BLOCKED = 0x02, DEAD = 0x10, PARKED = 0x40, IDLE = 0x80 };

/* Bits of task->state, which sched_switch records before Linux 4.14. */
enum { RAW_PARKED = 0x200, RAW_NO_LOAD = 0x400, RAW_LAST_PREEMPTED = 0x1000 };

/*
 * Some values mean parked in one kernel version and something else in another, and text does not
 * state the version. The threads that park are per-CPU threads, with names such as "cpuhp/1".
 */
static bool can_park(struct ks_bytes comm)
{
	return contains_text(comm, "/");
}

int64_t ks_text_convert_state_number(uint64_t number, struct ks_bytes comm)
{
	if (number == PARKED)
		return can_park(comm) ? PARKED : DEAD;
	if (number == RAW_PARKED && can_park(comm))
		return PARKED;
	if (number == (BLOCKED | RAW_NO_LOAD))
		return IDLE;
	/* Each version has the preemption flag above its highest state. */
	if (number >= KS_KERNEL_STATE_PREEMPTED && !(number & (number - 1)) &&
	    number <= RAW_LAST_PREEMPTED)
		return KS_KERNEL_STATE_PREEMPTED;
	number &= -number;
	return number > IDLE ? SLEEPING : (int64_t)number;
}

/* -1 if the letter is no state. */
static int64_t convert_letter(uint8_t letter, bool is_from_plugin, struct ks_bytes comm)
{
	switch (letter) {
	case 'x':
		return is_from_plugin && can_park(comm) ? PARKED : DEAD;
	case 'W':
		return is_from_plugin ? IDLE : SLEEPING;
	case 'K':
	case 'N':
	case 'n':
		return SLEEPING;
	default:
		return ks_kernel_parse_state((const char[]){ (char)letter, '\0' });
	}
}

bool ks_text_take_state_letters(struct ks_bytes *text, bool is_from_plugin, struct ks_bytes comm,
				int64_t *state)
{
	struct ks_bytes rest = *text;

	*state = rest.size ? convert_letter(*take_bytes(&rest, 1).data, is_from_plugin, comm) : -1;
	if (*state < 0)
		return false;
	/* Further letters are modifiers, of which only TASK_NOLOAD changes the state. */
	while (rest.size > 1 && *rest.data == '|' && g_ascii_isalpha(rest.data[1]))
		if (take_bytes(&rest, 2).data[1] == 'N' && *state == BLOCKED)
			*state = IDLE;
	if (skip_prefix(&rest, "+"))
		*state = KS_KERNEL_STATE_PREEMPTED;
	*text = rest;
	return true;
}
