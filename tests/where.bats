#!/usr/bin/env bats
# ks-filter --where on enumerations, and on fields whose type differs between events.
load setup

# count_selected FILE OPTION...
count_selected() {
	ks-filter "${@:2}" "$1" | ks-dump --format jsonl | jq -s 'map(select(.system != "ks")) | length'
}

# count_reported TRACE REGEX: the matching lines of trace-cmd's report. Fails if there are none.
count_reported() {
	trace-cmd report -N "$TRACES/$1.dat" | grep -cE "$2"
}

# list_selected EXPRESSION: the timestamps that it selects from mixed.rec.
list_selected() {
	ks-filter --where "$1" mixed.rec | ks-dump --format jsonl | jq -sc 'map(.ts)'
}

pack_mixed() {
	ks-pack -o mixed.rec <<-'LINES'
		{"ts":1,"event":"integer","value":5}
		{"ts":2,"event":"integer","value":7}
		{"ts":3,"event":"fraction","value":5.5}
		{"ts":4,"event":"digits","value":"7"}
	LINES
}

@test "a KVM exit reason compares by its name, in either vendor's spelling" {
	local halts exits
	ks-read "$TRACES/kvm-host.dat" -o host.rec
	halts=$(count_reported kvm-host ' kvm_exit: .* reason hlt ')
	exits=$(count_reported kvm-host ' kvm_exit: ')
	assert_equal "$(count_selected host.rec --where 'exit_reason == "HLT"')" "$halts"
	assert_equal "$(count_selected host.rec --where '"hlt" == exit_reason')" "$halts"
	assert_equal "$(count_selected host.rec --where 'exit_reason != "HLT"')" $((exits - halts))
}

@test "a softirq's vector compares by its name, by patterns and by its number" {
	local timers all
	ks-read "$TRACES/why-blocked.dat" -o trace.rec
	timers=$(count_reported why-blocked 'action=TIMER')
	all=$(count_reported why-blocked 'action=')
	assert_equal "$(count_selected trace.rec --where 'vec == "TIMER"')" "$timers"
	assert_equal "$(count_selected trace.rec --where 'vec == 1')" "$timers"
	assert_equal "$(count_selected trace.rec --where 'vec ~ "TIM*"')" "$timers"
	assert_equal "$(count_selected trace.rec --where 'vec !~ "^tim"')" $((all - timers))
	assert_equal "$(count_selected trace.rec --where 'vec =~ "^timer\|rcu"')" \
		"$(count_reported why-blocked 'action=(TIMER|RCU)')"
}

@test "a name or a pattern that the enumeration lacks is an error that lists the names" {
	ks-read "$TRACES/why-blocked.dat" -o trace.rec
	assert_error "'vec' of irq/softirq_.* HI, TIMER, NET_TX" ks-filter --where 'vec == "TIMERS"' trace.rec
	assert_error 'no such name' ks-filter --where 'vec != "TIMERS"' trace.rec
	assert_error 'no such name' ks-filter --where 'vec ~ "X*"' trace.rec
	ks-read "$TRACES/kvm-host.dat" -o host.rec
	assert_error "'exit_reason' .* no such name" ks-filter --where 'exit_reason == "HALT"' host.rec
}

@test "a field that is a number in one event and text in another is compared in both" {
	pack_mixed
	assert_equal "$(list_selected 'value > 5')" '[2,3,4]'
	assert_equal "$(list_selected '6 > value')" '[1,3]'
	assert_equal "$(list_selected 'value != 7')" '[1,3]'
	assert_equal "$(list_selected 'value == "7"')" '[2,4]'
	assert_equal "$(list_selected 'value ~ "5*"')" '[1,3]'
}

@test "a value that cannot be converted is refused, with its event and field" {
	pack_mixed
	assert_error "'value' is text in user/fraction" ks-filter --where 'value + 1 > 5' mixed.rec
	ks-pack -o mixed.rec <<-'LINES'
		{"ts":1,"event":"integer","value":5}
		{"ts":2,"event":"word","value":"high"}
		{"ts":3,"event":"list","value":[5]}
	LINES
	assert_error "'value' is text in user/word" ks-filter --where 'value > 1' mixed.rec
	assert_error "'value' is an array in user/list" ks-filter --where 'value == 5' mixed.rec
	assert_equal "$(count_selected mixed.rec --event integer,word --where 'value != 5')" 1
}

@test "after ks-sched, PID and common_pid are the recorded pid" {
	local expected
	ks-read "$TRACES/why-blocked.dat" | ks-sched -o trace.rec
	expected=$(count_reported why-blocked '[a-z]-194 .* sched_switch: .* next_pid=0 ')
	assert_equal "$(count_selected trace.rec --event sched_switch --where 'PID == 194 && next_pid == 0')" "$expected"
	assert_equal "$(count_selected trace.rec --event sched_switch --where 'common_pid == 194 && next_pid == 0')" "$expected"
}
