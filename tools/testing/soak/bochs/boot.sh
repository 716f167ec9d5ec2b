#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a root that has Bochs: boots what pack.sh has put in cd/, with the console in console.log.
#
#   boot.sh CPU_MODEL GROUPS

set -euo pipefail

model=$1 groups=$2

cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 cd
# Bochs announces only half of the state that AMX needs, and cannot leave SMM with 5-level paging.
cat >cd/isolinux.cfg <<END
default /vmlinuz initrd=/initrd console=ttyS0,115200 panic_on_warn=1 oops=panic panic=-1 \
reboot=triple clearcpuid=amx_tile no5lvl groups=$groups
END
genisoimage -quiet -o boot.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd

# A reboot is a triple fault, and so ends Bochs.
cat >bochsrc <<END
cpu: model=$model, ips=1000000000, reset_on_triple_fault=0, ignore_bad_msrs=1
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
clock: sync=none
display_library: term
plugin_ctrl: speaker=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
END
# Its status is 1 after a power-off too.
TERM=dumb timeout 1800 bochs-bin -q -f bochsrc </dev/null >/dev/null || (($? == 1))
rm -r boot.iso cd
