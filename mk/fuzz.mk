# tests/fuzz/NAME.c is a libFuzzer target. tests/fuzz/seeds/NAME DIR writes its seed corpus.
# A target that tests a tool's internal modules lists them: $(BUILD)/fuzzers/NAME: $(call objects,...)
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 600
FUZZ_FLAGS ?=
FUZZ_BUILD := $(BUILD)/fuzz

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(CLI) $(LIB)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -fsanitize=fuzzer

.PHONY: fuzz fuzzers
fuzzers:
	@$(MAKE) $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzzers/%) CC=$(CLANG) BUILD=$(FUZZ_BUILD) \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link'

fuzz: $(FUZZ_TARGETS:%=fuzz-%)
fuzz-%: fuzzers $(PROGRAMS)
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	@PATH=$(abspath $(BUILD))/bin:$$PATH tests/fuzz/seeds/$* $(FUZZ_BUILD)/corpus/$*
	G_SLICE=always-malloc $(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-max_len=65536 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(FUZZ_FLAGS) $(FUZZ_BUILD)/corpus/$*
