#!/usr/bin/env bats
# ks-why on a host and its guests.
load setup
load scenario
load why

# The guest's task 7 waits from 10 to 100 behind task 6, on the vCPU of the host's thread 20.
create_preempted_vcpu_stream() {
	grep -Ev -- "${1:-^$}" <<-EOF | scenario
		0   0:0:0 0  sched_switch R 20
		1   0:0:0 20 kvm_entry
		2   0:0:1 30 kvm_entry
		5   1:1:0 0  sched_switch R 6
		10  1:1:0 6  sched_wakeup 7
		12  0:0:1 30 kvm_exit hlt
		20  0:0:0 20 kvm_exit npf
		25  0:0:0 20 sched_switch R 21
		85  0:0:0 21 sched_switch S 20
		88  0:0:0 20 kvm_entry
		100 1:1:0 6  sched_switch S 7
		110 0:0:0 20 kvm_exit hlt
		111 0:0:0 20 sched_switch S 0
	EOF
}

@test "a vCPU that was preempted while the guest's task slept is found by that task's name or pid" {
	local found='"\(.ts) \(.duration) \(.causes[0].comm) \(.guest | "\(.name) \(.vcpu) \(.woken[0].comm)")"'
	kvm_pair kvm | ks-sched -o in.rec
	assert_equal "$(query_why "$found" --comm victim --top 1 <in.rec)" "33703215654 60202067 host-hog 3 1 victim"
	assert_equal "$(query_why .duration --pid 138 --stream 1 --top 1 <in.rec)" 60202067
}

@test "a vCPU that was preempted while the guest's task ran is found by that task's name" {
	kvm_pair kvm-2 | ks-sched -o in.rec
	assert_equal "$(query_why '"\(.ts) \(.duration) \(.causes[0].comm) \(.guest.running.pid)"' --comm victim --top 1 <in.rec)" \
		"74227864080 60177574 host-hog 170"
	ks-why --comm victim --top 1 in.rec | grep 'victim (pid 170.*seemed to be running'
}

@test "exit reasons have the names that trace-cmd prints" {
	kvm_pair kvm | ks-why --top 0 --format jsonl |
		jq -r '.causes[] | select(.kind == "hypervisor").comm' | grep -v '^host ' | sort -u >named
	trace-cmd report -N "$TRACES/kvm-host.dat" | grep -oP ' reason \K\S+' | sort -u >printed
	grep -x msr named
	assert_equal "$(comm -23 named printed)" ""
}

@test "time out of guest mode goes to the hypervisor and the host's tasks, not to another VM" {
	assert_equal "$(create_preempted_vcpu_stream | get_causes --vcpu 0=20)" "host-task 21 60|task 6 22|hypervisor npf 8"
	assert_equal "$(create_preempted_vcpu_stream | get_causes --vcpu 1:0=0:20)" "host-task 21 60|task 6 22|hypervisor npf 8"
	assert_equal "$(create_preempted_vcpu_stream | get_causes)" "task 6 90"
}

@test "a host with only KVM events, or only switches, reports what those show" {
	assert_equal "$(create_preempted_vcpu_stream '0:0:0.*switch' | get_causes --vcpu 0=20)" "hypervisor npf 68|task 6 22"
	assert_equal "$(create_preempted_vcpu_stream kvm_ | get_causes --vcpu 0=20)" "host-task 21 60|task 6 30"
	create_preempted_vcpu_stream '0:0:0.*switch' | ks-why --vcpu 0=20 | grep 'record the host with -e sched'
}

@test "a gap in the host's trace is unknown time in the guest" {
	assert_equal "$(scenario <<-EOF | get_causes --vcpu 0=20
		1  0:0:0 0  sched_switch R 20
		2  0:0:0 20 kvm_entry
		10 1:1:0 6  sched_wakeup 7
		20 0:0:0 20 ks/lost_begin
		70 0:0:0 20 ks/lost
		70 0:0:0 20 kvm_entry
		75 1:1:0 6  sched_switch S 7
		80 0:0:0 20 kvm_exit hlt
	EOF
	)" "unknown events are missing 50|task 6 15"
}

@test "a guest whose clock disagrees with its host's gets a note" {
	ks-merge <(ks-read "$TRACES/kvm-host.dat") <(ks-read "$TRACES/kvm-guest.dat" | ks-calib --offset 3ms) |
		ks-why | grep 'lie outside guest mode'
	kvm_pair kvm | ks-why >report
	run ! grep 'outside guest mode' report
}

# get_exit_cause ARCHITECTURE ENTRY_EVENT REENTRY_EVENT EXIT_ROW [PRINT_FORMAT]: the largest cause
# of a wait in which the vCPU is out of guest mode for 60 us. PRINT_FORMAT replaces the exit event's.
get_exit_cause() {
	scenario <<-EOF | set_uname "Linux box 6.12.0 $1" >in.rec
		1  0:0:0 0  sched_switch R 20
		2  0:0:0 20 $2
		10 1:1:0 6  sched_wakeup 7
		20 0:0:0 20 $4
		80 0:0:0 20 $3
		90 1:1:0 6  sched_switch S 7
		95 0:0:0 20 print
	EOF
	"$PYTHON" - "${4%% *}" "${5:-}" <<-'EOF' | get_causes --vcpu 0=20 | cut -d '|' -f 1
		import sys, msgpack
		for message in msgpack.Unpacker(open("in.rec", "rb")):
		    for format in message.get("formats", []) if isinstance(message, dict) else []:
		        if format["name"] == sys.argv[1] and sys.argv[2]:
		            format["text"] = format["text"].split("print fmt:")[0] + f'print fmt: "%s", {sys.argv[2]}\n'
		    if isinstance(message, dict):
		        message.pop("crc32", None)
		    sys.stdout.buffer.write(msgpack.packb(message))
	EOF
}

@test "guest mode and exit reasons are recognised on Arm" {
	local names='__print_symbolic(REC->ret, { 0, "IRQ" }, { 2, "TRAP" }), __print_symbolic(REC->esr_ec, { 0, "UNKNOWN" }, { 1, "WFx" })'
	assert_equal "$(get_exit_cause aarch64 kvm_entry kvm_entry 'kvm_exit ret=2 esr_ec=1' "$names")" "hypervisor WFx 60"
	assert_equal "$(get_exit_cause aarch64 kvm_entry kvm_entry 'kvm_exit ret=0 esr_ec=0' "$names")" "hypervisor IRQ 60"
}

@test "guest mode and exit reasons are recognised on powerpc and s390" {
	assert_equal "$(get_exit_cause ppc64le kvm_guest_enter kvm_guest_enter 'kvm_guest_exit trap=0x980' \
		'__print_symbolic(REC->trap, {0x900, "DECREMENTER"}, {0x980, "HV_DECREMENTER"})')" "hypervisor HV_DECREMENTER 60"
	assert_equal "$(get_exit_cause s390x kvm_s390_sie_enter kvm_s390_sie_enter 'kvm_s390_sie_exit icptcode=28' \
		'__print_symbolic(REC->icptcode, { 0x04, "Instruction" }, { 0x1c, "Wait state" })')" "hypervisor Wait state 60"
}

@test "guest mode and exit reasons are recognised on RISC-V, MIPS and LoongArch" {
	assert_equal "$(get_exit_cause riscv64 kvm_entry kvm_entry 'kvm_exit scause=21')" "hypervisor load guest-page fault 60"
	assert_equal "$(get_exit_cause riscv64 kvm_entry kvm_entry 'kvm_exit scause=0x8000000000000005')" "hypervisor timer interrupt 60"
	assert_equal "$(get_exit_cause mips64 kvm_enter kvm_reenter 'kvm_exit reason=32' \
		'__print_symbolic(REC->reason, { 0, "Interrupt" }, { 32, "WAIT" })')" "hypervisor WAIT 60"
	assert_equal "$(get_exit_cause loongarch64 kvm_enter kvm_reenter 'kvm_exit reason=22')" "hypervisor GSPR 60"
}
