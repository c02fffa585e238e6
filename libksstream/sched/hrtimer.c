#include "hrtimer.h"
#include "clock/recorded.h"

enum {
	MAX_TIMERS = 1 << 18, /* bounds the table, since cancelled timers never expire */
	/* Clock bases differ by 0, or by more than this: a suspend, the TAI offset or the date. */
	MIN_BASE_OFFSET_NS = 100'000'000,
	/* Without interrupt events, a timer this soon after another's exit is in the same pass. */
	MAX_PASS_GAP_NS = 10'000,
};

struct started_timer {
	int64_t ts;
	int64_t expires; /* on its own clock */
	int64_t slack;
	int32_t pid;
	bool has_expired; /* it stays in the table, since most timers are restarted */
};

static gboolean is_expired(void *, void *timer, void *)
{
	return ((const struct started_timer *)timer)->has_expired;
}

/* Finds or adds a timer. */
static struct started_timer *get_timer(const struct ks_machine_state *machine, int64_t address)
{
	GHashTable *timers = machine->timers;
	struct started_timer *timer = g_hash_table_lookup(timers, (void *)(intptr_t)address);

	if (timer)
		return timer;
	if (g_hash_table_size(timers) == MAX_TIMERS) {
		g_hash_table_foreach_remove(timers, is_expired, NULL);
		if (g_hash_table_size(timers) > MAX_TIMERS / 2)
			g_hash_table_remove_all(timers);
	}
	timer = g_new0(struct started_timer, 1);
	g_hash_table_insert(timers, (void *)(intptr_t)address, timer);
	return timer;
}

void ks_hrtimer_start(struct ks_cpu_state *cpu, int64_t ts, int32_t pid,
		      const struct ks_cpu_event *event)
{
	int64_t expires = event->timer_start.expires;
	int64_t soft_expires = event->timer_start.soft_expires;
	struct started_timer *timer;

	if (event->timer_start.address == KS_NO_VALUE || expires == KS_NO_VALUE)
		return;
	cpu->machine->has_timer_starts = true;
	timer = get_timer(cpu->machine, event->timer_start.address);
	*timer = (struct started_timer){ .ts = ts, .expires = expires, .pid = pid };
	if (soft_expires != KS_NO_VALUE && soft_expires < expires)
		timer->slack = ks_get_elapsed(soft_expires, expires);
}

/* True if now is the reading of the CPU's previous timer, plus the offset of another clock base. */
static bool is_other_base_of_pass(const struct ks_cpu_state *cpu, int64_t ts, int64_t now)
{
	const struct ks_cpu_timer *timer = &cpu->timer;
	__int128 offset = ((__int128)now - timer->now) - ((__int128)ts - timer->now_ts);

	if (timer->now == KS_NO_VALUE ||
	    (offset > -MIN_BASE_OFFSET_NS && offset < MIN_BASE_OFFSET_NS))
		return false;
	if (cpu->irq_depth)
		return cpu->irq_stack[cpu->irq_depth - 1].since <= timer->now_ts;
	return cpu->since <= timer->now_ts && ks_get_elapsed(timer->exit_ts, ts) <= MAX_PASS_GAP_NS;
}

/*
 * A timer's expiry time and "now" are on the timer's clock, which the trace's need not match. The
 * kernel reads the time once for each pass over the expired timers, so the first timer of the
 * pass relates the two clocks best.
 */
void ks_hrtimer_expire(struct ks_cpu_state *cpu, int64_t ts, const struct ks_cpu_event *event)
{
	struct started_timer *started = g_hash_table_lookup(
		cpu->machine->timers, (void *)(intptr_t)event->timer_entry.address);
	struct ks_cpu_timer *timer = &cpu->timer;
	int64_t now = event->timer_entry.now;
	bool is_measured;
	int64_t due;

	cpu->machine->has_timer_entries = true;
	timer->status = KS_TIMER_UNKNOWN;
	timer->irq_depth = cpu->irq_depth;
	if (event->timer_entry.address == KS_NO_VALUE || now == KS_NO_VALUE)
		return;
	if (timer->now != now && !is_other_base_of_pass(cpu, ts, now))
		timer->now_ts = ts;
	timer->now = now;
	timer->exit_ts = ts;
	if (!started) {
		timer->status = cpu->machine->had_gaps ? KS_TIMER_UNKNOWN : KS_TIMER_INITIAL;
		get_timer(cpu->machine, event->timer_entry.address)->has_expired = true;
		return;
	}
	is_measured = !started->has_expired &&
		      ks_narrow((__int128)timer->now_ts - now + started->expires, &due);
	started->has_expired = true;
	if (!is_measured)
		return;
	timer->status = KS_TIMER_MEASURED;
	/* A timer that was set for the past is late only from its start. */
	due = MAX(due, started->ts);
	timer->expiry = (struct ks_timer_expiry){ due, due < ts ? ks_get_elapsed(due, ts) : 0,
						  started->slack };
	timer->starter_pid = started->pid;
}
