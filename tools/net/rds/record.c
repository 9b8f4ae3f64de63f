// SPDX-License-Identifier: GPL-2.0
/* Records, on top of json-c. */

#include "record.h"

struct json_object *record_new(void)
{
	return need(json_object_new_object());
}

struct json_object *list_new(void)
{
	return need(json_object_new_array());
}

struct json_object *get(struct json_object *record, const char *key)
{
	return json_object_object_get(record, key);
}

size_t list_length(struct json_object *list)
{
	return list ? json_object_array_length(list) : 0;
}

struct json_object *list_item(struct json_object *list, size_t index)
{
	return list ? json_object_array_get_idx(list, index) : NULL;
}

uint64_t get_number(struct json_object *record, const char *key)
{
	return json_object_get_uint64(get(record, key));
}

bool get_flag(struct json_object *record, const char *key)
{
	return json_object_get_boolean(get(record, key));
}

const char *get_text(struct json_object *record, const char *key)
{
	return json_object_get_string(get(record, key)) ?: "-";
}

bool text_is(struct json_object *record, const char *key, const char *text)
{
	return !strcmp(get_text(record, key), text);
}

void set(struct json_object *record, const char *key, struct json_object *value)
{
	if (json_object_object_add(record, key, need(value)))
		need(NULL);
}

struct json_object *list_at(struct json_object *record, const char *key)
{
	if (!get(record, key))
		set(record, key, list_new());
	return get(record, key);
}

void append(struct json_object *list, struct json_object *value)
{
	if (json_object_array_add(list, need(value)))
		need(NULL);
}

void set_number(struct json_object *record, const char *key, uint64_t value)
{
	set(record, key, json_object_new_uint64(value));
}

void set_real(struct json_object *record, const char *key, double value)
{
	char *text = text_of("%.1f", value);

	set(record, key, json_object_new_double_s(value, text));
	free(text);
}

void set_flag(struct json_object *record, const char *key, bool value)
{
	set(record, key, json_object_new_boolean(value));
}

void set_text(struct json_object *record, const char *key, char *text)
{
	set(record, key, json_object_new_string(text));
	free(text);
}

void copy_field(struct json_object *to, struct json_object *from, const char *key)
{
	struct json_object *value = get(from, key);

	if (value)
		set(to, key, json_object_get(value));
}

char *list_text(struct json_object *list, const char *none)
{
	struct json_object *item;
	char *text = NULL, *old;

	for_each_item(item, list) {
		old = text;
		text = text_of("%s%s%s", old ?: "", old ? "," : "",
			       json_object_get_string(item));
		free(old);
	}
	return text ?: text_of("%s", none);
}

void print_json(struct json_object *value)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (options.pretty)
		flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	puts(need((void *)json_object_to_json_string_ext(value, flags)));
}
