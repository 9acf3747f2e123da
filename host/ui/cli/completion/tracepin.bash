# shellcheck shell=bash
# Completion of tracepin for bash. In ~/.bashrc: source <(tracepin completion bash)

_tracepin() {
  local before=${COMP_LINE:0:COMP_POINT} kind typed word rest
  COMPREPLY=()
  {
    IFS=$'\t' read -r kind typed
    while IFS=$'\t' read -r word _; do
      # Bash replaces only $2, the part of the word after its last colon, equals sign or open quote.
      rest=${word:${#typed}}
      [[ -z $rest || ${before%"$2"} == *[\'\"] ]] || printf -v rest %q "$rest"
      COMPREPLY+=("$2$rest")
    done
  } < <("${1/#\~/$HOME}" complete -- "$before" "${COMP_LINE:COMP_POINT}" 2>/dev/null)

  case $kind in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    programs)
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -f -- "$2")
      ;;
  esac
}

complete -F _tracepin tracepin
