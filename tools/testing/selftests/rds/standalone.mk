# SPDX-License-Identifier: GPL-2.0
# As much of kselftest's lib.mk as is needed outside a kernel tree.

# In a kernel tree, KHDR_INCLUDES has these headers.
CFLAGS += -I../../../../include/uapi

OUTPUT ?= $(CURDIR)
TEST_GEN_FILES := $(addprefix $(OUTPUT)/,$(TEST_GEN_FILES))

all: $(TEST_GEN_FILES)

$(OUTPUT)/%: %.c $(LOCAL_HDRS)
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

run_tests: all
	@status=0; for test in $(TEST_PROGS); do \
		echo "# selftests: rds: $$test"; \
		PATH=$(OUTPUT):$$PATH ./$$test || [ $$? = 4 ] || status=1; \
	done; exit $$status

install: all
	$(if $(INSTALL_PATH),,$(error set INSTALL_PATH))
	mkdir -p $(INSTALL_PATH)
	cp -r $(TEST_FILES) $(TEST_GEN_FILES) config settings $(INSTALL_PATH)

clean:
	$(RM) $(TEST_GEN_FILES)

.PHONY: all run_tests install clean
