/*
 * Each vCPU has a counter: the time that its thread has waited on the host. The steal time of
 * an interval is the difference of two readings, for each vCPU that the task was on.
 */
#include "steal.h"
#include "cause.h"
#include "event/pool.h"
#include "vcpu.h"

/* A wake-up chooses its CPU after it has begun, so the counter is also read in the recent past. */
enum { RECENT_WAIT_COUNT = 64 };

struct reading {
	int64_t ts;
	int64_t value; /* -1 if unknown */
};

constexpr struct reading NO_READING = { INT64_MIN, -1 };

struct machine {
	GHashTable *by_pid; /* as a host */
	GHashTable *by_cpu; /* as a guest */
	GPtrArray *vcpus; /* as a host */
	unsigned int open_gap_count;
	bool has_switches;
};

struct vcpu {
	const struct machine *host;
	int64_t host_end;
	int64_t known_since; /* the host shows every wait of the thread from here; or INT64_MAX */
	bool is_first_entry_task; /* it runs, although the tracker would start a wait at a waking */
	bool is_waiting;
	int64_t waiting_since;
	int64_t total; /* of the complete waits */
	uint64_t wait_count;
	struct ks_time_range recent_waits[RECENT_WAIT_COUNT]; /* a ring, indexed by wait_count */
	struct reading run_starts[2]; /* at the guest CPU's previous and latest switch */
};

/* The current wait of a guest's task. */
struct guest_wait {
	int64_t steal; /* on earlier CPUs; -1 if unknown */
	int32_t cpu;
	struct reading since; /* when it was queued on cpu */
};

struct ks_steal {
	const struct ks_header *header;
	struct machine *machines;
	GHashTable *waits; /* by task */
};

static void add_vcpu(struct ks_steal *steal, struct ks_events *events,
		     const struct ks_vcpu_thread *thread)
{
	struct machine *host = &steal->machines[thread->host];
	struct machine *guest = &steal->machines[thread->guest];
	struct vcpu *vcpu = KS_NEW(events, struct vcpu, 1);

	vcpu->host = host;
	vcpu->known_since = INT64_MAX;
	vcpu->run_starts[0] = vcpu->run_starts[1] = NO_READING;
	host->by_pid = host->by_pid ?: KS_OWN(events, g_hash_table_new(nullptr, nullptr));
	host->vcpus = host->vcpus ?: KS_OWN(events, g_ptr_array_new());
	guest->by_cpu = guest->by_cpu ?: KS_OWN(events, g_hash_table_new(nullptr, nullptr));
	g_hash_table_insert(host->by_pid, GINT_TO_POINTER(thread->pid), vcpu);
	g_hash_table_insert(guest->by_cpu, GINT_TO_POINTER(thread->cpu), vcpu);
	g_ptr_array_add(host->vcpus, vcpu);
	vcpu->host_end = ks_machine_get_time_range(steal->header, thread->host).last;
}

struct ks_steal *ks_steal_new(struct ks_events *events)
{
	const struct ks_vcpus *vcpus = ks_vcpus_new(events);
	struct ks_steal *steal = KS_NEW(events, struct ks_steal, 1);
	bool has_guest = false;

	steal->header = ks_events_get_header(events);
	steal->machines = KS_NEW(events, struct machine, steal->header->n_machines);
	steal->waits = KS_OWN(events, g_hash_table_new_full(nullptr, nullptr, nullptr, g_free));
	for (size_t i = 0; i < ks_vcpus_count(vcpus); i++) {
		const struct ks_vcpu_thread *thread = ks_vcpus_get(vcpus, i);
		struct ks_error ignored;

		if (thread->guest == KS_NO_MACHINE ||
		    ks_tracker_check_input(events, thread->host, &ignored))
			continue;
		add_vcpu(steal, events, thread);
		has_guest = true;
	}
	return has_guest ? steal : nullptr;
}

bool ks_steal_is_guest(const struct ks_steal *steal, uint16_t machine)
{
	return steal && steal->machines[machine].by_cpu;
}

bool ks_steal_is_host(const struct ks_steal *steal, uint16_t machine)
{
	return steal && steal->machines[machine].by_pid;
}

static struct vcpu *find_by_thread(const struct ks_steal *steal, const struct ks_tracked_task *task)
{
	GHashTable *table = steal->machines[task->machine].by_pid;

	return table ? g_hash_table_lookup(table, GINT_TO_POINTER(task->pid)) : nullptr;
}

static struct vcpu *find_by_cpu(const struct ks_steal *steal, uint16_t machine, int32_t cpu)
{
	GHashTable *table = steal->machines[machine].by_cpu;

	return table ? g_hash_table_lookup(table, GINT_TO_POINTER(cpu)) : nullptr;
}

static struct reading read_counter(const struct vcpu *vcpu, int64_t ts)
{
	struct reading reading = { ts, -1 };
	int64_t value;

	if (!vcpu || ts < vcpu->known_since || ts > vcpu->host_end)
		return reading;
	value = vcpu->total;
	if (vcpu->is_waiting && ts > vcpu->waiting_since)
		value = ks_add_durations(value, ks_get_elapsed(vcpu->waiting_since, ts));
	for (uint64_t age = 1; age <= vcpu->wait_count; age++) {
		struct ks_time_range wait =
			vcpu->recent_waits[(vcpu->wait_count - age) % RECENT_WAIT_COUNT];

		if (age > RECENT_WAIT_COUNT)
			return reading;
		if (wait.last <= ts)
			break;
		value -= MIN(value, ks_get_elapsed(MAX(wait.first, ts), wait.last));
	}
	reading.value = value;
	return reading;
}

/* The counter's increase from since until ts, or -1. */
static int64_t get_increase(const struct vcpu *vcpu, struct reading since, int64_t ts)
{
	struct reading now = read_counter(vcpu, ts);

	if (since.value < 0 || now.value < since.value || since.ts < vcpu->known_since ||
	    !vcpu->host->has_switches)
		return -1;
	return MIN(now.value - since.value, ks_get_elapsed(since.ts, ts));
}

/* For an event that shows the thread's state at ts. A wait in progress was none, or is cut. */
static void set_thread_state(struct vcpu *vcpu, int64_t ts, bool is_waiting)
{
	if (vcpu->host->open_gap_count)
		return;
	/* If its state is unknown, a thread may be running although it is woken. */
	if (vcpu->known_since == INT64_MAX ?
		    !is_waiting :
		    vcpu->is_waiting && !(is_waiting && vcpu->waiting_since == ts))
		vcpu->known_since = ts;
	vcpu->is_waiting = is_waiting;
	vcpu->waiting_since = ts;
}

static void start_run(const struct ks_steal *steal, uint16_t machine, const struct ks_entry *entry)
{
	struct vcpu *vcpu = find_by_cpu(steal, machine, entry->cpu);

	if (!vcpu)
		return;
	vcpu->run_starts[0] = vcpu->run_starts[1];
	vcpu->run_starts[1] = read_counter(vcpu, entry->ts);
}

void ks_steal_on_switch(struct ks_steal *steal, const struct ks_entry *entry,
			const struct ks_tracked_task *prev, const struct ks_tracked_task *next)
{
	struct vcpu *vcpu = find_by_thread(steal, prev);

	steal->machines[prev->machine].has_switches = true;
	if (vcpu) {
		set_thread_state(vcpu, entry->ts, false);
		vcpu->is_first_entry_task = false;
	}
	vcpu = find_by_thread(steal, next);
	if (vcpu && (!vcpu->is_waiting || vcpu->known_since == INT64_MAX))
		set_thread_state(vcpu, entry->ts, false);
	start_run(steal, prev->machine, entry);
}

void ks_steal_on_first_entry(struct ks_steal *steal, const struct ks_entry *entry,
			     const struct ks_tracked_task *task)
{
	struct vcpu *vcpu = find_by_thread(steal, task);

	if (vcpu) {
		set_thread_state(vcpu, entry->ts, false);
		vcpu->is_first_entry_task = true;
	}
	start_run(steal, task->machine, entry);
}

/* Adds the steal time on the wait's CPU until ts. The task is shown to be on actual_cpu. */
static void leave_cpu(const struct ks_steal *steal, uint16_t machine, struct guest_wait *wait,
		      int64_t ts, int32_t actual_cpu)
{
	int64_t increase = get_increase(find_by_cpu(steal, machine, wait->cpu), wait->since, ts);

	if (wait->steal < 0 || increase < 0 || actual_cpu != wait->cpu)
		wait->steal = -1;
	else
		wait->steal = ks_add_durations(wait->steal, increase);
}

static void queue_guest_task(struct ks_steal *steal, const struct ks_tracked_task *task,
			     enum ks_queue_change change, int64_t ts, int32_t from_cpu, int32_t cpu)
{
	struct guest_wait *wait = g_hash_table_lookup(steal->waits, task);

	if (!wait) {
		wait = g_new(struct guest_wait, 1);
		*wait = (struct guest_wait){ -1, KS_NO_CPU, NO_READING };
		g_hash_table_insert(steal->waits, (void *)task, wait);
	}
	if (change == KS_QUEUE_BEGIN)
		wait->steal = 0;
	else if (change == KS_QUEUE_MIGRATE)
		leave_cpu(steal, task->machine, wait, ts, from_cpu);
	else if (change == KS_QUEUE_SELECT_CPU)
		ts = wait->since.ts;
	if (cpu != wait->cpu || ts != wait->since.ts)
		wait->since = read_counter(find_by_cpu(steal, task->machine, cpu), ts);
	wait->cpu = cpu;
}

void ks_steal_on_queue(struct ks_steal *steal, const struct ks_tracked_task *task,
		       enum ks_queue_change change, int64_t ts, int32_t from_cpu, int32_t cpu)
{
	struct vcpu *vcpu = find_by_thread(steal, task);

	if (vcpu && change == KS_QUEUE_AMBIGUOUS)
		vcpu->known_since = INT64_MAX;
	else if (vcpu && !vcpu->is_first_entry_task &&
		 (change == KS_QUEUE_BEGIN || change == KS_QUEUE_CANCEL))
		set_thread_state(vcpu, ts, change == KS_QUEUE_BEGIN);
	if (ks_steal_is_guest(steal, task->machine))
		queue_guest_task(steal, task, change, ts, from_cpu, cpu);
}

void ks_steal_on_gap(struct ks_steal *steal, const struct ks_entry *mark, bool opens)
{
	struct machine *machine = &steal->machines[steal->header->streams[mark->stream].machine];

	machine->open_gap_count += opens ? 1 : -1U;
	for (unsigned int i = 0; machine->vcpus && i < machine->vcpus->len; i++)
		((struct vcpu *)machine->vcpus->pdata[i])->known_since = INT64_MAX;
}

void ks_steal_on_release(struct ks_steal *steal, const struct ks_tracked_task *task)
{
	g_hash_table_remove(steal->waits, task);
}

static void end_thread_wait(struct vcpu *vcpu, const struct ks_tracked_interval *wait)
{
	if (wait->type == KS_EVENT_DISCARDED || wait->wait.kind == KS_WAIT_UNKNOWN) {
		vcpu->known_since = MAX(vcpu->known_since, wait->end);
		/* A first wait is reported late, possibly during another. */
		vcpu->is_waiting &= vcpu->waiting_since > wait->end;
		return;
	}
	vcpu->recent_waits[vcpu->wait_count++ % RECENT_WAIT_COUNT] =
		(struct ks_time_range){ wait->start, wait->end };
	vcpu->total = ks_add_durations(vcpu->total, ks_get_elapsed(wait->start, wait->end));
	vcpu->is_waiting = false;
}

static int64_t get_run_steal(const struct ks_steal *steal, const struct ks_tracked_interval *run)
{
	const struct vcpu *vcpu = find_by_cpu(steal, run->task->machine, run->cpu);

	for (size_t i = 0; vcpu && i < G_N_ELEMENTS(vcpu->run_starts); i++)
		if (vcpu->run_starts[i].ts == run->start)
			return get_increase(vcpu, vcpu->run_starts[i], run->end);
	return get_increase(vcpu, read_counter(vcpu, run->start), run->end);
}

int64_t ks_steal_on_interval(struct ks_steal *steal, const struct ks_tracked_interval *interval)
{
	struct vcpu *vcpu = find_by_thread(steal, interval->task);
	struct guest_wait *wait;

	if (interval->type == KS_EVENT_RUN)
		return get_run_steal(steal, interval);
	if (vcpu)
		end_thread_wait(vcpu, interval);
	wait = g_hash_table_lookup(steal->waits, interval->task);
	if (!wait || interval->type == KS_EVENT_DISCARDED || interval->wait.kind == KS_WAIT_UNKNOWN)
		return -1;
	leave_cpu(steal, interval->task->machine, wait, interval->end, interval->cpu);
	return wait->steal;
}
