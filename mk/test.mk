# tests/unit/NAME.c is a cmocka program, tests/support/NAME.c a program that bats tests call.
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
SUPPORT := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/support/*.c))
BATS_FILES ?= $(wildcard tests/*.bats)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

$(UNIT_TESTS): MORE_LIBS += -lcmocka
$(UNIT_TESTS) $(SUPPORT): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(CLI) $(LIB)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK)

.PHONY: test test-programs sanitize
test-programs: all $(UNIT_TESTS) $(SUPPORT)

test: test-programs
	@KS_BUILD=$(abspath $(BUILD)) tests/run $(BATS_FILES)

sanitize:
	@KS_SANITIZED=1 G_SLICE=always-malloc $(MAKE) test BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZERS)'

# Only the programs that stand for libkshark may link it.
$(BUILD)/support/kshark-%: MORE_LIBS += -lkshark

$(BUILD)/support/ks-live-mock: $(call objects,$(wildcard tools/ks-live/*.c))
