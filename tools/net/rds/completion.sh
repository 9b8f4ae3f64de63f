# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for rdsctl(8).

# _rdsctl_filter PREVIOUS KEYWORD...: print what may follow in a filter.
_rdsctl_filter()
{
	case $1 in
	state)		echo idle connecting up closing backoff parked dead failed ;;
	transport)	echo rdma tcp loopback ;;
	kind)		echo privileged unproven ;;
	local)		_rdsctl_local_addresses ;;
	peer)		_rdsctl_peers ;;
	id|tos|port)	;;
	*)		echo id local peer tos transport "${@:2}" ;;
	esac
}

_rdsctl_local_addresses()
{
	ip -o address 2>/dev/null | sed -n 's/.* inet6\? \([0-9a-f.:]*\).*/\1/p'
}

_rdsctl_peers()
{
	rdsctl -j conn 2>/dev/null | grep -o '"peer":"[0-9a-f.:]*"' | cut -d '"' -f 4
}

# _rdsctl_path CURRENT PREVIOUS OPTION...: for the commands that take a peer.
_rdsctl_path()
{
	case $2 in
	-t)		echo rdma tcp ;;
	-m)		echo latency stream ;;
	-I|-l)		_rdsctl_local_addresses ;;
	-[ciPQsTW])	;;
	*)		[[ $1 != -* ]] || echo -I -Q -t -W "${@:3}"
			_rdsctl_peers ;;
	esac
}

# _rdsctl_words CURRENT PREVIOUS [COMMAND [VERB]]
_rdsctl_words()
{
	[[ $1 != -* ]] || echo --color= --details --help --json --pretty --version

	case $3/$4 in
	/)		echo bench conn dev doctor help monitor ping sock stats ;;
	conn/)		echo show reset unpark ;;
	sock/|dev/)	echo show ;;
	conn/*)		_rdsctl_filter "$2" state kind congested
			[[ $2 != reset && $2 != unpark ]] || echo all ;;
	sock/*)		_rdsctl_filter "$2" port congested ;;
	monitor/*)	_rdsctl_filter "$2" state ;;
	stats/*)	echo -a -P
			rdsctl -j stats 2>/dev/null | grep -o '[a-z][a-z0-9_]*' ;;
	doctor/*)	_rdsctl_path "$1" "$2" ;;
	ping/*)		_rdsctl_path "$1" "$2" -c -i ;;
	bench/*)	_rdsctl_path "$1" "$2" -l -m -P -s -T ;;
	esac
}

_rdsctl()
{
	local line=${COMP_LINE:0:COMP_POINT} current word choices typed plain=()

	# Split afresh, as readline breaks words at the colons of IPv6.
	current=${line##*[[:space:]]}
	read -ra typed <<<"${line%"$current"}"
	for word in "${typed[@]:1}"; do
		[[ $word == -* ]] || plain+=("$word")
	done

	if [[ $current == --color=* ]]; then
		choices="--color=auto --color=always --color=never"
	else
		choices=$(_rdsctl_words "$current" "${typed[-1]}" "${plain[@]:0:2}")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
	# Readline replaces only its own last word, which is $2.
	COMPREPLY=("${COMPREPLY[@]#"${current%"$2"}"}")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -F _rdsctl rdsctl
