# SPDX-License-Identifier: GPL-2.0
# Stable kernels backport, so look for each feature rather than at a version.

# $(call compat-probe,NAME,word,header) defines HAVE_NAME if the word is there.
compat-probe = $(shell grep -qsw '$(2)' $(srctree)/include/$(3) && echo -DHAVE_$(1))

compat-flags := $(call compat-probe,SOCKADDR_UNSIZED,sockaddr_unsized,linux/socket.h)
compat-flags += $(call compat-probe,QUOTED_IMPORT_NS,import_ns. ns,linux/module.h)
