# Timing two commands side by side. Commands are strings, run by bash in the scratch folder.

ROUNDS=${BENCH_ROUNDS:-5}
MISSES=0

# Prints how many microseconds a command takes.
elapsed() {
	local start=${EPOCHREALTIME/[.,]/}
	bash -o pipefail -c "$1" >/dev/null 2>errors || {
		printf 'failed: %s\n' "$1" >&2
		cat errors >&2
		return 1
	}
	echo $((${EPOCHREALTIME/[.,]/} - start))
}

median() {
	printf '%s\n' "$@" | sort -n | sed -n "$((($# + 1) / 2))p"
}

# Runs one command ROUNDS times after a warm-up, and prints the median.
typical() {
	local times=() round
	for ((round = 0; round <= ROUNDS; round++)); do
		times+=("$(elapsed "$1")") || return
	done
	median "${times[@]:1}"
}

heading() {
	printf '\n%-50s %9s %9s %8s  %s\n' "$1" "${2:-}" "${3:-}" "${4:-}" goal
}

# verdict VALUE GOAL: GOAL is like ">= 6" or "<= 1.5". Ends the line.
verdict() {
	if awk "BEGIN { exit !($1 $2) }"; then
		echo "  $2"
	else
		echo "  $2  MISSED"
		MISSES=$((MISSES + 1))
	fi
}

# race LABEL GOAL OURS PEER: the two take turns, and medians are compared. With a goal
# of ">=" the ratio is how much faster ours is; with "<=", how much slower.
race() {
	local ours=() peers=() round our peer ratio
	for ((round = 0; round <= ROUNDS; round++)); do
		# Not every job suits every trace.
		if ! our=$(elapsed "$3") || ! peer=$(elapsed "$4"); then
			printf '%-50s %28s' "$1" failed
			verdict 0 "> 0"
			return
		fi
		ours+=("$our")
		peers+=("$peer")
	done
	our=$(median "${ours[@]:1}")
	peer=$(median "${peers[@]:1}")
	ratio=$(awk -v goal="$2" "BEGIN { print goal ~ />/ ? $peer / $our : $our / $peer }")
	awk -v label="$1" "BEGIN { printf \"%-50s %8.3fs %8.3fs %7.2fx\", label, $our / 1e6, $peer / 1e6, $ratio }"
	verdict "$ratio" "$2"
}

# figure LABEL VALUE UNIT GOAL
figure() {
	printf '%-50s %28s' "$1" "$2 $3"
	verdict "$2" "$4"
}
