/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's search trees, never balanced: each is a chain of right children. */
#ifndef _SHIM_RBTREE_H
#define _SHIM_RBTREE_H

struct rb_node {
	struct rb_node *rb_left, *rb_right;
};

struct rb_root {
	struct rb_node *rb_node;
};

#define rb_entry		container_of
#define rb_entry_safe(ptr, type, member) \
	({ struct rb_node *n_ = (ptr); n_ ? rb_entry(n_, type, member) : NULL; })
#define rb_first(root)		((root)->rb_node)
#define rb_next(node)		((node)->rb_right)
#define RB_EMPTY_ROOT(root)	(!(root)->rb_node)

static inline struct rb_node *rb_last(const struct rb_root *root)
{
	struct rb_node *node = root->rb_node;

	while (node && node->rb_right)
		node = node->rb_right;
	return node;
}

static inline struct rb_node *rb_find(const void *key, const struct rb_root *root,
				      int (*cmp)(const void *, const struct rb_node *))
{
	struct rb_node *node = root->rb_node;

	while (node && cmp(key, node))
		node = node->rb_right;
	return node;
}

static inline void rb_add(struct rb_node *node, struct rb_root *root,
			  bool (*less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **link = &root->rb_node;

	while (*link && !less(node, *link))
		link = &(*link)->rb_right;
	*node = (struct rb_node){ .rb_right = *link };
	*link = node;
}

static inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *root,
					  int (*cmp)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **link = &root->rb_node;

	while (*link && cmp(node, *link) > 0)
		link = &(*link)->rb_right;
	if (*link && !cmp(node, *link))
		return *link;
	*node = (struct rb_node){ .rb_right = *link };
	*link = node;
	return NULL;
}

static inline void rb_erase(struct rb_node *node, struct rb_root *root)
{
	struct rb_node **link = &root->rb_node;

	while (*link != node)
		link = &(*link)->rb_right;
	*link = node->rb_right;
}

#endif /* _SHIM_RBTREE_H */
