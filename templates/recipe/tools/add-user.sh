#!/bin/sh
# add-user [--uid UID] USER[:GROUP] [DIR]...: creates the user and the group, each a name or a
# number, unless the system has them. A new user gets a home. It owns each DIR, and so does a number.
set -eu
uid=''
[ "$1" != --uid ] || { uid=$2 && shift 2; }
user=${1%%:*} group=
case $1 in *:*) group=${1#*:} ;; esac
shift
# The dates in /etc/shadow, and these backups, would differ from build to build.
trap 'rm -f /etc/passwd- /etc/shadow- /etc/group- /etc/gshadow- /etc/subuid- /etc/subgid-' EXIT

give_folders() {
  owner=$1
  shift
  for dir in "$@"; do
    case ${dir%/} in
    '' | /etc | /etc/* | /home | /opt | /root | /root/* | /tmp | /usr | /usr/local | /var) ;;
    *) mkdir -p "$dir" && chown "$owner" "$dir" ;;
    esac
  done
}

if [ -n "$group" ] && ! getent group "$group" >/dev/null; then
  case $group in *[!0-9]*) groupadd "$group" ;; *) groupadd --gid "$group" "group$group" ;; esac
fi
if getent passwd "$user" >/dev/null; then
  [ -z "$uid" ] || [ "$(id -u "$user")" = "$uid" ] || usermod --uid "$uid" "$user"
  # One system has a user of that number and the next has none, which must make no difference.
  case $user in *[!0-9]*) ;; *) give_folders "$user:${group:-0}" "$@" ;; esac
  exit
fi
# An engine gives a bare number the group 0.
case $user in *[!0-9]*) ;; *) uid=$user user=user$user group=${group:-0} ;; esac
[ -n "$group" ] || ! getent group "$user" >/dev/null || group=$user
# Ubuntu 24.04 comes with a user that has the number 1000.
[ "${uid:-0}" -lt 1000 ] || ! holder=$(getent passwd "$uid") || userdel --remove "${holder%%:*}"

[ -z "$group" ] && grouping=--user-group || grouping=--gid=$group
useradd --create-home --no-log-init --shell /bin/bash ${uid:+--uid "$uid"} "$grouping" "$user"
chage --lastday 2000-01-01 "$user"
chown -R "$user:" "/home/$user"
give_folders "$user:" "$@"
