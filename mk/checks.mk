# What CI runs besides the tests, and the benchmarks.
C_FILES = $(shell git ls-files '*.c' '*.h')
PYTHON_SOURCE = $(shell git ls-files '*.py' ':!tests')

.PHONY: lint format test-arm64 bench
lint: $(BUILD)/generated/commands.inc
	clang-format --dry-run --Werror $(C_FILES)
	ruff check --no-cache --quiet .
	ruff format --no-cache --quiet --check $(shell git ls-files '*.py')
	mypy --cache-dir $(BUILD)/mypy $(PYTHON_SOURCE)
	BUILD=$(BUILD) sh tools/tidy.sh

format:
	clang-format -i $(C_FILES)
	ruff format --no-cache --quiet $(shell git ls-files '*.py')

# Builds the whole toolkit for arm64, and runs its unit tests under qemu-user.
SYSROOT := $(abspath $(BUILD))/arm64/sysroot
SYSROOT_LIBS := $(SYSROOT)/usr/lib/aarch64-linux-gnu:$(SYSROOT)/lib/aarch64-linux-gnu
ARM64_TESTS = $(patsubst $(BUILD)/%,$(BUILD)/arm64/%,$(UNIT_TESTS))
$(SYSROOT)/usr/include/libfdt.h:
	sh tools/sysroot.sh $(SYSROOT)
build-arm64 = PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
	$(again) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
	LDFLAGS=-Wl,-rpath-link,$(SYSROOT_LIBS)
test-arm64: $(SYSROOT)/usr/include/libfdt.h
	+$(build-arm64) GUESTS=aarch64 all $(ARM64_TESTS)
	for test in $(ARM64_TESTS); do \
		qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=$(SYSROOT_LIBS) $$test \
			> $$test.log 2>&1 || { cat $$test.log; exit 1; }; \
		echo "  arm64 $${test##*/}: $$(grep -c '  OK \]' $$test.log) ok"; \
	done

bench:
	sh tools/packages.sh build arm bench
	+$(again) all
	status=0; for script in bench/*.py; do \
		echo "== $$script" && RKRE_BUILD=$(abspath $(BUILD)) $(PYTHON) $$script || status=1; \
	done; exit $$status
