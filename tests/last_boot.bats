#!/usr/bin/env bats
# ks-read on a persistent buffer, which holds the previous boot's addresses.
load setup

# write_recording LAST_BOOT_INFO ADDRESS...: writes t.dat. The kernel is now at 1000.
write_recording() {
	printf '%b\n' "$1" >info
	shift
	printf '%b\n' '1000 T _text' '1100 T first' '1200 T second' '1800 T _etext' '1f00 B _end' \
		'8000 t moved_init\t[moved]' '8040 t moved_work\t[moved]' '8900 d moved_data\t[moved]' \
		'a000 t new_work\t[new]' >kallsyms
	printf '%s\n' '0x1110 : "one"' '0x1210 : "two"' >printk
	printf '%s\n' 'moved 4096 0 - Live 0x8000' 'new 4096 1 moved, Live 0xa000 (O)' >modules
	printf '%s\n' "$@" | tracedat last-boot info kallsyms printk modules >t.dat
}

# print_column NUMBER BUFFER: 1 for the symbols of its events, 2 for their strings.
print_column() {
	ks-read --buffer "$2" t.dat | ks-dump | sed 's/.* e: *//' | cut -d ' ' -f "$1" | xargs
}

@test "a function of the previous boot has its own name" {
	ks-read "$TRACES/last-boot-symbols.dat" | ks-dump | grep -E 'function real_culprit$'
}

@test "kernel symbols and printk strings move with the kernel, in either form of last_boot_info" {
	local info
	for info in '1100\t[kernel]' 'text delta:\t-256\ndata delta:\t-256'; do
		write_recording "$info" 1210 1310
		assert_equal "$(print_column 1 boot)" "first+0x10 second+0x10"
		assert_equal "$(print_column 2 boot)" "one two"
		assert_equal "$(print_column 1,2 top)" "second+0x10 two"
	done
}

@test "module symbols move with their module, and one that is not loaded now gives its name" {
	write_recording '1100\t[kernel]\na000\tmoved\nb000\tgone\nc000\tlast' a000 a044 a904 b008
	assert_equal "$(print_column 1 boot)" "moved_init+0x0 moved_work+0x4 moved_work+0x8c4 [gone]+0x8"
}

@test "without the previous kernel's address, no symbol is used" {
	write_recording '# unknown' 1210
	assert_equal "$(print_column 1 boot)" 0x1210
}

@test "the current boot's task names are not given to the previous boot's pids" {
	write_recording '1100\t[kernel]' 1210
	assert_equal "$(ks-read --buffer top t.dat | ks-dump --format jsonl | jq -r .comm)" init
	assert_equal "$(ks-read --buffer boot t.dat | ks-dump --format jsonl | jq -r .comm)" '<...>'
}

@test "buffers of different boots are not read as one machine" {
	write_recording '1100\t[kernel]' 1210
	assert_error "t.dat: buffers 'top' and 'boot' are from different boots; read each with ks-read --buffer" ks-read t.dat
}
