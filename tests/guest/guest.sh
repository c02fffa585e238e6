#!/bin/sh
# Runs as root in the virtual machine; check.py judges the files that it leaves.
[ "$(hostname)" = guest ] || {
	echo "$0: this changes the kernel's tracing, so it runs only on the host name 'guest'" >&2
	exit 2
}
set -x
tracing=/sys/kernel/tracing
events='-e sched_switch -e sched_waking -e sched_wakeup'
uname -r >release

print_state() { (cd $tracing && ls instances && cat trace_clock tracing_on set_event current_tracer); }

# Sets instance to the directory of the running ks-live, once it traces.
wait_for_tracing() {
	for _ in $(seq 600); do
		instance=$(echo $tracing/instances/ks-live-*)
		grep -q . "$instance/set_event" && grep -q 1 "$instance/tracing_on" && return
		sleep 0.2
	done 2>/dev/null
	exit 1
}

umount $tracing
ks-live --duration 1s >/dev/null 2>unmounted.err
cat unmounted.err /proc/mounts
mount -t tracefs tracefs $tracing

print_state >state.before

# Ctrl-C signals a whole process group. This shell's background jobs would ignore it.
cat >/tmp/inversion <<'END'
echo $$ >/tmp/group
trap : INT
ks-live -e sched -e irq --markers | ks-span --begin 'print=cycle * begin' --end 'print=cycle * end' |
	ks-snapshot --top 3 --output-directory spikes
echo $? >inversion.status
END
(wait_for_tracing && inject-delay inv 900 100 200 >injected; kill -INT "-$(cat /tmp/group)") &
setsid sh /tmp/inversion
wait
print_state >state.interrupt

(wait_for_tracing && sleep 1; kill -INT "-$(cat /tmp/group)") &
# shellcheck disable=SC2016 # the inner shell expands it
setsid sh -c 'echo $$ >/tmp/group; trap : INT; ks-live | ks-sched | ks-stat >table'
wait

ks-live -o terminated.rec &
wait_for_tracing
kill -TERM $!
wait
print_state >state.terminate

ks-live | head -c 1 >/dev/null
print_state >state.pipe

mkdir -p /etc
echo "nobody:x:65534:65534::/:/bin/sh" >>/etc/passwd
su nobody -c 'ks-live >/dev/null' 2>permission.err

ks-live >/dev/null &
wait_for_tracing
kill -KILL $!
wait
cat "$instance/tracing_on" >killed.tracing_on

# This also removes the instance that SIGKILL has left.
ks-live -e sched -e raw_syscalls --duration 2s -o idle.rec
print_state >state.duration

# SIGSTOP forces a gap.
# shellcheck disable=SC2086
trace-cmd start -B reference -C mono -b 30000 $events
# shellcheck disable=SC2086 # events is a list of words
ks-live $events --buffer-size 64 -o loaded.rec &
live=$!
wait_for_tracing
hackbench -g 1 -l 10
kill -STOP $live
hackbench -p -g 1 -f 4 -l 400 -s 4000
kill -CONT $live
hackbench -g 1 -l 10
kill -TERM $live
wait
trace-cmd stop -B reference
trace-cmd extract -B reference -o reference.dat
rmdir $tracing/instances/reference 2>/dev/null

# measure_cost NAME COMMAND...: the CPU time of a recorder and its children, including their
# start. System calls give the highest rate of events, which reduces the share of the start.
measure_cost() {
	name=$1
	shift
	dd if=/dev/zero of=/dev/null bs=1 &
	load=$!
	command time -f '%U %S' -o "$name.time" "$@"
	kill $load
	wait
}
measure_cost live ks-live -e raw_syscalls --duration 8s -o live.rec
measure_cost record trace-cmd record -C mono -b 4096 -e raw_syscalls -o record.dat sleep 8
exit 0
