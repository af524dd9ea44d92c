#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing, without starting their services.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Make sure that you have what these packages provide: $*" >&2
    exit 0
fi

missing=()
for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

if ((EUID != 0)); then
    echo "Install these first: sudo apt-get install --no-install-recommends ${missing[*]}" >&2
    exit 1
fi

# Debian starts a server when it is installed, unless this file forbids it. The tests start their own.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
    trap 'rm -f "$policy"' EXIT
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends "${missing[@]}"
