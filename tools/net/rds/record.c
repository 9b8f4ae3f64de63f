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
	return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

struct json_object *list_item(struct json_object *list, size_t index)
{
	return index < list_length(list) ? json_object_array_get_idx(list, index) : NULL;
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

const char *json_text(struct json_object *value, bool pretty)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (pretty)
		flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	return need((void *)json_object_to_json_string_ext(value, flags));
}

void print_json(struct json_object *value)
{
	puts(json_text(value, options.pretty));
}

struct json_object *record_parse(const char *text, size_t len)
{
	struct json_tokener *tokener;
	struct json_object *record;

	/* Printable strings need no other escapes, and only those could yield other bytes. */
	for (size_t i = 0; i < len; i++) {
		if (text[i] < ' ' || text[i] > '~')
			return NULL;
		if (text[i] == '\\' && (++i == len || (text[i] != '\\' && text[i] != '"')))
			return NULL;
	}
	tokener = need(json_tokener_new());
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	record = json_tokener_parse_ex(tokener, text, len);
	json_tokener_free(tokener);
	if (json_object_is_type(record, json_type_object))
		return record;
	json_object_put(record);
	return NULL;
}

struct json_object *fields_at(struct json_object *record, const char *key)
{
	static struct json_object *none;
	struct json_object *fields = get(record, key);

	none = none ?: record_new();
	return json_object_is_type(fields, json_type_object) ? fields : none;
}
