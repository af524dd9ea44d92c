#!/usr/bin/env bash
# Builds what a release needs in target/dist, with checksums. It publishes nothing. scripts/test-release.sh tests it.
# Usage: scripts/release.sh [PART...]    Parts: server crates wheel jars
# With no part it empties target/dist and builds all. FAHAO_BINARY names a binary to pack in place of building one.
set -euo pipefail
binary=${FAHAO_BINARY:+$(realpath "$FAHAO_BINARY")}
cd "$(dirname "$0")/.."
umask 022

dist=$PWD/target/dist
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)

# archive NAME: packs the folder of that name in $work.
archive() {
    tar --create --gzip --file "$dist/$1.tar.gz" --directory "$work" \
        --sort name --mtime "@$SOURCE_DATE_EPOCH" --owner root:0 --group root:0 "$1"
}

server() {
    scripts/install.sh jq
    if [[ -z $binary ]]; then
        # glibc rather than musl, so that the allocator and memcpy are those that were measured. Only the last crate
        # takes the flag, so the rest is shared with an ordinary build.
        cargo rustc --locked --release --package fahao-cli --bin fahao -- -C target-feature=+crt-static
        binary=target/release/fahao
    fi

    local name root=$work/debian
    name=fahao-$version-linux-$(uname -m)
    install -D "$binary" "$work/$name/fahao"
    install -m 644 LICENSE deploy/fahao.service deploy/fahao.toml "$work/$name"
    {
        cat deploy/NOTICES.binary
        scripts/notices.sh fahao-cli
    } >"$work/$name/NOTICES"
    archive "$name"

    install -d "$root"/{DEBIAN,etc/fahao,usr/{bin,lib/systemd/system,share/{doc/fahao,bash-completion/completions}}}
    install "$binary" "$root/usr/bin/fahao"
    install -m 644 deploy/fahao.toml "$root/etc/fahao"
    install -m 600 deploy/debian/environment "$root/etc/fahao"
    sed 's|/usr/local/bin/|/usr/bin/|' deploy/fahao.service >"$root/usr/lib/systemd/system/fahao.service"
    "$binary" completions bash >"$root/usr/share/bash-completion/completions/fahao"
    cat LICENSE "$work/$name/NOTICES" >"$root/usr/share/doc/fahao/copyright"

    install deploy/debian/{postinst,prerm} "$root/DEBIAN"
    find "$root/etc" -type f -printf '/etc/%P\n' | sort >"$root/DEBIAN/conffiles"
    sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@SIZE@/$(du -sk "$root" | cut -f 1)/" \
        deploy/debian/control >"$root/DEBIAN/control"
    SOURCE_DATE_EPOCH=$SOURCE_DATE_EPOCH dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist"
}

crates() {
    scripts/install.sh jq
    local packages
    mapfile -t packages < <(cargo metadata --locked --no-deps --format-version 1 |
        jq -r '.packages[] | select(.publish != []) | "--package=\(.name)"')
    # scripts/test-release.sh compiles them, once for all.
    cargo package --locked --no-verify --target-dir "$work" "${packages[@]}"
    cp "$work"/package/*.crate "$dist"
}

wheel() {
    scripts/install.sh jq python3-venv
    python3 -m venv "$work/python"
    "$work/python/bin/pip" install --quiet --disable-pip-version-check "$(grep '^maturin' clients/python/requirements-test.txt)"
    "$work/python/bin/maturin" build --release --manifest-path clients/python/Cargo.toml --out "$dist"
    scripts/notices.sh fahao-python >"$dist/fahao-$version-wheel.NOTICES"
}

jars() {
    scripts/install.sh default-jdk-headless maven
    local name=fahao-$version-maven
    # This "deploys" to a folder, which gives the jars and their POMs the layout of a Maven repository.
    mvn --batch-mode --quiet --file clients/java -Dmaven.test.skip=true -Dcheckstyle.skip=true \
        --projects client,adapters,shardingsphere,spring-boot-starter,spring-boot-test --also-make \
        -DaltDeploymentRepository="dist::file://$work/$name" package org.apache.maven.plugins:maven-deploy-plugin:3.1.4:deploy
    rm -r "$work/$name/fahao/fahao-testkit"
    cp LICENSE "$work/$name"
    archive "$name"
}

for part in "$@"; do
    [[ $part =~ ^(server|crates|wheel|jars)$ ]] || { echo "no such part: $part" >&2 && exit 2; }
done
if (($# == 0)); then
    rm -rf "$dist"
    set -- crates server wheel jars
fi
mkdir -p "$dist"
for part in "$@"; do
    echo "== $part, at ${SECONDS}s"
    "$part"
done
(cd "$dist" && sha256sum fahao* | tee SHA256SUMS)
echo "== built in ${SECONDS}s"
