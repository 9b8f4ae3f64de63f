// SPDX-License-Identifier: GPL-2.0
/* Data that both ends can make from a number, whatever their byte order. */

#include <endian.h>

#include "selftest.h"

/* Odd, and without a pattern in its bits: 2^64 over the golden ratio. */
#define SPREAD		UINT64_C(0x9e3779b97f4a7c15)

uint64_t scramble(uint64_t value)
{
	value = (value + 1) * SPREAD;
	value = (value ^ value >> 32) * SPREAD;
	return value ^ value >> 29;
}

/* No two words are alike, so bytes that are out of place show too. */
void pattern_fill(uint8_t *bytes, size_t len, uint64_t key)
{
	uint64_t next = scramble(key), word;

	for (; len >= sizeof(word); len -= sizeof(word), bytes += sizeof(word)) {
		word = htole64(next);
		memcpy(bytes, &word, sizeof(word));
		next += SPREAD;
	}
	word = htole64(next);
	memcpy(bytes, &word, len);
}

size_t first_difference(const uint8_t *a, const uint8_t *b, size_t len)
{
	size_t at = 0;

	if (!memcmp(a, b, len))
		return len;
	while (at < len - 1 && a[at] == b[at])
		at++;
	return at;
}
