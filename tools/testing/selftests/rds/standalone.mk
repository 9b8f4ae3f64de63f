# SPDX-License-Identifier: GPL-2.0
# As much of kselftest's makefiles as is needed outside a kernel tree.
#
# KSRC names the source of Linux 6.12 or later, for kselftest's harness, helpers
# and runner. Without it no test can run, but all programs except rds_abi build.

# In a kernel tree, KHDR_INCLUDES has these headers.
CFLAGS += -I../../../../include/uapi

OUTPUT ?= $(CURDIR)
COLLECTION ?= rds
KSELFTEST := $(KSRC)/tools/testing/selftests
RUN_DIR := $(OUTPUT)/kselftest_install
TEST_GEN_FILES := $(addprefix $(OUTPUT)/,$(TEST_GEN_FILES))

ifeq ($(KSRC),)
PROGRAMS := $(filter-out %/rds_abi,$(TEST_GEN_FILES))
else ifeq ($(wildcard $(KSELFTEST)/kselftest/ktap_helpers.sh),)
$(error KSRC=$(KSRC) is not the source of Linux 6.12 or later)
else
PROGRAMS := $(TEST_GEN_FILES)
CFLAGS += -I$(KSELFTEST)
endif

NEED_KSRC := Set KSRC to the absolute path of a kernel source tree

all: $(PROGRAMS)
	$(if $(KSRC),,@echo "rds_abi is not built. $(NEED_KSRC) to run the selftests.")

$(OUTPUT)/%: %.c $(LOCAL_HDRS)
	$(LINK.c) $(filter-out $(LOCAL_HDRS),$^) $(LDLIBS) -o $@

# The programs and the shell library, which need no kernel source.
install_programs: $(PROGRAMS)
	$(if $(INSTALL_PATH),,$(error Set INSTALL_PATH))
	mkdir -p $(INSTALL_PATH)/$(COLLECTION)
	cp -r lib $(PROGRAMS) $(INSTALL_PATH)/$(COLLECTION)

# The same layout as the kernel's "make kselftest-install" yields.
install: install_programs
	$(if $(KSRC),,$(error $(NEED_KSRC)))
	cp -r $(SUBJECTS) config settings $(INSTALL_PATH)/$(COLLECTION)
	cp -r $(KSELFTEST)/kselftest $(KSELFTEST)/run_kselftest.sh $(INSTALL_PATH)
	$(MAKE) -s --no-print-directory emit_tests COLLECTION=$(COLLECTION) \
		>$(INSTALL_PATH)/kselftest-list.txt

run_tests:
	$(MAKE) install INSTALL_PATH=$(RUN_DIR)
	$(RUN_DIR)/run_kselftest.sh

clean:
	$(RM) -r $(TEST_GEN_FILES) $(RUN_DIR)

.PHONY: all install_programs install emit_tests run_tests clean
