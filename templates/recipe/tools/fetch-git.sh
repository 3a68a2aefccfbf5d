#!/bin/sh
# fetch-git URL COMMIT DIR [:!SUBMODULE]...: checks a commit out with its submodules, except those
# named, and keeps only the files.
set -eu
url=$1 commit=$2
git init --quiet "$3"
cd "$3"
shift 3
pack=$(find /bundle -name "git-$commit.pack" -print -quit 2>/dev/null || true)
if [ -n "$pack" ]; then
  git index-pack --stdin <"$pack" >/dev/null
  echo "$commit" >.git/shallow
  git checkout --quiet "$commit"
  git -c core.quotePath=false ls-files --stage -- "$@" | grep ^160000 | while read -r _ inner _ path; do
    # git leaves such a submodule out, and so does a bundle.
    name=$(git config --file .gitmodules --name-only --fixed-value --get-regexp 'path$' "$path")
    [ "$(git config --file .gitmodules "${name%path}update")" = none ] || "$0" "" "$inner" "$path"
  done
else
  [ -n "$url" ] || { echo "the bundle lacks git-$commit.pack" >&2 && exit 1; }
  git remote add origin "$url"
  # Not every server hands out a single commit.
  # shellcheck disable=SC2016 # the inner shell expands $0
  /tools/online sh -c 'git fetch --quiet --depth 1 origin "$0" || git fetch --quiet --tags origin' "$commit"
  git checkout --quiet "$commit"
  /tools/online git submodule --quiet update --init --recursive -- "$@"
fi
if grep -rqs --include=.gitattributes filter=lfs .; then
  echo "warning: files that Git LFS keeps arrive as pointers, without their contents" >&2
fi
find . -name .git -prune -exec rm -rf {} +
