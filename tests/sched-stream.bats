#!/usr/bin/env bats
# ks-sched as a filter: what it passes on, rewrites and refuses.
# In the tables: microseconds, CPU, pid, event, values. The task of interest is 7.
load setup
load scenario
load waits

@test "a file that describes its clock wrongly is refused, and its remedy works" {
	assert_error 'times are 0.385 of the true ones.*--raw-ts' ks-sched <(ks-read "$TRACES/clock-tsc2nsec-on-local.dat")
	ks-read --raw-ts "$TRACES/clock-tsc2nsec-on-local.dat" | ks-sched -o out.rec
	assert_error 'different clocks' ks-sched <(ks-read "$TRACES/instance-clocks.dat")
	ks-read --from +10ms --to +20ms "$TRACES/multi-buffer.dat" | ks-sched -o out.rec
}

@test "a switch, and the last entry after it within 1 ms, get the next task's pid" {
	assert_equal "$(scenario <<-EOF | ks-sched 2>/dev/null | ks-dump --format jsonl |
		10   0 5 sched_switch S 7
		11   0 5 stack
		12   1 5 stack
		13   0 5 stack
		14   0 7 print
		20   0 7 sched_switch S 0
		21   0 7 stack
		30   0 0 sched_switch R 5
		1031 0 0 stack
	EOF
		jq -r 'select(.system != "ks") | "\(.pid)\(.orig_pid // "" | tostring | sub("^(?<p>.)"; "<\(.p)"))"' | xargs)" \
		"7<5 5 5 7<5 7 0<7 7 5<0 0"
}

@test "recorded entries pass unchanged, and all entries stay in order of time, stream and CPU" {
	kvm_pair kvm | ks-merge - <(ks-read "$TRACES/multi-buffer.dat") -o in.rec 2>/dev/null
	ks-sched in.rec 2>/dev/null | "$PYTHON" "$ROOT/tests/support/records.py" entries >out
	sort -c -s -k1,1n -k2,2n -k3,3n out
	awk '$5 >= -3 { print $1, $2, $3, $5, $7 }' out |
		cmp - <("$PYTHON" "$ROOT/tests/support/records.py" entries <in.rec | awk '{ print $1, $2, $3, $5, $7 }')
}

@test "the entry after a switch is found across the ends of matrices, and under a stuck clock" {
	local step
	for step in 1 0; do
		awk -v step=$step 'BEGIN {
			for (i = 0; i < 3000; i++) {
				print i * step, 0, 5 + i % 2, "sched_switch R", 6 - i % 2
				print i * step, 0, 5 + i % 2, "first"
				print i * step, 0, 5 + i % 2, "last"
			} }' | scenario | ks-sched 2>/dev/null | ks-dump --format jsonl >out
		assert_equal "$(grep orig_pid out | grep -c '"last"')" 3000
		assert_equal "$(grep -c orig_pid out) $(grep -c preempt_latency out)" "6000 2999"
	done
}

@test "running it twice changes nothing, and only new machines are analysed" {
	ks-read "$TRACES/boot-a.dat" | ks-sched -o once.rec
	ks-sched once.rec >twice.rec
	cmp twice.rec once.rec
	ks-read "$TRACES/boot-b.dat" -o b.rec
	ks-merge once.rec b.rec 2>/dev/null | ks-sched | ks-dump --format jsonl >late
	ks-sched b.rec | ks-merge once.rec - 2>/dev/null | ks-dump --format jsonl | cmp - late
	assert_error 'through ks-sched --start waking' ks-sched --start wakeup once.rec
}

@test "a trace without wake-ups gets a note" {
	ks-read "$TRACES/sched-switch-only.dat" | ks-sched 2>notes >/dev/null
	grep 'no wake-up events, so only preemption and run times' notes
}

@test "what would give false numbers is refused, with the fix" {
	assert_error 'counts cycles.*ks-calib --hz' ks-sched <(ks-read "$TRACES/clock-x86-tsc.dat")
	assert_error 'no sched_switch events.*record -e sched' ks-sched <(ks-read "$TRACES/page-encodings.dat")
	ks-read "$TRACES/sched-basic.dat" -o in.rec
	assert_error 'an earlier stage has dropped.*--hide' ks-sched <(ks-filter --cpu 1 in.rec)
	assert_error 'an earlier stage has dropped' ks-sched <(ks-filter --comm hackbench in.rec)
	assert_equal "$(ks-filter --hide --cpu 1 in.rec | waits)" "$(waits <in.rec)"
}

@test "a switch that is too short for its format is an error" {
	scenario <<<"1 0 5 sched_switch S 7" | ks-filter --rows | "$PYTHON" "$ROOT/tests/support/records.py" messages |
		jq -c 'if type == "array" then .[6].hex |= .[:20] else . end' |
		"$PYTHON" "$ROOT/tests/support/records.py" pack >short.rec
	assert_error 'cannot read next_pid of the sched_switch at 1000 on CPU 0: the entry is too short' ks-sched short.rec
}

@test "advice on missing events fits the window" {
	assert_error 'no sched_switch events; widen the time window' \
		ks-sched <(ks-read --from +100ms --to +101ms "$TRACES/sched-basic.dat")
}
