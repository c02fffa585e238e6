#!/usr/bin/env bats
# ks-export's trace.dat, read by trace-cmd and libkshark and compared with the original.
load setup

# The event lines, without the lines about CPUs that start a report.
report_events() { trace-cmd report -t "$@" | sed -E '/^(cpus=|CPU [0-9]+ is empty)/d'; }

@test "trace-cmd prints an export as it prints the original" {
	local name
	for name in sched-basic arch-s390x arch-armhf-lost arch-ppc64el kprobe printfmt bio-a \
		large-dataloc kernel-6.12-subbuf16k multi-buffer lost-events sparse-extend sparse-cpus; do
		ks-read "$TRACES/$name.dat" | ks-export -o "$name.dat"
		report_events "$TRACES/$name.dat" >expected
		[ -s expected ]
		report_events "$name.dat" | cmp - expected
	done
}

@test "a CPU's pages keep their order through several spilled chunks" {
	jq -nc 'range(60000) | {ts: ., cpu: (. % 3), pid: 1, event: "step", fields: {n: .}}' | ks-pack |
		ks-export -o steps.dat
	report_events steps.dat | sed 's/.*n=//' | cmp - <(seq 0 59999)
}

@test "trace-cmd prints an exported window as that part of the original, and libkshark loads it" {
	ks-read --from 15.4s --to 15.5s "$TRACES/why-blocked.dat" | ks-sched | ks-export -o cut.dat
	report_events "$TRACES/why-blocked.dat" | grep -aE '\] +15\.4[0-9]{8}: ' >expected
	[ "$(wc -l <expected)" -gt 100 ]
	report_events cut.dat | cmp - expected
	assert_equal "$(kshark-job load cut.dat)" "$(wc -l <expected) entries"
}

@test "a calibrated trace has its new times, and a converted clock counts nanoseconds" {
	ks-calib --offset 2s "$TRACES/sched-basic.dat" | ks-export --format dat >shifted
	list_times() { report_events "$1" | sed -E 's/.*\] +([0-9]+)\.([0-9]{9}): .*/\1\2/'; }
	assert_equal "$(paste <(list_times shifted) <(list_times "$TRACES/sched-basic.dat") |
		awk '{ print $1 - $2 }' | sort -u)" 2000000000
	ks-calib --hz 2GHz "$TRACES/clock-x86-tsc.dat" -o converted.rec
	ks-export converted.rec -o converted.dat
	cmp <(ks-dump converted.dat) <(ks-dump converted.rec)
}

@test "an export holds only the symbols that its events use" {
	ks-export "$TRACES/kprobe.dat" -o cut.dat
	count_symbols() { trace-cmd dump --kallsyms -i "$1" | grep -cE '^[0-9a-f]{16} '; }
	[ "$(count_symbols "$TRACES/kprobe.dat")" -gt 10000 ]
	[ "$(count_symbols cut.dat)" -ge 1 ]
	[ "$(count_symbols cut.dat)" -lt 100 ]
	[ "$(stat -c %s cut.dat)" -lt "$(stat -c %s "$TRACES/kprobe.dat")" ]
}

@test "an export read back has the same waits and gaps" {
	local name
	for name in why-blocked lost-events flight clock-uptime filtered-follow; do
		ks-export "$TRACES/$name.dat" -o "$name.dat"
		ks-sched "$TRACES/$name.dat" | ks-dump --format csv >expected
		ks-sched "$name.dat" | ks-dump --format csv | cmp - expected
	done
}

@test "what a filter removed or hid stays known, so an export gives no false waits" {
	ks-export --comm victim "$TRACES/why-blocked.dat" -o filtered.dat
	assert_error 'some sched_.* events' ks-sched filtered.dat
	ks-filter --hide --cpu 1 "$TRACES/why-blocked.dat" | ks-export -o hidden.dat
	assert_equal "$(report_events hidden.dat | grep -avc ' \[001\] ')" 0
	assert_error 'some sched_.* events' ks-sched hidden.dat
}

@test "several machines are refused with the command that selects one, and stay linked apart" {
	ks-merge "$TRACES/kvm-host.dat" "$TRACES/kvm-guest.dat" -o both.rec
	assert_error 'holds one machine.*kvm-guest.dat.*ks-export --stream 0' ks-export both.rec -o both.dat
	[ ! -e both.dat ]
	ks-export --stream 0 both.rec -o host.dat
	ks-export --stream 1 both.rec -o guest.dat
	cmp <(report_events -N guest.dat) <(report_events -N "$TRACES/kvm-guest.dat")
	ks-merge host.dat guest.dat | ks-why --comm victim --top 1 | grep -q 'This thread is vCPU 1'
}

@test "a negative time is refused, and an empty trace is exported" {
	ks-calib --offset -1000s "$TRACES/sched-basic.dat" -o early.rec
	assert_error 'negative time.*ks-calib --offset' ks-export early.rec -o early.dat
	ks-export "$TRACES/empty.dat" -o empty.dat
	report_events empty.dat >events
	[ ! -s events ]
}

@test "an export replaces an earlier export, but no recording" {
	ks-export "$TRACES/sched-basic.dat" -o cut.dat
	ks-export "$TRACES/kprobe.dat" -o cut.dat
	cmp <(report_events cut.dat) <(report_events "$TRACES/kprobe.dat")
	assert_error 'will not overwrite' ks-sched "$TRACES/sched-basic.dat" -o cut.dat
	cp "$TRACES/sched-basic.dat" recording.dat
	assert_error 'will not overwrite' ks-export "$TRACES/kprobe.dat" -o recording.dat
	cmp recording.dat "$TRACES/sched-basic.dat"
}
