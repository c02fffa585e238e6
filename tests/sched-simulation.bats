#!/usr/bin/env bats
# ks-sched and budgets against a random scheduler that knows every wait.
load setup
load scenario

@test "a simulated scheduler's waits come back, with ties and loss: none false, none missing uncounted" {
	simulate waits 1 3
	simulate waits 1 10 loss
	simulate waits 1 20 ties
	simulate waits 1 20 ties loss
}

@test "throttled tasks' waits come back" {
	simulate waits 1 3 throttling
}

@test "in a time window every wait is true, and no broken budget passes" {
	simulate incomplete 1 6 window throttling
}

@test "under a pid filter every wait is true, the selected tasks keep theirs, and no broken budget passes" {
	simulate incomplete 1 4 pid-filter throttling
	simulate incomplete 5 8 pid-filter window
}

@test "under an event filter every wait is true, and no broken budget passes" {
	local fault
	for fault in next-filter prev-filter wakeup-filter no-wakeups; do
		simulate incomplete 2 6 "$fault"
	done
}

@test "under a CPU mask every certain wait is true, and no broken budget passes" {
	simulate incomplete 1 4 cpu-mask
}

@test "with clock skew every wait is true to within the skew, and no broken budget passes" {
	simulate incomplete 1 12 skew
}

@test "a simulated scheduler's sleeps are reported exactly or discarded, with ties and loss" {
	simulate sleeps 1 2
	simulate sleeps 1 4 loss
	simulate sleeps 1 6 ties
	simulate sleeps 1 6 ties loss
}

@test "in a window, under a filter or CPU mask, and with clock skew, every sleep is true" {
	local fault seed
	for fault in window pid-filter next-filter prev-filter wakeup-filter no-wakeups cpu-mask; do
		simulate incomplete-sleeps 1 3 "$fault"
	done
	simulate incomplete-sleeps 1 20 skew
	for seed in 22 154 603 677 770; do
		simulate incomplete-sleeps "$seed" "$seed" skew
	done
	simulate incomplete-sleeps 1 4 pid-filter window
}

@test "a simulated guest's steal time is exact or flagged unknown, with ties and loss" {
	simulate steal 1 3 guest
	simulate steal 1 3 guest loss
	simulate steal 1 3 guest ties
}
