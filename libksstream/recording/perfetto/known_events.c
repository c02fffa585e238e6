#include <string.h>

#include <glib.h>

#include "known_events.h"

#define WAKEUP "comm pid prio -success target_cpu"
#define CLOCK "name state cpu_id"
#define BIO "dev sector nr_sector rwbs comm"
#define REQUEST "dev sector nr_sector bytes rwbs comm cmd"
#define BLOCK_IO "dev sector nr_sector bytes ioprio rwbs comm cmd"

static const struct known_event known_events[] = {
	{ 3, "ftrace", "print", "ip buf" },

	{ 4, "sched", "sched_switch",
	  "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio" },
	{ 17, "sched", "sched_wakeup", WAKEUP },
	{ 18, "sched", "sched_blocked_reason", "pid caller io_wait" },
	{ 20, "sched", "sched_waking", WAKEUP },
	{ 114, "sched", "sched_wakeup_new", WAKEUP },
	{ 237, "sched", "sched_process_exec", "filename pid old_pid" },
	{ 238, "sched", "sched_process_exit", "comm pid -tgid prio" },
	{ 239, "sched", "sched_process_fork", "parent_comm parent_pid child_comm child_pid" },
	{ 240, "sched", "sched_process_free", "comm pid prio" },
	{ 241, "sched", "sched_process_hang", "comm pid" },
	{ 242, "sched", "sched_process_wait", "comm pid prio" },
	{ 353, "sched", "sched_pi_setprio", "comm newprio oldprio pid" },
	{ 491, "sched", "sched_migrate_task", "comm pid prio orig_cpu dest_cpu -running load" },
	{ 235, "task", "task_newtask", "pid comm clone_flags oom_score_adj" },
	{ 236, "task", "task_rename", "pid oldcomm newcomm oom_score_adj" },
	{ 324, "signal", "signal_deliver", "-code sa_flags -sig" },
	{ 325, "signal", "signal_generate", "code comm group pid result sig" },
	{ 329, "raw_syscalls", "sys_enter", "-id args" },
	{ 330, "raw_syscalls", "sys_exit", "-id -ret" },

	{ 21, "ipi", "ipi_entry", "reason" },
	{ 22, "ipi", "ipi_exit", "reason" },
	{ 23, "ipi", "ipi_raise", "target_cpus reason" },
	{ 24, "irq", "softirq_entry", "vec" },
	{ 25, "irq", "softirq_exit", "vec" },
	{ 26, "irq", "softirq_raise", "vec" },
	{ 36, "irq", "irq_handler_entry", "irq name handler" },
	{ 37, "irq", "irq_handler_exit", "irq ret" },
	{ 559, "irq_vectors", "local_timer_entry", "vector" },
	{ 560, "irq_vectors", "local_timer_exit", "vector" },
	{ 56, "workqueue", "workqueue_activate_work", "work function" },
	{ 57, "workqueue", "workqueue_execute_end", "work function" },
	{ 58, "workqueue", "workqueue_execute_start", "work function" },
	{ 59, "workqueue", "workqueue_queue_work", "work function _ -req_cpu -cpu workqueue" },

	{ 551, "timer", "hrtimer_start", "hrtimer function expires softexpires mode" },
	{ 552, "timer", "hrtimer_cancel", "hrtimer" },
	{ 553, "timer", "hrtimer_expire_entry", "hrtimer now function" },
	{ 554, "timer", "hrtimer_expire_exit", "hrtimer" },
	{ 555, "timer", "timer_start",
	  "timer function expires now deferrable flags bucket_expiry" },
	{ 556, "timer", "timer_cancel", "timer" },
	{ 557, "timer", "timer_expire_entry", "timer now function baseclk" },
	{ 558, "timer", "timer_expire_exit", "timer" },

	{ 11, "power", "cpu_frequency", "state cpu_id" },
	{ 12, "power", "cpu_frequency_limits", "min_freq max_freq cpu_id" },
	{ 13, "power", "cpu_idle", "state cpu_id" },
	{ 14, "power", "clock_enable", CLOCK },
	{ 15, "power", "clock_disable", CLOCK },
	{ 16, "power", "clock_set_rate", CLOCK },
	{ 113, "power", "suspend_resume", "action -val start" },
	{ 332, "power", "gpu_frequency", "gpu_id state" },

	{ 45, "block", "block_rq_issue", REQUEST },
	{ 115, "block", "block_bio_backmerge", BIO },
	{ 117, "block", "block_bio_complete", "dev sector nr_sector error rwbs" },
	{ 118, "block", "block_bio_frontmerge", BIO },
	{ 119, "block", "block_bio_queue", BIO },
	{ 120, "block", "block_bio_remap", "dev sector nr_sector old_dev old_sector rwbs" },
	{ 122, "block", "block_getrq", BIO },
	{ 123, "block", "block_plug", "comm" },
	{ 125, "block", "block_rq_complete", "dev sector nr_sector -errors rwbs cmd error" },
	{ 126, "block", "block_rq_insert", REQUEST },
	{ 128, "block", "block_rq_remap", "dev sector nr_sector old_dev old_sector nr_bios rwbs" },
	{ 129, "block", "block_rq_requeue", "dev sector nr_sector -errors rwbs cmd" },
	{ 131, "block", "block_split", "dev sector new_sector rwbs comm" },
	{ 133, "block", "block_unplug", "-nr_rq comm" },
	{ 546, "block", "block_io_start", BLOCK_IO },
	{ 547, "block", "block_io_done", BLOCK_IO },

	{ 369, "kvm", "kvm_ack_irq", "irqchip pin" },
	{ 376, "kvm", "kvm_entry", "vcpu_pc" },
	{ 377, "kvm", "kvm_exit", "esr_ec -ret vcpu_pc" },
	{ 378, "kvm", "kvm_fpu", "load" },
	{ 380, "kvm", "kvm_guest_fault", "hsr hxfar ipa vcpu_pc" },
	{ 382, "kvm", "kvm_hvc_arm64", "imm r0 vcpu_pc" },
	{ 383, "kvm", "kvm_irq_line", "-irq_num -level type -vcpu_idx" },
	{ 384, "kvm", "kvm_mmio", "gpa len type val" },
	{ 387, "kvm", "kvm_set_irq", "gsi -irq_source_id -level" },
	{ 396, "kvm", "kvm_timer_update_irq", "irq -level vcpu_id" },
	{ 399, "kvm", "kvm_userspace_exit", "reason" },
	{ 400, "kvm", "kvm_vcpu_wakeup", "ns valid waited" },
	{ 401, "kvm", "kvm_wfx_arm64", "is_wfe vcpu_pc" },
};

const struct known_event *ks_pftrace_find_known_number(uint32_t number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_events); i++)
		if (known_events[i].number == number)
			return &known_events[i];
	return nullptr;
}

const struct known_event *ks_pftrace_find_known_name(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_events); i++)
		if (!strcmp(known_events[i].name, name))
			return &known_events[i];
	return nullptr;
}
