# Bash completion for gram. The options, and what each takes, come from gram --help.
# shellcheck shell=bash
_gram() {
  local program=$1 word=$2 previous=$3 options=() takes='' name value
  while read -r name value _; do
    [[ $name == -* ]] && options+=("$name")
    [[ $name == "$previous" ]] && takes=$value
  done < <("${program/#\~/$HOME}" --help 2>/dev/null)

  local choices=(-f -X '!*.dml' -o plusdirs)
  case $previous:$takes:$word in
    --device:*) choices=(-W 'auto cpu cuda opencl') ;;
    --precision:*) choices=(-W 'double single') ;;
    *:DIR:*) choices=(-d) ;;
    -config:*) choices=(-f) ;;
    *:-*) choices=(-W "${options[*]}") ;;
  esac
  mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$word")
}
complete -o filenames -F _gram gram
