# For each line of input: arithmetic, arrays, a pipeline, subshells and a trap.
declare -A seen
trap 'echo "trapped in lap $lap"' USR1

while read -r lap; do
  sum=0
  for ((i = 1; i <= 200; i++)); do
    ((sum += i * i))
    seen[key$((i * lap % 37))]+=x
  done
  echo "squares $sum, keys ${#seen[@]}"
  printf '%s\n' "${!seen[@]}" | sort | cksum
  (exit $((lap % 7)))
  echo "status $?, $(tr '[:lower:]' '[:upper:]' <<<"word$lap")"
  kill -USR1 $$
  [[ -e no-such-file ]] || echo "lap $lap done"
done
exit 3
