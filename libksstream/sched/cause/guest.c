#include "guest.h"

void ks_guest_init_vcpus(struct ks_history *history)
{
	for (size_t i = 0; i < ks_vcpus_count(history->vcpus); i++) {
		struct ks_vcpu_thread *thread = ks_vcpus_get(history->vcpus, i);
		struct ks_tracked_task *task = ks_tracker_get_task(history->tracker, thread->host,
								   thread->pid);
		struct vcpu_history *vcpu = g_new0(struct vcpu_history, 1);

		vcpu->thread = thread;
		vcpu->host_end = ks_machine_get_time_range(history->header, thread->host).last;
		vcpu->running_cpu = KS_NO_CPU;
		ks_timeline_init(&vcpu->host_timeline, &history->spool, NULL);
		ks_timeline_init(&vcpu->throttling, &history->spool, NULL);
		ks_spool_array_init(&vcpu->waits, &history->spool, sizeof(struct wait_path));
		thread->user = vcpu;
		ks_history_get_task(history, task)->vcpu = vcpu;
		if (thread->guest == KS_NO_MACHINE)
			continue;
		ks_history_get_cpu(history, (uint16_t)thread->guest, thread->cpu)->vcpu = vcpu;
		if (history->machines[thread->guest].host == KS_NO_MACHINE)
			history->machines[thread->guest].host = thread->host;
	}
}

void ks_guest_release_vcpus(struct ks_history *history)
{
	for (size_t i = 0; i < ks_vcpus_count(history->vcpus); i++) {
		g_autofree struct vcpu_history *vcpu = ks_vcpus_get(history->vcpus, i)->user;

		ks_timeline_release(&vcpu->host_timeline);
		ks_timeline_release(&vcpu->throttling);
		ks_spool_array_release(&vcpu->waits);
	}
}

static const struct ks_cause unrecorded_exit = { KS_CAUSE_HYPERVISOR, .name = "exit not recorded" };
static const struct ks_cause asleep = { KS_CAUSE_HYPERVISOR, .name = "vCPU thread asleep" };

static const struct ks_cause *get_exit_cause(const struct vcpu_history *vcpu,
					     const struct ks_cause *fallback)
{
	return !vcpu->thread->in_guest && vcpu->thread->reason ? vcpu->thread->reason : fallback;
}

/* Without KVM events, the host shows no more than that the thread is on a CPU. */
static void set_running(struct ks_history *history, struct vcpu_history *vcpu,
			const struct ks_entry *entry, bool enters_guest)
{
	bool is_exited = !enters_guest && history->machines[vcpu->thread->host].has_guest_entries;

	vcpu->running_cpu = entry->cpu;
	ks_timeline_set(&vcpu->host_timeline, entry->ts,
			is_exited ? get_exit_cause(vcpu, &unrecorded_exit) : NULL);
}

/* While the host loses events, a thread that is off its CPU may run unrecorded. */
static void set_off_cpu(struct ks_history *history, struct vcpu_history *vcpu, int64_t ts,
			const struct ks_cause *cause)
{
	if (history->machines[vcpu->thread->host].state->open_gap_count)
		cause = &ks_cause_lost;
	vcpu->running_cpu = KS_NO_CPU;
	ks_timeline_set(&vcpu->host_timeline, ts, cause);
}

/* Before the vCPU's first guest entry: its latest segment turns out to be outside guest mode. */
static void revise_last_exit(struct vcpu_history *vcpu, const struct ks_cause *cause)
{
	struct segment last = ks_timeline_get_last(&vcpu->host_timeline);

	if (!vcpu->has_guest_entries && !last.cause && last.start != INT64_MIN)
		ks_timeline_set(&vcpu->host_timeline, last.start, cause);
}

void ks_guest_add_mode_change(struct ks_history *history, const struct ks_entry *entry,
			      const struct ks_cpu_event *event)
{
	const struct ks_vcpu_thread *thread = ks_vcpus_apply(history->vcpus, entry, event);
	struct vcpu_history *vcpu = thread ? thread->user : NULL;

	if (!vcpu)
		return;
	/* Exits are ignored until an entry shows that entries are recorded too. */
	if (thread->in_guest) {
		revise_last_exit(vcpu, thread->reason ?: &unrecorded_exit);
		vcpu->has_guest_entries = history->machines[thread->host].has_guest_entries = true;
	}
	set_running(history, vcpu, entry, thread->in_guest);
}

/* The thread leaves its run queue on cpu. If it was queued on another, the time is unknown. */
static void check_residency(struct vcpu_history *vcpu, const struct residency *residency,
			    int32_t cpu)
{
	if (residency->cpu != cpu)
		ks_timeline_correct_kind(&vcpu->host_timeline, residency->from, KS_CAUSE_HOST_CPU,
					 &ks_cause_unrecorded_migration);
}

struct vcpu_history *ks_guest_add_switch(struct ks_history *history, const struct ks_entry *entry,
					 struct ks_tracked_task *prev, struct ks_tracked_task *next)
{
	const struct task_history *next_state = ks_history_get_task(history, next);
	struct vcpu_history *vcpu = ks_history_get_task(history, prev)->vcpu;

	if (vcpu) {
		/* Off the CPU is outside guest mode, whichever KVM events are recorded. */
		if (vcpu->thread->reason)
			revise_last_exit(vcpu, get_exit_cause(vcpu, &asleep));
		set_off_cpu(history, vcpu, entry->ts, get_exit_cause(vcpu, &asleep));
	}
	if (next_state->vcpu) {
		if (ks_tracked_task_is_waiting(next))
			check_residency(next_state->vcpu, &next_state->wait.last_residency,
					entry->cpu);
		set_running(history, next_state->vcpu, entry, false);
	}
	vcpu = ks_history_get_cpu(history, next->machine, entry->cpu)->vcpu;
	if (vcpu)
		ks_vcpus_apply(history->vcpus, entry, NULL);
	return vcpu;
}

void ks_guest_add_queue_change(struct ks_history *history, struct vcpu_history *vcpu,
			       const struct residency *residency, enum ks_queue_change change,
			       int64_t ts, int32_t from_cpu, int32_t cpu)
{
	const struct ks_cause *last = ks_timeline_get_last(&vcpu->host_timeline).cause;
	const struct ks_cause *cause = &ks_cause_unrecorded_migration;

	if (change == KS_QUEUE_AMBIGUOUS)
		cause = &ks_cause_ambiguous;
	else if (change == KS_QUEUE_CANCEL)
		cause = get_exit_cause(vcpu, &asleep);
	else if (cpu != KS_NO_CPU)
		cause = &ks_history_get_cpu(history, vcpu->thread->host, (uint16_t)cpu)
				 ->as_host_cpu;
	if (change == KS_QUEUE_MIGRATE)
		check_residency(vcpu, residency, from_cpu);
	if (change != KS_QUEUE_SELECT_CPU)
		set_off_cpu(history, vcpu, ts, cause);
	else if (last && last->kind == KS_CAUSE_HOST_CPU)
		ks_timeline_correct(&vcpu->host_timeline, residency->from, last, cause);
}

void ks_guest_add_first_entry(void *context, const struct ks_entry *entry,
			      struct ks_tracked_task *task)
{
	struct vcpu_history *vcpu = ks_history_get_task(context, task)->vcpu;

	if (vcpu)
		set_running(context, vcpu, entry, false);
}

void ks_guest_add_gap(void *context, const struct ks_entry *mark, bool opens)
{
	struct ks_history *history = context;

	ks_vcpus_apply(history->vcpus, mark, NULL);
	for (size_t i = 0; opens && i < ks_vcpus_count(history->vcpus); i++) {
		struct vcpu_history *vcpu = ks_vcpus_get(history->vcpus, i)->user;

		if (vcpu->thread->host == history->header->streams[mark->stream].machine &&
		    (vcpu->running_cpu == KS_NO_CPU || vcpu->running_cpu == mark->cpu))
			set_off_cpu(history, vcpu, mark->ts, &ks_cause_lost);
	}
}
