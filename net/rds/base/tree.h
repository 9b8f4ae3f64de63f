/* SPDX-License-Identifier: GPL-2.0 */
/* Trees of objects that are ordered by a number. */
#ifndef _RDS_TREE_H
#define _RDS_TREE_H

#include <linux/rbtree.h>

/* Return: the first object whose member @key is at least @from, or NULL. */
#define rds_tree_from(root, type, node, key, from) ({			\
	struct rb_node *__node = (root)->rb_node;			\
	type *__found = NULL, *__entry;					\
	typeof(from) __from = (from);					\
	static_assert(sizeof_field(type, key) <= sizeof(__from));	\
									\
	while (__node) {						\
		__entry = rb_entry(__node, type, node);			\
		if (__entry->key < __from) {				\
			__node = __node->rb_right;			\
		} else {						\
			__found = __entry;				\
			__node = __node->rb_left;			\
		}							\
	}								\
	__found;							\
})

#define rds_port_tree_from(root, type, from) rds_tree_from(root, type, node, port, (u32)(from))
#define rds_id_tree_from(root, type, from) rds_tree_from(root, type, id_node, id, (u64)(from))
#define rds_id_tree_next(pos, type) rb_entry_safe(rb_next(&(pos)->id_node), type, id_node)

static inline bool rds_tree_never_less(struct rb_node *a, const struct rb_node *b)
{
	return false;
}

/* For an object whose number is above all others. */
static inline void rds_tree_append(struct rb_node *node, struct rb_root *root)
{
	rb_add(node, root, rds_tree_never_less);
}

#endif /* _RDS_TREE_H */
