# Targets that install what they need first. They start make again afterwards, since what is
# installed decides what gets built.
JOBS := $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))
again = $(MAKE) --no-print-directory $(JOBS)

.PHONY: setup demo test check-tools
setup:
	sh tools/packages.sh build arm
	+$(again) all

demo:
	sh tools/packages.sh build
	+$(again) all
	sh tools/demo.sh $(BUILD)

test:
	sh tools/packages.sh build arm test
	+$(again) test-programs
	RKRE_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n auto --dist loadgroup $(PYTEST_FLAGS)

# Plain `make` installs nothing, and names what is missing.
PACKAGE_OF = jansson:libjansson-dev libdrm:libdrm-dev libelf:libelf-dev libxxhash:libxxhash-dev \
	libzstd:libzstd-dev libarchive:libarchive-dev
check-tools:
	missing=; \
	command -v $(firstword $(CC)) > /dev/null || missing=" gcc libc6-dev"; \
	command -v $(PKG_CONFIG) > /dev/null || missing="$$missing pkg-config"; \
	for pair in $(PACKAGE_OF); do \
		$(PKG_CONFIG) --exists $${pair%:*} 2> /dev/null || missing="$$missing $${pair#*:}"; \
	done; \
	for name in csv libfdt; do \
		echo "#include <$$name.h>" | $(CC) $(LIBRARY_CFLAGS) $(CPPFLAGS) -E - > /dev/null 2>&1 || \
			missing="$$missing lib$${name#lib}-dev"; \
	done; \
	[ -z "$$missing" ] || { \
		echo "Missing packages:$$missing. Install them, or run 'make setup', which does." >&2; \
		exit 1; }
