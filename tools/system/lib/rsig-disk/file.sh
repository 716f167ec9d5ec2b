# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# A file that the user names. LIO keeps its tuples in FILE.protection, and we note their format
# in FILE.rsig. Whatever is in any of the three is never changed here.

tuple_size=8
longest_lio_path=255

check_file_names()
{
	local LC_ALL=C path

	((${#1} <= longest_lio_path)) ||
		die "LIO cannot open '$1': the path is longer than $longest_lio_path bytes"
	check_lio_path "$1"
	[[ -d ${1%/*}/ ]] || die "there is no folder '${1%/*}'"
	for path in "$1"{,.protection,.rsig}; do
		[[ -f $path || ! (-e $path || -L $path) ]] || die "'$path' is not a regular file"
	done
	[[ $1 != *.protection && $1 != *.rsig || ! -e ${1%.*} ]] ||
		die "'$1' belongs to '${1%.*}'; name that file"
}

require_unserved()
{
	local info pattern='File: (.*)  Size: '

	for info in "$lio"/core/fileio_*/*/info; do
		if [[ -f $info && $(<"$info") =~ $pattern && ${BASH_REMATCH[1]} -ef $1 ]]; then
			die "'$1' is served already, by ${info%/*}"
		fi
	done
}

# An initiator would take two disks with one UUID for two paths to the same data.
require_unique_uuid()
{
	local serial

	for serial in "$lio"/core/*/*/wwn/vpd_unit_serial; do
		[[ ! -f $serial || $(<"$serial") != *"$uuid" ]] ||
			die "'$1' is a copy of a disk that is served; remove '$1.rsig' for a new UUID"
	done
}

# Sets backing_size.
measure_file()
{
	local path

	if [[ -s $1 ]]; then
		backing_size=$(stat --format %s -- "$1")
		((${size:-backing_size} == backing_size)) ||
			die "'$1' has $backing_size bytes, and is never resized; leave out --size"
		return
	fi
	for path in "$1".{protection,rsig}; do
		[[ ! -s $path ]] || die "'$1' is missing or empty, but '$path' is there"
	done
	[[ -n $size ]] || die "'$1' is missing or empty; --size makes a new disk"
	backing_size=$size
}

# keep_setting OPTION VALUE: the user may repeat the file's setting, but not change it.
keep_setting()
{
	[[ ${given[$1]:-$2} == "$2" ]] ||
		die "'$backing_path' has $1 $2, and is never reformatted"
}

read_format()
{
	local pattern='^type=([13]) sector-size=(512|4096) uuid=([-0-9a-f]{36})[[:space:]]*$'

	[[ $(<"$1.rsig") =~ $pattern ]] || die "'$1.rsig' is not a format that rsig-disk wrote"
	pi_type=${BASH_REMATCH[1]} sector_size=${BASH_REMATCH[2]} uuid=${BASH_REMATCH[3]}
	keep_setting --type "$pi_type"
	keep_setting --sector-size "$sector_size"
	[[ -s $1.protection ]] ||
		die "'$1.protection' is lost; to serve the data unchecked, remove '$1.rsig'"
}

# For tuples that LIO made without us. Their number gives the sector size, but not the type.
infer_format()
{
	[[ -v given[--type] ]] || die "the PI type of '$1.protection' is unknown; name it with --type"
	sector_size=512
	(($(stat -L --format %s -- "$1.protection") * 4096 != backing_size * tuple_size)) ||
		sector_size=4096
	keep_setting --sector-size "$sector_size"
}

# write_new_file PATH COMMAND...: the file appears whole, or not at all.
write_new_file()
{
	local partial

	partial=$(mktemp -- "${1%/*}/.rsig-disk.XXXXXX") || die "cannot make a file beside '$1'"
	on_down rm -f -- "$partial"
	"${@:2}" >"$partial" || die "cannot write '$1'"
	run sync -- "$partial"
	run mv -T -- "$partial" "$1"
}

# All ones mark a block as unchecked until it is written.
print_blank_tuples()
{
	head --bytes "$1" /dev/zero | tr '\0' '\377'
}

# make_file PATH TUPLE_BYTES: whichever of the data and the tuples is missing.
make_file()
{
	local free

	free=$(stat --file-system --format '%a * %S' -- "${1%/*}/")
	(($2 <= free)) || die "'${1%/*}/' has no room for $2 bytes of tuples"
	if [[ ! -s $1 ]]; then
		(umask 077 && run truncate --size ">$backing_size" -- "$1")
		run sync -- "$1"
	fi
	write_new_file "$1.protection" print_blank_tuples "$2"
}

set_up_named_file()
{
	local path tuple_bytes

	check_lio_path "$file"
	# The dot keeps a newline at the end of a link's target.
	path=$(realpath --canonicalize-missing -- "$file" && echo .)
	path=${path%$'\n.'} backing_path=$path
	check_file_names "$path"
	require_unserved "$path"
	measure_file "$path"
	if [[ -s $path.rsig ]]; then
		read_format "$path"
		require_unique_uuid "$path"
	elif [[ -s $path.protection ]]; then
		infer_format "$path"
	fi
	((backing_size % sector_size == 0)) ||
		die "the size of '$path', $backing_size, is not a multiple of $sector_size"

	tuple_bytes=$((backing_size / (sector_size / tuple_size)))
	[[ -s $path.protection ]] || make_file "$path" "$tuple_bytes"
	(($(stat -L --format %s -- "$path.protection") == tuple_bytes)) ||
		die "'$path.protection' does not fit '$path'; one of them was resized"
	if [[ ! -s $path.rsig ]]; then
		write_new_file "$path.rsig" echo "type=$pi_type sector-size=$sector_size uuid=$uuid"
		run sync -- "${path%/*}/"
	fi
	# Even with --no-pi, since a write must never leave a stale tuple behind.
	medium_has_tuples=1
}
