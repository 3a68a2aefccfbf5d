#!/bin/sh
# apt-install PACKAGE...: installs from the locked files in /debs, from the list in $SNAPSHOT, or
# else from the system's sources. It leaves nothing behind that differs from build to build.
set -eu
export DEBIAN_FRONTEND=noninteractive PYTHONHASHSEED=0
[ ! -f /debs/local.list ] || SNAPSHOT=/debs/local.list KEEP_APT_LISTS=
sources=$(mktemp -d)
for file in ${SNAPSHOT:-/etc/apt/sources.list /etc/apt/sources.list.d/*}; do
  # Ubuntu 14.04 lists its paid archive, which serves nothing without a subscription.
  case $file in */ubuntu-esm-*) [ -s /etc/apt/auth.conf.d/90ubuntu-advantage ] || continue ;; esac
  [ ! -f "$file" ] || sed -f /tools/mirrors.sed "$file" >"$sources/${file##*/}"
done
apt() {
  # Snapshot services take minutes to recover from load. No other failure is worth such a wait.
  for pause in 15 60 180 ''; do
    status=0
    /tools/online apt-get --quiet --yes -o Dir::Etc::SourceList=/dev/null \
      -o Dir::Etc::SourceParts="$sources" -o Acquire::https::CaInfo=/tmp/ca-bundle.crt \
      -o Dir::Cache::pkgcache="$sources.bin" -o Acquire::Languages=none \
      -o APT::Update::Error-Mode=any -o Acquire::Retries=3 "$@" 2>"$sources.log" || status=$?
    cat "$sources.log" >&2
    if [ "$status" = 0 ] || [ -z "$pause" ] || ! grep -Eq ' (429|50[0-4]) |timed out|Connection failed' "$sources.log"; then
      return "$status"
    fi
    sleep "$pause"
  done
}
# With the lists of the fetch stage, an update of the same system downloads only what has changed.
[ -f /debs/local.list ] || [ ! -d /tools/apt.lists ] || cp -pRn /tools/apt.lists/. /var/lib/apt/lists
apt update
apt install --no-install-recommends "$@"
# In a stage that is not shipped, the next install only has to check that the lists are current.
[ -n "${KEEP_APT_LISTS:-}" ] || rm -rf /var/lib/apt/lists/*
rm -rf "$sources" "$sources.log" "$sources.bin" /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
  /var/cache/ldconfig/aux-cache /var/cache/fontconfig /var/log/apt /var/log/*.log
