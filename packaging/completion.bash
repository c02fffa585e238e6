# Bash completion for the ksstream programs. Options come from each program's --help.

# The fixed values of PROGRAM's OPTION, if it has any.
_ksstream_values() {
	case $1:$2 in
	ks-dump:--format) echo text csv jsonl ;;
	*:--format) echo table csv jsonl ;;
	ks-histo:--by) echo stream cpu task event ;;
	ks-stat:--by) echo stream cpu pid comm task event ;;
	ks-read:--reader) echo native libtracecmd ;;
	ks-sched:--start) echo waking wakeup ;;
	ks-span:--kind) echo irq softirq nmi syscall timer work block lock exit function marker frequency idle user ;;
	esac
}

_ksstream() {
	local program=${1/#\~/$HOME} word=$2 previous=$3 help words
	COMPREPLY=()
	# Bash splits --format=csv into three words.
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	[ "$word" != = ] || word=
	help=$("$program" --help 2>/dev/null) || return 0

	if [[ $previous == --* && $help =~ $'\n'\ +(-.,\ )?"$previous"\ ([^ $'\n']+) ]]; then
		[ "${BASH_REMATCH[2]}" != FILE ] || return 0
		words=$(_ksstream_values "${program##*/}" "$previous")
		# Where a time or a number belongs, file names are no help.
		compopt +o default 2>/dev/null
	elif [[ $word == -* ]]; then
		words=$(sed -nE 's/^  (-.,|   ) (--[a-z0-9-]+).*/\2/p' <<<"$help")
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

complete -o default -F _ksstream @PROGRAMS@
