#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Installs or removes manual pages, with a link for each further name that one describes.
#
#   install-pages.sh install|uninstall FOLDER PAGE...

set -euo pipefail

action=$1 top=$2

for page in "${@:3}"; do
	file=${page##*/} section=${page##*.}
	folder=$top/man$section
	[[ $action != install ]] || install -D -m 644 -t "$folder" "$page"
	while read -r name; do
		if [[ $action != install ]]; then
			rm -f "$folder/$name.$section"
		elif [[ $name.$section != "$file" ]]; then
			ln -sf "$file" "$folder/$name.$section"
		fi
	done < <(sed -n '/^\.Sh NAME/,/^\.Nd/s/^\.Nm \([^ ]*\).*/\1/p' "$page")
	[[ $action == install ]] || rmdir "$folder" 2>/dev/null || true
done
