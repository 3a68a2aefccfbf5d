#!/bin/sh
# unpack FILE DIR: adds the contents of an archive to DIR, without its one top folder.
# A file that is not named like an archive is copied, unless $IS_ARCHIVE is set.
set -eu
work=$(mktemp -d)
untar() { tar --extract --no-same-owner --file "$1" --directory "$work"; }
case $1 in
  *.tar | *.tar.* | *.tgz | *.txz) untar "$1" ;;
  *.zip | *.whl) unzip -q "$1" -d "$work" ;;
  *.deb) dpkg-deb --extract "$1" "$work" ;;
  *)
    if [ -z "${IS_ARCHIVE:-}" ]; then
      cp "$1" "$work"
    elif unzip -lq "$1" >/dev/null 2>&1; then
      unzip -q "$1" -d "$work"
    elif tar --list --file "$1" 2>/dev/null | grep -q .; then
      untar "$1"
    else
      echo "${1##*/} is not a tar or zip archive" >&2 && exit 1
    fi
    ;;
esac
top=$work/$(ls -A "$work")
[ -d "$top" ] || { top=$work && chmod 755 "$work"; }
mkdir -p "$2"
cp -alf "$top/." "$2"
rm -rf "$work"
