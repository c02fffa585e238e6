#include <fnmatch.h>

#include <glib.h>

#include "event_forms.h"

#define TASK "comm={comm:n} pid={pid:d}"
#define PREV "prev_comm={prev_comm:n} prev_pid={prev_pid:d} prev_prio={prev_prio:d}"
#define NEXT "next_comm={next_comm:n} next_pid={next_pid:d} next_prio={next_prio:d}"
#define CHILD "child_comm={child_comm:n} child_pid={child_pid:d}"
#define RENAME "oldcomm={oldcomm:n} newcomm={newcomm:n} oom_score_adj={oom_score_adj:d}"

/* The forms of trace-cmd's plugin, and of Linux 2.6. */
#define SHORT_TASK "{comm:n}:{pid:d} [{prio:d}]"
#define SHORT_PREV "{prev_comm:n}:{prev_pid:d} [{prev_prio:d}]"
#define SHORT_NEXT "{next_comm:n}:{next_pid:d} [{next_prio:d}]"

#define BIO "{dev:v} {rwbs:w} {sector:d} + {nr_sector:d}"
#define REQUEST "({cmd:s}) {sector:d} + {nr_sector:d}"
#define WORK "work struct {work:x}"
#define TIMER "timer={timer:x} function={function:f} expires={expires:d} [timeout={timeout:d}]"
#define VCPU_ENTRY "vcpu {vcpu_id:d}, rip {rip:x}"
#define VCPU_EXIT "reason {exit_reason:s} rip {guest_rip:x}"
#define VCPU_INTERRUPT "intr_info {intr_info:x} error_code {error_code:x}"
#define VCPU_ENTRY_INFO VCPU_ENTRY " " VCPU_INTERRUPT
#define VCPU_EXIT_INFO \
	"vcpu {vcpu_id:d} " VCPU_EXIT " info1 {info1:x} info2 {info2:x} " VCPU_INTERRUPT

/* The first row that matches a name applies. */
// NOLINTBEGIN(bugprone-suspicious-missing-comma): patterns are concatenated from macros
static const struct text_event_forms events[] = {
	{ "sched",
	  "sched_switch",
	  true,
	  { PREV " prev_state={prev_state:S} ==> " NEXT, PREV " prev_state={prev_state:S} " NEXT,
	    SHORT_PREV " {prev_state:P} ==> " SHORT_NEXT,
	    "task " SHORT_PREV " ({prev_state:S}) ==> " SHORT_NEXT } },
	{ "sched",
	  "sched_@(waking|wakeup|wakeup_new)",
	  true,
	  { TASK " prio={prio:d} target_cpu={target_cpu:d}",
	    TASK " prio={prio:d} success={success:d} target_cpu={target_cpu:d}",
	    SHORT_TASK " CPU:{target_cpu:d}", SHORT_TASK " success={success:d} CPU:{target_cpu:d}",
	    SHORT_TASK "<CANT FIND FIELD success> CPU:{target_cpu:d}",
	    "task " SHORT_TASK " success={success:d} [{target_cpu:d}]" } },
	{ "sched",
	  "sched_migrate_task",
	  true,
	  { TASK " prio={prio:d} orig_cpu={orig_cpu:d} dest_cpu={dest_cpu:d}",
	    "task " SHORT_TASK " from: {orig_cpu:d}  to: {dest_cpu:d}" } },
	{ "sched",
	  "sched_process_fork",
	  true,
	  { "comm={parent_comm:n} pid={parent_pid:d} " CHILD,
	    "parent_comm={parent_comm:n} parent_pid={parent_pid:d} " CHILD,
	    "parent {parent_comm:n}:{parent_pid:d}  child {child_comm:n}:{child_pid:d}" } },
	{ "sched",
	  "sched_process_exec",
	  true,
	  { "filename={filename:s} pid={pid:d} old_pid={old_pid:d}" } },
	{ "sched", "sched_@(process_exit|process_free|process_wait|wait_task)",
	  .patterns = { TASK " prio={prio:d}", "task " SHORT_TASK } },
	{ "sched", "sched_pi_setprio",
	  .patterns = { TASK " oldprio={oldprio:d} newprio={newprio:d}" } },
	{ "sched", "sched_stat_*",
	  .patterns = { TASK " runtime={runtime:d} [ns]",
			TASK " runtime={runtime:d} [ns] vruntime={vruntime:d} [ns]",
			TASK " delay={delay:d} [ns]", TASK } },
	{ "sched", "sched_blocked_reason",
	  .patterns = { "pid={pid:d} iowait={io_wait:d} caller={caller:f}" } },
	{ "task", "task_newtask",
	  .patterns = { "pid={pid:d} comm={comm:n} clone_flags={clone_flags:x} "
			"oom_score_adj={oom_score_adj:d}" } },
	{ "task", "task_rename", true, { "pid={pid:d} " RENAME, RENAME } },
	{ "signal", "signal_generate",
	  .patterns = { "sig={sig:d} errno={errno:d} code={code:d} " TASK
			" grp={group:d} res={result:d}",
			"sig={sig:d} errno={errno:d} code={code:d} " TASK } },

	{ "irq", "irq_handler_entry", .patterns = { "irq={irq:d} name={name:s}" } },
	{ "irq", "irq_handler_exit", .patterns = { "irq={irq:d} ret={ret:h}" } },
	{ "irq", "softirq_@(entry|exit|raise)",
	  .patterns = { "vec={vec:d} [action={:n}]", "vec={vec:d}" } },
	{ "irq_vectors",
	  "@(local_timer|reschedule|call_function|call_function_single|irq_work|x86_platform_ipi|"
	  "*_apic)_@(entry|exit)",
	  .patterns = { "vector={vector:d}" } },
	{ "ipi", "ipi_@(entry|exit)", .patterns = { "({reason:s})", "reason={reason:s}" } },
	{ "powerpc", "@(timer_interrupt|doorbell|irq)_@(entry|exit)", .patterns = {} },
	{ "nmi", "nmi_handler",
	  .patterns = { "{handler:f}() delta_ns: {delta_ns:d} handled: {handled:d}",
			"delta_ns: {delta_ns:d} handled: {handled:d}" } },
	{ "cobalt_core", "cobalt_switch_context",
	  .patterns = { "prev_name={prev_name:s} prev_pid={prev_pid:d} ==> next_name={next_name:s} "
			"next_pid={next_pid:d}",
			"prev_name={prev_name:s} prev_pid={prev_pid:d} prev_prio={prev_prio:d} "
			"prev_state={prev_state:x} ==> next_name={next_name:s} "
			"next_pid={next_pid:d}" } },

	{ "timer", "timer_start", .patterns = { TIMER } },
	{ "timer", "?(hr)timer_@(init|setup|start|cancel|expire_entry|expire_exit)",
	  .patterns = {} },
	{ "workqueue", "workqueue_execute_@(start|end)",
	  .patterns = { WORK ": function {function:f}", WORK } },
	{ "lock", "contention_@(begin|end)",
	  .patterns = { "{lock_addr:x} (flags={flags:l})", "{lock_addr:x} (ret={ret:d})" } },
	{ "power", "cpu_@(idle|frequency)", .patterns = { "state={state:d} cpu_id={cpu_id:d}" } },
	{ "power", "cpu_frequency_limits",
	  .patterns = { "min={min_freq:d} max={max_freq:d} cpu_id={cpu_id:d}" } },

	{ "block", "block_@(rq_insert|rq_issue|rq_merge|io_start|io_done)",
	  .patterns = { "{dev:v} {rwbs:w} {bytes:d} " REQUEST " [{comm:n}]",
			"{dev:v} {rwbs:w} {bytes:d} " REQUEST " {ioprio:w} [{comm:n}]" } },
	{ "block", "block_rq_@(complete|error|requeue)",
	  .patterns = { "{dev:v} {rwbs:w} " REQUEST " [{error:d}]",
			"{dev:v} {rwbs:w} " REQUEST " {ioprio:w} [{error:d}]" } },
	{ "block", "block_bio_complete", .patterns = { BIO " [{error:d}]" } },
	{ "block", "block_@(bio_queue|bio_backmerge|bio_frontmerge|getrq)",
	  .patterns = { BIO " [{comm:n}]" } },

	{ "kvm", "kvm_entry",
	  .patterns = { "vcpu {vcpu_id:d}", "vcpu {vcpu_id:d} rip {rip:x}", VCPU_ENTRY,
			VCPU_ENTRY_INFO, "PC: {vcpu_pc:x}" } },
	{ "kvm", "kvm_exit",
	  .patterns = { VCPU_EXIT " info {info1:x} {info2:x}", VCPU_EXIT_INFO,
			VCPU_EXIT_INFO " requests {requests:x}",
			"{ret:n}: HSR_EC: {:x} ({esr_ec:n}), PC: {vcpu_pc:x}" } },

	{ "raw_syscalls", "sys_enter", .patterns = { "NR {id:d} ({args:a})" } },
	{ "raw_syscalls", "sys_exit", .patterns = { "NR {id:d} = {ret:d}" } },
	{ "syscalls", "sys_enter_*", .patterns = {} },
	{ "syscalls", "sys_exit_*", .patterns = { "{ret:r}" } },
	{ "ftrace", "function",
	  .patterns = { "{ip:f} <-{parent_ip:f}", "{ip:f} <-- {parent_ip:f}", "{ip:f}" } },
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const struct text_event_forms *ks_text_find_event_forms(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (!fnmatch(events[i].names, name, FNM_EXTMATCH))
			return &events[i];
	return nullptr;
}
