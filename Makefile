# `make` builds build/rkre, the library and the preloads. It installs nothing.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
# Debian's interpreter, which sees Debian's Python packages.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
PKG_CONFIG ?= pkg-config

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -I. -Iinclude $(WARNINGS)
LIBRARIES := jansson libdrm libarchive libelf libxxhash libzstd
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
HOST_FLAGS := $(BASE_FLAGS) $(LIBRARY_CFLAGS) -D_FILE_OFFSET_BITS=64 -DRKRE_VERSION='"$(VERSION)"' \
	-I$(BUILD)/generated -pthread -fPIC -fvisibility=hidden -ffp-contract=off
HOST_LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -lcsv -lfdt -lm -pthread

FOLDERS := core dict decode formats dump lint diff learn npu vm device replay synth probe fuzz report lib
find = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIB_OBJECTS := $(call objects,$(call find,$(FOLDERS),*.c)) $(BUILD)/obj/assets.o
CLI_OBJECTS := $(call objects,$(call find,cli,*.c))
COMMANDS := $(patsubst cli/cmd_%.c,%,$(call find,cli,cmd_*.c))
ASSETS := $(foreach ending,json md html css js,$(call find,$(FOLDERS) cli,*.$(ending)))
ARCHIVE := $(BUILD)/libinternal.a

.PHONY: all clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:
all: check-tools $(BUILD)/rkre

ifndef V
.SILENT:
endif

# Rewrites the target from standard input only when it differs, to spare rebuilds.
update = mkdir -p $(@D) && cat > $@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }

$(BUILD)/generated/commands.inc: FORCE
	printf 'COMMAND(%s)\n' $(COMMANDS) | { $(update); }
$(BUILD)/generated/inputs.txt: FORCE
	printf '%s\n' $(LIB_OBJECTS) $(ASSETS) | { $(update); }
$(BUILD)/generated/assets.c: tools/embed.sh $(ASSETS) $(BUILD)/generated/inputs.txt
	sh tools/embed.sh $(ASSETS) > $@

compile = mkdir -p $(@D) && echo "  CC $<" && \
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
link = mkdir -p $(@D) && echo "  LD $@" && \
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(ARCHIVE) $(HOST_LIBS) -o $@

$(BUILD)/obj/%.o: %.c | check-tools
	$(compile)
$(BUILD)/obj/assets.o: $(BUILD)/generated/assets.c | check-tools
	$(compile)
$(CLI_OBJECTS): | $(BUILD)/generated/commands.inc

$(ARCHIVE): $(LIB_OBJECTS) $(BUILD)/generated/inputs.txt
	rm -f $@ && $(AR) rcs $@ $(LIB_OBJECTS)
$(BUILD)/rkre: $(CLI_OBJECTS) $(ARCHIVE)
	$(link)

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(call find,$(BUILD)/obj $(BUILD)/guest,*.d)
