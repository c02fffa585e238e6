# make deps     install the Debian packages that the build and the tests need
# make          build the programs into build/bin
# make demo     run them on a real trace
# make test     run the tests; make sanitize runs them under ASan and UBSan
# make lint     check format, static analysis and warnings; make format fixes the first
# make bench    time the programs beside their peers
# make fuzz     fuzz the parsers
# make install  honours PREFIX and DESTDIR; also uninstall and deb

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O3 -g
PKG_CONFIG ?= pkg-config
GCC_VERSION := 16
CLANG_VERSION := 22
CLANG ?= clang-$(CLANG_VERSION)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all clean check-compiler
all:

# "make -j deps test" must not compile before the packages are there.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

# Asked on first use, since "make deps" may install pkg-config in the same run.
once = $(eval $1 := $$(shell $2))$($1)
MSGPACK = $(call once,MSGPACK,$(PKG_CONFIG) --exists msgpack-c && echo msgpack-c || echo msgpack)
LIB_PACKAGES = glib-2.0 $(MSGPACK) libzstd zlib libdeflate libtraceevent libprotobuf-c libseccomp
PACKAGES = $(LIB_PACKAGES) json-c libtracecmd $(MORE_PACKAGES)
PACKAGE_CFLAGS = $(call once,PACKAGE_CFLAGS,$(PKG_CONFIG) --cflags $(PACKAGES) | sed 's/-I/-isystem /g')
PACKAGE_LIBS = $(call once,PACKAGE_LIBS,$(PKG_CONFIG) --libs $(PACKAGES))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes
COMPILE_FLAGS = -std=gnu23 -D_GNU_SOURCE -DKS_VERSION='"$(VERSION)"' -Ilibksstream/include -Ilibksstream -Itools \
	$(MORE_INCLUDES) $(PACKAGE_CFLAGS) $(WARNINGS) $(CPPFLAGS)
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
	-Wl,--as-needed $(PACKAGE_LIBS) -lcsv -lm -pthread $(MORE_LIBS) $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)
LIB := $(BUILD)/lib/libksstream.a
SONAME := libksstream.so.0
SHARED_LIB := $(BUILD)/lib/$(SONAME)
LIB_OBJECTS = $(call objects,$(wildcard libksstream/*/*.c libksstream/*/*/*.c))
CLI := $(BUILD)/lib/libcli.a
# A program is tools/NAME.c, or the directory tools/NAME.
TOOLS := $(sort $(basename $(notdir $(wildcard tools/ks-*))))
PROGRAMS := $(TOOLS:%=$(BUILD)/bin/%)

all: $(PROGRAMS) $(SHARED_LIB)

check-compiler: | $(AFTER_DEPS)
	@printf '#if __GNUC__ < $(GCC_VERSION) && __clang_major__ < $(CLANG_VERSION)\n#error\n#endif\n' | \
		$(CC) -E -x c - >/dev/null 2>&1 || { \
		echo "ksstream needs GCC $(GCC_VERSION) or later, but CC=$(CC) is $$($(CC) --version 2>&1 | head -n 1)." \
			"Install it and run, for example, make CC=gcc-$(GCC_VERSION)." >&2; exit 1; }

$(BUILD)/obj/%.o: %.c Makefile | check-compiler
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COMPILE_FLAGS) -fPIC -fvisibility=hidden -fno-semantic-interposition $(CFLAGS) -MMD -MP -c -o $@ $<

# It exports what the headers in libksstream/include declare. The programs link the archive.
# No such header declares the packer, so clients need not load json-c.
$(SHARED_LIB): $(filter-out $(BUILD)/obj/libksstream/pack/%,$(LIB_OBJECTS))
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -shared -Wl,-soname,$(SONAME),--gc-sections

$(LIB): $(LIB_OBJECTS)
$(CLI): $(call objects,$(wildcard tools/cli/*.c))
$(LIB) $(CLI):
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcs $@ $^

$(PROGRAMS): $(BUILD)/bin/%: $$(call objects,$$(wildcard tools/$$*.c tools/$$*/*.c)) $(CLI) $(LIB)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK)

clean:
	rm -rf $(BUILD)

include $(wildcard tools/*/build.mk) $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
