#!/bin/sh
# bpftrace's `@ = count()` on a uprobe (needs root). usage: run-uprobe-count.sh N [THREADS]
MODE=count exec "$(dirname "$0")/run-uprobe.sh" "$@"
