#!/usr/bin/env bash
# Installs each package of target/dist in a temporary folder and has it issue IDs, then does the same from the last
# commit by a git URL. Nothing is installed on the system, and no service is started.
# Usage: scripts/test-release.sh [CHECK...]    Checks: binary deb crates wheel jars git_cargo git_pip git_maven git_go
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
dist=$PWD/target/dist
programs=$PWD/tests/packages
url=file://$PWD
commit=$(git rev-parse HEAD)
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
unset "${!FAHAO_@}"

# What comes as source is built without optimisation, and in one folder, so that its dependencies compile once.
export CARGO_TARGET_DIR=$PWD/target/installs CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
export PIP_DISABLE_PIP_VERSION_CHECK=1

# serve COMMAND...: starts a node on free ports of loopback, with its data in this folder. Sets $node and $port.
serve() {
    : >node.log
    "$@" --http 127.0.0.1:0 --resp 127.0.0.1:0 --grpc 127.0.0.1:0 --data-dir data --log-format json 2>node.log &
    node=$!
    for _ in {1..600}; do
        port=$(jq -rR 'fromjson? | select(.message == "ready").http | split(":")[-1]' node.log)
        [[ -z $port ]] || return 0
        kill -0 "$node" 2>/dev/null || break
        sleep 0.1
    done
    cat node.log >&2
    return 1
}

stop() {
    kill "$node"
    wait "$node"
}

# issues COMMAND...: the command must print 100 different IDs.
issues() {
    "$@" >ids
    [[ $(sort -u ids | grep -cxE '[0-9]+') == 100 ]] || { cat ids && echo "expected 100 different IDs" && return 1; } >&2
}

# server_works FAHAO [ARGUMENT...]: the node is called by name, since a static binary has its own resolver.
server_works() {
    serve "$@"
    issues "$1" next default --count 100 --server "http://localhost:$port"
    stop
}

# client_works COMMAND...: the command takes a node's address.
client_works() {
    serve "$released" serve
    issues "$@" "127.0.0.1:$port"
    stop
}

binary() {
    readelf --program-headers "$released" >headers
    if grep INTERP headers; then
        echo "the binary is not static" >&2 && return 1
    fi
    server_works "$released" serve
}

deb() {
    local root=$PWD/root command
    local dpkg=(env "PATH=$PATH:/usr/sbin:/sbin" dpkg --root "$root" --log dpkg.log --force-script-chrootless --force-not-root)
    mkdir -p "$root/var/lib/dpkg"
    "${dpkg[@]}" --install "$dist"/fahao_"$version"_*.deb
    [[ $(stat -c %a "$root/etc/fahao/environment") == 600 ]]

    # The unit's own command and the package's config, with the variables that the package asks for.
    read -ra command < <(sed -n "/^ExecStart=/ { s|^ExecStart=|$root|; s| /etc| $root/etc|; p }" \
        "$root/usr/lib/systemd/system/fahao.service")
    FAHAO_STORE=sqlite://fahao.db FAHAO_ADMIN_TOKEN=admin APP_TOKEN=app MONITOR_TOKEN=monitor FAHAO_TOKEN=app \
        server_works "${command[@]}"

    "${dpkg[@]}" --purge fahao
    [[ -z $(find "$root" -name '*fahao*') ]]
}

# rust_program: makes a project in this folder, with the repository's versions of other people's crates.
rust_program() {
    cargo init --quiet --vcs none --name issue
    cp "$programs/issue.rs" src/main.rs
    cp "$repository/Cargo.lock" .
}

crates() {
    local crate name
    mkdir .cargo program
    echo '[patch.crates-io]' >.cargo/config.toml
    for crate in "$dist"/*.crate; do
        tar -xf "$crate"
        name=$(basename "$crate" "-$version.crate")
        echo "$name.path = '$PWD/$name-$version'" >>.cargo/config.toml
    done
    # The packed lock file expects fahao's crates in the registry. This changes those entries and no other.
    cargo fetch --quiet --manifest-path "fahao-cli-$version/Cargo.toml"
    cargo install --quiet --locked --debug --root . --path "fahao-cli-$version"
    server_works bin/fahao serve

    cd program
    rust_program
    printf '%s = "%s"\n' fahao "$version" fahao-client "$version" >>Cargo.toml
    cargo build --quiet
    client_works "$CARGO_TARGET_DIR/debug/issue"
}

git_cargo() {
    cargo install --quiet --locked --debug --root . --git "$url" --rev "$commit" fahao-cli
    server_works bin/fahao serve

    mkdir program
    cd program
    rust_program
    cargo add --quiet --git "$url" --rev "$commit" fahao fahao-client
    cargo build --quiet
    client_works "$CARGO_TARGET_DIR/debug/issue"
}

# python_works REQUIREMENT
python_works() {
    python3 -m venv venv
    MATURIN_PEP517_ARGS=--profile=dev venv/bin/pip install --quiet --no-cache-dir "$1"
    client_works venv/bin/python "$programs/issue.py"
}

wheel() { python_works "$dist"/fahao-"$version"-*.whl; }

git_pip() { python_works "git+$url@$commit#subdirectory=clients/python"; }

# Maven gets a cache of its own, so that it cannot find jars that were installed earlier.
maven() { mvn --batch-mode --quiet -Dmaven.repo.local="$work/maven" "$@"; }

java_works() {
    cp -r "$programs"/java/. .
    maven -Dfahao.version="$version" compile \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DincludeScope=runtime
    client_works java -cp 'target/classes:target/dependency/*' Issue
    rm -r "$work/maven/fahao"
}

jars() {
    tar -xf "$dist/fahao-$version-maven.tar.gz"
    java_works
}

git_maven() {
    git clone --quiet "$url" fahao
    maven --file fahao/clients/java install -Dquick
    java_works
}

git_go() {
    # Go takes no file URL, so git is told that a reserved host name means this folder.
    git clone --quiet --bare "$url" fahao.git
    local go=(env GOPRIVATE=host.invalid GOMODCACHE="$PWD/.modules" GOFLAGS=-modcacherw GIT_ALLOW_PROTOCOL=file:https
        GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD/.insteadOf" GIT_CONFIG_VALUE_0=https://host.invalid/ go)
    cp "$programs/issue.go" .
    "${go[@]}" mod init issue
    "${go[@]}" mod edit -require=fahao@v0.0.0 -replace="fahao=host.invalid/fahao.git/clients/go@$commit"
    "${go[@]}" mod tidy
    "${go[@]}" build
    client_works ./issue
}

checks=(binary deb crates wheel jars git_cargo git_pip git_maven git_go)
for check in "$@"; do
    [[ " ${checks[*]} " == *" $check "* ]] || { echo "no such check: $check" >&2 && exit 2; }
done
(($#)) || set -- "${checks[@]}"

[[ -f $dist/SHA256SUMS ]] || { echo "Run scripts/release.sh first." >&2 && exit 2; }
scripts/install.sh binutils default-jdk-headless jq maven python3-venv
(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
tar -xf "$dist"/fahao-"$version"-linux-*.tar.gz -C "$work" --strip-components 1
released=$work/fahao

for check in "$@"; do
    echo "== $check, at ${SECONDS}s"
    cd "$(mktemp -d -p "$work")"
    "$check"
done
echo "== all passed in ${SECONDS}s"
