#!/usr/bin/env bash
# Compares the line_offsets example, given as $1, with grep.
set -euo pipefail
example=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

printf '' >"$folder/empty"
printf '\n\n' >"$folder/blank lines"
printf 'no final\nnewline' >"$folder/unfinished"
printf '\xef\xbb\xbfcaf\xc3\xa9\r\n\r\nWindows\r\n' >"$folder/bom and crlf"
seq 1500000 >"$folder/several blocks"
for file in "$folder"/*; do
  cmp <("$example" "$file") <(LC_ALL=C grep -ab '' "$file" | cut -d: -f1)
done

for unreadable in "$folder/missing" "$folder"; do
  if message=$("$example" "$unreadable" 2>&1); then exit 1; fi
  [[ $message == *"cannot read $unreadable: "* ]]
done
