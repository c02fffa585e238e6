CLANG_FORMAT ?= clang-format-$(CLANG_VERSION)
CLANG_TIDY ?= clang-tidy-$(CLANG_VERSION)

SOURCE_DIRS := libksstream tools tests examples
C_FILES = $(shell find $(SOURCE_DIRS) -name '*.[ch]')
SHELL_FILES = $(shell find $(SOURCE_DIRS) $(wildcard packaging) -name '*.bats' -o -name '*.bash') \
	$(shell grep -rlE '^\#!/(usr/)?bin/(env )?(ba)?sh' $(SOURCE_DIRS) $(wildcard packaging) .ci)
PYTHON_FILES = $(shell find $(SOURCE_DIRS) -name '*.py')

.PHONY: lint lint-format lint-tidy lint-warnings lint-scripts format
lint: lint-format lint-scripts lint-warnings lint-tidy

format:
	$(CLANG_FORMAT) -i $(C_FILES)

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

lint-scripts:
	@shellcheck -x $(sort $(SHELL_FILES))
	@mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy $(PYTHON_FILES)

# Both compilers, with warnings as errors.
lint-warnings:
	@$(MAKE) -s test-programs BUILD=$(BUILD)/gcc CFLAGS='-O2 -Werror' >/dev/null
	@$(MAKE) -s test-programs CC=$(CLANG) BUILD=$(BUILD)/clang CFLAGS='-O1 -Werror' >/dev/null

# A file is checked again when it, or a header that it includes, has changed.
lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
$(BUILD)/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(COMPILE_FLAGS) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@
