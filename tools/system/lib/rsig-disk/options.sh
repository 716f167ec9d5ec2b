# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034 # the other parts read the options
# The command line.

usage()
{
	cat <<-'END'
	Usage: rsig-disk up nvme|iser [OPTION...]
	       rsig-disk add nvme|iser [MEDIUM_OPTION...]
	       rsig-disk down nvme|iser
	       rsig-disk show nvme|iser disk|backing|link

	"up" sets up an RDMA link, a target and an initiator with T10-PI, and prints
	the initiator's block device. "add" puts one more disk on that connection.
	"down" removes what they made. "show" prints the block devices, the target's
	media, or the RDMA device.

	The target's medium:
	  --file PATH             that file, whose data is kept; tuples go beside it
	  --size SIZE             makes the file if it is missing, as in 10G
	  --backing qemu          a test guest's NVMe namespace (default)
	  --backing scsi_debug    a disk in memory
	  --backing file          a temporary file
	  --backing /dev/NAME     that block device, in the format it has
	  --type 1|3              PI type (default: 1)
	  --sector-size 512|4096  (default: 512)

	The link:
	  --provider rsig|rxe     (default: rsig); over rxe the disk is unprotected
	  --netdev NAME           an existing netdev (default: a new dummy, rsignet0)
	  --address IP            the target's IPv4 or IPv6 address (default: 192.0.2.1)
	  --no-pi                 leave PI off, and accept an unprotected disk

	iSER only:
	  --immediate-data        let commands carry data; LIO agrees only with --no-pi
	  --unsolicited-data      likewise for Data-Out PDUs that LIO did not ask for
	  --local-invalidation    load ib_iser with always_register=N, so that it
	                          invalidates its own keys, and has an unsafe global rkey
	  --fabric-pi             PI on the wire only, over a --backing file without any

	Two machines, each with --netdev:
	  --target-only           prints nothing
	  --allow NAME            admits the initiator with this NQN or IQN; repeatable
	  --initiator-only
	  --source IP             an address to give the initiator

	A local address that the netdev lacks is added, as a /24 or /64.
	See also rsig-disk(8).
	END
}

refuse()
{
	echo "rsig-disk: $*; see 'rsig-disk --help'" >&2
	exit 2
}

# one_of WHAT VALUE CHOICE...
one_of()
{
	local choice choices="${*:3}"

	for choice in "${@:3}"; do
		[[ $2 != "$choice" ]] || return 0
	done
	refuse "$1 must be one of ${choices// /, }, not '$2'"
}

is_ipv6()
{
	[[ $1 == *:* ]]
}

# check_address OPTION VALUE. This keeps out paths and names; ip does the rest.
check_address()
{
	[[ $2 =~ ^([0-9]+(\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)$ ]] ||
		refuse "$1 must be an IPv4 or IPv6 address, not '$2'"
}

# Sets size, in bytes. Suffixes count in 1024s.
read_size()
{
	local -A shifts=([B]=0 [K]=10 [M]=20 [G]=30 [T]=40)
	local number shift

	[[ ${1^^} =~ ^0*([1-9][0-9]{0,17})\ ?(B?|([KMGT])(I?B)?)$ ]] ||
		refuse "--size must be like 512M or 10G, not '$1'"
	number=${BASH_REMATCH[1]} shift=${shifts[${BASH_REMATCH[3]:-B}]}
	((number < 1 << (60 - shift))) || refuse "--size $1 is too large"
	size=$((number << shift))
}

# Whether the transport can take this as an initiator's name, which becomes a folder's.
is_initiator_name()
{
	local -A prefix=([nvme]='nqn' [iser]='iqn|eui|naa')

	((${#1} <= 223)) && [[ ${1,,} =~ ^(${prefix[$transport]})\.[^/[:space:][:cntrl:]]+$ ]]
}

add_initiator()
{
	local name=$1

	# LIO folds the case of the name that logs in, but not of the one that it admits.
	[[ $transport == nvme ]] || name=${name,,}
	[[ " ${initiators[*]} " == *" $name "* ]] || initiators+=("$name")
}

# It may be a line of the initiator's file, as it stands.
allow()
{
	local name=${1#InitiatorName=}

	name=${name%"${name##*[^[:space:]]}"}
	is_initiator_name "$name" || refuse "'$1' is not the name of an $transport initiator"
	add_initiator "$name"
}

allow_from_environment()
{
	local name names

	read -rd '' -a names <<<"${RSIG_DISK_ALLOW:-}" || true
	for name in "${names[@]}"; do
		! is_initiator_name "$name" || add_initiator "$name"
	done
}

set_role()
{
	[[ $role == both || $role == "$1" ]] ||
		refuse "--target-only and --initiator-only exclude each other"
	role=$1
}

parse_up_options()
{
	while (($#)); do
		case $1 in
		--file | --size | --backing | --type | --sector-size | --provider | --netdev | \
			--address | --source | --allow)
			[[ -n ${2:-} ]] || refuse "$1 needs a value"
			[[ $1 != --allow ]] || allow "$2"
			given[$1]=$2
			shift
			;;
		--*=*)
			set -- "${1%%=*}" "${1#*=}" "${@:2}"
			continue
			;;
		--immediate-data | --unsolicited-data | --local-invalidation | --fabric-pi)
			given[$1]=1
			;;
		--no-pi) pi=0 ;;
		--target-only) set_role target ;;
		--initiator-only) set_role initiator ;;
		*) refuse "unknown option '$1'" ;;
		esac
		shift
	done
}

# not_with REASON OPTION...
not_with()
{
	local option

	for option in "${@:2}"; do
		[[ ! -v given[$option] ]] || refuse "$option does not go with $1"
	done
}

check_transport_options()
{
	if [[ $transport == nvme ]]; then
		not_with nvme --immediate-data --unsolicited-data --local-invalidation --fabric-pi
	fi
	((pi)) || not_with --no-pi --fabric-pi
	[[ $backing == file ]] || not_with "--backing $backing" --fabric-pi
	[[ $role != target ]] || not_with --target-only --local-invalidation
}

check_up_options()
{
	one_of --type "$pi_type" 1 3
	one_of --sector-size "$sector_size" 512 4096
	one_of --provider "$provider" rsig rxe
	check_address --address "$address"

	if [[ $backing == /* ]]; then
		not_with "a block device" --type --sector-size
	else
		one_of --backing "$backing" qemu scsi_debug file /dev/NAME
	fi
	if [[ -n $file ]]; then
		not_with --file --backing --fabric-pi
	elif [[ -v given[--size] ]]; then
		refuse "--size needs --file"
	fi
	check_transport_options

	[[ $role == both || -n $netdev ]] || refuse "--$role-only needs --netdev"
	if [[ $role == initiator ]]; then
		not_with --initiator-only --file --backing --type --sector-size --allow \
			--immediate-data --unsolicited-data
		[[ -z $source ]] || check_address --source "$source"
		[[ -z $source || ${address//[^.]/} == "${source//[^.]/}" ]] ||
			refuse "--address and --source must both be IPv4 or both IPv6"
	else
		not_with "a local target" --source
	fi
	[[ $role != target || ${initiators[*]} ]] || refuse "--target-only needs --allow"
}

read_up_options()
{
	declare -gA given=()

	role=both pi=1 size='' initiators=()
	parse_up_options "$@"
	[[ -v given[--allow] ]] || allow_from_environment
	[[ ! -v given[--size] ]] || read_size "${given[--size]}"
	file=${given[--file]:-}
	backing=${given[--backing]:-qemu}
	[[ -z $file ]] || backing='file'
	pi_type=${given[--type]:-1}
	sector_size=${given[--sector-size]:-512}
	provider=${given[--provider]:-rsig}
	netdev=${given[--netdev]:-}
	address=${given[--address]:-192.0.2.1}
	source=${given[--source]:-}
	[[ -n $source || $address != 192.0.2.* ]] || source=192.0.2.2
	immediate_data=${given[--immediate-data]:-0}
	unsolicited_data=${given[--unsolicited-data]:-0}
	local_invalidation=${given[--local-invalidation]:-0}
	fabric_pi=${given[--fabric-pi]:-0}
	check_up_options
}

read_add_options()
{
	local argument

	for argument; do
		[[ $argument != --* ]] ||
			one_of "an option of add" "${argument%%=*}" --file --size --backing --type \
				--sector-size
	done
	read_up_options "$@"
}

parse_arguments()
{
	local argument

	for argument; do
		if [[ $argument == --help || $argument == -h ]]; then
			usage
			exit
		fi
	done

	action=${1:-} transport=${2:-}
	one_of "the command" "$action" up add down show
	one_of "the transport" "$transport" nvme iser
	shift 2
	case $action in
	up) read_up_options "$@" ;;
	add) read_add_options "$@" ;;
	down) (($# == 0)) || refuse "down takes no options" ;;
	show)
		item=$*
		one_of "the item" "$item" disk backing link
		;;
	esac
}
