#compdef tracepin
# Completion of tracepin for zsh. In ~/.zshrc, after compinit: source <(tracepin completion zsh)

_tracepin() {
  local before="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" after="$QISUFFIX ${(j: :)words[CURRENT+1,-1]}"
  local -a lines candidates
  lines=("${(@f)$(${(Q)words[1]/#\~/$HOME} complete -- $before $after 2>/dev/null)}")

  local kind=${lines[1]%%$'\t'*}
  [[ $kind == words ]] || compset -P 1 '--*='
  case $kind in
    files) _files ;;
    directories) _files -/ ;;
    programs) _alternative 'commands:program:_command_names -e' 'files:file:_files' ;;
    words)
      # _describe takes WORD:DESCRIPTION.
      candidates=("${(@)${(@)${(@)lines[2,-1]//\\/\\\\}//:/\\:}/$'\t'/:}")
      _describe tracepin candidates
      ;;
  esac
}

if [[ $funcstack[1] == _tracepin ]]; then _tracepin "$@"; else compdef _tracepin tracepin; fi
