#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fills FOLDER with what other modules build against.
#
#   install-kit.sh BUILD KDIR FOLDER

set -euo pipefail
umask 022

build=$1 kdir=$2 folder=$3 source=$(dirname "$0")/../..

rm -rf "$folder"
install -m 644 -D -t "$folder/include/rdma" "$source"/include/rdma/*.h
install -m 644 -D -t "$folder/rust" \
	"$build"/rust/lib{abi,loan,pi,rdma,rdma_bindings,rdma_ulp,rust_blk,verbs}.rmeta
if [[ ! -e $kdir/rust/libkernel.rmeta ]]; then
	install -m 644 -D -t "$folder/rust/kernel-metadata" "$build"/rust/kernel-metadata/*
fi
install -m 644 "$build/Module.symvers" "$folder"
install -m 644 "$source/tools/kbuild/kit.mk" "$folder/Makefile"
# depmod does not follow a link of this name.
ln -s "$kdir" "$folder/build"
