#!/usr/bin/env bash
# Fetches the servers that the service tests start, from Maven Central into .servers_cache.
# Needs Maven and a JDK 21 or later: SERVERS_JDK, or else the newest one in /usr/lib/jvm.
set -euo pipefail
if [ -n "${PACKHOUSE_TEST_ELASTICSEARCH:-}" ] && [ -n "${PACKHOUSE_TEST_NEO4J:-}" ]; then
    exit 0 # the tests will use those servers
fi
here=$(cd "$(dirname "$0")" && pwd)
cache=$here/../../../.servers_cache
mkdir -p "$cache"

newest_jdk() {
    grep -H '^JAVA_VERSION=' /usr/lib/jvm/*/release | sort -t '"' -k 2 -V | tail -n 1 | sed 's|/release:.*||'
}
ln -sfn "${SERVERS_JDK:-$(newest_jdk)}" "$cache/jdk"
if ! "$cache/jdk/bin/javac" --release 21 --version >/dev/null; then
    echo "The servers need a JDK 21 or later. Install one, or set SERVERS_JDK to its folder." >&2
    exit 1
fi

fetch() {
    local folder=$cache/$2-$3
    [ -d "$folder" ] && return
    rm -rf "$folder.part"
    mvn --batch-mode --quiet --file "$here/pom.xml" dependency:copy-dependencies -DincludeScope=runtime \
        -Dserver.group="$1" -Dserver.artifact="$2" -Dserver.version="$3" -DoutputDirectory="$folder.part"
    mv "$folder.part" "$folder"
}
fetch org.neo4j neo4j 5.26.30
fetch org.neo4j neo4j 2026.08.1
fetch org.elasticsearch elasticsearch 9.3.0

compile() { # a source file here, and the jar to make of it
    [ "$2" -nt "$here/$1.java" ] && return
    "$cache/jdk/bin/javac" -proc:none -nowarn -cp "$cache/elasticsearch-9.3.0/*" -d "$cache/classes/$1" "$here/$1.java"
    "$cache/jdk/bin/jar" --create --file "$2" -C "$cache/classes/$1" .
}
module=$cache/elasticsearch-modules/network
mkdir -p "$module"
printf '%s\n' name=network description=HTTP version=1 classname=JdkNetwork java.version=21 \
    elasticsearch.version=9.3.0 >"$module/plugin-descriptor.properties"
compile JdkNetwork "$module/network.jar"
compile SingleNode "$cache/elasticsearch-9.3.0/single-node.jar"
