/* SPDX-License-Identifier: GPL-2.0 */
/* Allocators that take an object, and GFP_KERNEL unless told otherwise. */
#ifndef _RDS_COMPAT_ALLOC_H
#define _RDS_COMPAT_ALLOC_H

#define compat_second(first, second, ...) second
#define compat_gfp(...) compat_second(0, ##__VA_ARGS__, GFP_KERNEL)

#define compat_alloc(alloc, obj, size, ...) \
	((typeof(obj) *)alloc(size, compat_gfp(__VA_ARGS__)))
#define compat_alloc_objs(alloc, obj, count, ...) \
	compat_alloc(alloc, obj, size_mul(sizeof(obj), count), ##__VA_ARGS__)
#define compat_alloc_flex(alloc, obj, member, count, ...)		\
	compat_alloc(alloc, obj,					\
		     struct_size((typeof(obj) *)NULL, member, count),	\
		     ##__VA_ARGS__)

#define kmalloc_obj(obj, ...)	compat_alloc_objs(kmalloc, obj, 1, ##__VA_ARGS__)
#define kzalloc_obj(obj, ...)	compat_alloc_objs(kzalloc, obj, 1, ##__VA_ARGS__)
#define kmalloc_objs(...)	compat_alloc_objs(kmalloc, __VA_ARGS__)
#define kzalloc_objs(...)	compat_alloc_objs(kzalloc, __VA_ARGS__)
#define kvmalloc_objs(...)	compat_alloc_objs(kvmalloc, __VA_ARGS__)
#define kvzalloc_objs(...)	compat_alloc_objs(kvzalloc, __VA_ARGS__)
#define kmalloc_flex(...)	compat_alloc_flex(kmalloc, __VA_ARGS__)
#define kzalloc_flex(...)	compat_alloc_flex(kzalloc, __VA_ARGS__)

#endif /* _RDS_COMPAT_ALLOC_H */
