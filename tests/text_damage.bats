#!/usr/bin/env bats
# ftrace text as it is pasted, mailed, wrapped or damaged.
load text

WAKING='sched_waking: comm=a pid=8 prio=120 target_cpu=000'

deflate_trace() {
	printf 'capturing trace... done\nTRACE:\n'
	"$PYTHON" -c 'import sys, zlib; sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))'
}

wrap_in_html() {
	printf '%s\n' '<!DOCTYPE html>' '<title>Android System Trace</title>' '<script>' '# tracer: nop'
	print_events 'decoy: 1'
	head -c 200000 /dev/zero | tr '\0' x
	printf '\n%s\n' '</script>' '<script class="trace-data" type="application/text">' 'PROCESS DUMP' \
		'root 1 0 init' '</script>' '  <script class="trace-data" type="application/text">'
	cat
	printf '%s\n' '  </script>' '<script class="trace-data" type="application/text">' '{"traceEvents": []}  </script>' '</html>'
}

@test "line ends, encodings, padding, titles, quotes and wrappers do not change the result" {
	local command
	copy_text stack.trace
	ks-dump --format jsonl stack.trace.txt >expected
	while read -r command; do
		echo "$command"
		eval "$command" <stack.trace.txt >variant
		ks-dump --format jsonl variant | cmp - expected
	done <<'END'
sed 's/$/\r/'
sed 's/$/\r\r/'
tr '\n' '\r'
sed '1s/^/\xef\xbb\xbf/'
iconv -t UTF-16
iconv -t UTF-16LE
iconv -t UTF-16BE
{ sed 's/$/\r/' | iconv -t UTF-16 | gzip; }
sed G
sed '1s/^/\n\n/'
sed 's/$/ /'
sed 's/^ *//'
tr -s ' '
unexpand
sed '1i Trace from the board, 2024-01-05\nroot@board:~# cat /sys/kernel/tracing/trace'
sed 's/^/> /; 1i On Monday you wrote:'
sed '/^#/d'
deflate_trace
{ deflate_trace && echo stale bytes; }
wrap_in_html
END
}

@test "a last line without a newline is read only if it cannot have been truncated" {
	print_events "$WAKING" "$WAKING" >t.txt
	assert_equal "$(summarise_events <(head -c -1 t.txt))" '2 1000010000 1000020000 0'
	assert_error 'line 2: it has no newline, so the file may be truncated; add the newline' ks-read <(head -c -2 t.txt)
	assert_error 'line 2: it has no newline' ks-read <(print_events "$WAKING" 'tracing_mark_write: 12' | head -c -1)
}

@test "the kernel's trace is an error wherever it is truncated" {
	local size
	copy_text odd.trace
	for size in $(seq 700 1777 88000); do
		assert_error 'line [0-9]+: .*truncated.*--salvage' ks-read <(head -c "$size" odd.trace.txt)
	done
	assert_error 'line 20: truncated: the header states 749 events, and 8 follow' ks-read <(head -n 20 odd.trace.txt)
}

@test "a truncated atrace -z or HTML is an error" {
	copy_text stack.trace
	assert_error 'truncated zlib data' ks-read <(deflate_trace <stack.trace.txt | head -c -1)
	assert_error 'line [0-9]+: truncated: the trace-data block has no </script>' \
		ks-read <(wrap_in_html <stack.trace.txt | head -n -20)
	assert_error 'the HTML has no trace-data block with ftrace events' ks-read <(wrap_in_html </dev/null)
}

@test "a damaged line is an error with its number, and salvage marks it as loss" {
	local edit
	print_events "$WAKING" 'tracing_mark_write: a' "$WAKING" "$WAKING" >t.txt
	for edit in 's/ prio=.*//' 's/pid=8/pid=8x/' 's/pid=8/pid=99999999999/' 's/\[000\]/[0x0]/' 's/^.\{30\}//' \
		's/1\.000030/1.00003/' 's/1\.000030/1.000030000/' 's/comm=a pid=8/\x00\x00/'; do
		sed "3$edit" t.txt >damaged.txt
		assert_error 'damaged.txt: line 3: .*; ks-read --salvage may recover the rest' ks-read damaged.txt
		ks-read --salvage damaged.txt -o salvaged.rec 2>notes
		assert_equal "$(summarise_events salvaged.rec)" '3 1000010000 1000040000 1'
		grep -q 'salvaged 3 events; marked as loss: 1 damaged' notes
	done
}

@test "salvage yields no wait across a damaged line" {
	print_events 'sched_switch: swapper/0:0 [120] R ==> a:7 [120]' 'sched_switch: a:7 [120] R ==> b:8 [120]' \
		'sched_switch: b:8 [120] R ==>' 'sched_switch: b:8 [120] S ==> a:7 [120]' | ks-read --salvage -o t.rec
	assert_equal "$(summarise_waits t.rec preempt_latency)" '0 0 0'
}

@test "lines that a mailer has wrapped are an error" {
	copy_text overrun.trace
	assert_error 'line 13: the fields of sched_switch have no known form' ks-read <(fold -s -w 100 overrun.trace.txt)
	assert_error "line 2: not an event.*'root@board:~#'" ks-read <(print_events "$WAKING" && echo 'root@board:~#')
}

@test "the latency format and function_graph are refused by name" {
	assert_error 'the latency format is not supported; record with' ks-read <(printf '%s\n' '# tracer: nop' \
		'# nop latency trace v1.1.5 on 6.1.0')
	assert_error 'line 1: the latency format is not supported' ks-read --salvage \
		<(echo '      wl-214       1..... 6188915us!: tracing_mark_write: B|214|work 1')
	assert_error 'function_graph tracer is not supported' ks-read <(printf '%s\n' '# tracer: function_graph' ' 0)  | f() {')
}

@test "a header alone is an empty recording, and unknown lines after it are an error" {
	assert_equal "$(printf '# tracer: nop\n#\n' | ks-dump | wc -l)" 0
	assert_error 'none of the 2 lines is an ftrace event' ks-read <(printf '# tracer: nop\n7 0 12345 1 2 3\n')
}

@test "the report of several recordings is refused" {
	trace-cmd report -i "$TRACES/boot-a.dat" -i "$TRACES/boot-b.dat" >t.txt
	assert_error "names a file, so the text merges recordings" ks-read t.txt
}

@test "text past a limit is refused" {
	assert_error 'line 2: its length exceeds the limit of 65000 bytes' \
		ks-read <(print_events 'e: 1' "e: $(head -c 70000 /dev/zero | tr '\0' x)")
	assert_error 'exceeds the limit of 65000 bytes' ks-read <(print_events 'e: 1' && seq 20000)
	assert_error 'line 1: CPU 16384 exceeds the limit' ks-read <(print_events 'e: 1' | sed 's/\[000/[16384/')
	# shellcheck disable=SC2046 # one argument for each event
	assert_error 'event types exceeds the limit of 8192' ks-read <(print_events $(seq -f 'e%g:' 8200))
}

@test "-o replaces ks-dump's text, but no text that was recorded or is the input" {
	local program
	copy_text odd.trace
	cp odd.trace.txt original.txt
	ks-dump "$TRACES/kprobe.dat" -o dump.txt
	ks-dump odd.trace.txt -o dump.txt
	for program in ks-read ks-dump ks-sched ks-stat; do
		assert_error 'will not overwrite a text recording' $program "$TRACES/sched-basic.dat" -o odd.trace.txt
		assert_error 'will not overwrite|both the input and the output' $program odd.trace.txt -o odd.trace.txt
		assert_error 'will not overwrite|both the input and the output' $program dump.txt -o dump.txt
	done
	cmp odd.trace.txt original.txt
}
