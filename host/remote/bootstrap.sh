#!/bin/sh
# What `--ssh` sends to the host's `sh`: it finds or installs a copy of tracepin, and becomes `tracepin serve`.
# Its arguments are the archive's SHA-256, its size, and `sudo` or nothing. connect.ts reads the lines that `tell` prints.
# The archive follows on standard input when it is asked for, so no other command may read that.
digest=$1 size=$2 sudo=$3
UNUSED_DAYS=30

tell() { printf '\ntracepin-bootstrap %s\n' "$*"; }
fail() {
  tell "$@"
  exit 1
}

# Only the kernel sets a ctime, so this differs once any file of the copy has been changed, replaced or removed.
fingerprint_of() (
  cd "$1" || exit
  set -f
  IFS='
'
  # shellcheck disable=SC2046
  stat -c '%s %z' -- $(cat files)
)

# A directory inherits the set-group-ID bit.
is_private() {
  [ ! -h "$1" ] && case $(stat -c '%u %a' -- "$1") in "$user 700" | "$user 2700") ;; *) false ;; esac
}

# Prints the directories above $1 in which another user could swap the copy between its check and its start, as root
# under sudo. A group that has its owner's name is that user's alone.
shared_above() (
  given=$1
  cd -P -- "$given" || exit
  set --
  for path in "$given" "$PWD"; do
    while path=${path%/*} && [ -n "$path" ]; do set -- "$@" "$path"; done
  done
  stat -L -c '%u/%A/%U/%G/%n' -- "$@" | while IFS=/ read -r owner mode name group path; do
    case $owner in 0 | "$user") ;; *) echo "$path" ;; esac
    case $mode in
      *[tT]) ;;
      *w?) echo "$path" ;;
      *w????) [ "$name" = "$group" ] || echo "$path" ;;
    esac
  done
)

is_intact() {
  is_private "$1" && [ -f "$1/$digest/fingerprint" ] && [ -z "$(shared_above "$1")" ] &&
    [ "$(fingerprint_of "$1/$digest")" = "$(cat "$1/$digest/fingerprint")" ]
}

# Prints nothing for a directory that will do.
flaw_of() {
  words=$(umask 077 && mkdir -p -- "$1" 2>&1) || { echo "it cannot be made: ${words##*: }" && return; }
  is_private "$1" || { echo "it is not private to this user" && return; }
  words=$(shared_above "$1" | head -n 1)
  [ -z "$words" ] || { echo "another user can change $words" && return; }
  words=$( (echo '#!/bin/sh' >"$1/trial.$$") 2>&1) || { echo "it cannot be written: ${words##*: }" && return; }
  chmod u+x "$1/trial.$$"
  "$1/trial.$$" 2>/dev/null || echo "programs cannot be run from it: it is mounted noexec"
  rm -f -- "$1/trial.$$"
}

unpack() (
  export LC_ALL=C
  mkdir -- "$1" && cd "$1" && head -c "$size" >archive || exit
  sum=$(sha256sum <archive)
  [ "${sum%% *}" = "$digest" ] || { echo "what arrived has another checksum" >&2 && exit 1; }
  tar -xzovf archive >files && rm archive && fingerprint_of . >fingerprint
)

# Of the messages on standard input. tar's last ones say only that there were errors.
cause() {
  while read -r line; do
    case $line in "tar: Exiting "* | "tar: Error is "* | "tar: Child "*) ;; *) last=$line ;; esac
  done
  printf '%s\n' "${last##*: }"
}

install_in() {
  draft=$1/draft.$$
  find "$1" -mindepth 1 -maxdepth 1 -mtime "+$UNUSED_DAYS" -exec rm -rf -- {} + 2>/dev/null </dev/null
  tell send
  if ! words=$(umask 077 && unpack "$draft" 2>&1); then
    rm -rf -- "$draft"
    fail copy "$1: $(printf '%s\n' "$words" | cause)"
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
case $XDG_CACHE_HOME in /*) cache=$XDG_CACHE_HOME ;; *) cache=/${HOME#/}/.cache ;; esac
case $TMPDIR in /*) temporary=$TMPDIR ;; *) temporary=/tmp ;; esac
set -- "$cache/tracepin/installed" "$temporary/tracepin-installed-$user" "/var/tmp/tracepin-installed-$user"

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
