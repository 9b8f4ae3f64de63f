/* SPDX-License-Identifier: GPL-2.0 */
/* Trees of objects that are ordered by their members node and port. */
#ifndef _RDS_PORT_TREE_H
#define _RDS_PORT_TREE_H

#include <linux/rbtree.h>

/* Return: the first object whose port is at least @from, or NULL. */
#define rds_port_tree_from(root, type, from) ({				\
	struct rb_node *__node = (root)->rb_node;			\
	type *__found = NULL, *__entry;					\
	u32 __from = (from);						\
									\
	while (__node) {						\
		__entry = rb_entry(__node, type, node);			\
		if (__entry->port < __from) {				\
			__node = __node->rb_right;			\
		} else {						\
			__found = __entry;				\
			__node = __node->rb_left;			\
		}							\
	}								\
	__found;							\
})

#endif /* _RDS_PORT_TREE_H */
