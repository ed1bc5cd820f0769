#!/usr/bin/env bash
# Runs the scripts' tests with the first Python that has their libraries: the one in PATH may not see the
# system's packages. Status 77 tells CTest that they were skipped.
set -euo pipefail

for python in python3 /usr/bin/python3; do
  if "$python" -c 'import matplotlib, scipy' 2>/dev/null; then
    exec "$python" -B -m unittest discover --start-directory "$(dirname -- "${BASH_SOURCE[0]}")"
  fi
done
echo "Skipped: no Python has the packages in scripts/requirements.txt."
exit 77
