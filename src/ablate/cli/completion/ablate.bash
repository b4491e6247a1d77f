# shellcheck shell=bash
# Completion of ablate for bash. In ~/.bashrc: source <(ablate completion bash)
_ablate() {
  local words=() lines line word i rest=${COMP_LINE:0:COMP_POINT}
  # Bash splits words at = and :, so those that had no space between them are joined again.
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    ((i < COMP_CWORD)) || word=${rest#"${rest%%[![:space:]]*}"}
    if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then words+=("$word"); else words[-1]+=$word; fi
    rest=${rest#*"$word"}
  done
  mapfile -t lines < <("${words[0]/#\~/$HOME}" complete-words ablate "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  if [[ ${lines[0]-} == files ]]; then compopt -o default; fi
  for line in "${lines[@]:1}"; do
    word=${line%%$'\t'*}
    if [[ $word == *= ]]; then compopt -o nospace; fi
    # Only $2, the end of the word, is replaced.
    COMPREPLY+=("${word:${#words[-1]}-${#2}}")
  done
}
complete -F _ablate ablate
