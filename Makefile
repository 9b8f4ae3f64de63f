# SPDX-License-Identifier: GPL-2.0
# The commands for people. What kbuild reads is in Kbuild.

KDIR ?= /lib/modules/$(shell uname -r)/build

SELFTESTS := tools/testing/selftests/rds
HOST_TESTS := tools/testing/rds
PACKAGES := scripts/lab/packages.sh
LAB := scripts/lab/lab.py
LAB_FLAGS = $(if $(G),--guests $(G)) $(if $(filter 1,$(V)),--console)
TESTS = $(if $(T)$(G),$(T),--lint)

define HELP
Building:
  modules    build the modules for KDIR (default: the running kernel)
  tools      build the user programs
  clean      remove what those two built

In QEMU guests (these install the Debian packages that they lack):
  demo       stream checked datagrams across a cable that is cut and restored
  test       linters, KUnit and selftests
  test-full  the same with full counts and more pairs of kernels
  kunit      KUnit alone
  lint       checkpatch, sparse, shellcheck, flake8 and mypy alone
  shell      a shell on one of two guests

On the host (make test runs both, briefly):
  model-check  try every order of events between two nodes, up to a bound
  fuzz         fuzz each parser for SECONDS (60)

Variables for the guests:
  T=stream   run only these tests
  G=A,B      use these guests: ours, checking, stock-6.1, stock-6.12 or
             stock-newest
  V=1        print their consoles
endef

modules:
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR): install them, or set KDIR." >&2; \
		exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

tools:
	$(MAKE) -C $(SELFTESTS)

# Not kbuild's clean, which needs the headers to be at hand still.
clean:
	$(MAKE) -C $(SELFTESTS) clean
	$(MAKE) -C $(HOST_TESTS) clean
	$(RM) Module.symvers modules.order .*.cmd .module-common.o
	find $(wildcard net compat) /dev/null -type f \( -name '*.o' \
		-o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' \
		-o -name '.*.cmd' -o -name '.*.d' -o -name modules.order \) -delete

demo shell:
	@$(PACKAGES) $(if $(findstring checking,$(G)),test,demo)
	@$(LAB) $@ $(LAB_FLAGS)

test: test-packages
	@$(if $(T)$(G),:,$(MAKE) -s -C $(HOST_TESTS) model-check fuzz-short)
	@$(LAB) test $(LAB_FLAGS) $(TESTS)

test-full: test-packages
	@$(if $(T)$(G),:,$(MAKE) -s -C $(HOST_TESTS) model-check fuzz BOUNDS="0 1 2/1")
	@$(LAB) test --full $(LAB_FLAGS) $(TESTS)

kunit: test-packages
	@$(LAB) test $(LAB_FLAGS) kunit

lint: test-packages
	@$(LAB) lint

model-check:
	@$(MAKE) -s -C $(HOST_TESTS) $@

fuzz: test-packages
	@$(MAKE) -s -C $(HOST_TESTS) $@

test-packages:
	@$(PACKAGES) test

help:
	@:$(info $(HELP))

.PHONY: modules tools clean demo shell test test-full kunit lint test-packages help
.PHONY: model-check fuzz
