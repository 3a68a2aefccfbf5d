#!/bin/sh
# setup-fetch [COMMAND...]: installs what downloading takes, and turns $MIRRORS into a sed script for
# addresses. COMMAND downloads those packages, where they are locked.
set -eu
# An address inside another one, as in a web archive's, is left alone.
for pair in $MIRRORS; do
  printf '\\;[^[:space:]]%s;!s|%s|%s|;t\n' "${pair%%=*}" "${pair%%=*}" "${pair#*=}"
done >/tools/mirrors.sed
"$@"
# `lock` pins the same list, which is FETCH_TOOLS in imagegen.
KEEP_APT_LISTS=1 /tools/apt-install bzip2 ca-certificates curl unzip xz-utils zstd
mkdir /tools/apt.lists
find /var/lib/apt/lists -maxdepth 1 -name '*_dists_*' -exec cp -lt /tools/apt.lists {} +
cp /etc/ssl/certs/ca-certificates.crt /tools/ca.crt
