#!/usr/bin/env bats
# ks-plot. The waits and their causes are known from the workloads: hog blocks victim, host-hog a vCPU.
load setup

# query_svg FILTER OPTION...: a jq filter on what the SVG shows.
query_svg() {
	local filter=$1
	shift
	ks-plot "$@" | "$PYTHON" "$ROOT/tests/support/svg_lanes.py" | jq -rc "$filter"
}

# run_on_terminal COLUMNS COMMAND
run_on_terminal() {
	TERM=xterm script -qec "stty cols $1; $2" /dev/null </dev/null | tr -d '\r'
}

write_why_blocked() {
	ks-read "$TRACES/why-blocked.dat" -o why.rec
}

@test "the headline names the longest wait and who ran meanwhile" {
	write_why_blocked
	assert_equal "$(query_svg '.texts[0]' why.rec)" 'victim (194) waited 39.474 ms while hog (195) ran on CPU 1'
	assert_equal "$(query_svg '[.lanes[].name][:5], (.lanes | length)' why.rec)" \
		'["CPU 0","CPU 1","CPU 2","CPU 3","victim 194"]'$'\n9'
}

@test "a wait's box lies where the axis says, and its tooltip has the exact times" {
	write_why_blocked
	# 900 pixels from x = 190, each 100 us. The wait of 39473921 ns ends at 15.479660330 s.
	assert_equal "$(query_svg '.lanes[4].boxes[] | select(.class == "wakeup" and .width > 20) | .x, .width, .tooltip' \
		--from 15.41s --to 15.5s --pid 194 why.rec)" "491.9
394.7
victim (194): wake-up wait, 39.474 ms, CPU 1, mostly behind hog (195)
15.440186409 to 15.479660330 s"
	grep -q 'x="490" y="[0-9]*">15.44<' <(ks-plot --from 15.41s --to 15.5s why.rec)
}

@test "a task that returns after 20,000 others have run still has its first wait and run" {
	# Task 5 waits for 1 us at 0, and for 1 ms at 1 s. The others wait for 2 us, and run longer.
	jq -nc 'def life($pid; $ts; $wait; $run):
			{ts: $ts, event: "sched_waking", fields: {pid: $pid}},
			{ts: ($ts + $wait), event: "sched_switch", next_pid: $pid, pid: 0},
			{ts: ($ts + $wait + $run), event: "sched_switch", next_pid: 0, pid: $pid};
		life(5; 0; 1000; 500), (range(20000) | life(100 + .; 10000 * (. + 1); 2000; 3000)),
		life(5; 1000000000; 1000000; 700)' | ks-pack -o tasks.rec
	assert_equal "$(query_svg '.lanes[1].boxes[].tooltip // empty' --top 1 tasks.rec | grep -o ': .*, CPU' | sort | xargs -d '\n')" \
		': run, 500 ns, CPU : run, 700 ns, CPU : wake-up wait, 1.000 ms, CPU : wake-up wait, 1.000 us, CPU'
}

@test "a range inside a wait still shows it, with its whole length" {
	write_why_blocked
	assert_equal "$(query_svg '.texts[0], (.lanes[4].boxes[] | select(.class == "wakeup") | .width)' \
		--from 15.45s --to 15.4509s why.rec)" \
		$'victim (194) waited 39.474 ms while hog (195) ran on CPU 1\n900'
}

@test "the picture is the same with and without ks-sched" {
	local trace
	for trace in why-blocked lost-events multi-buffer; do
		ks-read "$TRACES/$trace.dat" -o a.rec
		ks-plot a.rec -o plain.svg
		ks-sched a.rec | ks-plot | cmp - plain.svg
	done
}

@test "a wait that the trace cuts short is drawn as open, not as finished" {
	assert_equal "$(ks-read --to 15.479s "$TRACES/why-blocked.dat" |
		query_svg '.texts[0][:39], (.lanes[4].boxes | map(select(.class == "open")) | length)')" \
		$'victim (194) was still waiting after 38\n1'
}

@test "host and guest have their own lanes, and --stream chooses whose tasks are meant" {
	ks-merge <(ks-read "$TRACES/kvm-host.dat") <(ks-read "$TRACES/kvm-guest.dat") -o a.rec
	assert_equal "$(query_svg '.texts[0]' a.rec)" 'CPU 1/KVM (161) waited 60.202 ms while host-hog (222) ran on CPU 2'
	assert_equal "$(query_svg '[.lanes[].name]' --pid 15 a.rec)" \
		'["CPU 0","CPU 1","CPU 2","rcu_preempt 15","CPU 0","CPU 1","rcu_preempt 15"]'
	assert_equal "$(query_svg '[.lanes[].name]' --pid 15 --stream 1 a.rec)" \
		'["CPU 0","CPU 1","CPU 2","CPU 0","CPU 1","rcu_preempt 15"]'
	assert_error 'no stream 2' ks-plot --stream 2 a.rec
}

@test "--pid and --comm add up, and a task that sleeps through the range keeps its lane" {
	write_why_blocked
	assert_equal "$(query_svg '[.lanes[4:][].name]' --comm 'vic*' --pid 195 --from 15s --to 15.1s why.rec)" \
		'["victim 194","hog 195"]'
	assert_equal "$(query_svg '.lanes | length' --top 0 why.rec)" 4
	assert_error 'no task in the input matches' ks-plot --comm vitcim why.rec
}

@test "gaps are marked on their CPUs, and discarded waits are counted" {
	# trace-cmd report shows 2006 events dropped on CPU 0, and an unknown number on CPU 1.
	assert_equal "$(ks-read "$TRACES/lost-overwrite.dat" |
		query_svg '[.lanes[:4][] | [.boxes[] | select(.class == "gap").tooltip]]')" \
		'[["Gap: at least 2006 events were lost"],["Gap: events were lost"],[],[]]'
	ks-read "$TRACES/lost-events.dat" | query_svg '.texts[1]' | grep -Eq ' [1-9][0-9]* discarded'
}

@test "task names are escaped" {
	ks-read "$TRACES/marker-names.dat" -o a.rec
	assert_equal "$(query_svg '[.lanes[4:][].name] - ["cause"] | sort[]' --pid 224,230,251 a.rec)" \
		$'<b>x</b> 230\nnew\\x0aline 251\nq"uo\'te 224'
	ks-plot --comm '*' --format text a.rec >screen
	run ! grep -P '[\x00-\x1f]' screen
}

@test "a name that is valid UTF-8 but no valid XML does not break the SVG" {
	records pack >a.rec <<-'EOF'
		{"type": "ksstream", "version": [1, 0], "machines": [{"source": "\u001b&", "tasks": {"hex": "0100000061efbfbf00"}}], "streams": [{}]}
		[5, 0, 0, 1, 7, 255, {"hex": ""}]
		{"type": "end", "count": 1}
	EOF
	assert_equal "$(query_svg '.lanes[1].name | explode[:2]' --pid 1 a.rec)" '[97,65533]'
}

@test "without switches, a bin shows the task of its last visible event" {
	records write rows >a.rec <<-EOF
		0 0 0 5 7 255
		1 0 0 6 7 255
		2 0 0 7 7 248
		30 0 0 8 7 255
	EOF
	ks-plot --bins 3 --pid 6 --format text a.rec >screen
	grep -q 'no runs known' screen
	grep -qx ' *CPU 0 A\.B' screen
	grep -qx ' *<\.\.\.> 6 A\.\.' screen
}

@test "a filtered stream, or one in cycles, gets no false waits" {
	write_why_blocked
	assert_equal "$(ks-filter --cpu 1 why.rec | query_svg '.texts[0]' 2>notes)" 'Tasks on each CPU'
	grep -q 'drawing events only' notes
	ks-read "$TRACES/clock-x86-tsc.dat" | ks-plot --format text >screen
	grep -q '^ *cycles ' screen
	run ! grep -E 'waited|seconds' screen
}

@test "a terminal is filled to its width, in colour unless NO_COLOR is set" {
	write_why_blocked
	run_on_terminal 70 'NO_COLOR=1 ks-plot --from 15.42s --to 15.5s why.rec' >plain
	assert_equal "$(wc -L <plain)" 70
	grep -Eq '^ +CPU 1 .*A{24}' plain
	grep -Eq '^ +victim 194 .*= 39.474 ms =' plain
	grep -q '^A hog 195' plain
	run ! grep -P '[^ -~]' plain
	run_on_terminal 70 'NO_COLOR= LC_ALL=C.UTF-8 ks-plot --from 15.42s --to 15.5s why.rec' >colour
	grep -Pq 'CPU 1 .*\x1b\[[0-9;]*m hog ' colour
}

@test "an empty trace gives a picture that says so" {
	ks-read "$TRACES/empty.dat" -o a.rec
	assert_equal "$(query_svg '.texts, .lanes' --pid 1 a.rec)" $'["No events"]\n[]'
	assert_equal "$(ks-plot --format text a.rec)" 'No events'
}

@test "times at either end of 64 bits are drawn" {
	local ts
	for ts in -9223372036854775808 9223372036854775807; do
		printf '%s 0 0 1 7 255\n' "$ts" | records write rows >a.rec
		assert_equal "$(query_svg '[.lanes[].name]' a.rec)" '["CPU 0"]'
		ks-plot --format text a.rec | grep -Eq 'CPU 0 +A|CPU 0 A'
	done
}

@test "the SVG's size and the memory do not grow with the trace" {
	require_corpus
	require_plain_build
	ks-read "$CORPUS/big/big-sched.dat" | measure_peak_kib ks-plot -o big.svg >peak
	[ "$(cat peak)" -lt 32768 ]
	[ "$(stat -c %s big.svg)" -lt 1000000 ]
}

@test "a picture in a format that it cannot write is refused" {
	write_why_blocked
	assert_error 'only SVG and text' ks-plot why.rec -o a.png
	[ ! -e a.png ]
}

@test "cycles that the file labels as nanoseconds get no axis in seconds" {
	ks-read "$TRACES/pair-x86-tsc.dat" | ks-plot --format text >plot.txt
	grep -q '^ *counts ' plot.txt
	run -1 grep -Eq 'seconds|[0-9] [mu]?s\b' plot.txt
}

@test "without runs, switches are drawn under their recorded pids, also after ks-sched" {
	write_why_blocked
	ks-filter --event sched_switch --cpu 1 why.rec | ks-plot --pid 194 -o expected.svg
	ks-sched why.rec | ks-filter --event sched_switch --cpu 1 | ks-plot --pid 194 | cmp - expected.svg
}

@test "the time before a wrapped CPU's data is drawn as lost, not as idle" {
	# CPU 0's only event is at 1.9 s, in a recording from 1 to 2 s.
	ks-read "$TRACES/fewer-than-read.dat" | ks-plot --bins 10 --from 1.05s --to 1.85s --format text >screen
	grep -qx ' *CPU 0 //////////' screen
}

@test "too many cells are refused within 1 GB" {
	require_plain_build
	# A gap on each of 4000 CPUs, through all 16384 bins.
	{
		seq -f '0 0 %g 1 -1 255' 0 3999
		seq -f '1638400 0 %g 1 -2 255' 0 3999
	} | records write matrices >a.rec
	assert_error 'more than 3000000 cells' /usr/bin/time -qf %M -o peak ks-plot --bins 16384 --pid 1 a.rec
	[ "$(cat peak)" -lt 1000000 ]
}

@test "a wait that began before the data is drawn from their start, as a lower bound" {
	# The wait ends at 15.479660330 s.
	ks-read --from 15.441s --to 15.531s "$TRACES/why-blocked.dat" -o a.rec
	assert_equal "$(query_svg '.texts[0], (.lanes[4].boxes[] | select(.class == "open") | .x, .tooltip)' a.rec)" \
		"victim (194) waited at least 38.660 ms while hog (195) ran on CPU 1
190
victim (194): open wait, at least 38.660 ms, CPU 1, began before the data
15.441000000 to 15.479660330 s"
}

@test "an initial wait is drawn although its task waits again before it is reported" {
	ks-pack -o a.rec <<-'LINES'
		{"ts":"0us","pid":5,"event":"sched_waking","fields":{"pid":8}}
		{"ts":"1us","pid":5,"event":"sched_wakeup_new","fields":{"pid":9}}
		{"ts":"300us","pid":5,"event":"sched_switch","fields":{"next_pid":7}}
		{"ts":"400us","pid":7,"event":"sched_switch","fields":{"prev_state":"R","next_pid":8}}
		{"ts":"900us","pid":8,"event":"sched_switch","fields":{"next_pid":7}}
	LINES
	assert_equal "$(query_svg '[.lanes[1].boxes[] | select(.class == "open" or .class == "preempt") | [.class, .x, .width]]' --pid 7 a.rec)" \
		'[["open",190,300],["preempt",590,500]]'
	ks-sched a.rec | ks-plot | cmp - <(ks-plot a.rec)
}

@test "the time between switches that do not match is drawn as unknown, not as idle" {
	# Only the switches to ctl were recorded, so nothing shows when it left the CPU.
	ks-plot --bins 10 --from 136.5s --to 138s --format text "$TRACES/filtered-next-comm.dat" >screen
	grep -Fqx "              CPU 1 $(printf '\\%.0s' {1..10})" screen
	ks-pack -o a.rec <<-'LINES'
		{"ts":0,"pid":0,"event":"sched_switch","fields":{"next_pid":1}}
		{"ts":200,"pid":1,"event":"sched_switch","fields":{"next_pid":2}}
		{"ts":500,"pid":3,"event":"sched_switch","fields":{"next_pid":0}}
		{"ts":900,"pid":0,"event":"sched_switch","fields":{"next_pid":1}}
	LINES
	assert_equal "$(query_svg '[.lanes[0].boxes[] | select(.class == "unknown") | [.x, .width]]' a.rec)" '[[390,300]]'
	ks-sched a.rec | ks-plot | cmp - <(ks-plot a.rec)
}

@test "an exec that changes the running task's pid leaves no unknown time" {
	ks-pack -o a.rec <<-'LINES'
		{"ts":0,"pid":0,"event":"sched_switch","fields":{"next_pid":6}}
		{"ts":400,"pid":5,"event":"sched_process_exec","fields":{"pid":5,"old_pid":6,"filename":"/bin/ls"}}
		{"ts":900,"pid":5,"event":"sched_switch","fields":{"next_pid":0}}
	LINES
	assert_equal "$(query_svg '[.lanes[0].boxes[].class] | index("unknown")' a.rec)" null
}

@test "--duration ends the range, --cpu selects lanes, and --where selects as ks-filter does" {
	write_why_blocked
	ks-plot --from 15.42 --duration 80ms --pid 194 "$TRACES/why-blocked.dat" |
		cmp - <(ks-plot --from 15.42s --to 15.5s --pid 194 why.rec)
	assert_equal "$(query_svg '[.lanes[].name]' --cpu 1,3 --top 1 why.rec)" '["CPU 1","CPU 3","victim 194"]'
	ks-plot --where 'duration > 1ms' why.rec | cmp - <(ks-sched why.rec | ks-filter --where 'duration > 1ms' | ks-plot)
}
