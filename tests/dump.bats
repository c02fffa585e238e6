#!/usr/bin/env bats
# ks-dump on real traces, and on streams made by another msgpack implementation.
# shellcheck disable=SC2030,SC2031 # each test exports its own attachments
load setup

# trace-cmd's event lines, and ours without the marks, for which it has lines of another layout.
print_reference() {
	trace-cmd report -N -t "$1" 2>/dev/null | LC_ALL=C sed -E '/^(cpus=|CPU:.*DROPPED)/d'
}

dump_without_marks() {
	ks-read "$1" 2>/dev/null | ks-dump | LC_ALL=C sed -E '/: (lost|lost_begin|clock_held): /d'
}

# make_stream FIELDS PRINT HEX...: one entry of the event "e" for each payload, given after its common
# fields. FIELDS is "declaration:offset:size:signed|...". $NAME, $BIG, $LONG_SIZE, $KALLSYMS and
# $PRINTK add more.
make_stream() {
	"$PYTHON" - "$@" <<-'PYTHON'
		import os, subprocess, sys, msgpack
		fields, print_format, *payloads = sys.argv[1:]
		rows = [f.split(":") for f in f"unsigned short common_type:0:2:0|int common_pid:4:4:1|{fields}".split("|")]
		lines = "".join("\tfield:%s;\toffset:%s;\tsize:%s;\tsigned:%s;\n" % tuple(row) for row in rows)
		text = f"name: e\nID: 1\nformat:\n{lines}\nprint fmt: {print_format}\n"
		messages = [{"type": "ksstream", "version": [1, 0], "streams": [{}],
		             "machines": [{"formats": [0], "big_endian": "BIG" in os.environ,
		                           "long_size": int(os.getenv("LONG_SIZE", 8))}],
		             "formats": [{"id": 1, "system": "ftrace", "name": os.getenv("NAME", "e"), "text": text}]}]
		for name in "kallsyms", "printk":
		    data = subprocess.check_output("zstd", input=os.getenvb(name.upper().encode(), b""))
		    messages.append({"type": "attachment", "machine": 0, "name": name, "data": data})
		messages += [[5, 0, 0, 0, int(os.getenv("ID", 1)), 255, bytes(8) + bytes.fromhex(p)] for p in payloads]
		for message in *messages, {"type": "end", "count": len(payloads)}:
		    sys.stdout.buffer.write(msgpack.packb(message))
	PYTHON
}

# The same arguments: what follows the event's name in each line.
print_payloads() {
	make_stream "$@" | ks-dump | cut -c 69- | paste -sd '~'
}

@test "text equals trace-cmd's lines, in every byte order, word size and buffer layout" {
	local name
	for name in sched-basic sched-native-v6 arch-armhf arch-armhf-lost arch-ppc64el arch-s390x \
		multi-buffer instance-only kvm-2-host kvm-guest kernel-6.12-subbuf16k \
		why-blocked lost-overwrite clock-counter clock-x86-tsc clock-date abs-timestamp-tai; do
		print_reference "$TRACES/$name.dat" >expected
		[ -s expected ]
		dump_without_marks "$TRACES/$name.dat" | cmp - expected
	done
}

@test "network events equal trace-cmd's lines, but %#x gives 0 its prefix, as in the kernel" {
	print_reference "$TRACES/large-dataloc.dat" | sed -E 's/ (mark|gso_type)=0\b/ \1=0x0/' >expected
	dump_without_marks "$TRACES/large-dataloc.dat" | diff - expected
}

@test "text equals trace-cmd's lines for symbols, trace_printk and old kernels" {
	require_corpus
	local file
	for file in "$CORPUS"/recorded/{function,function-graph}.dat "$CORPUS"/public/*.dat; do
		print_reference "$file" | sed 's/\x01/\\x01/g' >expected
		[ -s expected ]
		dump_without_marks "$file" | cmp - expected
	done
}

# The text after each event's name, joined by "~".
print_bodies() {
	ks-read "$1" | ks-dump | cut -c 69- | paste -sd '~'
}

@test "values follow C's precedence, associativity and signedness" {
	assert_equal "$(print_bodies "$TRACES/printfmt.dat")" $'0~9~2~2~5~2~error~-2~-5~-1~x\t3~EIO~'
	[[ $(print_bodies "$TRACES/sock-recv-eagain.dat") == *' length = 0, error = -11, '* ]]
}

@test "random expressions print what the C compiler computes" {
	local fields='s8 a:8:1:1|u8 b:9:1:0|short c:10:2:1|int d:12:4:1|unsigned int e:16:4:0|s64 f:24:8:1|u64 g:32:8:0'
	"$PYTHON" "$ROOT/tests/support/c_expressions.py" >format
	cc -w -fwrapv -funsigned-char -o reference reference.c
	./reference payloads >expected
	assert_equal "$(wc -l <expected)" 8
	# shellcheck disable=SC2046 # one argument for each payload
	make_stream "$fields" "$(<format)" $(<payloads) | ks-dump | cut -c 69- | tr ' ' '\n' >actual
	tr ' ' '\n' <expected | diff - actual
}

@test "a long has 32 bits on a 32-bit machine" {
	assert_equal "$(LONG_SIZE=4 print_payloads 'long v:8:4:1' '"%ld %lx %lu", REC->v, REC->v, sizeof(long)' feffffff)" '-2 fffffffe 4'
}

@test "__print_array and __print_dynamic_array print as the kernel does" {
	assert_equal "$(print_bodies "$TRACES/print-array.dat")" 'v={0x1,0x10,0xff}'
	assert_equal "$(print_payloads '__data_loc char[] d:8:4:0' '"(%s)", __print_dynamic_array(d, 1)' 0c00020030ff 0c000000)" \
		'({0x30,0xff})~({})'
}

@test "a value that depends on a kernel variable or on a struct's size prints as a question mark" {
	export KALLSYMS=$'0000000000000100 D jiffies\n0000000000000200 D vmemmap_base'
	assert_equal "$(print_payloads 'long v:8:8:0' '"%lu %p %s %lu", jiffies - REC->v, (struct page *)vmemmap_base + REC->v, REC->v == MODE ? "a" : "b", REC->v' \
		0300000000000000)" '? ? ? 3'
}

@test "timer_start, the maple tree events and a system call's buffer read as in the kernel's text" {
	require_corpus
	# Addresses differ in notation only.
	normalize() {
		sed -nE 's/^.* (timer_start|ma_read|ma_write): +/\1 /p' | sed -E 's/\(nil\)/0000000000000000/g; s/\b0x//g'
	}
	normalize <"$CORPUS/faults/all-events-6.12rt.kernel.txt" | sort >expected
	assert_equal "$(wc -l <expected)" 337
	ks-read "$CORPUS/faults/all-events-6.12rt.dat" | ks-dump | normalize | sort | diff - expected
	ks-read "$CORPUS/faults/syscalls-7.2.dat" | ks-dump >text
	grep -qF 'fd: 0x00000003, buf: 0x55e4d901b661 ({0x30}), count: 0x00000001' text
}

@test "a stack trace prints all its frames, and no padding" {
	local fields='int size:8:4:1|unsigned long caller[8]:16:64:0' frames
	frames=$(printf '%02x00000000000000' {1..12})
	NAME=kernel_stack make_stream "$fields" '""' "0c00000000000000$frames" "0200000000000000$frames" \
		"0000000000000000 0100000000000000 ffffffffffffffff" | ks-dump >text
	assert_equal "$(grep -oP '\t=> \K.*' text | paste -sd ' ')" "$(printf '0x%x ' {1..12} 1 2)0x1"
	assert_equal "$(wc -l <text)" 15
}

@test "a recording's stack traces have every frame, and begin as trace-cmd's" {
	require_corpus
	dump_without_marks "$CORPUS/recorded/stacktrace.dat" >text
	assert_equal "$(grep -c $'\t=> ' text)" 6829
	print_reference "$CORPUS/recorded/stacktrace.dat" | grep -v $'^\t=> 0x0$' >expected
	awk '{ depth = /^\t/ ? depth + 1 : 0 } depth < 8' text | diff - expected
}

@test "trace_printk's text appears in JSON Lines and CSV" {
	local fields='long ip:8:8:0|const char * fmt:16:8:0|u32 buf[]:24:0:0' start='0100000000000000 2000000000000000'
	export PRINTK='0x20 : "n=%d \"%s\"\n"'
	NAME=bprint make_stream "$fields" '""' "$start 07000000 61620000" "$start" >bprint.rec
	assert_equal "$(ks-dump --format jsonl bprint.rec | jq -sc 'map(.printk)')" '["n=7 \"ab\"",null]'
	[[ $(ks-dump --format csv bprint.rec | sed -n 2p) == *' printk=""n=7 \""ab\"""""' ]]
	NAME=bputs make_stream 'long ip:8:8:0|const char * str:16:8:0' '""' "$start" >bputs.rec
	assert_equal "$(ks-dump --format jsonl bputs.rec | jq -r .printk)" 'n=%d "%s"'
}

@test "a dump with trace_printk's text round-trips through ks-pack" {
	require_corpus
	ks-read "$CORPUS/public/arm64-bart-sched-v6.dat" -o trace.rec
	ks-dump --format jsonl trace.rec >lines.jsonl
	grep -qF '"printk":"fig: cpu=0' lines.jsonl
	ks-pack --like trace.rec lines.jsonl | ks-dump --format jsonl | cmp - lines.jsonl
}

@test "a newline in a field starts no line, and one in the print format does" {
	ks-read "$TRACES/marker-names.dat" | ks-dump >text
	assert_equal "$(wc -l <text)" 929
	grep -aqF 'newcomm=new\x0aline ' text
	assert_equal "$(make_stream 'char s[4]:8:4:0' '"%s\n\tend", REC->s' 61000000 610a6200 | ks-dump | sed 's/.* e: *//')" \
		$'a\n\tend\na\\x0ab\\x0a\tend'
}

@test "no CSV has a formula cell, whether it is split at commas, semicolons or tabs" {
	jq -nc '"a;=1+1;", "b\t@x", "c\n+1", "d; \"-1", "\t\t=2", "=3;-4" |
		{ts: 1, pid: (explode | add), comm: ., event: ., fields: {text: ., n: 1}}' | ks-pack -o trace.rec
	ks-dump --format csv trace.rec >dump.csv
	ks-stat --field n --by task --format csv trace.rec >stat.csv
	"$PYTHON" - <<-'PYTHON'
		import csv, json, re
		for name in "dump.csv", "stat.csv":
		    assert "1+1" in open(name).read()
		    for separator in ",;\t":
		        for row in csv.reader(open(name, newline=""), delimiter=separator):
		            assert not any(re.match(r'[ "]*[=+@-]', cell) for cell in row), (name, separator, row)
		cell = next(csv.DictReader(open("dump.csv", newline="")))["fields"]
		assert json.loads(re.search('text=(".*")', cell)[1]) == "a;=1+1;"
	PYTHON
}

@test "a kprobe's array shows its values, where trace-cmd shows zeros" {
	# trace-cmd report -R gives the bytes 41 82 00... a4 01 00... 00...
	ks-read "$TRACES/kprobe.dat" -o trace.rec
	ks-dump trace.rec >text
	[[ $(head -n 1 text) == *' how={0x8241,0x1a4,0x0} '* ]]
	assert_equal "$(ks-dump --format jsonl trace.rec | jq -sc '.[0].fields.how')" "[$((0x8241)),$((0x1a4)),0]"
	print_reference "$TRACES/kprobe.dat" | sed 's/how={.*}//' >expected
	sed 's/how={.*}//' text | cmp - expected
}

@test "control bytes are escaped in text, and a task's name stays on its line" {
	ks-read "$TRACES/marker-names.dat" | ks-dump >text
	run -1 env LC_ALL=C grep -aP '[\x00-\x08\x0b-\x1f\x7f]' text
	grep -aqF 'tracing_mark_write: \x1b[31mred' text
	grep -aqF ' new\x0aline-251 ' text
	grep -aqF ' ta\x09b-254 ' text
}

@test "jiffies are not printed as seconds, and JSON Lines name the unit" {
	ks-read --raw-ts "$TRACES/clock-uptime.dat" -o trace.rec
	[[ $(ks-dump trace.rec | sed -n 1p) == *'[000]       12340: sched_stat_runtime: '* ]]
	assert_equal "$(ks-dump --format jsonl trace.rec | jq -r .unit | sort -u)" jiffies
}

@test "merged files are prefixed by name, and a file merged twice by its stream number" {
	ks-merge <(ks-read "$TRACES/boot-a.dat") <(ks-read "$TRACES/instance-only.dat") \
		<(ks-read "$TRACES/boot-a.dat") 2>/dev/null | ks-dump >text
	sed -E 's/^ *//; s/: .*//' text | sort | uniq -c >counts
	grep -Eq '^ *1315 boot-a.dat$' counts
	grep -Eq '^ *1315 boot-a.dat#2$' counts
	grep -Eq '^ *1671 instance-only.dat:\w+$' counts
}

@test "JSON Lines hold the fields that trace-cmd's raw report shows" {
	local name
	for name in sched-basic arch-s390x arch-armhf; do
		trace-cmd report -N -R -t "$TRACES/$name.dat" | sed -nE 's/^.* sched_waking: +//p' >expected
		[ -s expected ]
		ks-read "$TRACES/$name.dat" | ks-dump --format jsonl | jq -r '
			select(.event == "sched_waking").fields
			| "comm=\(.comm) pid=\(.pid + 0) prio=\(.prio + 0) target_cpu=00\(.target_cpu + 0)"' |
			cmp - expected
	done
}

@test "JSON Lines are valid UTF-8, and CSV has the same values for a CSV reader" {
	ks-read "$TRACES/marker-names.dat" -o trace.rec
	ks-dump --format jsonl trace.rec >lines.jsonl
	ks-dump --format csv trace.rec >rows.csv
	run -0 "$PYTHON" - <<-'PYTHON'
		import csv, json, re
		lines = [json.loads(line) for line in open("lines.jsonl", encoding="utf-8", newline="\n")]
		rows = list(csv.DictReader(open("rows.csv", encoding="utf-8", newline="")))
		for line, row in zip(lines, rows, strict=True):
		    assert all(str(line[key]) == row[key] for key in "ts stream cpu pid system event".split())
		    cells = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*"|\S*)', row["fields"])
		    assert {k: json.loads(v) if v[0] == '"' else v for k, v in cells} == \
		        {k: str(v) for k, v in line["fields"].items()} | {f"{k}_name": v for k, v in line.get("names", {}).items()}
		print(len(rows))
	PYTHON
	assert_equal "$output" 929
}

@test "numbers, strings and arrays keep their types, in either byte order" {
	local fields='s16 n:8:2:1|u64 big:10:8:0|char s[4]:18:4:0|s16 a[2]:22:4:1|__data_loc char[] d:26:4:0|__rel_loc u16[] r:30:4:0'
	local expected='"fields":{"n":-2,"big":18446744073709551615,"s":"full","a":[1,-1],"d":"hi","r":[258]}'
	[[ $(make_stream "$fields" '""' "feff ffffffffffffffff 66756c6c 0100ffff 22000300 03000200 686900 0201" |
		ks-dump --format jsonl) == *"$expected"* ]]
	[[ $(BIG=1 make_stream "$fields" '""' "fffe ffffffffffffffff 66756c6c 0001ffff 00030022 00020003 686900 0102" |
		ks-dump --format jsonl) == *"$expected"* ]]
}

@test "a system call's argument may carry an attribute in its type" {
	assert_equal "$(print_payloads 'const char __attribute__((user)) * name:8:8:0' '"%lx", REC->name' 1000000000000000)" 10
}

@test "hidden entries appear only in JSON Lines, and a rewritten pid beside the recorded one" {
	ks-pack -o trace.rec <<-'LINES'
		{"ts":1,"event":"hidden","visible":250}
		{"ts":2,"event":"moved","pid":8,"orig_pid":7,"comm":"=cmd"}
	LINES
	assert_equal "$(ks-dump trace.rec | tr -s ' ')" ' =cmd-8 [000] 0.000000002: moved: '
	assert_equal "$(ks-dump --format csv trace.rec | tail -n +2)" "2,0,0,8,'=cmd,user,moved,\"\""
	assert_equal "$(ks-dump --format jsonl trace.rec | jq -sc 'map([.pid, .orig_pid, .visible])')" \
		'[[0,null,250],[8,7,null]]'
}

@test "derived entries print like any event, also on a big-endian machine" {
	ks-read "$TRACES/page-encodings-be32.dat" | ks-dump >text
	assert_equal "$(sed -n 's/.* lost: *count=//p' text | paste -sd ' ')" '7 -1 9 9 11'
}

@test "conversions are those of printf" {
	local format='%d|%5d|%-5d|%05d|%+d|%.4d|%8.4d|%u|%x|%#x|%#010X|%#o|%-6x|%%'
	local value hex arguments
	arguments=$(printf ', REC->v%.0s' {1..13})
	for value in 1 42 2147483647; do
		hex=$(printf %08x "$value")
		# shellcheck disable=SC2046,SC2059 # the shell's printf is the reference
		assert_equal "$(BIG=1 print_payloads 'int v:8:4:1' "\"$format\"$arguments" "$hex")" \
			"$(printf "$format" $(yes "$value" | head -n 13))"
	done
	# Where lib/vsprintf.c differs from libc.
	assert_equal "$(print_payloads 'int v:8:4:1' '"%#x %.0d %05.2d", REC->v, REC->v, REC->v' 00000000)" '0x0 0 00000'
	assert_equal "$(print_payloads 'int v:8:4:1|char s[4]:12:4:0' \
		'"%d %05d %hhu %hx [%6s] [%-6s] [%.*s] [%*d] %c", REC->v, REC->v, REC->v, REC->v, REC->s, REC->s, 2, REC->s, -3, 7, '"'x'" \
		feffffff61626300)" '-2 -0002 254 fffe [   abc] [abc   ] [ab] [7  ] x'
}

@test "expressions, flags, names, arrays and addresses are printed" {
	local fields='u32 v:8:4:0|u8 ip[4]:12:4:0|u8 mac[6]:16:6:0|__data_loc u8[] d:24:4:0'
	local payload='0d000000 0a000001 0123456789ab 0000 1c000400 0f000100'
	assert_equal "$(print_payloads "$fields" '"%d %d %d %d", REC->v / 2 + 1, REC->v % sizeof(u32), REC->v ^ 1, (u8)(REC->v << 5)' \
		"$payload")" '7 1 12 160'
	assert_equal "$(print_payloads "$fields" '"%s %s %s", __print_flags(REC->v, "|", {1, "A"}, {2, "B"}, {4, "C"}), __print_symbolic(REC->v, {13, "X" "Y"}), REC->v > 13 ? "more" : "less"' \
		"$payload")" 'A|C|0x8 XY less'
	assert_equal "$(print_payloads "$fields" '"%pI4 %pM %*phC, %s, %s, %s", REC->ip, REC->mac, 3, REC->mac, __print_hex(REC->ip, 2), __print_array(__get_dynamic_array(d), __get_dynamic_array_len(d) / 2, 2), __get_bitmask(d)' \
		"$payload")" '10.0.0.1 01:23:45:67:89:ab 01:23:45, 0a 00, {0xf,0x1}, 0001000f'
}

@test "symbols are found in any order, past damaged lines" {
	export KALLSYMS=$'0000000000000300 t last\n0000000000000200 t probe\t[module]\nrubbish\n0000000000000100 T first\n0000000000000180 A absolute\n12 T'
	assert_equal "$(print_payloads 'long ip:8:8:0' '"%ps %pS %pS", REC->ip, REC->ip, (long)(first) + 1' 9001000000000000 0402000000000000 1000000000000000)" \
		'first first+0x90 first+0x1~probe probe+0x4 first+0x1~0x10 0x10 first+0x1'
}

@test "trace_printk's arguments are unpacked as the kernel packs them" {
	local fields='long ip:8:8:0|const char * fmt:16:8:0|u32 buf[]:24:0:0' start='0100000000000000 2000000000000000'
	export NAME=bprint PRINTK='0x20 : "%-3d|%s|%c|%hd|%llx|%pI4\n"'
	assert_equal "$(print_payloads "$fields" '""' "$start 07000000 616200 7a feff 0000 0100000002000000 312e322e332e3400")" \
		'0x1: 7  |ab|z|-2|200000001|1.2.3.4'
	[[ $(print_payloads "$fields" '""' "$start 07000000") == '[FAILED TO PRINT] ip=0x1 fmt=0x20 buf='* ]]
}

@test "a print format that would crash libtraceevent gives the raw fields" {
	local format
	for format in '"%d", 1 / 0' '"%d", 5 % (2 - 2)' '"%s", __print_flags(REC->none, "|", {1, "A"})' \
		'"%d", REC->v ? 1 : REC->v[0]' '"%d", REC->v[0][0]' '"%n", REC->v' '"%d %d", REC->v' '"%d", (REC->v' \
		'"%s", __print_hex(1, 2)' '"%d", sizeof(' '"open' '' \
		"\"%d\", $(printf '(%.0s' {1..20000})1$(printf ')%.0s' {1..20000})"; do
		assert_equal "$(print_payloads 'int v:8:4:1' "$format" 03000000)" '[FAILED TO PARSE] v=3'
	done
}

@test "a print format with a byte that is not printable ASCII gives the raw fields" {
	local byte format
	for byte in $'\xde' $'\xa0' $'\xb2' $'\xff' $'\x01'; do
		for format in '"%d", 1 / @@X' '"%d", 1 / "@@X"'; do
			make_stream 'int v:8:4:1' "$format" 03000000 | LC_ALL=C sed "s/@@X/$byte${byte}X/" | ks-dump >text
			[[ $(<text) == *'[FAILED TO PARSE] v=3' ]]
		done
	done
}

@test "a payload that does not fit its format gives the raw fields, and does not affect the next entry" {
	assert_equal "$(print_payloads 'int v:8:4:1' '"%d", 12 / REC->v' 00000000 0300 03000000)" \
		'[FAILED TO PRINT] v=0~[FAILED TO PRINT] v=?~4'
	assert_equal "$(print_payloads '__data_loc char[] s:8:4:0' '"%s", __get_str(s)' ffff0200 0c00ffff6100 0c0001006162)" \
		'[FAILED TO PRINT] s=?~[FAILED TO PRINT] s=?~a'
	assert_equal "$(print_payloads 'u8 n:8:1:0|u8 a[2]:9:2:0' '"%s %d", __print_hex(REC->a, REC->n), REC->a[REC->n]' ff0102 010102)" \
		'[FAILED TO PRINT] n=255 a=ARRAY[01, 02]~01 2'
	[[ $(make_stream 'int v:8:4:1' '""' 03 | ks-dump --format jsonl) == *'"fields":{"v":null},"raw":"000000000000000003"}' ]]
}

@test "an event without a format, or with damaged fields, shows its bytes" {
	assert_equal "$(ID=9 make_stream 'int v:8:4:1' '""' ab | ks-dump | cut -c 47- | tr -s ' ')" \
		'unknown_9: [UNKNOWN EVENT] raw=ARRAY[00, 00, 00, 00, 00, 00, 00, 00, ab]'
	assert_equal "$(make_stream 'int v-:8:4:1' '""' ab | ks-dump --format csv | tail -n 1)" \
		'5,0,0,0,<idle>,ftrace,e,"raw=0000000000000000ab"'
}

@test "an empty trace gives no lines, or only the CSV heading" {
	ks-read "$TRACES/empty.dat" -o empty.rec
	ks-dump empty.rec | cmp - /dev/null
	ks-dump --format jsonl empty.rec | cmp - /dev/null
	assert_equal "$(ks-dump --format csv empty.rec)" ts,stream,cpu,pid,comm,system,event,fields
}

@test "an unknown format and a truncated stream are refused" {
	assert_error 'text.*csv.*jsonl' ks-dump --format json /dev/null
	ks-read "$TRACES/sched-basic.dat" -o whole.rec
	head -c -20 whole.rec >cut.rec
	assert_error 'cut.rec: .*truncated' ks-dump cut.rec -o text
	[ ! -e text ]
}

@test "a selector prints what ks-filter writes with the same options" {
	local selector format
	ks-sched "$TRACES/sched-basic.dat" -o trace.rec
	for selector in '--comm trace-cmd' '--cpu 1 --from +5ms --to +200ms' '--event sched_switch --where next_prio<120'; do
		for format in text csv jsonl; do
			# shellcheck disable=SC2086 # a list of options
			ks-filter $selector trace.rec | ks-dump --format "$format" >expected
			[ "$(wc -l <expected)" -gt 1 ]
			# shellcheck disable=SC2086
			ks-dump $selector --format "$format" trace.rec | cmp - expected
		done
	done
}

@test "the suffix of -o selects the format, unless --format is given" {
	ks-read "$TRACES/boot-a.dat" -o trace.rec
	ks-dump trace.rec -o out.csv
	ks-dump --format csv trace.rec | cmp - out.csv
	ks-dump trace.rec -o out.jsonl
	ks-dump --format jsonl trace.rec | cmp - out.jsonl
	ks-dump trace.rec --format text -o text.csv
	ks-dump trace.rec | cmp - text.csv
}
