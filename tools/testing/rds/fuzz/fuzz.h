/* SPDX-License-Identifier: GPL-2.0 */
/* What the fuzz targets share. Each file beside this one is a target. */
#ifndef _FUZZ_H
#define _FUZZ_H

#include <stdlib.h>

#define fuzz_one LLVMFuzzerTestOneInput

int fuzz_one(const u8 *data, size_t size);

/* Fill @out from the front of the input; what is missing reads as 0. */
static inline void take(void *out, size_t len, const u8 **data, size_t *size)
{
	size_t have = min(len, *size);

	memset(out, 0, len);
	memcpy(out, *data, have);
	*data += have;
	*size -= have;
}

static inline u8 take_byte(const u8 **data, size_t *size)
{
	u8 byte;

	take(&byte, sizeof(byte), data, size);
	return byte;
}

#endif /* _FUZZ_H */
