#include "vcpu.h"
#include "event/pool.h"
#include "kernel.h"

struct thread {
	struct ks_vcpu_thread shared; /* first, so that one converts to the other */
	bool is_mode_known; /* with no gap since */
	uint64_t epoch; /* the host's at that time */
	int64_t since;
	/* The guest's entries since then. Only the next change of mode shows where they lie. */
	uint64_t entry_count;
	struct ks_anomaly later; /* those after since */
	int64_t last_ts;
	uint64_t last_ts_count;
};

struct machine {
	GHashTable *by_pid; /* as a host */
	GHashTable *by_cpu; /* as a guest */
	uint32_t open_gaps;
	uint64_t epoch;
};

struct ks_vcpus {
	const struct ks_header *header;
	struct machine *machines;
	GPtrArray *threads;
	struct ks_causes *causes;
	struct ks_cpu_decoder *decoder;
};

const char *const *ks_vcpus_get_event_names(const struct ks_header *header, uint16_t host)
{
	static const char *const usual[] = { "kvm_entry", "kvm_exit", NULL };
	static const char *const powerpc[] = { "kvm_guest_enter", "kvm_guest_exit", NULL };
	static const char *const s390[] = { "kvm_s390_sie_enter", "kvm_s390_sie_exit", NULL };
	static const char *const mips[] = { "kvm_enter", "kvm_reenter", "kvm_exit", NULL };

	switch (ks_kernel_get_architecture(header, host)) {
	case ARCH_POWERPC:
		return powerpc;
	case ARCH_S390:
		return s390;
	case ARCH_MIPS:
	case ARCH_LOONGARCH:
		return mips;
	default:
		return usual;
	}
}

static struct thread *find_thread(GHashTable *table, int32_t key)
{
	return g_hash_table_lookup(table, GINT_TO_POINTER(key));
}

static void unlink_thread(struct ks_vcpus *vcpus, struct thread *thread)
{
	if (!thread)
		return;
	g_hash_table_remove(vcpus->machines[thread->shared.host].by_pid,
			    GINT_TO_POINTER(thread->shared.pid));
	if (thread->shared.guest != KS_NO_MACHINE)
		g_hash_table_remove(vcpus->machines[thread->shared.guest].by_cpu,
				    GINT_TO_POINTER(thread->shared.cpu));
	g_ptr_array_remove(vcpus->threads, thread);
}

static void add_thread(struct ks_vcpus *vcpus, struct ks_vcpu_thread link)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->shared = link;
	unlink_thread(vcpus, find_thread(vcpus->machines[link.host].by_pid, link.pid));
	g_hash_table_insert(vcpus->machines[link.host].by_pid, GINT_TO_POINTER(link.pid), thread);
	if (link.guest != KS_NO_MACHINE) {
		unlink_thread(vcpus, find_thread(vcpus->machines[link.guest].by_cpu, link.cpu));
		g_hash_table_insert(vcpus->machines[link.guest].by_cpu, GINT_TO_POINTER(link.cpu),
				    thread);
	}
	g_ptr_array_add(vcpus->threads, thread);
}

void ks_vcpus_link(struct ks_vcpus *vcpus, uint16_t host, int32_t pid, uint16_t guest, uint16_t cpu)
{
	add_thread(
		vcpus,
		(struct ks_vcpu_thread){
			.host = host, .pid = pid, .guest = guest, .cpu = cpu, .guest_name = "" });
}

static int32_t find_guest(const struct ks_header *header, uint16_t host, uint64_t trace_id)
{
	for (uint16_t m = 0; trace_id && m < header->n_machines; m++)
		if (m != host && header->machines[m].trace_id == trace_id)
			return m;
	return KS_NO_MACHINE;
}

static void add_guest(struct ks_vcpus *vcpus, uint16_t host, const struct ks_guest *guest)
{
	struct ks_vcpu_thread link = { .host = host,
				       .guest = find_guest(vcpus->header, host, guest->trace_id),
				       .guest_name = guest->name ? guest->name : "" };

	for (size_t v = 0; v < guest->n_vcpus; v++) {
		link.pid = guest->vcpus[v].pid;
		link.cpu = guest->vcpus[v].cpu;
		/* trace-cmd writes -1 for a thread that it did not find. */
		if (link.pid > 0 && link.cpu < KS_MAX_CPUS)
			add_thread(vcpus, link);
	}
}

struct ks_vcpus *ks_vcpus_new(struct ks_events *events)
{
	struct ks_vcpus *vcpus = KS_NEW(events, struct ks_vcpus, 1);
	const struct ks_header *header = ks_events_get_header(events);

	vcpus->header = header;
	vcpus->machines = KS_NEW(events, struct machine, header->n_machines);
	vcpus->threads = KS_OWN(events, g_ptr_array_new_with_free_func(g_free));
	vcpus->causes = ks_causes_new(events);
	vcpus->decoder = ks_cpu_decoder_new(events, vcpus->causes, KS_TRACK_GUEST_MODE);
	for (size_t m = 0; m < header->n_machines; m++) {
		vcpus->machines[m].by_pid = KS_OWN(events, g_hash_table_new(NULL, NULL));
		vcpus->machines[m].by_cpu = KS_OWN(events, g_hash_table_new(NULL, NULL));
	}
	for (uint16_t m = 0; m < header->n_machines; m++)
		for (size_t g = 0; g < header->machines[m].n_guests; g++)
			add_guest(vcpus, m, &header->machines[m].guests[g]);
	return vcpus;
}

size_t ks_vcpus_count(const struct ks_vcpus *vcpus)
{
	return vcpus->threads->len;
}

struct ks_vcpu_thread *ks_vcpus_get(const struct ks_vcpus *vcpus, size_t i)
{
	return vcpus->threads->pdata[i];
}

static void count_guest_entry(struct thread *thread, const struct ks_entry *entry)
{
	thread->entry_count++;
	if (entry->ts == thread->since)
		return;
	if (!thread->later.count)
		thread->later = (struct ks_anomaly){ 0, entry->ts, entry->cpu };
	thread->later.count++;
	thread->last_ts_count = entry->ts == thread->last_ts ? thread->last_ts_count + 1 : 1;
	thread->last_ts = entry->ts;
}

/* Entries at the very time of an exit or an entry count as inside. */
static void change_mode(struct thread *thread, const struct machine *host, int64_t ts, bool enters)
{
	struct ks_vcpu_thread *shared = &thread->shared;
	uint64_t outside = thread->later.count -
			   (thread->last_ts == ts ? thread->last_ts_count : 0);

	if (thread->is_mode_known && thread->epoch == host->epoch && shared->in_guest != enters) {
		shared->checked += thread->entry_count;
		if (enters && outside && !shared->outside.count)
			shared->outside = (struct ks_anomaly){ 0, thread->later.ts,
							       thread->later.cpu };
		shared->outside.count += enters ? outside : 0;
	}
	*thread = (struct thread){ .shared = *shared,
				   .is_mode_known = !host->open_gaps,
				   .epoch = host->epoch,
				   .since = ts };
	shared->in_guest = enters;
}

static void apply_mark(struct machine *machine, int32_t id)
{
	machine->epoch++;
	if (id == KS_EVENT_LOST_BEGIN)
		machine->open_gaps++;
	else if (id == KS_EVENT_LOST && machine->open_gaps)
		machine->open_gaps--;
}

struct ks_vcpu_thread *ks_vcpus_apply(struct ks_vcpus *vcpus, const struct ks_entry *entry,
				      const struct ks_cpu_event *event)
{
	struct machine *machine = &vcpus->machines[vcpus->header->streams[entry->stream].machine];
	struct thread *thread;

	if (ks_event_is_mark(entry->event))
		apply_mark(machine, entry->event);
	if (entry->event < 0)
		return NULL;
	thread = find_thread(machine->by_cpu, entry->cpu);
	if (thread)
		count_guest_entry(thread, entry);
	if (!event)
		return NULL;
	thread = find_thread(machine->by_pid, ks_entry_get_recorded_pid(vcpus->header, entry));
	if (!thread)
		return NULL;
	change_mode(thread, machine, entry->ts, event->kind == KS_CPU_GUEST_ENTRY);
	if (event->kind == KS_CPU_GUEST_EXIT)
		thread->shared.reason = event->cause;
	return &thread->shared;
}

struct ks_vcpu_thread *ks_vcpus_update(struct ks_vcpus *vcpus, const struct ks_entry *entry)
{
	struct ks_cpu_event event;

	return ks_vcpus_apply(vcpus, entry,
			      ks_cpu_decode(vcpus->decoder, entry, &event) ? &event : NULL);
}
