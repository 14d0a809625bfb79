#!/bin/bash
# A source's control characters reach no terminal, and JSON gives them back as they were.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export GANTRY_DEVICES=cpu
line=$'a[get_global_id(0) + 1] = 1; // \e[2J \xc2\x9b "caf\xc3\xa9" %s \\n'
printf '\xef\xbb\xbfkernel void k(global int *a) {\r\n%s\r\n}\r\n' "$line" >"$scratch/k.cl"
program=(target/tests/sanitize/launch "$scratch/k.cl")

for form in --no-leaks --json; do
  ends 1 gantry sanitize "$form" -- "${program[@]}"
  says 'get_global_id\(0\) \+ 1\] = 1; .*café'
  mv "$scratch/output" "$scratch/report"
  ends 1 grep -a -e $'\e' -e $'\xc2\x9b' -e $'\r' "$scratch/report"
done

ends 1 gantry sanitize --json="$scratch/report" -- "${program[@]}"
python3 -X utf8 - "$scratch/report" "$line" <<'END'
import json, sys
[finding] = json.load(open(sys.argv[1]))["findings"]
place = finding["sides"][0]["place"]
assert (place["line"], place["text"]) == (2, sys.argv[2]), place
END
