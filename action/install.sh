#!/usr/bin/env bash
# Finds a Python that is new enough to run install.py. The job's own may be older, and stays as it is.
set -euo pipefail

for python in python3 python python3.{11..15} /usr/bin/python3 \
  "${RUNNER_TOOL_CACHE:-/opt/hostedtoolcache}"/Python/3.{11..15}.*/*/{bin/python,python.exe}; do
  if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null &&
    "$python" -I -c 'import importlib.util as u, sys; sys.exit(not (u.find_spec("pip") or u.find_spec("ensurepip")))'; then
    exec "$python" -I "$(dirname "$0")/install.py"
  fi
done
echo "::error::ci-eval needs Python 3.11 or newer, with pip. Add actions/setup-python before this step."
exit 1
