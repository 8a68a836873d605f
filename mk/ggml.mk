# `make ggml GGML=DIR` builds the ggml back end. DIR holds ggml's include/ and src/, and its symbols
# come from the program that loads it.
.PHONY: ggml
ggml: $(BUILD)/lib/libggml-rkre.so
$(BUILD)/lib/libggml-rkre.so: examples/ggml/ggml-rkre.c all
	[ -f "$(GGML)/src/ggml-backend-impl.h" ] || { \
		echo "Set GGML to ggml's source folder, which holds src/ggml-backend-impl.h." >&2; exit 1; }
	$(CC) $(BASE_FLAGS) -isystem "$(GGML)/include" -isystem "$(GGML)/src" $(CPPFLAGS) $(CFLAGS) \
		-fPIC -shared -pthread $< $(LDFLAGS) -L$(@D) -lrkre -lm -Wl,-rpath,'$$ORIGIN' -o $@
