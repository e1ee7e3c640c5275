#!/bin/sh
# Installs the built wheel, and then the git URL, into a clean environment; each must make a PDF elsewhere.
set -eu

project=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m build --outdir "$scratch/dist" . >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
"$1" -m venv "$scratch/env"
cd "$scratch"
for source in dist/*.whl "git+file://$project"; do
    env/bin/pip install --quiet --disable-pip-version-check "$source"
    env/bin/evalframe report "$project/reports/digits.csv" --positive nine -o report.pdf -o report.html
    env/bin/evalframe init job.toml
    [ "$(head -c 4 report.pdf)" = %PDF ]
    # Neither pyarrow nor pandas may have come along: the product promises to work without them.
    env/bin/python -c 'import importlib.util as u; assert not (u.find_spec("pyarrow") or u.find_spec("pandas"))'
    rm report.pdf report.html job.toml
    env/bin/pip uninstall --quiet --yes evalframe
    echo "Installs and renders: $source"
done
