#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every test that the manual names for a kind of fault exists.

cd "$(dirname "$0")/../../.." || exit
selftests=tools/testing/selftests/rds
count=0
status=0

exists()
{
	case $1 in
	kunit)	grep -qE "KUNIT_CASE\w*\($2\b" net/rds/tests/*.c ;;
	abi)	grep -qE "^TEST_F\(\w+, $2\)" $selftests/progs/abi/*.c ;;
	*)	grep -E '^\s*add_case ' $selftests/*/"$1.sh" | grep -qF "\"$2" ;;
	esac
}

echo "KTAP version 1"
echo "1..1"
while read -r test name; do
	count=$((count + 1))
	exists "$test" "$name" || { echo "# $test has no case \"$name\""; status=1; }
done < <(sed -nE 's/.*\| \x60{2}(\w+): (.*)\x60{2}$/\1 \2/p' \
	     Documentation/networking/rds/internals/faults.rst)

((count)) || status=1
((status == 0)) || printf 'not '
echo "ok 1 the $count tests that faults.rst names exist"
exit $status
