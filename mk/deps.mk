# Debian 12 packages. Debian 12 has no GCC 16, so the compiler is not among them.
BUILD_DEPS += binutils libc6-dev pkg-config libglib2.0-dev libmsgpack-dev libzstd-dev zlib1g-dev \
	libtraceevent-dev libtracefs-dev libtracecmd-dev libjson-c-dev libcsv-dev libseccomp-dev \
	libarchive-dev libdeflate-dev
TEST_DEPS += bats libcmocka-dev libkshark-dev trace-cmd linux-perf jq sqlite3 zstd xz-utils bzip2 time python3 python3-msgpack
LINT_DEPS += $(addsuffix -$(CLANG_VERSION),clang clang-format clang-tidy) \
	libclang-rt-$(CLANG_VERSION)-dev shellcheck mypy

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -q
install_missing = @if [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(sort $1) 2>&1 | sort -u)" != installed ]; \
	then $(APT) update && $(APT) install -y --no-install-recommends $(sort $1); fi

.PHONY: deps lint-deps ci-deps
deps:
	$(call install_missing,$(BUILD_DEPS) $(TEST_DEPS))
lint-deps: deps
	$(call install_missing,$(LINT_DEPS))
# These start services, so only CI installs them by default.
ci-deps: lint-deps
	$(call install_missing,$(CI_DEPS))
