# SPDX-License-Identifier: GPL-2.0
# As much of kselftest's lib.mk as is needed outside a kernel tree.

# In a kernel tree, KHDR_INCLUDES has these headers.
CFLAGS += -I../../../../include/uapi

OUTPUT ?= $(CURDIR)
TEST_GEN_FILES := $(addprefix $(OUTPUT)/,$(TEST_GEN_FILES))

all: $(TEST_GEN_FILES)

$(OUTPUT)/%: %.c $(LOCAL_HDRS)
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

install: all
	$(if $(INSTALL_PATH),,$(error set INSTALL_PATH))
	mkdir -p $(INSTALL_PATH)
	cp $(TEST_PROGS) $(TEST_FILES) $(TEST_GEN_FILES) $(INSTALL_PATH)

clean:
	$(RM) $(TEST_GEN_FILES)

.PHONY: all install clean
