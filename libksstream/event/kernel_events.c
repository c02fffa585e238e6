#include "kernel_events.h"

/* Conversions are explicit, since ks-pack replaces the types with those that it infers. */
static const struct ks_field_spec switch_fields[] = {
	{ "prev_comm", KS_STRING, .print = "prev_comm=%s" },
	{ "prev_pid", KS_S32, .print = "prev_pid=%d" },
	{ "prev_prio", KS_S32, .print = "prev_prio=%d" },
	{ "prev_state", KS_S64, .print = "prev_state=%s%s ==>",
	  .arguments =
		  "REC->prev_state & 0xff ? __print_flags(REC->prev_state & 0xff, \"|\", "
		  "{ 0x01, \"S\" }, { 0x02, \"D\" }, { 0x04, \"T\" }, { 0x08, \"t\" }, "
		  "{ 0x10, \"X\" }, { 0x20, \"Z\" }, { 0x40, \"P\" }, { 0x80, \"I\" }) : \"R\", "
		  "REC->prev_state & 0x100 ? \"+\" : \"\"" },
	{ "next_comm", KS_STRING, .print = "next_comm=%s" },
	{ "next_pid", KS_S32, .print = "next_pid=%d" },
	{ "next_prio", KS_S32, .print = "next_prio=%d" },
	{},
};

static const struct ks_field_spec wakeup_fields[] = {
	{ "comm", KS_STRING, .print = "comm=%s" },
	{ "pid", KS_S32, .print = "pid=%d" },
	{ "prio", KS_S32, .print = "prio=%d" },
	{ "target_cpu", KS_S32, .print = "target_cpu=%03d" },
	{},
};

#define FIELDS(...) \
	.fields = (const struct ks_field_spec[]) \
	{ \
		__VA_ARGS__, \
		{ \
		} \
	}

#define TEXT(name) { #name, KS_STRING, .print = #name "=%s" }
#define INT(name) { #name, KS_S32, .print = #name "=%d" }
#define UINT(name) { #name, KS_U32, .print = #name "=%u" }
#define LONG(name) { #name, KS_S64, .print = #name "=%lld" }
#define ULONG(name) { #name, KS_U64, .print = #name "=%llu" }
#define ADDRESS(name) { #name, KS_U64, .print = #name "=0x%llx" }

#define SOFTIRQ_VECTOR \
	{ "vec", KS_U32, .print = "vec=%u [action=%s]", \
	  .arguments = "REC->vec, __print_symbolic(REC->vec, { 0, \"HI\" }, { 1, \"TIMER\" }, " \
		       "{ 2, \"NET_TX\" }, { 3, \"NET_RX\" }, { 4, \"BLOCK\" }, " \
		       "{ 5, \"IRQ_POLL\" }, { 6, \"TASKLET\" }, { 7, \"SCHED\" }, " \
		       "{ 8, \"HRTIMER\" }, { 9, \"RCU\" })" }

#define DEVICE \
	{ "dev", KS_U32, .print = "%u,%u", .arguments = "REC->dev >> 20, REC->dev & 0xfffff" }
#define SECTORS { "sector", KS_U64, .print = "%llu" }, { "nr_sector", KS_U32, .print = "+ %u" }
#define RWBS { "rwbs", KS_STRING, .print = "%s" }
#define BLOCK_COMMAND { "cmd", KS_STRING, .print = "(%s)" }
#define BLOCK_COMM { "comm", KS_STRING, .print = "[%s]" }
#define BLOCK_ERROR { "error", KS_S32, .print = "[%d]" }
#define BLOCK_REQUEST \
	FIELDS(DEVICE, RWBS, { "bytes", KS_U32, .print = "%u" }, BLOCK_COMMAND, SECTORS, BLOCK_COMM)
#define BLOCK_BIO FIELDS(DEVICE, RWBS, SECTORS, BLOCK_COMM)

/* A layout omits the fields that only some kernel versions have. */
static const struct ks_format_spec kernel_events[] = {
	{ "sched", "sched_switch", .fields = switch_fields },
	{ "sched", "sched_waking", .fields = wakeup_fields },
	{ "sched", "sched_wakeup", .fields = wakeup_fields },
	{ "sched", "sched_wakeup_new", .fields = wakeup_fields },
	{ "sched", "sched_migrate_task",
	  FIELDS(TEXT(comm), INT(pid), INT(prio), INT(orig_cpu), INT(dest_cpu)) },
	{ "sched", "sched_process_fork",
	  FIELDS({ "parent_comm", KS_STRING, .print = "comm=%s" },
		 { "parent_pid", KS_S32, .print = "pid=%d" }, TEXT(child_comm), INT(child_pid)) },
	{ "sched", "sched_process_exec", FIELDS(TEXT(filename), INT(pid), INT(old_pid)) },
	{ "sched", "sched_process_exit", FIELDS(TEXT(comm), INT(pid), INT(prio)) },
	{ "sched", "sched_process_free", FIELDS(TEXT(comm), INT(pid), INT(prio)) },
	{ "sched", "sched_process_wait", FIELDS(TEXT(comm), INT(pid), INT(prio)) },
	{ "sched", "sched_process_hang", FIELDS(TEXT(comm), INT(pid)) },
	{ "sched", "sched_pi_setprio", FIELDS(TEXT(comm), INT(pid), INT(oldprio), INT(newprio)) },
	{ "sched", "sched_stat_runtime",
	  FIELDS(TEXT(comm), INT(pid), { "runtime", KS_U64, .print = "runtime=%llu [ns]" }) },
	{ "sched", "sched_blocked_reason",
	  FIELDS(INT(pid), { "io_wait", KS_U32, .print = "iowait=%u" }, ADDRESS(caller)) },
	{ "task", "task_newtask",
	  FIELDS(INT(pid), TEXT(comm), { "clone_flags", KS_U64, .print = "clone_flags=%llx" },
		 INT(oom_score_adj)) },
	{ "task", "task_rename",
	  FIELDS(INT(pid), TEXT(oldcomm), TEXT(newcomm), INT(oom_score_adj)) },
	{ "signal", "signal_generate",
	  FIELDS(INT(sig), INT(code), TEXT(comm), INT(pid), { "group", KS_S32, .print = "grp=%d" },
		 { "result", KS_S32, .print = "res=%d" }) },
	{ "irq", "irq_handler_entry", FIELDS(INT(irq), TEXT(name)) },
	{ "irq", "irq_handler_exit",
	  FIELDS(INT(irq), { "ret", KS_S32, .print = "ret=%s",
			     .arguments = "REC->ret ? \"handled\" : \"unhandled\"" }) },
	{ "irq", "softirq_entry", FIELDS(SOFTIRQ_VECTOR) },
	{ "irq", "softirq_exit", FIELDS(SOFTIRQ_VECTOR) },
	{ "irq", "softirq_raise", FIELDS(SOFTIRQ_VECTOR) },
	{ "irq_vectors", "local_timer_entry", FIELDS(INT(vector)) },
	{ "irq_vectors", "local_timer_exit", FIELDS(INT(vector)) },
	{ "ipi", "ipi_entry", FIELDS({ "reason", KS_STRING, .print = "(%s)" }) },
	{ "ipi", "ipi_exit", FIELDS({ "reason", KS_STRING, .print = "(%s)" }) },
	{ "timer", "hrtimer_start",
	  FIELDS(ADDRESS(hrtimer), ADDRESS(function), LONG(expires), LONG(softexpires)) },
	{ "timer", "hrtimer_cancel", FIELDS(ADDRESS(hrtimer)) },
	{ "timer", "hrtimer_expire_entry", FIELDS(ADDRESS(hrtimer), ADDRESS(function), LONG(now)) },
	{ "timer", "hrtimer_expire_exit", FIELDS(ADDRESS(hrtimer)) },
	{ "timer", "timer_start",
	  FIELDS(ADDRESS(timer), ADDRESS(function), ULONG(expires), ULONG(now)) },
	{ "timer", "timer_cancel", FIELDS(ADDRESS(timer)) },
	{ "timer", "timer_expire_entry", FIELDS(ADDRESS(timer), ADDRESS(function), ULONG(now)) },
	{ "timer", "timer_expire_exit", FIELDS(ADDRESS(timer)) },
	{ "power", "cpu_idle", FIELDS(UINT(state), UINT(cpu_id)) },
	{ "power", "cpu_frequency", FIELDS(UINT(state), UINT(cpu_id)) },
	{ "power", "cpu_frequency_limits",
	  FIELDS({ "min_freq", KS_U32, .print = "min=%u" },
		 { "max_freq", KS_U32, .print = "max=%u" }, UINT(cpu_id)) },
	{ "block", "block_rq_insert", BLOCK_REQUEST },
	{ "block", "block_rq_issue", BLOCK_REQUEST },
	{ "block", "block_io_start", BLOCK_REQUEST },
	{ "block", "block_io_done", BLOCK_REQUEST },
	{ "block", "block_rq_complete", FIELDS(DEVICE, RWBS, BLOCK_COMMAND, SECTORS, BLOCK_ERROR) },
	{ "block", "block_bio_queue", BLOCK_BIO },
	{ "block", "block_bio_backmerge", BLOCK_BIO },
	{ "block", "block_bio_frontmerge", BLOCK_BIO },
	{ "block", "block_getrq", BLOCK_BIO },
	{ "block", "block_bio_complete", FIELDS(DEVICE, RWBS, SECTORS, BLOCK_ERROR) },
	{ "kvm", "kvm_vcpu_wakeup", FIELDS(ULONG(ns), UINT(waited), UINT(valid)) },
	{ "kvm", "kvm_userspace_exit", FIELDS(UINT(reason)) },
};

const struct ks_format_spec *ks_kernel_find_event(const char *system, const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kernel_events); i++)
		if (!strcmp(name, kernel_events[i].name) &&
		    !strcmp(system, kernel_events[i].system))
			return &kernel_events[i];
	return NULL;
}

const char *ks_kernel_guess_system(const char *name)
{
	static const char *const systems_by_prefix[][2] = {
		{ "sched_", "sched" },	   { "task_newtask", "task" }, { "task_rename", "task" },
		{ "irq_handler_", "irq" }, { "softirq_", "irq" },      { "hrtimer_", "timer" },
		{ "kvm_", "kvm" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(systems_by_prefix); i++)
		if (g_str_has_prefix(name, systems_by_prefix[i][0]))
			return systems_by_prefix[i][1];
	return NULL;
}

int32_t ks_kernel_parse_state(const char *text)
{
	static const char letters[] = KS_KERNEL_STATE_LETTERS;
	const char *letter = strlen(text) == 1 ? strchr(letters, *text) : NULL;

	if (letter)
		return 1 << (letter - letters);
	if (!strcmp(text, "R+"))
		return KS_KERNEL_STATE_PREEMPTED;
	return strcmp(text, "R") ? -1 : 0;
}
