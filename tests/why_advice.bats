#!/usr/bin/env bats
# ks-why's advice names no event that the trace contains, or that its architecture lacks.
load setup
load scenario
load why

# get_advice ARCHITECTURE [OPTION]...: the event options in the report on a scenario table.
get_advice() {
	scenario | set_uname "Linux box 6.1.0 $1" | ks-why "${@:2}" | { grep -oP '(?<= )-e \w+' || true; } | paste -sd ' '
}

ONE_WAIT='10 0 5 sched_wakeup 7
90 0 5 sched_switch S 7'

@test "interrupt events are advised by architecture" {
	assert_equal "$(get_advice x86_64 <<<"$ONE_WAIT")" "-e irq -e irq_vectors"
	assert_equal "$(get_advice aarch64 <<<"$ONE_WAIT")" "-e irq -e ipi_entry -e ipi_exit"
	assert_equal "$(get_advice ppc64le <<<"$ONE_WAIT")" "-e irq -e timer_interrupt_entry -e timer_interrupt_exit"
	assert_equal "$(get_advice s390x <<<"$ONE_WAIT")" "-e irq"
	assert_equal "$(get_advice riscv64 <<<"$ONE_WAIT")" "-e irq"
}

@test "of a pair of interrupt events, only the missing one is advised" {
	assert_equal "$(get_advice x86_64 <<<"5 0 5 irq_handler_entry eth0"$'\n'"$ONE_WAIT")" "-e irq_handler_exit"
	assert_equal "$(get_advice x86_64 <<<"5 0 5 softirq_exit 3"$'\n'"$ONE_WAIT")" "-e softirq_entry"
}

@test "an unrecorded migration does not advise the wake-up event that the trace contains" {
	scenario >in.rec <<-EOF
		0  1 0 sched_switch R 6
		10 0 5 sched_wakeup 7 0
		60 1 6 sched_switch S 7
	EOF
	assert_equal "$(query_why '.causes[0].record' --pid 7 <in.rec)" "-e sched_migrate_task"
}

@test "larger buffers are advised only where a buffer overflowed" {
	scenario >in.rec <<-EOF
		1  0 5 irq_handler_entry eth0
		2  0 5 irq_handler_exit
		10 0 5 sched_wakeup 7
		20 0 5 irq_handler_entry eth0
		90 0 5 sched_switch S 7
	EOF
	assert_equal "$(query_why '.causes[0] | "\(.comm) \(.record)"' <in.rec)" "events are missing null"
}

@test "a host's guest-mode events are advised by architecture, except those recorded" {
	cat >table <<-EOF
		0  0:0:0 0  sched_switch R 20
		10 1:1:0 6  sched_wakeup 7
		11 1:1:0 6  softirq_entry 3
		12 1:1:0 6  softirq_exit 3
		75 1:1:0 6  sched_switch S 7
	EOF
	assert_equal "$(get_advice x86_64 --vcpu 0=20 <table)" "-e kvm_entry -e kvm_exit"
	assert_equal "$(get_advice s390x --vcpu 0=20 <table)" "-e kvm_s390_sie_enter -e kvm_s390_sie_exit"
	assert_equal "$(get_advice ppc64le --vcpu 0=20 <table)" "-e kvm_guest_enter -e kvm_guest_exit"
	echo '80 0:0:0 20 kvm_exit hlt' >>table
	assert_equal "$(get_advice x86_64 --vcpu 0=20 <table)" "-e kvm_entry"
	assert_equal "$(get_advice loongarch64 --vcpu 0=20 <table)" "-e kvm_enter -e kvm_reenter"
}
