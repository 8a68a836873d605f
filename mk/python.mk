# The Python package. It finds rkre and librkre in its folder `prefix`, as bin/rkre and lib/: links
# in the build and in an installed tree, and the files themselves in a wheel.
PYTHON_FILES := $(wildcard python/*.py python/rkre/*.py) python/rkre/py.typed
DIST_INFO := rkre-$(VERSION).dist-info
# Below PREFIX.
PYTHON_DIR ?= $(or $(shell $(PYTHON) -c \
	'import site; print(site.getsitepackages(["/"])[-1][1:])' 2>/dev/null),lib/python3/dist-packages)

# Writes the package into the folder $(1), with an empty `prefix`.
python_tree = rm -rf "$(1)/rkre" && mkdir -p "$(1)/rkre/prefix/bin" "$(1)/$(DIST_INFO)" && \
	for file in $(PYTHON_FILES:python/%=%); do install -m 644 python/$$file "$(1)/$$file" || exit; done && \
	install -m 644 packaging/entry_points.txt "$(1)/$(DIST_INFO)" && \
	sed 's/@VERSION@/$(VERSION)/' packaging/METADATA.in > "$(1)/$(DIST_INFO)/METADATA"
# The same, with links to the program $(2) and the folder $(3).
python_links = $(python_tree) && ln -sr "$(2)" "$(1)/rkre/prefix/bin/rkre" && \
	ln -sr "$(3)" "$(1)/rkre/prefix/lib"

all: $(BUILD)/python/$(DIST_INFO)/METADATA
$(BUILD)/python/$(DIST_INFO)/METADATA: $(PYTHON_FILES) packaging/METADATA.in \
	packaging/entry_points.txt
	$(call python_links,$(BUILD)/python,$(BUILD)/rkre,$(BUILD)/lib)

.PHONY: install-python uninstall-python wheel-tree package-name
install: install-python
install-python:
	$(call python_links,$(ROOT)/$(PYTHON_DIR),$(ROOT)/bin/rkre,$(ROOT)/lib)

uninstall: uninstall-python
uninstall-python:
	cd "$(ROOT)" && rm -rf $(addprefix $(PYTHON_DIR)/,rkre rkre_pytest.py $(DIST_INFO))

# For packaging/wheel_backend.py.
wheel-tree: all
	$(call python_tree,$(DESTDIR))
	install $(BUILD)/rkre "$(DESTDIR)/rkre/prefix/bin"
	install -D $(LIBRARY) "$(DESTDIR)/rkre/prefix/lib/$(SONAME)"
	cp -r $(BUILD)/lib/rkre "$(DESTDIR)/rkre/prefix/lib"
	install -m 644 LICENSE "$(DESTDIR)/$(DIST_INFO)"

package-name:
	echo rkre-$(VERSION)
