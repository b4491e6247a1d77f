#compdef ablate
# Completion of ablate for zsh. In ~/.zshrc, after compinit: source <(ablate completion zsh)
_ablate() {
  local -a lines whole open
  local line word program=${(Q)words[1]}
  lines=("${(@f)$("${program/#\~/$HOME}" complete-words ablate "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  if [[ $lines[1] == files ]]; then
    compset -P 1 '--*='
    _files
    return
  fi
  for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*}
    line=${line#*$'\t'}
    if [[ $word == *= ]]; then open+=("$word:$line"); else whole+=("$word${line:+:$line}"); fi
  done
  _describe ablate whole -- open -S ''
}
# From a folder of fpath, this file is the function's body.
if [[ $funcstack[1] == _ablate ]]; then _ablate "$@"; else compdef _ablate ablate; fi
