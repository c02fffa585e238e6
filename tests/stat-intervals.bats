#!/usr/bin/env bats
# ks-stat on sleeps, spans, runs, total latency and steal time.
# In the tables: microseconds, CPU, pid, event, values.
load setup
load scenario
load stat

# Task 7 runs for 20, 30 and 10 us, and sleeps for 10 and 15. Task 5 runs for 65 of the 100.
create_two_tasks() {
	scenario <<-EOF
		0   0 0 sched_switch R 7
		0   1 0 print
		20  0 7 sched_switch D 5
		30  0 5 sched_waking 7 1
		35  1 0 sched_switch R 7
		65  1 7 sched_switch S 0
		80  0 5 sched_waking 7 1
		85  0 5 sched_switch S 0
		90  1 0 sched_switch R 7
		100 1 7 print
	EOF
}

# create_timer_wait [ROW]...: a timer is 300 us late, and task 7 then waits for 10.
create_timer_wait() {
	scenario < <(
		cat <<-EOF
			0   0 7 hrtimer_start hrtimer=1 expires=100000
			1   0 7 sched_switch S 5
			399 0 5 hrtimer_expire_entry hrtimer=1 now=399000
			400 0 5 sched_waking 7
			401 0 5 hrtimer_expire_exit hrtimer=1
			410 0 5 sched_switch S 7
		EOF
		printf '%s\n' "$@"
	)
}

# create_spans [ROW]...: "outer" lasts 100 us, of which two "inner" spans take 30.
create_spans() {
	scenario < <(
		cat <<-EOF
			0   0 7 print buf=B|7|outer
			10  0 7 print buf=B|7|inner
			20  0 7 print buf=E|7
			30  0 7 print buf=B|7|inner
			50  0 7 print buf=E|7
			100 0 7 print buf=E|7
		EOF
		printf '%s\n' "$@"
	)
}

@test "--runs gives each task's time, share, switches and migrations, largest first" {
	assert_equal "$(create_two_tasks | query_rows '[.pid, .sum, .share, .switches, .migrations]' --runs | paste -sd ' ')" \
		"[5,65000,0.65,1,0] [7,60000,0.6,2,1]"
	create_two_tasks | ks-stat --runs | grep -E ' 7 +60.000 us +60.0% +2 +1 '
}

@test "--runs shows a task by its latest name" {
	# Task 331 calls itself ctl after its longest run.
	assert_equal "$(query_rows .comm --runs --pid 331 "$TRACES/after-b.dat")" '"ctl"'
}

@test "--sleeps derives the sleeps, and an open one fails a budget without being a sample" {
	assert_equal "$(create_two_tasks | query_rows '[.pid, .count, .sum, .open_max]' --sleeps --sort pid | paste -sd ' ')" \
		"[5,0,0,15000] [7,2,25000,null]"
	create_two_tasks | ks-sched -o in.rec
	assert_equal "$(query_rows '[.state, .max]' --sleeps --pid 7 --by state in.rec | paste -sd ' ')" '["S",15000] ["D",10000]'
	ks-stat --sleeps --fail-if 'max > 15us' in.rec
	run -1 ks-stat --sleeps --fail-if 'max > 14us' in.rec
	[[ $output == *"(5): max > 14us: still open after 15.000 us"* ]]
	run -2 ks-stat --sleeps --event sleep --fail-if 'max > 15us' in.rec
	[[ $output == *"add open_sleep,discarded_sleep to --event"* ]]
}

@test "only one kind of interval can be selected" {
	run -2 ks-stat --runs --sleeps "$TRACES/cyc.dat"
	run -2 ks-stat --runs --field total_latency "$TRACES/cyc.dat"
}

@test "spans are the default after ks-span, by kind and name, with nested time counted once" {
	local expected='["marker","outer",1,100000,70000] ["marker","inner",2,30000,30000]'
	local filter='[.kind, .name, .count, .sum, .self_duration]'
	assert_equal "$(create_spans | ks-span | query_rows "$filter" | paste -sd ' ')" "$expected"
	assert_equal "$(create_spans | query_rows "$filter" --spans | paste -sd ' ')" "$expected"
	assert_equal "$(create_spans | query_rows .self_duration --spans --by task)" 100000
	assert_equal "$(create_spans | query_rows .max --field self_duration --top 1)" 70000
	assert_equal "$(create_spans | ks-span | query_rows .name --where 'duration > 50us')" '"outer"'
}

@test "an open or discarded span is no sample, but can fail a budget" {
	create_spans "200 0 7 print buf=B|7|inner" "400 0 7 print buf=text" | ks-span -o open.rec
	assert_equal "$(query_rows 'select(.name == "inner") | [.count, .max, .open, .open_max]' open.rec)" "[2,20000,1,200000]"
	ks-stat --fail-if 'max > 200us' open.rec
	run -1 ks-stat --fail-if 'max > 199us' open.rec
	create_spans "400 0 7 print buf=E|7" | ks-span -o discarded.rec
	ks-stat --fail-if 'max > 400us' discarded.rec | grep -F "3 spans; not counted: 0 open, 1 discarded"
	run -1 ks-stat --fail-if 'max > 200us' discarded.rec
}

@test "the latency table has the largest total only where the trace has timer events" {
	assert_equal "$(create_timer_wait | query_rows '[.max, .max_total_latency]' --waits --pid 7)" "[10000,310000]"
	create_timer_wait | ks-stat --waits | grep -F "MAX TOTAL"
	assert_equal "$(create_two_tasks | query_rows .max_total_latency --waits)" null
	run -1 grep TOTAL < <(create_two_tasks | ks-stat --waits)
}

@test "a budget on total_latency fails where cyclictest saw 95.8 ms, and one on the wait passes" {
	ks-stat "$TRACES/cyc.dat" --pid 167 --fail-if 'max > 50ms'
	run -1 ks-stat "$TRACES/cyc.dat" --pid 167 --field total_latency --fail-if 'max > 50ms'
	ks-stat "$TRACES/cyc.dat" --pid 167 --field total_latency --fail-if 'max > 96ms'
}

@test "an open wait counts with its timer's lateness" {
	create_timer_wait "420 0 7 hrtimer_start hrtimer=1 expires=500000" "421 0 7 sched_switch S 0" \
		"999 0 0 hrtimer_expire_entry hrtimer=1 now=999000" "1000 0 0 sched_waking 7" \
		"1002 0 0 hrtimer_expire_exit hrtimer=1" >in.rec
	ks-stat in.rec --pid 7 --field total_latency --fail-if 'max > 502us'
	run -1 ks-stat in.rec --pid 7 --field total_latency --fail-if 'max > 501us'
}

@test "a budget on total_latency never passes for lack of timer events" {
	run -2 ks-stat "$TRACES/sched-switch-waking.dat" --field total_latency --fail-if 'max > 1s'
	[[ $output == *"no timer events"* ]]
	# The timer's second start is missing.
	create_timer_wait "421 0 7 sched_switch S 0" "999 0 0 hrtimer_expire_entry hrtimer=1 now=999000" \
		"1000 0 0 sched_waking 7" "1002 0 0 hrtimer_expire_exit hrtimer=1" "1005 0 0 sched_switch R 7" >in.rec
	run -1 ks-stat in.rec --pid 7 --field total_latency --fail-if 'max > 1s'
	[[ $output == *"1 with unknown total_latency"* ]]
	ks-stat in.rec --pid 7 --field total_latency --fail-if 'max > 1s' --allow-loss
}

@test "total_latency is refused for waits that were stored without it" {
	echo "10 0 7 ks/wakeup_latency duration=5000 comm=old life=0" | scenario >old.rec
	ks-stat old.rec --fail-if 'max > 1s'
	run -2 ks-stat old.rec --field total_latency --fail-if 'max > 1s'
	[[ $output == *"no field 'total_latency'; run ks-sched on the recording again" ]]
}

@test "steal time is a column where there is any" {
	kvm_pair kvm-2 >in.rec
	ks-stat --runs --comm victim in.rec | grep -E 'victim .* 60\.[0-9]+ ms .* 63\.[0-9]+ ms'
	run -1 ks-stat in.rec --comm victim --field steal --fail-if 'max > 60ms'
	run -1 grep STEAL < <(ks-stat --runs "$TRACES/kvm-2-guest.dat")
	run -2 ks-stat --field steal "$TRACES/kvm-2-guest.dat"
}

@test "busy time never adds a guest to its host" {
	local host guest
	host=$(query_rows .sum --runs --by event "$TRACES/kvm-2-host.dat")
	guest=$(query_rows .sum --runs --by event "$TRACES/kvm-2-guest.dat")
	kvm_pair kvm-2 | ks-sched -o in.rec
	assert_equal "$(query_rows .sum --runs --by event in.rec | xargs)" "$host $guest"
	assert_equal "$(query_rows .sum --event run --field duration --sort sum in.rec | xargs)" "$host $guest"
	assert_equal "$(ks-histo --format jsonl in.rec | jq -sr '"\(map(.busy) | add) \(map(.guest_busy) | add)"')" "$host $guest"
	assert_equal "$(ks-histo --format jsonl --stream 1 in.rec | jq -s 'map(.busy) | add')" "$guest"
}

@test "after ks-span, --by cpu,name gives the time in each idle state, and an event's key still counts" {
	ks-span --kind idle "$TRACES/cpu-idle.dat" -o idle.rec
	trace-cmd report -t "$TRACES/cpu-idle.dat" | awk '$4 == "cpu_idle:" {
		sub(/\./, "", $3); ts = $3 + 0; split($5, state, "="); split($6, cpu, "=")
		if (cpu[2] in entry_ts) sums[cpu[2] " " states[cpu[2]]] += ts - entry_ts[cpu[2]]
		delete entry_ts[cpu[2]]
		if (state[2] != 4294967295) { entry_ts[cpu[2]] = ts; states[cpu[2]] = state[2] }
	} END { for (key in sums) printf "%s %d\n", key, sums[key] }' | sort >expected
	assert_equal "$(wc -l <expected)" 2
	ks-stat --by cpu,name --format jsonl idle.rec | jq -r '"\(.cpu) \(.name) \(.sum)"' | sort | cmp - expected
	assert_equal "$(ks-stat --by next_pid --format jsonl idle.rec | jq -s 'map(.count) | add')" \
		"$(trace-cmd report "$TRACES/cpu-idle.dat" | grep -c ' sched_switch:')"
}
