#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Tests "make vm" and "make vm2" themselves.
# shellcheck disable=SC2016,SC2317 # guests expand the scripts; run_cases calls the cases

source "$RSIG_SRC/tools/testing/host-lib.sh"

unset APPEND CPUS GDB KDIR KERNEL MEM MODULES TIMEOUT
modules=$OUT/modules
cp -r "$RSIG_SRC/tools/testing/host/workbench-modules" "$modules"

# guest TARGET [SETTING...]: runs standard input, stopping at the first failure.
guest()
{
	{ echo 'set -ex'; cat; } >script.sh
	rsig_make SCRIPT="$OUT/script.sh" TIMEOUT=120 "$@"
}

bad_settings_are_refused()
{
	local setting

	for setting in TIMEOUT={0,1m,-1} CPUS={0,256,two} MEM={0,64M,2T,'1G,slots=2'} GDB=yes \
		KERNEL=fast KVER=latest {SCRIPT,MODULES,KDIR}="$OUT/missing" OUT=/dev/null/out; do
		fails_with "rsig: ${setting%%=*} " guest vm "$setting" </dev/null
	done
	fails_with "give only one" guest vm KERNEL=debug KDIR="$OUT" </dev/null
	for setting in JOBS={0,100,-1,two}; do
		fails_with "rsig: JOBS " rsig_make test TEST=missing "$setting"
	done
	fails_with "need SCRIPT" rsig_make vm2
	fails_with "choose from: lint" rsig_make test TEST=missing
}

odd_paths_stay_text()
{
	local folder=$OUT/'a b,c;$(shell false)`false`"'\''#%*'

	mkdir "$folder"
	echo 'echo neighbour >"$OUT/result"' >"$folder/lib.sh"
	echo 'source ./lib.sh; echo streamed >/dev/stderr' >"$folder/\$x y.sh"
	rsig_make vm SCRIPT="$folder/\$x y.sh" OUT="$folder/out" >output
	[[ $(<output) == streamed && $(<"$folder/out/result") == neighbour ]]
}

guest_is_as_ordered()
{
	guest vm CPUS=3 MEM=512M APPEND=slub_debug=FZP <<-'END'
		(($(nproc) == 3))
		kib=$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)
		((kib > 400 * 1024 && kib < 512 * 1024))
		grep -x 1 /sys/kernel/slab/kmalloc-64/red_zone
		[[ $(ls /sys/class/net) == lo ]]
		[[ -r $RSIG_SRC/Makefile && ! -w $RSIG_SRC && -d $KSRC/rust ]]
		touch {/tmp,/run,/etc/iscsi,/var/lib/iscsi}/file
		findmnt -t configfs
		findmnt -t debugfs
		modprobe rdma_rsig
	END
}

namespaces_reach_their_images()
{
	guest vm <<-'END'
		[[ ! -e /dev/nvme0 ]]
		modprobe nvme
		until (($(ls /sys/block | grep -c nvme0n) == 6)); do sleep 0.1; done
		grep -w rsig-pi /sys/class/nvme/nvme0/serial
		for disk in /sys/block/nvme0n*; do
			cat "$disk"/{nsid,queue/logical_block_size,integrity/format} | xargs
			printf 'nsid %s' "$(<"$disk/nsid")" |
				dd of="/dev/${disk##*/}" bs=4096 seek=1 conv=sync oflag=direct
		done | sort >"$OUT/formats"
	END
	diff - formats <<-'END'
		1 512 T10-DIF-TYPE1-CRC
		2 4096 T10-DIF-TYPE1-CRC
		3 512 T10-DIF-TYPE3-CRC
		4 4096 T10-DIF-TYPE3-CRC
		5 512 none
		6 512 T10-DIF-TYPE1-CRC
	END
	[[ $(dd if=nvme-ns2.img bs=1 skip=4096 count=6) == 'nsid 2' ]]
	# Block 1's reference tag.
	(($(od -An -tu4 --endian=big -j $(((64 << 20) + 8 + 4)) -N4 nvme-ns2.img) == 1))
}

script_failure_fails_the_run()
{
	fails_with "failed with status 42" guest vm <<<'sleep 1000 & exit 42'
}

timeout_fails_the_run()
{
	fails_with "timed out after 2 s" guest vm TIMEOUT=2 <<<'sleep 1000'
}

early_poweroff_fails_the_run()
{
	fails_with "stopped unexpectedly" guest vm <<<'echo o >/proc/sysrq-trigger; sleep 1000'
}

# provoke KIND TEXT: the run must end at once, and keep the log and files.
provoke()
{
	fails_with "the kernel reported a problem" guest vm MODULES="$modules" <<-END
		echo kept >\$OUT/file
		modprobe trouble kind=$1 || true
		sleep 1000
	END
	grep "$2" dmesg.log
	[[ $(<file) == kept ]]
}

warning_fails_the_run()
{
	provoke warning 'WARNING:.*trouble'
}

oops_fails_the_run()
{
	provoke oops 'NULL pointer dereference'
}

survivable_bug_fails_the_run()
{
	provoke atomic 'BUG: scheduling while atomic'
}

user_module_replaces_stock_module()
{
	guest vm MODULES="$modules" <<<'modprobe dummy; grep Y /sys/module/dummy/parameters/replaced'
	diff -r "$RSIG_SRC/tools/testing/host/workbench-modules" "$modules"
}

# Building a kernel takes too long, so lay the stock one out like a built tree.
make_kernel_tree()
{
	local stock=${KSRC%/*} name

	mkdir -p linux/arch/x86/boot
	cp -rLT "$stock/headers" linux
	cp -rLT "$stock"/usr/src/linux-headers-*-common linux
	cp "$stock/vmlinuz" linux/arch/x86/boot/bzImage
	cp "$stock"/modules/modules.builtin{,.modinfo} linux
	for name in fs/{9p,configfs,netfs} net/9p drivers/net/veth.ko; do
		(cd "$stock/modules/kernel" && find "$name" -name '*.ko' \
			-exec cp --parents -t "$OUT/linux" {} + -print)
	done | sed 's/\.ko$/.o/' >linux/modules.order
}

# Otherwise each run would leave a build in the cache, for a kernel that has gone.
remove_kernel_tree()
(
	# shellcheck source=tools/workbench/common.sh
	source "$RSIG_SRC/tools/workbench/common.sh"
	rm -r linux "$checkout_cache/kdir-$(digest "$(realpath linux)")"{,.lock}
)

user_kernel_boots()
{
	make_kernel_tree
	guest vm KDIR="$OUT/linux" <<-'END'
		modprobe veth
		modinfo rdma_rsig
		! modinfo dummy
	END
	echo 'not a kernel' >linux/arch/x86/boot/bzImage
	fails_with "stopped unexpectedly" guest vm KDIR="$OUT/linux" <<<true
	remove_kernel_tree
}

type_at_prompt()
{
	timeout 120 sh -c 'until grep -qs node1: terminal; do sleep 0.2; done'
	echo "$1"
}

shell_takes_commands()
{
	type_at_prompt 'tty >$OUT/device; exit' | rsig_make vm TIMEOUT=120 >terminal
	[[ $(<device) == /dev/hvc0 ]]
}

two_guests_share_a_link()
{
	guest vm2 <<-'END'
		ip link set eth0 mtu 9000
		ip address add "192.0.2.$NODE/24" dev eth0
		touch "$SHARED/up$NODE"
		until [[ -e $SHARED/up$((3 - NODE)) ]]; do sleep 0.1; done
		ping -c 1 -w 20 -M do -s 8972 "192.0.2.$((3 - NODE))"
		echo "$NODE" >"$OUT/node"
	END
	[[ $(<node1/node) == 1 && $(<node2/node) == 2 ]]
}

one_failure_ends_both_guests()
{
	fails_with "node2: the script failed" guest vm2 <<<'((NODE == 1)); sleep 1000'
}

run_cases \
	bad_settings_are_refused \
	odd_paths_stay_text \
	guest_is_as_ordered \
	namespaces_reach_their_images \
	script_failure_fails_the_run \
	timeout_fails_the_run \
	early_poweroff_fails_the_run \
	warning_fails_the_run \
	oops_fails_the_run \
	survivable_bug_fails_the_run \
	user_module_replaces_stock_module \
	user_kernel_boots \
	shell_takes_commands \
	two_guests_share_a_link \
	one_failure_ends_both_guests
