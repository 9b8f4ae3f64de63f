/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's lists. */
#ifndef _SHIM_LIST_H
#define _SHIM_LIST_H

struct list_head {
	struct list_head *next, *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

/* Put the chain from @first to @last behind @prev. */
static inline void list_link(struct list_head *first, struct list_head *last,
			     struct list_head *prev)
{
	first->prev = prev;
	last->next = prev->next;
	prev->next->prev = last;
	prev->next = first;
}

static inline void list_add(struct list_head *node, struct list_head *head)
{
	list_link(node, node, head);
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_link(node, node, head->prev);
}

static inline void list_del(struct list_head *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	*node = (struct list_head){};
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add(node, head);
}

static inline void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

static inline void list_splice_init(struct list_head *list, struct list_head *head)
{
	if (!list_empty(list))
		list_link(list->next, list->prev, head);
	INIT_LIST_HEAD(list);
}

#define list_splice_tail_init(list, head)	list_splice_init(list, (head)->prev)
#define list_is_singular(head)	(!list_empty(head) && (head)->next == (head)->prev)
#define list_is_first(node, head)		((node)->prev == (head))
#define list_is_last(node, head)		((node)->next == (head))
#define list_first_entry(head, type, member)	container_of((head)->next, type, member)
#define list_last_entry(head, type, member)	container_of((head)->prev, type, member)
#define list_next_entry(pos, member) \
	list_first_entry(&(pos)->member, typeof(*(pos)), member)
#define list_prev_entry(pos, member) \
	list_last_entry(&(pos)->member, typeof(*(pos)), member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

#define list_for_each_entry(pos, head, member)				\
	for (pos = list_first_entry(head, typeof(*pos), member);	\
	     &pos->member != (head); pos = list_next_entry(pos, member))

#define list_for_each_entry_safe(pos, n, head, member)			\
	for (pos = list_first_entry(head, typeof(*pos), member);	\
	     n = list_next_entry(pos, member), &pos->member != (head); pos = n)

#define list_for_each_entry_from(pos, head, member) \
	for (; &pos->member != (head); pos = list_next_entry(pos, member))

#define list_for_each_entry_reverse(pos, head, member)			\
	for (pos = list_last_entry(head, typeof(*pos), member);		\
	     &pos->member != (head); pos = list_prev_entry(pos, member))

#define list_for_each_entry_safe_reverse(pos, n, head, member)		\
	for (pos = list_last_entry(head, typeof(*pos), member);		\
	     n = list_prev_entry(pos, member), &pos->member != (head); pos = n)

#define list_add_tail_rcu	list_add_tail
#define list_del_rcu		list_del
#define list_for_each_entry_rcu(pos, head, member, ...) \
	list_for_each_entry(pos, head, member)

struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

#define init_llist_head(head)	((head)->first = NULL)

static inline bool llist_add(struct llist_node *node, struct llist_head *head)
{
	node->next = head->first;
	head->first = node;
	return !node->next;
}

static inline struct llist_node *llist_del_all(struct llist_head *head)
{
	struct llist_node *first = head->first;

	head->first = NULL;
	return first;
}

#define llist_entry_or_null(node, type, member) \
	({ struct llist_node *l_ = (node); l_ ? container_of(l_, type, member) : NULL; })
#define llist_for_each_entry_safe(pos, n, first, member)				\
	for (pos = llist_entry_or_null(first, typeof(*pos), member);			\
	     pos && (n = llist_entry_or_null(pos->member.next, typeof(*pos), member), true); \
	     pos = n)

#endif /* _SHIM_LIST_H */
