#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the tutorial with each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "$root" "$work/clone"
python -m build --wheel --outdir "$work" "$work/clone" > /dev/null
python -m venv "$work/venv"
for source in "$work"/*.whl "git+file://$root"; do
    "$work/venv/bin/pip" install --quiet "$source"
    PATH=$work/venv/bin:$PATH ADMIXPRS_CACHE_DIR=$work/cache bash "$root/scripts/tutorial.sh" &> "$work/log" ||
        { tail "$work/log"; exit 1; }
    "$work/venv/bin/pip" uninstall --quiet --yes admixprs
    echo "The tutorial runs when installed from $source"
done
