# SPDX-License-Identifier: GPL-2.0

PREFIX ?= /usr/local
SBINDIR ?= $(PREFIX)/sbin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
# Wireshark reads it only from one of its own plugin folders: see rdsctl(8).
LUADIR ?= $(PREFIX)/share/rds
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSCONFDIR ?= /etc

INSTALL ?= install
PKG_CONFIG ?= pkg-config
PACKAGES := libmnl json-c

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra
# Last, so that of a whole kernel tree it supplies only what the system lacks.
override CPPFLAGS += -D_GNU_SOURCE -DSYSCONFDIR='"$(SYSCONFDIR)"' \
		     -idirafter ../../../include/uapi \
		     $(shell $(PKG_CONFIG) --cflags $(PACKAGES))
override LDLIBS += $(shell $(PKG_CONFIG) --libs $(PACKAGES))

ENDPOINTS = $(DESTDIR)$(SYSCONFDIR)/rds/endpoints
UNIT = $(DESTDIR)$(UNITDIR)/rds-endpoints.service

OBJECTS := $(patsubst %.c,%.o,$(wildcard *.c))

all: rdsctl

rdsctl: $(OBJECTS)
	$(LINK.c) $^ $(LDLIBS) -o $@

$(OBJECTS): $(wildcard *.h) $(wildcard ../../../include/uapi/linux/rds_*.h) | packages

packages:
	@$(PKG_CONFIG) --exists $(PACKAGES) || { \
		echo "rdsctl needs pkg-config and the headers of $(PACKAGES)." >&2; \
		exit 1; }

install: all
	$(INSTALL) -D -m 755 rdsctl $(DESTDIR)$(SBINDIR)/rdsctl
	$(INSTALL) -D -m 644 rdsctl.8 $(DESTDIR)$(MANDIR)/man8/rdsctl.8
	$(INSTALL) -D -m 644 completion.sh $(DESTDIR)$(COMPLETIONDIR)/rdsctl
	$(INSTALL) -D -m 644 rds.lua $(DESTDIR)$(LUADIR)/rds.lua
	sed 's|@SBINDIR@|$(SBINDIR)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' rds-endpoints.service.in | \
		$(INSTALL) -D -m 644 /dev/stdin $(UNIT)
	test -e $(ENDPOINTS) || $(INSTALL) -D -m 644 endpoints $(ENDPOINTS)

# The operator's endpoints stay, once there are any.
uninstall:
	$(RM) $(DESTDIR)$(SBINDIR)/rdsctl $(DESTDIR)$(MANDIR)/man8/rdsctl.8 \
	      $(DESTDIR)$(COMPLETIONDIR)/rdsctl $(DESTDIR)$(LUADIR)/rds.lua $(UNIT)
	if cmp -s endpoints $(ENDPOINTS); then \
		$(RM) $(ENDPOINTS) && rmdir --ignore-fail-on-non-empty $(dir $(ENDPOINTS)); fi

clean:
	$(RM) rdsctl *.o

.PHONY: all packages install uninstall clean
