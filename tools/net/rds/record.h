/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A record is a JSON object. Commands fill records first, and print either
 * them or text that is made from them, so the two forms cannot disagree.
 * Every string in a record is printable().
 */
#ifndef RDSCTL_RECORD_H
#define RDSCTL_RECORD_H

#include <json.h>

#include "output.h"

#define for_each_item(item, list)					\
	for (size_t item##_at = 0;					\
	     (item = list_item(list, item##_at)); item##_at++)

struct json_object *record_new(void);
struct json_object *list_new(void);

/* What is missing, from a NULL record too, reads as NULL, 0 or false. */
struct json_object *get(struct json_object *record, const char *key);
struct json_object *list_item(struct json_object *list, size_t index);
size_t list_length(struct json_object *list);
uint64_t get_number(struct json_object *record, const char *key);
bool get_flag(struct json_object *record, const char *key);
/* Or as "-". */
const char *get_text(struct json_object *record, const char *key);
bool text_is(struct json_object *record, const char *key, const char *text);

/* Return: the list under @key, which is added if it is missing. */
struct json_object *list_at(struct json_object *record, const char *key);

/* These two take over @value. */
void set(struct json_object *record, const char *key, struct json_object *value);
void append(struct json_object *list, struct json_object *value);
void set_number(struct json_object *record, const char *key, uint64_t value);
void set_real(struct json_object *record, const char *key, double value);
void set_flag(struct json_object *record, const char *key, bool value);
/* Takes over @text, which is printable already. */
void set_text(struct json_object *record, const char *key, char *text);
/* Does nothing if @from lacks @key. */
void copy_field(struct json_object *to, struct json_object *from, const char *key);

/* Return: the items with commas between them, or @none. */
char *list_text(struct json_object *list, const char *none);
/* Return: text that belongs to @value. */
const char *json_text(struct json_object *value, bool pretty);
void print_json(struct json_object *value);

/* For JSON from outside. Return: NULL unless it is a record, and all of it printable. */
struct json_object *record_parse(const char *text, size_t len);
/* Return: the record under @key, to iterate over; an empty one if that is anything else. */
struct json_object *fields_at(struct json_object *record, const char *key);

#endif
