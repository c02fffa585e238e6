#!/usr/bin/env bats
# ks-stat --fail-if: a pass means that the trace shows that the budget was kept.
load setup
load scenario
load stat

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for name in why-blocked lost-overwrite; do
		ks-read "$TRACES/$name.dat" | ks-sched -o "$name.rec" 2>/dev/null
	done
}

DATA=$BATS_FILE_TMPDIR
# victim (194) waits from 15.440186409 to 15.479660330.
BLOCKED=$DATA/why-blocked.rec

assert_passes() {
	ks-stat "$@" >report
}

# assert_fails PATTERN OPTION...: exit status 1 after the report, for a reason that matches.
assert_fails() {
	local pattern=$1 status=0
	shift
	ks-stat "$@" >report 2>reasons || status=$?
	cat reasons
	assert_equal "$status" 1
	grep -q COUNT report
	grep -Eq -- "$pattern" reasons
}

# repack FILE COMMAND...: edited.rec, with the lines of FILE that the command passes on.
repack() {
	local file=$1
	shift
	ks-dump --format jsonl "$file" >lines
	"$@" <lines | ks-pack --like "$file" -o edited.rec
}

@test "a budget fails on any task, shown or not" {
	assert_passes --fail-if 'max > 39473921' --fail-if 'p99>40ms' "$BLOCKED"
	assert_fails 'victim \(194\), wakeup_latency: max >= 39473921' --fail-if 'max >= 39473921' "$BLOCKED"
	assert_fails 'session \(199\)' --fail-if 'p99 > 5ms' --top 1 "$BLOCKED"
	assert_fails 'session \(199\)' --fail-if 'p99 > 5ms' --hist "$BLOCKED"
}

@test "a budget on a percentile or mean is judged exactly" {
	pack_values {1000001..1001000} >many.rec
	assert_passes --field v --fail-if 'p99 > 1000990' --fail-if 'p99 < 1000990' --fail-if 'p99.9 != 1000999' many.rec
	assert_fails p99 --field v --fail-if 'p99 > 1000989' many.rec
	assert_fails p999 --field v --fail-if 'p999 >= 1000999' many.rec
	assert_fails 'it is 1000500.5' --field v --fail-if 'mean < 1000501' many.rec
}

@test "a trace cut while victim waits has an open wait of 39 ms, which fails a 1 ms budget" {
	ks-read "$TRACES/why-blocked.dat" | ks-filter --to 15.479s | ks-sched | ks-filter --comm victim -o before.rec
	ks-filter --to 15.479s --comm victim "$BLOCKED" -o after.rec
	for rec in before.rec after.rec; do
		assert_equal "$(query_rows 'select(.open > 0) | [.max < 1000000, .open_max]' "$rec")" \
			"[true,$((39473921 - (15479660330 - 15479000000)))]"
		for statistic in max p99 mean; do
			assert_fails 'still waiting after 38.814 ms' --fail-if "$statistic > 1ms" --allow-loss "$rec"
		done
		grep -q '1 open for 38.814 ms' report
		assert_passes --fail-if 'max > 39ms' "$rec"
	done
}

@test "hiding or inverting a window keeps the wait that crosses its edge" {
	ks-filter --comm victim "$BLOCKED" -o victim.rec
	assert_fails victim --fail-if 'max > 1ms' <(ks-filter --hide --to 15.479s victim.rec)
	assert_fails victim --fail-if 'max > 1ms' <(ks-filter --invert --from 15.479s victim.rec)
	assert_passes --fail-if 'max > 1ms' <(ks-filter --invert --from 15.4s victim.rec)
}

@test "a budget is refused when a filter has removed open or discarded waits" {
	ks-filter --to 15.479s --comm victim "$BLOCKED" -o cut.rec
	check_budget() { ks-filter "$@" cut.rec | ks-stat --fail-if 'max > 1ms'; }
	assert_error 'removed the open waits' check_budget --event wakeup_latency
	assert_error 'removed the open waits' check_budget --hide --event wakeup_latency
	assert_error 'removed the open waits' check_budget --where 'waker >= 0'
	assert_error 'removed the discarded waits' check_budget --event wakeup_latency,open_wait
	check_budget --event preempt_latency,open_wait,discarded
	assert_equal "$(ks-filter --event wakeup_latency cut.rec | query_rows '[.open, .discarded]')" '[null,null]'
}

@test "a budget does not pass on no samples" {
	assert_fails 'no samples' --fail-if 'p99 > 1s' <(ks-filter --comm nobody "$BLOCKED")
	assert_fails 'no samples' --fail-if 'p99 > 1s' <(ks-read "$TRACES/empty.dat")
}

@test "a budget does not pass on preemption alone when wake-ups were not recorded, unless that is meant" {
	ks-read "$TRACES/sched-switch-only.dat" | ks-sched -o waits.rec
	assert_fails 'no samples of wake-up latency' --fail-if 'max > 1s' waits.rec
	assert_fails 'no samples of wake-up latency' --fail-if 'max > 1s' "$BLOCKED" waits.rec
	assert_passes --fail-if 'max > 1s' <(ks-filter --invert --event wakeup_latency waits.rec)
	assert_passes --fail-if 'max > 1s' <(ks-merge "$BLOCKED" <(pack_values 1) 2>/dev/null)
}

@test "a budget does not pass over loss unless that is allowed" {
	local lost=$DATA/lost-overwrite.rec
	assert_fails 'discarded, of unknown length' --fail-if 'max > 1s' "$lost"
	assert_passes --fail-if 'max > 1s' --allow-loss "$lost"
	assert_fails 'events were lost' --field next_prio --fail-if 'max > 200' "$lost"
	assert_passes --field next_prio --fail-if 'max > 200' --allow-loss "$lost"
	assert_fails 'discarded > 0' --fail-if 'discarded > 0' --allow-loss "$lost"
}

@test "a wait whose waking was lost does not pass a budget by looking short" {
	ks-pack <<-EOF | ks-sched -o cut.rec
		{"ts":"1us","cpu":1,"pid":5,"event":"sched_waking","fields":{"pid":9,"target_cpu":0}}
		{"ts":"10us","event":"sched_switch","fields":{"prev_pid":7,"next_pid":9}}
		{"ts":"20us","cpu":1,"pid":5,"event":"sched_waking","fields":{"pid":5}}
		{"ts":"20us","cpu":1,"event":"ks/lost_begin"}
		{"ts":"900us","cpu":1,"event":"ks/lost","fields":{"count":3}}
		{"ts":"905us","event":"sched_wakeup","fields":{"pid":7}}
		{"ts":"910us","event":"sched_switch","fields":{"prev_pid":9,"next_pid":7}}
	EOF
	ks-filter --pid 7 cut.rec -o seven.rec
	assert_fails 'uncertain, perhaps cut short' --fail-if 'max > 10us' seven.rec
	assert_passes --fail-if 'max > 10us' --allow-loss seven.rec
}

@test "a budget fails where a wait can lie wholly in a gap" {
	scenario <<-END | ks-sched -o waits.rec
		10 0 0 sched_waking 7 0 comm=victim
		12 0 0 sched_switch R 7 next_comm=victim
		20 0 7 sched_switch S 0 prev_comm=victim
		30 0 0 sched_waking 7 0 comm=victim
		32 0 0 sched_switch R 7 next_comm=victim
		40 0 7 sched_switch S 0 prev_comm=victim
		40 0 0 ks/lost_begin
		90000 0 0 ks/lost count=3
		90000 0 0 irq_handler_entry timer
	END
	assert_fails 'may lie in a gap' --fail-if 'max > 20ms' waits.rec
	assert_fails 'may lie in a gap' --fail-if 'max > 20ms' <(ks-filter --comm victim waits.rec)
	assert_fails 'may lie in a gap' --fail-if 'max > 20ms' <(ks-filter --event '*_latency,open_wait,discarded' waits.rec)
	assert_passes --fail-if 'max > 20ms' --allow-loss waits.rec
	assert_passes --fail-if 'max > 20ms' <(ks-filter --to 35us waits.rec)
}

@test "a gap in a buffer without scheduler events, or on a machine left out, fails no budget" {
	scenario <<-END | ks-sched -o waits.rec
		5 1:0 0 irq_handler_entry timer
		10 0:0 0 sched_waking 7 0
		12 0:0 0 sched_switch R 7
		15 1:0 0 ks/lost_begin
		18 1:0 0 ks/lost count=3
		20 0:0 7 sched_switch S 0
	END
	assert_passes --fail-if 'max > 1ms' waits.rec
	ks-merge "$BLOCKED" "$DATA/lost-overwrite.rec" -o merged.rec
	assert_fails 'may lie in a gap' --fail-if 'max > 1s' merged.rec
	assert_passes --fail-if 'max > 1s' <(ks-filter --stream 0 merged.rec)
}

@test "a budget fails on the waits that a script has cut or thinned" {
	repack "$BLOCKED" head -n 2000
	assert_fails 'removed by a script' --fail-if 'max > 20ms' edited.rec
	assert_fails 'removed by a script' --fail-if 'max > 20ms' <(ks-filter --comm victim edited.rec)
	assert_passes --fail-if 'max > 20ms' --allow-loss edited.rec
	repack "$BLOCKED" jq -c 'select(.ts != 15479660330 or .event != "wakeup_latency")'
	assert_fails 'removed by a script' --fail-if 'max > 20ms' edited.rec
	ks-read "$TRACES/why-blocked.dat" -o plain.rec
	repack plain.rec head -n 2000
	assert_error 'has dropped some sched_' ks-sched edited.rec
}

@test "a script may remove whole tasks or events from the waits" {
	repack "$BLOCKED" cat
	assert_passes --fail-if 'max > 40ms' edited.rec
	repack "$BLOCKED" jq -c 'select(.pid != 194)'
	assert_passes --fail-if 'max > 20ms' edited.rec
	repack "$BLOCKED" jq -c 'select(.event != "preempt_latency" and .system != "irq")'
	assert_passes --fail-if 'max > 40ms' edited.rec
}

@test "a budget fails on waits whose loss marks a script has removed" {
	ks-filter --to 15.4s "$BLOCKED" -o clean.rec
	repack clean.rec jq -c '., (select(.ts == 14642829257 and .event == "sched_switch") |
		{ts, cpu, event: ("ks/lost_begin", "ks/lost")})'
	mv edited.rec marked.rec
	repack marked.rec jq -c 'select(.event | startswith("lost") | not)'
	assert_fails 'removed by a script' --fail-if 'max > 20ms' edited.rec
}

@test "no selection of events or fields removes an open wait unnoticed" {
	local options
	ks-filter --to 15.479s "$BLOCKED" -o cut.rec
	for options in '--invert --event open_wait --comm victim' '--invert --where kind=="wakeup"' \
		'--where waker>=0||prio==120' '--hide --invert --event open_wait --pid 194'; do
		read -ra options <<<"$options"
		ks-filter "${options[@]}" cut.rec -o selected.rec
		assert_error 'removed the open waits' ks-stat --fail-if 'max > 20ms' selected.rec
		assert_error 'removed the open waits' ks-stat --fail-if 'max > 20ms' <(ks-filter --comm victim selected.rec)
	done
	assert_passes --fail-if 'max > 20ms' <(ks-filter --where 'comm != "victim"' cut.rec)
	assert_passes --fail-if 'max > 20ms' <(ks-filter --cpu 0 cut.rec)
}

@test "no selection removes unnoticed a discarded wait, whose CPU and duration are unknown" {
	local options
	scenario <<-END | ks-sched -o waits.rec
		1 1 0 sched_switch R 5
		2 1 5 sched_waking 7 0
		3 0 0 sched_switch R 7
		4 0 7 sched_switch S 0
		10 1 5 sched_waking 7 0
		90000 1 5 sched_waking 7 0
		90002 0 0 sched_switch R 7
	END
	for options in '--cpu 0' '--hide --cpu 0' '--invert --cpu 1' '--where CPU==0' \
		'--where duration<50ms' '--invert --where reason=="ran_unseen"'; do
		read -ra options <<<"$options"
		ks-filter "${options[@]}" waits.rec -o selected.rec
		assert_error 'removed the discarded waits' ks-stat --fail-if 'max > 20ms' selected.rec
		assert_passes --fail-if 'max > 20ms' --allow-loss selected.rec
	done
	assert_equal "$(ks-filter --where 'duration > 1s' waits.rec | ks-dump --format jsonl)" ''
	assert_equal "$(ks-filter --cpu 0 waits.rec | ks-dump | grep -c discarded)" 0
}

@test "a budget allows for a coarse clock and for one that stepped back" {
	scenario <<-END | ks-sched -o waits.rec
		10 0 0 sched_waking 7 0
		12 0 0 ks/clock_held step=5000000
		12 0 0 sched_switch R 7
	END
	assert_fails 'a clock stepped back' --fail-if 'max > 5ms' waits.rec
	assert_passes --fail-if 'max > 5002us' waits.rec
	assert_passes --fail-if 'max > 5ms' --allow-loss waits.rec
	ks-read --raw-ts "$TRACES/clock-uptime.dat" | ks-calib --hz 100 | ks-sched -o coarse.rec
	longest=$(query_rows '.max // 0, .open_max // 0' coarse.rec | jq -s max)
	assert_fails 'the clock is coarse' --fail-if "max > $((longest + 9999999))" --allow-loss coarse.rec
	assert_passes --fail-if "max > $((longest + 10000000))" --allow-loss coarse.rec
}

@test "selecting a task does not hide that wake-ups were filtered out before ks-sched" {
	local options
	ks-read "$TRACES/why-blocked.dat" | ks-filter --event sched_switch | ks-sched -o waits.rec
	for options in '--comm victim' '--pid 194' '--where COMM=="victim"' '--cpu 1' '--hide --comm victim' \
		'--pid 194 --to 15.479s' '--pid 194 --event *_latency,open_wait,discarded'; do
		read -ra options <<<"$options"
		ks-filter "${options[@]}" waits.rec -o selected.rec
		assert_fails 'victim.* discarded, of unknown length' --fail-if 'max > 20ms' --top 99 <(ks-filter --pid 194 selected.rec)
		assert_fails 'no samples of wake-up latency' --fail-if 'max > 9s' --allow-loss selected.rec
	done
	assert_passes --fail-if 'max > 20ms' <(ks-filter --comm victim waits.rec | ks-filter --invert --event wakeup_latency)
}

@test "selecting a task does not hide that its first wake-up was filtered out" {
	# Task 201 is forked within the trace, and its first wait starts at sched_wakeup_new.
	ks-read "$TRACES/why-blocked.dat" | ks-filter --event sched_switch,sched_waking,sched_wakeup |
		ks-sched | ks-filter --pid 201 -o waits.rec
	assert_fails 'first or last wait is not shown' --fail-if 'max > 1ms' waits.rec
	assert_passes --fail-if 'max > 1ms' --allow-loss waits.rec
}

@test "no budget passes on a recording whose switches the kernel filtered" {
	local options
	ks-read "$TRACES/filtered-next-comm.dat" | ks-sched -o waits.rec
	for options in '--from +0' '--comm ctl' '--pid 773 --cpu 0-1' '--comm ctl --where duration<1ms' \
		'--comm ctl --from 136.44s --to 136.45s' '--comm ctl --event wakeup_latency,open_wait'; do
		read -ra options <<<"$options"
		ks-filter "${options[@]}" waits.rec -o selected.rec
		run ! ks-stat --fail-if 'max > 100s' selected.rec
		[[ $output == *'discarded, of unknown length'* || $output == *'removed the discarded waits'* ]]
	done
}

@test "a window that opens within a wait fails a budget by the wait's known length" {
	local known=$((15479660330 - 15441000000))
	ks-read --from 15.441s --to 15.6s "$TRACES/why-blocked.dat" | ks-sched -o window.rec
	ks-filter --comm victim window.rec -o victim.rec
	for rec in window.rec victim.rec; do
		assert_fails 'victim .*began before the data lasted at least 38.660 ms' --fail-if 'max > 20ms' "$rec"
		assert_fails victim --fail-if 'p99 > 20ms' --allow-loss "$rec"
		assert_fails victim --fail-if "max >= $known" "$rec"
		assert_passes --fail-if "max > $known" "$rec"
	done
	assert_fails victim --fail-if 'max > 20ms' <(ks-filter --hide --where 'waker >= 0' victim.rec)
	assert_fails victim --fail-if 'max > 20ms' <(ks-filter --invert --event wakeup_latency victim.rec)
}

@test "a wait whose waking precedes the data is judged by its known length" {
	ks-read --from 12837367985 "$TRACES/inv-b.dat" | ks-sched | ks-filter --pid 20 --to 12.841s -o window.rec
	assert_equal "$(query_rows 'select(.uncertain > 0) | .max / 1000 | round' window.rec)" 734
	assert_fails 'max > 700us' --fail-if 'max > 700us' window.rec
	# The wait lasted 3.557 ms, of which the window holds the part up to 12840490056.
	local known=$((12840490056 - 12837367985))
	assert_fails 'lasted 3.122 ms' --fail-if 'max > 1ms' window.rec
	assert_fails 'lasted 3.122 ms' --fail-if "max >= $known" window.rec
	assert_passes --fail-if "max > $known" window.rec
}

@test "other uncertain waits fail a budget, and cannot be filtered out unnoticed" {
	ks-read "$TRACES/filtered-cpumask.dat" | ks-sched | ks-filter --comm ctl -o waits.rec
	assert_fails 'uncertain, perhaps cut short' --fail-if 'max > 1s' waits.rec
	assert_passes --fail-if 'max > 1s' --allow-loss waits.rec
	assert_error 'removed the uncertain waits' ks-stat --fail-if 'max > 1s' <(ks-filter --invert --where uncertain waits.rec)
}

@test "a switch-in without a wake-up fails only a budget that its bound could break" {
	scenario <<-END | ks-sched -o waits.rec
		10 0 0 sched_waking 7 0
		11 0 0 sched_wakeup 7 0
		12 0 0 sched_switch R 7
		20 0 7 sched_switch S 0
		5020 0 0 sched_switch R 7
	END
	assert_passes --fail-if 'max > 5ms' --fail-if 'p50 > 5ms' --fail-if 'sum > 5002us' --fail-if 'count > 2' waits.rec
	for condition in 'max >= 5ms' 'mean > 1ms' 'sum > 5001us' 'count > 1' 'min < 1us'; do
		assert_fails 'of unknown length up to 5.000 ms' --fail-if "$condition" waits.rec
	done
}

@test "complete recordings keep a budget above their longest wait, whole or by CPU" {
	local name limit
	for name in why-blocked sched-basic sched-switch-waking sched-switch-wakeup boot-a boot-b \
		marker-names multi-buffer arch-armhf arch-s390x kvm-host kvm-guest bio-a inv-b; do
		ks-read "$TRACES/$name.dat" | ks-sched -o waits.rec
		limit=$(query_rows '.max // 0, .open_max // 0' waits.rec | jq -s max)
		assert_passes --fail-if "max > $limit" waits.rec
		assert_passes --fail-if "max > $limit" <(ks-filter --cpu 1 waits.rec)
		assert_passes --fail-if "max > $limit" <(ks-filter --event '*_latency,open_wait,discarded' waits.rec)
	done
	ks-read --from 19.0s "$TRACES/flight.dat" | ks-sched | assert_passes --fail-if 'max > 206ms'
}
