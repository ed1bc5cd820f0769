#!/usr/bin/env bash
# check_python.sh BUILD_FOLDER PYTHON: builds a wheel of the last commit from its git URL, installs it away from the
# checkout, and tests it. It compiles as that build did, so that ccache has the objects.
set -euo pipefail
root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
settings=$(grep -E '^(NVC_WERROR|CMAKE_CXX_COMPILER_LAUNCHER|CMAKE_UNITY_BUILD):' "$1/CMakeCache.txt" | sed 's/^/-D/')
compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$1/CMakeCache.txt")
python=$(realpath -s -- "$2")
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
cd -- "$work"

"$python" -m venv --without-pip venv
pip=("$python" -m pip --python venv/bin/python --quiet --disable-pip-version-check)
TMPDIR=$work CCACHE_BASEDIR=$work CXX=$compiler \
  CMAKE_ARGS="-DNVC_WITH_CUDA=OFF -DCMAKE_UNITY_BUILD=OFF ${settings//$'\n'/ }" \
  "${pip[@]}" wheel --no-deps "git+file://$root"
"${pip[@]}" install --no-compile -c "$root/.ci/requirements.txt" nvc_codec-*.whl pytest

echo "The types are installed, and the stub is true to the extension."
"$python" -m mypy --python-executable venv/bin/python -c 'import nvc; width: int = nvc.VideoDecoder("").metadata.width'
PYTHONPATH=$(echo "$work"/venv/lib/*/site-packages) "$python" -c '
import ast, pathlib, nvc._native as native
for kind in ast.parse(pathlib.Path(native.__file__).with_name("_native.pyi").read_text()).body:
    if isinstance(kind, ast.ClassDef):
        names = {item.name if isinstance(item, ast.FunctionDef) else item.target.id
                 for item in kind.body if not isinstance(item, ast.Expr)}
        assert names - {"__init__"} == {name for name in vars(getattr(native, kind.name)) if name[0] != "_"}, kind.name
'
[ -x venv/bin/nvc ]
PATH=$work/venv/bin:$PATH python -B -m pytest -q -p no:cacheprovider "$root"/tests/hosts/test_{python_*,play}.py
