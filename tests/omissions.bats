#!/usr/bin/env bats
# The header keys that state what a recording lacks, and how the analyses act on them.
load setup
load scenario
load why

# edit_header JQ: copies a stream, with its header passed through the filter.
edit_header() {
	records messages | jq -c "if .type? == \"ksstream\" then $1 else . end" | records pack
}

# create_wait_stream WAKER: task 7 waits for 20 us. ks-pack writes 0 as common_flags.
create_wait_stream() {
	scenario <<-EOF
		0  0 7  sched_switch S 5
		10 1 $1 sched_waking 7 0
		30 0 5  sched_switch S 7
		40 1 6  sched_switch S 0
	EOF
}

@test "without interrupt flags, ks-why does not attribute a wake-up to the task alone" {
	create_wait_stream 6 >flags.rec
	edit_header '.machines[0].lacks_irq_flags = true' <flags.rec >none.rec
	assert_equal "$(query_why .waker.maybe_interrupt --pid 7 <flags.rec)" null
	assert_equal "$(query_why .waker.maybe_interrupt --pid 7 <none.rec)" true
	ks-why --pid 7 none.rec | grep 'woken by .* or an interrupt on CPU 1'
	ks-info none.rec | grep 'lacks  *interrupt flags'
}

@test "without interrupt flags, a tick does not show that a deadline task yielded" {
	scenario >flags.rec <<-EOF
		0  0 0 sched_switch R 7 next_prio=-1
		10 0 7 local_timer_exit
		20 0 7 sched_switch R 0 prev_prio=-1
		90 0 0 sched_switch R 7 next_prio=-1
	EOF
	edit_header '.machines[0].lacks_irq_flags = true' <flags.rec >none.rec
	assert_equal "$(ks-sched flags.rec | ks-dump | grep -c ambiguous)" 0
	assert_equal "$(ks-sched none.rec | ks-dump | grep -c 'discarded.*duration=70000.*ambiguous')" 1
}

@test "an unknown waker keeps the wait, and is no task" {
	create_wait_stream -1 | edit_header '.machines[0].lacks_wakers = true' >in.rec
	assert_equal "$(query_why '"\(.duration) \(.waker.pid)"' --pid 7 <in.rec)" "20000 -1"
	ks-why --pid 7 in.rec | grep 'woken by an unknown task on CPU 1'
	assert_equal "$(ks-sched in.rec | ks-dump --format jsonl | jq -s 'map(select(.pid == -1)) | length')" 1
	ks-info in.rec | grep 'lacks  *some wakers'
}

@test "a switch from an unknown task ends the next task's wait, and starts none" {
	scenario >in.rec <<-EOF
		10 1 6  sched_waking 7 0
		30 0 -1 sched_switch R 7
		40 1 6  sched_switch S 0
	EOF
	assert_equal "$(ks-sched in.rec | ks-dump --format jsonl |
		jq -sc 'map(select(.pid == -1 or .orig_pid == -1).event)')" '["sched_switch"]'
	assert_equal "$(query_why '.causes[] | "\(.kind) \(.duration)"' --pid 7 <in.rec)" "unknown 20000"
}

@test "a recording of some tasks only gives no waits and passes no budget" {
	create_wait_stream 6 | edit_header '.machines[0].lacks_switches = true' >in.rec
	assert_error "only some tasks' events.*perf record -a" ks-sched in.rec
	assert_error "only some tasks' events" ks-why in.rec
	assert_error "only some tasks' events" ks-stat --waits --fail-if 'max > 1s' in.rec
	run -1 ks-info --check in.rec
	[[ $output == per_task:* ]]
}

@test "waits that a staggered start or stop cuts are bounded, and no sign of loss" {
	scenario >plain.rec <<-EOF
		0   0 5 sched_waking 7 1
		5   0 5 sched_switch S 0
		50  1 7 sched_stat_runtime pid=7
		55  1 7 sched_waking 5 0
		60  0 0 sched_switch R 5
		70  1 7 sched_waking 8 0
		80  1 7 sched_migrate_task 7 1 1
		90  1 7 sched_switch S 0
	EOF
	edit_header '.machines[0].staggered = true' <plain.rec >staggered.rec
	assert_equal "$(ks-sched plain.rec | ks-dump | grep -c 'open_wait.*duration=20000')" 1
	assert_equal "$(ks-sched staggered.rec | ks-dump --format jsonl | jq -sc 'map(select(.pid == 8) |
		[.event, .fields.duration, .fields.reason, .fields.initial])')" '[["discarded",20000,"untraced_cpu",1]]'
	ks-info --check staggered.rec
	ks-stat --waits --fail-if 'max > 1ms' staggered.rec
	run -1 ks-stat --waits --fail-if 'max > 10us' staggered.rec
}

@test "a budget fails within the resolution of rounded times" {
	create_wait_stream 6 >exact.rec
	edit_header '.streams[0].resolution = 1000' <exact.rec >rounded.rec
	ks-stat --waits --pid 7 --fail-if 'max > 20500ns' exact.rec
	run -1 ks-stat --waits --pid 7 --fail-if 'max > 20500ns' rounded.rec
	ks-stat --waits --pid 7 --fail-if 'max > 21us' rounded.rec
}

@test "tgids pass through a stage sorted by pid, and half a pair is refused" {
	create_wait_stream 6 >in.rec
	assert_equal "$(edit_header '.machines[0].tgids = {hex: "07000000050000000600000005000000"}' <in.rec |
		ks-merge | records messages | jq -r 'select(.type? == "ksstream").machines[0].tgids.hex')" \
		06000000050000000700000005000000
	edit_header '.machines[0].tgids = {hex: "07000000"}' <in.rec >bad.rec
	assert_error 'tgids: must be a bin of' ks-info bad.rec
}
