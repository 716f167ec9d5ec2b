#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Merged I/O with one error in each command: no write is lost, and no read is wrong.

cd "$(dirname "$0")" && exec python3 -u -m ulps.merged
