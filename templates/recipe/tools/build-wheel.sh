#!/bin/sh
# build-wheel DIR PREFIX: builds the Python package in DIR against what is installed, keeps its
# wheel in /built-wheels, and installs that under PREFIX.
set -eu
# shellcheck source=/dev/null
. /opt/jobs.sh
# Where the builder has a GPU, it must not decide the targets.
export CUDA_VISIBLE_DEVICES='' PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1
export PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Python's flags ask for debug information, which gcc does not write alike in every run.
export CPPFLAGS="-g0 ${CPPFLAGS:-}"
# Sources come without their history, from which some build tools take the version.
[ -f "$1/PKG-INFO" ] || export SETUPTOOLS_SCM_PRETEND_VERSION="${SETUPTOOLS_SCM_PRETEND_VERSION:-0}"
# nvcc names symbols after the time of their source file.
find /src -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
ldconfig
pip wheel --verbose --no-build-isolation --wheel-dir /tmp/wheel "$1"
wheel=/built-wheels/$(ls /tmp/wheel)
mkdir -p /built-wheels
mv /tmp/wheel/*.whl "$wheel"
pip install --ignore-installed --no-compile --prefix "$2" "$wheel"
