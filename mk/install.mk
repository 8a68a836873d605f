# The shared library, `make install` and `make deb`. An installed tree can be moved as a whole.
PREFIX ?= /usr/local
SONAME := librkre.so.0
LIBRARY := $(BUILD)/lib/librkre.so.$(VERSION)
# What runs the program that was built: an emulator, in a cross build.
EMULATOR ?=

all: $(LIBRARY)
# The library holds the data files alone. Linked before the archive, their table stands in for the
# one that also has the web pages and the reference's chapters.
LIBRARY_ASSETS := $(filter %.json,$(ASSETS))
$(BUILD)/generated/library-assets.c: tools/embed.sh $(LIBRARY_ASSETS) $(BUILD)/generated/inputs.txt
	sh tools/embed.sh $(LIBRARY_ASSETS) > $@
$(BUILD)/obj/library-assets.o: $(BUILD)/generated/library-assets.c | check-tools
	$(compile)
$(LIBRARY): $(call objects,$(call find,lib,*.c)) $(BUILD)/obj/library-assets.o $(ARCHIVE)
	$(link) -shared -Wl,-soname,$(SONAME),--no-undefined
	ln -sf $(@F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $(@D)/librkre.so

$(BUILD)/generated/rkre.1: $(BUILD)/rkre
	$(EMULATOR) $< help --man > $@
$(BUILD)/generated/rkre.bash: $(BUILD)/rkre
	$(EMULATOR) $< help --completion > $@
$(BUILD)/generated/rkre.pc: packaging/rkre.pc.in Makefile
	mkdir -p $(@D) && sed 's/@VERSION@/$(VERSION)/' $< > $@

ROOT = $(DESTDIR)$(PREFIX)
# Copies files into a folder, each under the path that it has here.
install_tree = for file in $(2); do install -D -m 644 $$file "$(1)/$$file" || exit; done

.PHONY: install uninstall deb
install: all $(addprefix $(BUILD)/generated/,rkre.1 rkre.bash rkre.pc)
	install -D $(BUILD)/rkre "$(ROOT)/bin/rkre"
	install -D -m 644 -t "$(ROOT)/lib" $(LIBRARY)
	cp -Pf $(BUILD)/lib/$(SONAME) $(BUILD)/lib/librkre.so "$(ROOT)/lib"
	for arch in $(GUESTS); do \
		install -D -t "$(ROOT)/lib/rkre/$$arch" $(BUILD)/lib/rkre/$$arch/* || exit; \
	done
	install -D -m 644 -t "$(ROOT)/include/rkre" include/rkre/*.h
	install -D -m 644 -t "$(ROOT)/lib/pkgconfig" $(BUILD)/generated/rkre.pc
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/generated/rkre.1
	install -D -m 644 $(BUILD)/generated/rkre.bash "$(ROOT)/share/bash-completion/completions/rkre"
	$(call install_tree,$(ROOT)/share/rkre,$(wildcard dict/*/*.json))
	$(call install_tree,$(ROOT)/share/doc/rkre,README.md LICENSE examples/*.c examples/*.py $$(find docs -type f))
	echo "Installed rkre $(VERSION) in $(ROOT)"

uninstall:
	cd "$(ROOT)" && rm -rf bin/rkre lib/librkre.so* lib/rkre include/rkre lib/pkgconfig/rkre.pc \
		share/man/man1/rkre.1 share/bash-completion/completions/rkre share/rkre share/doc/rkre

deb:
	rm -rf $(BUILD)/deb
	+$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD))/deb/root PREFIX=/usr \
		PYTHON_DIR=lib/python3/dist-packages
	sh packaging/deb.sh $(BUILD) $(VERSION)
