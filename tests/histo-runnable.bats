#!/usr/bin/env bats
# ks-histo --runnable, against a simulated scheduler and tables with known answers.
load setup
load scenario

# list_counts CPU [OPTION]...: "MEAN,MAX,UNKNOWN_NS" of each bin of the table on standard input.
list_counts() {
	scenario | ks-histo --runnable --cpu "$@" --format jsonl 2>/dev/null |
		jq -r '"\(.mean_runnable),\(.max_runnable),\(.runnable_unknown_time)"' | paste -sd ' '
}

@test "the counts equal a simulated scheduler's run queues" {
	simulate runnable 1 3
}

@test "with lost events or equal timestamps, a bin is exact or has unknown time" {
	simulate runnable 1 3 loss
	simulate runnable 1 3 ties
}

print_migration() {
	cat <<-EOF
		0 0 1 print
		0 1 0 print
		10 0 1 sched_wakeup_new 2 0
		10 0 1 sched_wakeup 2 0
		30 0 1 sched_migrate_task 2 0 1
		40 1 0 sched_switch R 2
		60 1 2 sched_switch S 0
		100 0 1 print
		100 1 0 print
	EOF
}

@test "a task that migrates while it waits counts on each CPU in turn" {
	assert_equal "$(print_migration | list_counts 0 --bins 2)" '1.4,2,0 1,1,0'
	assert_equal "$(print_migration | list_counts 1 --bins 2)" '0.4,1,0 0.2,1,0'
}

@test "a wait with an unrecorded migration is unknown time" {
	assert_equal "$(print_migration | grep -v migrate | list_counts 1 --bins 1)" '0.285714,1,30000'
}

@test "a task selector does not change the counts" {
	assert_equal "$(print_migration | list_counts 0 --bins 2 --pid 1)" '1.4,2,0 1,1,0'
}

@test "without wake-ups, or with a pid filter in the recording, every count is unknown" {
	local name
	for name in sched-switch-only filtered-pid; do
		assert_equal "$(ks-histo --runnable --format jsonl "$TRACES/$name.dat" 2>/dev/null |
			jq -sc 'map(.mean_runnable, .max_runnable) | unique')" '[null]'
	done
}

@test "a recording, a pipe and the output of ks-sched give the same counts" {
	ks-histo --runnable --format csv "$TRACES/after-b.dat" >expected
	ks-read "$TRACES/after-b.dat" | ks-histo --runnable --format csv | cmp - expected
	ks-sched "$TRACES/after-b.dat" | ks-histo --runnable --format csv | cmp - expected
}

@test "a filtered stream, another key and too many bins are refused" {
	ks-sched "$TRACES/after-b.dat" | ks-filter --cpu 0 >filtered.rec
	assert_error 'sched_' ks-histo --runnable filtered.rec
	assert_error 'needs --by cpu' ks-histo --runnable --by task "$TRACES/after-b.dat"
	assert_error 'limit|cells' ks-histo --runnable --bins 2000000 --event print "$TRACES/after-b.dat"
}
