# SPDX-License-Identifier: GPL-2.0
# The commands for people. What kbuild reads is in Kbuild.

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local

CHECK_KERNEL = sh compat/check-kernel.sh $(KDIR)
# The headers may be gone by the time of an uninstall.
RELEASE ?= $(or $(shell cut -s -d '"' -f 2 $(KDIR)/include/generated/utsrelease.h \
		2>/dev/null),$(patsubst /lib/modules/%/build,%,$(KDIR)))
MODULE_DIR = $(DESTDIR)/lib/modules/$(RELEASE)/updates/rds-ng
DEPMOD = $(if $(DESTDIR),@:,PATH=$$PATH:/sbin depmod $(RELEASE))
HEADERS := $(wildcard include/uapi/linux/*.h)
HEADER_DIR = $(DESTDIR)$(PREFIX)/include/linux
OUTPUT = $(or $(O),.build/$@)

RDSCTL := tools/net/rds
SELFTESTS := tools/testing/selftests/rds
HOST_TESTS := tools/testing/rds
PACKAGES := scripts/lab/packages.sh
LAB := scripts/lab/lab.py
LAB_FLAGS = $(if $(G),--guests $(G)) $(if $(filter 1,$(V)),--console)
FOREIGN = $(findstring arm64,$(G))$(findstring s390x,$(G))
TESTS = $(if $(T)$(G),$(T),--lint)

define HELP
Building:
  modules    build the modules for KDIR (default: the running kernel)
  tools      build the user programs; the selftests need a kernel source, KSRC
  clean      remove what those two built
  install    modules_install and tools_install; takes PREFIX and DESTDIR
  uninstall  modules_uninstall and tools_uninstall

Into the folder O (default: .build/TARGET):
  deb        the packages rds-ng-dkms and rdsctl
  docs       the manual as HTML
  series     five series of patches for the kernel source KSRC, with their
             cover letters; SIGNOFF=1 signs them off

In QEMU guests (these install the Debian packages that they lack):
  demo       cut a cable under a checked stream, with mainline for comparison
  test       linters, KUnit and selftests
  test-full  the same with long cases, full counts, more kernels and machines
  kunit      KUnit alone
  lint       checkpatch, sparse, layering, series, shellcheck, flake8, mypy, Sphinx
  shell      a shell on one of two guests
  bench      compare speed and memory with mainline; T selects rows
  pauses     the longest pause for each fault of a path; its plot goes into O
  lanes      locks between two senders, and the rate of two cables
  soak       mixed load under random faults, for SECONDS and DATAGRAMS
  coverage   the lines of net/rds/ that the tests run

Long tests on special guests:
  test-checking  the other selftests on the kernel with sanitizers
  test-adapters  each driver's profile, bounce buffers and iWARP

Long tests of what is shipped:
  test-install  make install and the packages, across a kernel upgrade
  test-series   build what each patch adds, and test the kernel that results;
                T=each-builds does only the first
  test-cross    compile for other kernels, machines and configurations

On the host (make test runs both, briefly):
  model-check       try every order of events between two nodes, up to a bound
  model-check-long  the same with higher bounds
  fuzz              fuzz each parser for SECONDS (60)

Variables for the guests:
  T=stream   run only these tests
  G=A,B      use these guests: ours, ours-6.1, ours-newest, checking,
             kcsan, release, stock-6.1, stock-6.12, stock-newest,
             stock-6.1-oldest, stock-6.12-oldest, arm64 or s390x
  V=1        print their consoles
endef

modules:
	@$(CHECK_KERNEL) >/dev/null
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

tools:
	$(MAKE) -C $(RDSCTL)
	$(MAKE) -C $(SELFTESTS) KSRC=$(abspath $(KSRC))

# The modules go last, so that a failure leaves the kernel's own in charge.
install: modules
	$(MAKE) tools_install
	$(MAKE) modules_install

uninstall: modules_uninstall tools_uninstall

modules_install: modules
	install -D -m 644 -t $(MODULE_DIR) $$($(CHECK_KERNEL))
	$(DEPMOD)

modules_uninstall:
	@test -d $(MODULE_DIR) || echo "No modules are installed in $(MODULE_DIR)."
	$(RM) -r $(MODULE_DIR)
	$(DEPMOD)

tools_install:
	$(MAKE) -C $(RDSCTL) install PREFIX=$(PREFIX) DESTDIR=$(abspath $(DESTDIR))
	install -D -m 644 -t $(HEADER_DIR) $(HEADERS)

tools_uninstall:
	$(MAKE) -C $(RDSCTL) uninstall PREFIX=$(PREFIX) DESTDIR=$(abspath $(DESTDIR))
	$(RM) $(addprefix $(HEADER_DIR)/,$(notdir $(HEADERS)))

deb:
	@$(PACKAGES) deb
	@scripts/packaging/deb.sh $(OUTPUT)

docs:
	@$(PACKAGES) docs
	/usr/bin/python3 -m sphinx -q -E -n -W --keep-going -C -D project=rds-ng \
		-D highlight_language=none Documentation/networking/rds $(OUTPUT)

series:
	@test -n "$(KSRC)" || { echo "Set KSRC to a kernel source tree." >&2; exit 1; }
	@scripts/series/export.py $(if $(filter 1,$(SIGNOFF)),--signoff) $(KSRC) $(OUTPUT)

clean: modules_clean
	$(MAKE) -C $(RDSCTL) clean
	$(MAKE) -C $(SELFTESTS) clean
	$(MAKE) -C $(HOST_TESTS) clean

# Not kbuild's clean, which needs the headers to be at hand still.
modules_clean:
	$(RM) Module.symvers modules.order .*.cmd .module-common.o
	find $(wildcard net compat) /dev/null -type f \( -name '*.o' \
		-o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' \
		-o -name '.*.cmd' -o -name '.*.d' -o -name modules.order \) -delete

demo shell:
	@$(PACKAGES) $(if $(findstring checking,$(G))$(FOREIGN),test,demo)
	@$(if $(FOREIGN),$(PACKAGES) foreign)
	@$(LAB) $@ $(LAB_FLAGS)

bench:
	@$(PACKAGES) demo
	@scripts/lab/bench.py '$(T)'

pauses:
	@$(PACKAGES) demo
	@scripts/lab/pauses.py --plot $(OUTPUT)/pauses.svg '$(T)'

lanes:
	@$(PACKAGES) demo
	@scripts/lab/lanes.py '$(T)'

test: test-packages
	@$(LAB) test $(LAB_FLAGS) $(TESTS)

test-full: test-packages
	@$(if $(G),:,$(PACKAGES) foreign)
	@$(LAB) test --full $(LAB_FLAGS) $(TESTS)

test-checking test-adapters: test-packages
	@$(LAB) test --full --rows $(@:test-%=%) $(LAB_FLAGS) $(T)

test-install: test-packages
	@$(PACKAGES) ship
	@$(LAB) install $(LAB_FLAGS)

test-series: test-packages
	@$(PACKAGES) ship
	@$(LAB) series $(LAB_FLAGS) $(T)

test-cross: test-packages
	@$(PACKAGES) cross
	@$(LAB) compile $(T)

kunit: test-packages
	@$(LAB) test $(LAB_FLAGS) kunit

lint: test-packages
	@$(LAB) lint

soak: SECONDS = 1800
soak: DATAGRAMS = 1000000
soak: G = ours,ours
soak: test-packages
	@$(LAB) test $(LAB_FLAGS) --timeout $$((4 * $(SECONDS) + 600)) \
		-e RDS_SOAK_SECONDS=$(SECONDS) -e RDS_SOAK_DATAGRAMS=$(DATAGRAMS) soak

coverage: test-packages
	@scripts/lab/coverage.py $(T)

model-check model-check-long:
	@$(MAKE) -s -C $(HOST_TESTS) $@

fuzz: test-packages
	@$(MAKE) -s -C $(HOST_TESTS) $@

test-packages:
	@$(PACKAGES) test
	@$(if $(FOREIGN),$(PACKAGES) foreign)

help:
	@:$(info $(HELP))

.PHONY: bench pauses lanes
.PHONY: modules tools clean demo shell test test-full kunit lint test-packages help
.PHONY: model-check model-check-long fuzz soak coverage
.PHONY: install modules_install tools_install modules_clean deb docs series
.PHONY: uninstall modules_uninstall tools_uninstall
.PHONY: test-checking test-adapters test-install test-series test-cross
