// SPDX-License-Identifier: GPL-2.0
/* The extension area of a datagram. */

#include <net/rds/wire.h>

#include "fuzz.h"

static bool same(struct rds_ext a, struct rds_ext b)
{
	return a.cookie == b.cookie && a.used == b.used && a.used_key == b.used_key &&
	       a.nr_paths == b.nr_paths && a.sport_idx == b.sport_idx;
}

/* Whatever is reported stands in the area, whole and behind its type. */
static bool stands_in(const struct rds_hdr *hdr, u8 type, u64 cookie, size_t len)
{
	struct rds_hdr alone = {};

	rds_ext_encode(&alone, type, cookie);
	return memmem(hdr->ext, RDS_EXT_LEN, alone.ext, 1 + len);
}

static void check_round_trip(u64 cookie)
{
	struct rds_hdr offer = {}, use = {};

	rds_ext_encode(&offer, RDS_EXT_RDMA_DEST, cookie);
	assert(same(rds_ext_decode(&offer), (struct rds_ext){ .cookie = cookie }));
	rds_ext_encode(&use, RDS_EXT_RDMA, cookie);
	assert(same(rds_ext_decode(&use),
		    (struct rds_ext){ .used = true, .used_key = cookie }));
}

int fuzz_one(const u8 *data, size_t size)
{
	struct rds_hdr zeros, ones;
	struct rds_ext ext;

	/* ASan cannot see an overrun within a structure, but this can. */
	memset(&zeros, 0, sizeof(zeros));
	memset(&ones, 0xff, sizeof(ones));
	take(zeros.ext, RDS_EXT_LEN, &data, &size);
	memcpy(ones.ext, zeros.ext, RDS_EXT_LEN);
	ext = rds_ext_decode(&zeros);
	assert(same(ext, rds_ext_decode(&ones)));

	assert(!ext.cookie || stands_in(&zeros, RDS_EXT_RDMA_DEST, ext.cookie, 8));
	assert(!ext.used || stands_in(&zeros, RDS_EXT_RDMA, ext.used_key, 4));
	check_round_trip(get_unaligned_be64(zeros.ext));
	return 0;
}
