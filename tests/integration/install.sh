#!/usr/bin/env bash
# Installs what `make integration` needs on Debian. Does nothing when all of it is there.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sourcesieve

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
need prometheus prometheus
need prometheus-alertmanager prometheus-alertmanager
need prometheus-pushgateway prometheus-pushgateway
need chromium chromium
need chromedriver chromium-driver
need docker-compose docker-compose
need pgrep procps
need jq jq
need curl curl
need openssl openssl
need javac default-jdk-headless
need mvn maven

if ((${#missing[@]})); then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    # Debian starts a server as it installs it, unless this policy file forbids that.
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
        trap '"${as_root[@]}" rm "$policy"' EXIT
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

# Each project file becomes a folder of jars. Its copy there marks the folder complete and current.
for project in "$here"/java/*.xml; do
    jars=$cache/$(basename "$project" .xml)
    cmp -s "$project" "$jars/pom.xml" && continue
    rm -rf "$jars"
    mvn --batch-mode --quiet --file "$project" dependency:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$jars"
    cp "$project" "$jars/pom.xml"
done
