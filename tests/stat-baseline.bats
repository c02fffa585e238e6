#!/usr/bin/env bats
# ks-stat --baseline, and budgets relative to it.
# shellcheck disable=SC2046,SC2086 # lists of numbers are split into words
load setup
load scenario
load stat

# create_waits [ROW]... <TABLE: a line "NAME PID MICROSECONDS..." gives a task's wake-up waits.
# They follow one another on CPU 0, from 1 ms. Each ROW is a further row of the scenario.
create_waits() {
	scenario < <(
		awk 'BEGIN { time = 1000; print 0, 0, 0, "print" } {
			for (i = 3; i <= NF; i++) {
				print time, 0, 0, "sched_waking", $2, 0, "comm=" $1
				print time += $i, 0, 0, "sched_switch R", $2, "next_comm=" $1
				print ++time, 0, $2, "sched_switch S 0", "prev_comm=" $1
				time++
			}
		}'
		printf '%s\n' "$@"
	)
}

# assert_passes TEST [OPTION]...: for before.rec and after.rec.
assert_passes() {
	run -0 ks-stat --baseline before.rec after.rec --fail-if "$@"
}

# assert_fails PATTERN TEST [OPTION]...
assert_fails() {
	run -1 --separate-stderr ks-stat --baseline before.rec after.rec --fail-if "${@:2}"
	# shellcheck disable=SC2154 # run sets it
	grep -E -- "$1" <<<"$stderr" || assert_equal "$stderr" "$1"
}

# cut_to_markers NAME: the waits from the first marker to the last.
cut_to_markers() {
	local times
	mapfile -t times < <(ks-dump --event print --format jsonl "$TRACES/$1.dat" | jq .ts)
	ks-sched "$TRACES/$1.dat" | ks-filter --from "${times[0]}" --to "${times[-1]}"
}

# The expected figures were computed from the output of trace-cmd report, for both kinds of wait.
@test "recordings with an injected regression give ctl's waits before and after" {
	local filter='[., inputs | select(.comm == "ctl")] | [map(.baseline), . | (map(.count) | add), (map(.sum) | add), (map(.max) | max)]'
	assert_equal "$(query_rows "$filter" --baseline <(cut_to_markers before-c) <(cut_to_markers after-c))" \
		'[699,15703059,30128,699,80416426,2115958]'
	assert_equal "$(query_rows "$filter" --baseline <(cut_to_markers before-b) <(cut_to_markers after-b))" \
		'[699,23044561,180168,701,141842618,3579380]'
}

@test "a relative budget fails on those regressions, and passes for a trace against itself" {
	local pair name
	for pair in b c; do
		run -1 ks-stat --baseline "$TRACES/before-$pair.dat" "$TRACES/after-$pair.dat" --fail-if 'p99 > +20%'
		[[ $output == *"failed: comm ctl, wakeup_latency: p99 > +20%: it is "* ]]
		for name in "$TRACES"/{before,after}-$pair.dat; do
			ks-stat --baseline "$name" "$name" --fail-if 'p99 > +20%' --fail-if 'p50 != +0%'
		done
	done
}

@test "tasks are paired by name, in order of increase, with new and gone ones" {
	printf '%s\n' 'slower 7 10 20' 'faster 8 900' 'old 9 50' 'same 10 5000' | create_waits >before.rec
	printf '%s\n' 'slower 8 10 100' 'slower 9 30' 'faster 7 450' 'young 11 60' 'same 12 5000' | create_waits >after.rec
	assert_equal "$(query_rows '[.comm, .status, .baseline.count, .count, .baseline.p99, .p99, .change]' --baseline before.rec after.rec)" \
		'["slower","paired",2,3,20000,100000,4]
["young","new",0,1,null,60000,null]
["same","paired",1,1,5000000,5000000,0]
["old","gone",1,0,50000,null,null]
["faster","paired",1,1,900000,450000,-0.5]'
	ks-stat --baseline before.rec after.rec | tr -s ' ' >table
	grep -Fx 'slower wakeup 20.0 us 100 us +400%? 2 3 +50.0% 20.000 us 100.000 us +400%? 30.000 us 140.000 us +367%' table
	grep -F 'old wakeup 50.0 us - gone 1 0 gone' table
	grep -F 'Rows: 3 paired, 1 new, 1 gone.' table
	ks-stat --baseline before.rec after.rec -o rows.csv
	assert_equal "$(sqlite3 :memory: '.import --csv rows.csv rows' 'select sum(baseline_sum), sum(sum) from rows')" '5980000|5650000'
}

@test "a percentile has too few samples until one lies beyond it" {
	local count
	for count in 9 10 99 100; do
		pack_values $(seq $count) >$count.rec
	done
	for count in 99 100; do
		query_rows .few_samples --field v --baseline 100.rec $count.rec
	done >actual
	for count in 9 10; do
		query_rows .few_samples --field v --sort max --baseline $count.rec 100.rec
	done >>actual
	assert_equal "$(paste -sd ' ' actual)" 'true false true false'
}

@test "a relative limit is exact, also for a fractional limit or mean and a zero or negative baseline" {
	local before after test expected status
	while read -r before after expected test; do
		pack_values ${before//,/ } >before.rec
		pack_values ${after//,/ } >after.rec
		status=0
		ks-stat --field v --baseline before.rec after.rec --fail-if "$test" >/dev/null || status=$?
		assert_equal "$before $after $test: $status" "$before $after $test: $expected"
	done <<-EOF
		100 120 0 max > +20%
		100 121 1 max > +20%
		100 120 1 max >= +20%
		101 121 0 max >= +20%
		101 122 1 max > +20%
		101 80 1 max < -20%
		101 81 0 max <= -20%
		1000 1005 0 max > +0.5%
		1000 1006 1 max > +0.5%
		0 0 0 max > +20%
		0 1 1 max > +1000000%
		-100 -80 0 max > +20%
		-100 -79 1 max > +20%
		0,1 1,1,0 1 mean > +20%
		0,1 1,1,0 0 mean > +34%
		1,1,1,1 1,1,1 1 count < -20%
		9000000000000000000 18000000000000000001 1 sum > +100%
	EOF
}

@test "the error of estimated percentiles never lets a budget pass" {
	# The medians rise by 20.0001%.
	pack_values 1 $(yes 1000000 | head -n 200) 9000000 >before.rec
	pack_values 1 $(yes 1200001 | head -n 200) 9000000 >after.rec
	assert_fails 'p50' 'p50 > +20%' --field v
	assert_passes 'p50 > +21%' --field v
}

@test "a task that vanished or appeared fails a relative budget, even with --allow-loss" {
	printf '%s\n' 'a 7 10' 'b 8 10' | create_waits >before.rec
	echo 'a 7 10' | create_waits >after.rec
	assert_fails 'comm b.*no samples, but had 1' 'p99 > +20%' --allow-loss
	assert_fails 'comm b.*no samples, but had 1' 'sum > +20%'
	assert_passes 'p99 > +20%' --comm a
	assert_passes 'p99 > 1ms'
	mv before.rec both.rec
	mv after.rec before.rec
	mv both.rec after.rec
	assert_fails 'comm b.*no samples in the baseline' 'p99 > +20%' --allow-loss
}

@test "a task that is no longer preempted has not vanished" {
	echo 'a 7 10' | create_waits '2000 0 0 sched_waking 7 0 comm=a' '2010 0 0 sched_switch R 7 next_comm=a' \
		'2020 0 7 sched_switch R 0 prev_comm=a' '2030 0 0 sched_switch R 7 next_comm=a' >before.rec
	echo 'a 7 10' | create_waits >after.rec
	assert_equal "$(query_rows 'select(.status == "gone") | .event' --baseline before.rec after.rec)" '"preempt_latency"'
	assert_passes 'max > +20%'
}

@test "an open wait fails a relative budget, unless the baseline has one as long" {
	echo 'a 7 10' | create_waits >before.rec
	echo 'a 7 10' | create_waits '2000 0 0 sched_waking 7 0 comm=a' '2013 0 0 print' >after.rec
	assert_fails 'still waiting after 13.000 us' 'p99 > +20%' --allow-loss
	assert_passes 'p99 > +30%'
	cp after.rec before.rec
	assert_passes 'p99 > +20%'
}

@test "a collapse in the number of samples fails a relative budget" {
	pack_values $(seq 100) >before.rec
	pack_values $(seq 49) >after.rec
	assert_fails 'too few samples to tell: 49, after 100' 'p99 > +20%' --field v
	assert_passes 'p99 > +20%' --field v --allow-loss
	assert_passes 'p50 > +20%' --field v
}

@test "loss in either trace fails a relative budget" {
	ks-read "$TRACES/lost-events.dat" -o before.rec
	ks-read "$TRACES/sched-basic.dat" -o after.rec
	assert_fails 'failed: baseline: events were lost' 'count > +1000000%' --event sched_switch
	assert_passes 'count > +1000000%' --event sched_switch --allow-loss
	cp before.rec after.rec
	assert_fails 'failed: events were lost' 'p99 > +20%'
	assert_fails 'discarded, of unknown length' 'p99 > +20%'
	ks-sched "$TRACES/lost-events.dat" | ks-filter --event wakeup_latency -o before.rec
	assert_error 'a filter has removed' ks-stat --baseline before.rec after.rec --fail-if 'p99 > +20%'
}

@test "a first wait of unknown start fails a relative budget by its upper bound" {
	ks-read "$TRACES/why-blocked.dat" -o before.rec
	ks-filter --event sched_switch,sched_waking,sched_wakeup before.rec | ks-sched -o after.rec
	assert_fails 'first or last wait is not shown' 'max > +20%' --pid 201
}

@test "waits that start at different events are not compared by a budget" {
	ks-sched "$TRACES/before-c.dat" -o before.rec
	ks-sched --start wakeup "$TRACES/before-c.dat" -o after.rec
	assert_fails 'start at sched_waking in one trace' 'p99 > +20%' --comm ctl --allow-loss
}

@test "machines are paired in order, and never pooled" {
	kvm_pair kvm >before.rec
	kvm_pair kvm-2 >after.rec
	assert_equal "$(query_rows '[.source, .baseline.count, .count]' --event sched_switch --by event --sort event --baseline before.rec after.rec | sort)" \
		"$(for machine in guest host; do
			echo "[\"$TRACES/kvm-2-$machine.dat\",$(trace-cmd report "$TRACES/kvm-$machine.dat" | grep -c ' sched_switch:'),$(trace-cmd report "$TRACES/kvm-2-$machine.dat" | grep -c ' sched_switch:')]"
		done)"
	assert_error 'machines is 2 in the baseline, but 1' ks-stat --baseline before.rec "$TRACES/kvm-host.dat"
	assert_error 'only one of them is a guest' ks-stat --baseline before.rec <(ks-merge "$TRACES"/kvm-{guest,host}.dat)
}

@test "a comparison that has no meaning is refused" {
	local trace=$TRACES/before-c.dat
	assert_error 'relative to a --baseline' ks-stat "$trace" --fail-if 'p99 > +20%'
	assert_error 'not a signed percentage' ks-stat --baseline "$trace" "$trace" --fail-if 'p99 > 20%'
	assert_error 'not from -100%' ks-stat --baseline "$trace" "$trace" --fail-if 'p99 < -101%'
	assert_error 'one input only' ks-stat --baseline "$trace" "$trace" "$trace"
	assert_error 'one baseline only' ks-stat --baseline "$trace" --baseline "$trace" "$trace"
	assert_error 'exclude each other' ks-stat --baseline "$trace" "$trace" --hist
}
