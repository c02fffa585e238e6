#!/usr/bin/env bats
# The CPU state that the tracker outputs, through tests/support/cpu-states.c.
load setup
load scenario

# list_states all|tasks: the hook calls for a scenario table.
list_states() {
	scenario | cpu-states "$1" | paste -sd '|'
}

@test "interrupts nest, an unrecorded exit is revised to unknown, and neither is tracked unless requested" {
	cat >table <<-EOF
		10 0 0 sched_switch R 5 next_comm=a
		20 0 5 irq_handler_entry outer irq=1
		30 0 5 irq_handler_entry inner irq=2
		40 0 5 irq_handler_exit irq=1
		50 0 5 kvm_entry
		60 0 5 kvm_exit hlt
	EOF
	assert_equal "$(list_states all <table)" \
		"unknown was <idle> since 0|10 a|20 outer|30 inner|inner was unknown since 30|inner has no exit|outer exited|40 a|guest mode|host mode|60 unknown"
	assert_equal "$(list_states tasks <table)" "unknown was <idle> since 0|10 a|60 unknown"
}

@test "the current task is unknown in a gap and where a switch is missing" {
	assert_equal "$(list_states tasks <<-EOF
		10 0 0 sched_switch R 5 next_comm=a
		20 0 0 ks/lost_begin
		30 0 0 ks/lost
		40 0 6 sched_switch S 5 prev_comm=b next_comm=a
		50 0 6 sched_switch S 0 prev_comm=b
	EOF
	)" "unknown was <idle> since 0|10 a|20 unknown|30 unknown|unknown was b since 30|40 a|a was unknown since 40|50 <idle>|50 unknown"
}
