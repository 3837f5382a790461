#!/usr/bin/env bash
# Runs inside the environment once it is built, by ./run or by Snakemake's --sdm conda.
set -euo pipefail

python -m pip install --quiet --no-warn-conflicts --root-user-action=ignore \
    --editable "$CVLNM_ROOT[dev,stanza]"
