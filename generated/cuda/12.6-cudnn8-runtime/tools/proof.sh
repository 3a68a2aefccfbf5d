# shellcheck shell=sh
# Functions that proofs can call.
# fail MESSAGE: ends the proof.
fail() { echo "proof failed: $*" >&2; exit 1; }
# library NAME: the file that the loader finds for it.
library() { ldconfig -p | awk -v name="$1.so" 'index($1, name) == 1 { print $NF; exit }'; }
# is_static FILE: it is a program for this processor that needs no loader. ldd refuses those, just as
# it does a text file or a damaged library.
is_static() {
  [ "$(od -A n -t x1 -N 4 "$1")" = " 7f 45 4c 46" ] &&
    [ "$(od -A n -t x1 -j 16 -N 4 "$1")" = " 02 00$(od -A n -t x1 -j 18 -N 2 /bin/sh)" ] &&
    ! head -c 4096 "$1" | grep -qa /ld-
}

# loads NAME|FILE...: each is there, and so is all it needs but the driver.
loads() {
  for name in "$@"; do
    case $name in /*) file=$name ;; *) file=$(library "$name") ;; esac
    [ -f "$file" ] || fail "$name is missing"
    [ -r "$file" ] || fail "$name cannot be read by the user $(id -u)"
    if ! links=$(ldd "$file" 2>&1); then
      is_static "$file" || fail "$name cannot be loaded: $links"
    elif echo "$links" | grep 'not found' | grep -Ev 'libcuda\.so|libnvidia-'; then
      fail "$name cannot be loaded"
    fi
  done
}
# with_driver_stub COMMAND...: runs it against the toolkit's stand-in for the driver, if it has one.
with_driver_stub() {
  for stub in "${CUDA_HOME:-}/lib64/stubs/libcuda.so" /run/cuda/lib64/stubs/libcuda.so; do
    [ -f "$stub" ] || continue
    ln -sf "$stub" "$HOME/libcuda.so.1"
    LD_LIBRARY_PATH=$HOME${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"
    return
  done
  echo "this CUDA has no driver stub, so only files were checked and not: $*"
}
