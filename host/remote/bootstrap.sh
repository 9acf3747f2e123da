#!/bin/sh
# What `--ssh` sends to the host's `sh`: it finds or installs a copy of tracepin, and becomes `tracepin serve`.
# Its arguments are the archive's SHA-256, its size, and `sudo` or nothing. connect.ts reads the lines that `tell` prints.
# The archive follows on standard input when it is asked for, so no other command may read that.
digest=$1 size=$2 sudo=$3
UNUSED_DAYS=30

tell() { printf '\ntracepin-bootstrap %s\n' "$*"; }
fail() { tell "$@" && exit 1; }

# Only the kernel sets a ctime, so this differs once any file of the copy has been changed, replaced or removed.
fingerprint_of() (
  cd "$1" || exit
  set -f
  IFS='
'
  # shellcheck disable=SC2046
  stat -c '%s %z' -- $(cat files)
)

is_private() { [ ! -h "$1" ] && [ "$(stat -c '%u %a' -- "$1")" = "$user 700" ]; }

is_intact() {
  is_private "$1" && [ -f "$1/$digest/fingerprint" ] &&
    [ "$(fingerprint_of "$1/$digest")" = "$(cat "$1/$digest/fingerprint")" ]
}

# Prints nothing for a directory that will do.
flaw_of() {
  words=$(umask 077 && mkdir -p -- "$1" 2>&1) || { echo "it cannot be made: ${words##*: }" && return; }
  is_private "$1" || { echo "it is not private to this user" && return; }
  words=$( (echo '#!/bin/sh' >"$1/trial.$$") 2>&1) || { echo "it cannot be written: ${words##*: }" && return; }
  chmod u+x "$1/trial.$$"
  "$1/trial.$$" 2>/dev/null || echo "programs cannot be run from it: it is mounted noexec"
  rm -f -- "$1/trial.$$"
}

unpack() (
  mkdir -- "$1" && cd "$1" && head -c "$size" >archive || exit
  sum=$(sha256sum <archive)
  [ "${sum%% *}" = "$digest" ] || { echo "what arrived has another checksum" >&2 && exit 1; }
  tar -xzovf archive >files && rm archive && fingerprint_of . >fingerprint
)

install_in() {
  draft=$1/draft.$$
  find "$1" -mindepth 1 -maxdepth 1 -mtime "+$UNUSED_DAYS" -exec rm -rf -- {} + 2>/dev/null </dev/null
  tell send
  if ! words=$(umask 077 && unpack "$draft" 2>&1); then
    rm -rf -- "$draft"
    fail copy "$1: ${words##*: }"
  fi
  # Another run may have installed it meanwhile.
  if ! is_intact "$1" 2>/dev/null; then
    rm -rf -- "${1:?}/$digest"
    mv -T -- "$draft" "$1/$digest"
  fi
  rm -rf -- "$draft"
}

serve_from() {
  touch -c -- "$1/$digest" 2>/dev/null
  tell start "$1"
  exec ${sudo:+sudo -n --} "$1/$digest/tracepin/bin/tracepin" serve
}

machine=$(uname -sm)
[ "$machine" = "Linux x86_64" ] || fail machine "$machine"
for tool in stat $sudo; do command -v "$tool" >/dev/null || fail tool "$tool"; done
user=$(id -u)
set -- "${XDG_CACHE_HOME:-$HOME/.cache}/tracepin/installed" "${TMPDIR:-/tmp}/tracepin-installed-$user" \
  "/var/tmp/tracepin-installed-$user"

for place; do
  # A file system may have been made noexec since.
  if is_intact "$place" 2>/dev/null && [ -x "$place/$digest/tracepin/bin/tracepin" ]; then serve_from "$place"; fi
done
for tool in head sha256sum tar gzip; do command -v "$tool" >/dev/null || fail tool "$tool"; done
for place; do
  flaw=$(flaw_of "$place")
  if [ -z "$flaw" ]; then
    install_in "$place"
    serve_from "$place"
  fi
  tell unfit "$place: $flaw"
done
fail nowhere
