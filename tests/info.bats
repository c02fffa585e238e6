#!/usr/bin/env bats
# ks-info: what a stream holds, and --check.
load setup

# query_contents KIND FILTER < STREAM
query_contents() {
	ks-info --format jsonl | jq -r "select(.kind == \"$1\") | $2 | map(tostring) | join(\" \")"
}

# query_findings FILTER < STREAM: they must come with exit status 1.
query_findings() {
	local status=0
	ks-info --check --format jsonl >findings.jsonl || status=$?
	[ "$status" = 1 ] || echo "exit status $status"
	jq -r "$1 | map(tostring) | join(\" \")" findings.jsonl
}

recording() {
	printf '%s\n' "$@" | "$PYTHON" "$ROOT/tests/support/tracedat.py" pages | ks-read
}

@test "events by kind, and each CPU's count and span, equal trace-cmd's" {
	trace-cmd report -N -t "$TRACES/sched-basic.dat" | sed -n 's/^.* \[0*\([0-9]\)\] *\([0-9]*\)\.\([0-9]*\): \([a-z_]*\):.*/\1 \2\3 \4/p' >lines
	ks-read "$TRACES/sched-basic.dat" -o in.rec
	diff <(query_contents event '[.count, .event]' <in.rec | sort) <(cut -d' ' -f3 lines | sort | uniq -c | sed 's/^ *//' | sort)
	diff <(query_contents cpu '[.cpu, .count, .first, .last]' <in.rec) \
		<(awk '!n[$1]++ { first[$1] = $2 } { last[$1] = $2 } END { for (c in n) print c, n[c], first[c], last[c] }' lines | sort)
	assert_equal "$(query_contents stream '[.count, .cpus, .duration == .last - .first]' <in.rec)" "3245 4 true"
}

@test "sources, buffers, clocks, calibrations and stages are listed for each machine" {
	cp "$TRACES"/{multi-buffer,arch-s390x}.dat .
	ks-merge <(ks-read multi-buffer.dat) <(ks-read arch-s390x.dat | ks-calib --offset 1us) -o in.rec
	assert_equal "$(query_contents machine '[.source, .bits, .byte_order]' <in.rec | xargs)" "multi-buffer.dat 64 little arch-s390x.dat 64 big"
	assert_equal "$(query_contents stream '[.machine, .buffer, .clock, .unit, .offset]' <in.rec | sort | xargs)" \
		"0 local ns 0 0 irqs local ns 0 0 timers local ns 0 1 local ns 1000"
	assert_equal "$(query_contents stage 'select(.machine == 1) | [.command]' <in.rec | xargs)" "ks-read ks-calib --offset 1us ks-merge"
	ks-info in.rec | grep -Fx '  stages       ks-read | ks-calib --offset 1us | ks-merge'
}

@test "a guest is linked to its host" {
	ks-merge <(ks-read "$TRACES/kvm-guest.dat") <(ks-read "$TRACES/kvm-host.dat") -o in.rec
	assert_equal "$(query_contents machine '[.host, .guests]' <in.rec)" $'1 \nnull "3": vCPU 0 is pid 160, vCPU 1 is pid 161'
}

@test "loss is counted per CPU, and a gap without a count is not shown as none" {
	ks-read "$TRACES/page-encodings.dat" -o in.rec
	assert_equal "$(query_contents cpu '[.count, .gaps, .lost, .uncounted_gaps]' <in.rec)" "11 5 $((7 + 9 + 9 + 11)) 1"
	ks-info in.rec | grep -E ' 5 +36\+\?$'
}

@test "CSV is one table with the values of JSON Lines" {
	ks-read "$TRACES/lost-overwrite.dat" -o in.rec
	ks-info --format csv in.rec -o info.csv
	ks-info --format jsonl in.rec -o info.jsonl
	"$PYTHON" - <<-'END'
		import csv, json
		rows = list(csv.DictReader(open("info.csv"), strict=True))
		for row, line in zip(rows, open("info.jsonl"), strict=True):
		    cells = {k: v if isinstance(v, str) else json.dumps(v) for k, v in json.loads(line).items()}
		    assert {k: v for k, v in row.items() if v != ""} == {k: v for k, v in cells.items() if v not in ("", "null")}
	END
}

@test "cycles are not shown as seconds" {
	run -0 ks-info <(ks-read "$TRACES/clock-x86-tsc.dat")
	[[ $(grep x86-tsc <<<"$output" | tail -n 1) =~ cycles\ +4\ +1246\ +[0-9]+\ +[0-9]+\ +[0-9]+\ cycles ]]
}

@test "a stream without spans or formats is described from its entries" {
	printf '%s\n' '5 0 9 1 77 255' '8 0 9 1 77 248' '8 0 2 1 -2 255' |
		"$PYTHON" "$ROOT/tests/support/records.py" write rows >in.rec
	assert_equal "$(query_contents cpu '[.cpu, .count, .hidden, .first, .uncounted_gaps]' <in.rec | xargs)" "2 0 0 null 1 9 2 1 5 0"
	assert_equal "$(query_contents event 'select(.count == 2) | [.event]' <in.rec)" unknown_77
}

@test "control bytes in names do not reach the terminal" {
	cp "$TRACES/lost-overwrite.dat" $'a\e[2J.dat'
	ks-read $'a\e[2J.dat' -o in.rec
	ks-info in.rec >out
	ks-info --check in.rec >>out || true
	assert_equal "$(grep -c $'\e' out)" 0
	grep -F 'a\x1b[2J.dat, CPU 0' out
}

@test "--check passes intact traces" {
	for name in sched-basic why-blocked multi-buffer clock-tsc2nsec clock-x86-tsc kvm-guest empty; do
		assert_equal "$name: $(ks-read "$TRACES/$name.dat" | ks-info --check | cut -d: -f1)" "$name: ok"
	done
	ks-read "$TRACES/sched-basic.dat" | ks-sched | ks-info --check
}

@test "--check lists flagged loss, and what the kernel's statistics add" {
	# The overruns are those of "trace-cmd report --stat".
	assert_equal "$(ks-read "$TRACES/lost-overwrite.dat" | query_findings '[.check, .cpu, .count]' | xargs)" \
		"lost 0 2006 lost 1 null statistics 0 2006 statistics 1 2757"
}

@test "--check finds loss that nothing flags" {
	switch() {
		printf '{"ts":%s,"event":"sched_switch","fields":{"prev_pid":%s,"next_pid":%s}}\n' "$@"
	}
	{
		echo '{"ts":5,"event":"sched_waking","fields":{"pid":7}}'
		switch 10 0 7 20 7 0 30 0 7 40 8 0
	} | ks-pack -o in.rec
	assert_equal "$(query_findings '[.check, .count, .ts]' <in.rec | xargs)" "unexplained 1 30 mismatched 1 40"
}

@test "--check notices a CPU whose clock is skewed" {
	printf 'ts,offset,cpu\n0,-100us,2\n' >skew.csv
	ks-read "$TRACES/why-blocked.dat" | ks-calib --table skew.csv | query_findings '[.check]' | grep -x unseen
}

@test "--check does not take a filter's work for loss, and says so" {
	ks-read "$TRACES/sched-basic.dat" | ks-filter --cpu 1 -o in.rec
	run -0 ks-info --check in.rec
	[[ $output == *'check the stream before the filter'* ]]
}

@test "--check lists CPUs that ran tasks but were not traced" {
	assert_equal "$(ks-read "$TRACES/some-cpus-empty.dat" | query_findings 'select(.check == "untraced") | [.cpu]' | sort | xargs)" "0 2"
}

@test "--check lists a clock that stepped back" {
	recording '0 100,200,150,160,300,290' '1 120' >in.rec
	assert_equal "$(query_findings '[.check, .cpu, .count, .ts, .text]' <in.rec)" \
		"backwards 0 2 200 the clock stepped back 2 times, by up to 50 ns, and was held"
}

@test "--check reports buffers on different clocks, until their units are stated" {
	ks-read "$TRACES/instance-clocks.dat" -o in.rec
	[[ $(query_findings '[.check, .text]' <in.rec) == 'clock '*'different clocks'* ]]
	[[ $(ks-calib --offset 300 in.rec | query_findings '[.check]') == clock ]]
	ks-read --buffer top "$TRACES/instance-clocks.dat" | ks-info --check
	odd=$(query_contents stream 'select(.buffer == "tsc" or .buffer == "count") | [.stream]' <in.rec | paste -sd,)
	ks-calib --stream "$odd" --hz 2.596GHz in.rec -o converted.rec
	run -0 ks-info --check converted.rec
}

@test "--check reports buffers that lie far apart" {
	printf '{"ts":"%s","stream":%s,"machine":0}\n' 1s 0 2s 0 60s 1 61s 1 | ks-pack -o in.rec
	[[ $(query_findings '[.check, .text]' <in.rec) == 'clock streams 0 '*' and 1 '*'far apart'* ]]
	ks-calib --stream 1 --offset -59s in.rec | ks-info --check
}

@test "cycles under the label of a nanosecond clock are reported, until they get a rate" {
	ks-read "$TRACES/pair-x86-tsc.dat" -o in.rec
	assert_equal "$(query_contents stream '[.clock, .unit]' <in.rec)" "local counts"
	[[ $(ks-calib --offset 300 in.rec | query_findings '[.check, .text]') == 'clock '*'--stream 0 --hz F'* ]]
	ks-calib --stream 0 --hz 2.596GHz in.rec | ks-info --check
	ks-sync <(ks-read "$TRACES/pair-local.dat") in.rec | ks-calib --table - in.rec | ks-info --check
}

@test "--check reports a TSC conversion of nanoseconds, unless it is left out" {
	[[ $(ks-read "$TRACES/clock-tsc2nsec-on-local.dat" | query_findings '[.check, .text]') == 'clock '*0.385*--raw-ts ]]
	ks-read --raw-ts "$TRACES/clock-tsc2nsec-on-local.dat" | ks-info --check
}

@test "--check passes a guest on its host's timeline, and lists one that is off" {
	merge_host_and_guest() {
		ks-merge <(ks-read "$TRACES/$1-host.dat") <(ks-read "$TRACES/$1-guest.dat" | ks-calib --offset "$2")
	}
	merge_host_and_guest kvm 0 | ks-info --check
	merge_host_and_guest kvm-2 0 | ks-info --check
	assert_equal "$(merge_host_and_guest kvm 1ms | query_findings '[.check, .machine, .cpu]' | xargs)" "guest 1 0 guest 1 1"
	assert_equal "$(merge_host_and_guest kvm 1h | query_findings '[.count]' | xargs)" "$(ks-read "$TRACES/kvm-guest.dat" | query_contents cpu '[.count]' | xargs)"
}

# check_edited_host EVENTS ARCHITECTURE: --check on a guest and its host, which never recorded the events
# that match the regular expression EVENTS.
check_edited_host() {
	ks-read --rows "$TRACES/kvm-host.dat" | records messages | grep -v '"type": "attachment"' >host.json
	"$PYTHON" - "$@" <<-'END' | records pack >host.rec
		import json, re, sys
		header, *entries, end = map(json.loads, open("host.json"))
		omitted = {f["id"] for f in header["formats"] if re.fullmatch(sys.argv[1], f["name"])}
		entries = [entry for entry in entries if entry[4] not in omitted]
		machine = header["machines"][0]
		machine["uname"] = machine["uname"].replace("x86_64", sys.argv[2])
		for message in header, *entries, end | {"count": len(entries)}:
		    print(json.dumps(message))
	END
	ks-merge host.rec <(ks-read "$TRACES/kvm-guest.dat") | ks-info --check
}

@test "--check advises only the guest-mode events that the host lacks and its architecture has" {
	run -0 check_edited_host 'kvm_entry|kvm_exit' x86_64
	[[ $output == *'; record -e kvm_entry -e kvm_exit there'* ]]
	run -0 check_edited_host kvm_entry x86_64
	[[ $output == *'; record -e kvm_entry there'* ]]
	run -0 check_edited_host 'kvm_entry|kvm_exit' s390x
	[[ $output == *'; record -e kvm_s390_sie_enter -e kvm_s390_sie_exit there'* ]]
}

@test "--check does not take a window's edge for a guest's clock error" {
	ks-merge <(ks-read "$TRACES/kvm-host.dat") <(ks-read "$TRACES/kvm-guest.dat") -o in.rec
	# This holds an event of vCPU 0 and the kvm_exit after it, but not the kvm_entry before it.
	ks-filter --from 32519410722 --to 32522770587 in.rec -o window.rec
	run -0 ks-info --check window.rec
	[[ $output == *'vCPU 0 cannot be checked against its host: the stream has too few KVM events'* ]]
}

@test "--check does not take a pending signal, a thread's exec or CPU hotplug for loss" {
	for name in signal-pending-6.1 thread-exec-6.12rt hotplug-6.12rt; do
		assert_equal "$name: $(ks-read "$TRACES/$name.dat" | ks-info --check | cut -d: -f1)" "$name: ok"
	done
}

@test "a selector has the effect of ks-filter" {
	local selector=(--cpu "0,2" --from +100ms --event 'sched_*')
	ks-filter "${selector[@]}" "$TRACES/why-blocked.dat" | ks-info --format csv | grep -v ^stage >expected
	ks-info "${selector[@]}" --format csv "$TRACES/why-blocked.dat" | grep -v ^stage | diff - expected
	assert_equal "$(awk -F, '$1 == "cpu" && $20 > 0 { print $4 }' expected | xargs)" '0 2'
	run -1 ks-info --check "$TRACES/flight.dat"
	ks-info --check --from 19.0 "$TRACES/flight.dat"
}

@test "a truncated stream gives no report" {
	ks-read "$TRACES/lost-overwrite.dat" -o whole.rec
	head -c -3 whole.rec >cut.rec
	assert_error 'cut.rec: .*no end message' ks-info cut.rec
	[ ! -s refused.out ]
	assert_error 'cut.rec: .*no end message' ks-info --check --format csv cut.rec
	[ ! -s refused.out ]
}
