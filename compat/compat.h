/* SPDX-License-Identifier: GPL-2.0 */
/* Included ahead of every source file: the newest kernel's API on older ones. */
#ifndef _RDS_COMPAT_H
#define _RDS_COMPAT_H

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

#ifndef HAVE_QUOTED_IMPORT_NS
#include <linux/module.h>
#undef MODULE_IMPORT_NS
#define MODULE_IMPORT_NS(ns) MODULE_INFO(import_ns, ns)
#endif

#endif /* _RDS_COMPAT_H */
