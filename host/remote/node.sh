#!/bin/sh
# libexec/node of the standalone archive: runs its Node on its libraries. The archive's glibc is used only where the
# system's is too old for those, since the system's other libraries, such as libdebuginfod, may need a newer one.
here=${0%/*}
read -r needed <"$here/../lib/glibc/minor-version"
loader=/lib64/ld-linux-x86-64.so.2
# The loader expands this, so the archive's own path may hold a colon.
# shellcheck disable=SC2016
libraries='$ORIGIN/../lib'

# Before 2.33 it has no such option, and prints nothing here.
minor=$("$loader" --version 2>/dev/null)
minor=${minor#*version 2.}
minor=${minor%%[!0-9]*}
# An image that was pared down may lack a part of glibc.
if [ "${minor:-0}" -lt "$needed" ] || ! "$loader" --library-path "$libraries" --list "$here/node.bin" >/dev/null 2>&1; then
  loader=$here/../lib/glibc/ld-linux-x86-64.so.2
  libraries=$libraries:$libraries/glibc
fi
exec "$loader" --library-path "$libraries" "$here/node.bin" "$@"
