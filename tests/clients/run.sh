#!/usr/bin/env bash
# Runs stock Redis clients' counter code against fahao and against a real Redis, and compares the results.
# It installs the clients from PyPI, npm, Maven Central and the Go module proxy, and needs redis-server.
# Usage: tests/clients/run.sh PATH_TO_FAHAO_BINARY [python|node|java|go]...
set -euo pipefail

fahao=$(realpath "${1:?usage: tests/clients/run.sh PATH_TO_FAHAO_BINARY [LANGUAGE...]}")
languages=("${@:2}")
((${#languages[@]})) || languages=(python node java go)
cd "$(dirname "$0")"
built=$(realpath -m ../../target/clients)
mkdir -p "$built"

for language in "${languages[@]}"; do
    case $language in
        python)
            python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
                --upgrade --target "$built/python" -r requirements.txt
            command=(env "PYTHONPATH=$built/python" python3 counters.py)
            ;;
        node)
            npm ci --no-audit --no-fund --ignore-scripts --prefer-offline --loglevel=error
            command=(node counters.cjs)
            ;;
        java)
            mvn --quiet --batch-mode --file java dependency:build-classpath "-Dmdep.outputFile=$built/classpath"
            command=(java -XX:TieredStopAtLevel=1 -cp "$(<"$built/classpath")" java/Counters.java)
            ;;
        go)
            go build -C go -o "$built/counters" .
            command=("$built/counters")
            ;;
        *) echo "no such language: $language" >&2 && exit 2 ;;
    esac
    python3 compare.py "$fahao" "${command[@]}"
done
