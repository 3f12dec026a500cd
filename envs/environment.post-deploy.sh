#!/bin/sh
# conda's call of pip leaves out whatever it finds on the host's PYTHONPATH or among the user's packages. -I hides both.
# Snakemake keeps its copy of environment.yaml beside the environment.
set -e
sed -n 's/^      - //p' "$CONDA_PREFIX.yaml" > "$CONDA_PREFIX/pins.txt"
"$CONDA_PREFIX/bin/python" -I -m pip install --quiet --requirement "$CONDA_PREFIX/pins.txt"
