# SPDX-License-Identifier: GPL-2.0
# The out-of-tree build. The kernel's own CONFIG_RDS* values describe its own
# modules, so ours follow from what else the kernel has.

ifeq ($(CONFIG_RDS),y)
$(error This kernel has RDS built in (CONFIG_RDS=y), so no module can replace it)
endif

rds-top := $(abspath $(src))
include $(rds-top)/compat/probe.mk

subdir-ccflags-y += -I$(rds-top)/include -I$(rds-top)/include/uapi $(compat-flags)

# Passed as if on the command line, which alone overrides the kernel's values.
rds-config := CONFIG_RDS=m CONFIG_RDS_TCP=m \
	      CONFIG_RDS_RDMA=$(if $(CONFIG_INFINIBAND_ADDR_TRANS),m) \
	      CONFIG_RDS_KUNIT_TEST=$(if $(CONFIG_KUNIT),m)
MAKEOVERRIDES += $(rds-config)

obj-m += net/rds/
