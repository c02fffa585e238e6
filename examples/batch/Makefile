# A directory of recordings becomes records, reports, plots and one table, checked against a budget.
#
#	make -j4 TRACES=traces BUDGET='p99 > 500us'
#
# To move NAME.dat in time, write a duration such as -1.5ms into NAME.offset beside it.

TRACES ?= traces
OUT ?= out
# The condition under which the job fails: see --fail-if in ks-stat(1).
BUDGET ?= max > 100ms
# Waits that lost events have cut fail the budget too, unless this is --allow-loss.
BUDGET_FLAGS ?=

WAIT_EVENTS := wakeup_latency,preempt_latency,open_wait,discarded
FILES := $(sort $(wildcard $(TRACES)/*.dat))
NAMES := $(FILES:$(TRACES)/%.dat=%)
each = $(NAMES:%=$(OUT)/%$1)
# One shell word, whatever characters $1 contains.
quote = '$(subst ','\'',$1)'
QUOTED_WAITS = $(foreach path,$(call each,.waits.zst),$(call quote,$(path)))

ifneq ($(NAMES:%=$(TRACES)/%.dat),$(FILES))
$(error make cannot handle the spaces in the names of $(TRACES)/*.dat)
endif
# make would parse these as part of a rule, and run what follows $ or ; as a command.
MAKE_SYNTAX := $$ ; : % |
UNSAFE_FILES := $(foreach path,$(FILES),$(foreach c,$(MAKE_SYNTAX),$(if $(findstring $c,$(path)),$(path))))
ifneq ($(strip $(UNSAFE_FILES)),)
$(error make cannot handle any of $(MAKE_SYNTAX) in a file name: rename $(sort $(UNSAFE_FILES)))
endif
ifeq ($(FILES),)
$(error no .dat files in $(TRACES); name their directory with TRACES=)
endif

# Every program writes with -o, so its file is whole or absent, and a failure anywhere in a
# pipeline fails its last stage. Only a report of a missed budget has to be removed.
.DELETE_ON_ERROR:
.SECONDEXPANSION:
.PHONY: all results FORCE

all: results $(OUT)/budget.ok
results: $(call each,.rec.zst) $(call each,.waits.zst) $(call each,.report.txt) $(call each,.svg) \
	$(OUT)/table.txt

# From within the directory, so that the tables name a trace the same wherever it was read.
$(call each,.rec.zst): $(OUT)/%.rec.zst: $(TRACES)/%.dat $(OUT)/settings/%.offset
	(cd $(call quote,$(TRACES)) && ks-read -- $(call quote,$*.dat)) | \
		ks-calib --offset=$(call quote,$(call offset,$*)) | ks-sched -o $(call quote,$@)

$(call each,.waits.zst): %.waits.zst: %.rec.zst
	ks-filter --event $(WAIT_EVENTS) -o $(call quote,$@) $(call quote,$<)

$(call each,.report.txt): %.report.txt: %.rec.zst
	ks-why -o $(call quote,$@) $(call quote,$<)

$(call each,.svg): %.svg: %.rec.zst
	ks-plot -o $(call quote,$@) $(call quote,$<)

$(OUT)/table.txt: $(call each,.waits.zst) $(OUT)/settings/names
	ks-stat -o $(call quote,$@) $(QUOTED_WAITS)

# Last, so that a missed budget leaves everything that explains it.
$(OUT)/budget.ok: $(OUT)/table.txt $(OUT)/settings/budget | results
	@rm -f $(call quote,$@)
	ks-stat --fail-if $(call quote,$(BUDGET)) $(BUDGET_FLAGS) -o /dev/null $(QUOTED_WAITS)
	@touch $(call quote,$@)

# Each setting is kept in a file that is rewritten only when its value changes, so that
# make redoes just what depends on it.
offset = $(or $(strip $(file <$(TRACES)/$1.offset)),0)
setting.names = $(FILES)
setting.budget = $(BUDGET) $(BUDGET_FLAGS)
setting = $(strip $(or $(setting.$1),$(call offset,$(1:%.offset=%))))
differ = $(subst x$1,,x$2)$(subst x$2,,x$1)

$(OUT)/settings/%: $$(if $$(call differ,$$(strip $$(file <$$@)),$$(call setting,$$*)),FORCE)
	@mkdir -p $(call quote,$(@D))
	@printf '%s\n' $(call quote,$(call setting,$*)) >$(call quote,$@)
