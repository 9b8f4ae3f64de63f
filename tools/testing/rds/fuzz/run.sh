#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Run each target and report in KTAP: run.sh LIBFUZZER_OPTIONS TARGET[,OPTION]...
# An input that fails is saved beside its target, which takes it as an argument.

read -ra options <<<"$1"
shift
status=0
number=0

echo "KTAP version 1"
echo "1..$#"
for entry; do
	IFS=, read -ra own <<<"$entry"
	target=${own[0]}
	number=$((number + 1))
	if "$target" -use_value_profile=1 -max_len=1024 -timeout=10 \
		-artifact_prefix="$target-" "${options[@]}" "${own[@]:1}" >"$target.log" 2>&1
	then
		sed -n 's/^Done /# /p' "$target.log"
		echo "ok $number ${target##*/}"
	else
		grep -v '^#' "$target.log" | sed 's/^/# /'
		echo "not ok $number ${target##*/}"
		status=1
	fi
done
exit $status
