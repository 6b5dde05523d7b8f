# Installs what the process and docker backends need on a Debian machine that runs a Docker Engine, and exports the
# variables that lead to it. Source it as root, from the repository's root, in bash. Needs micromamba.
if ! dpkg --status nats-server debootstrap >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends nats-server debootstrap
fi

# On an engine that has deadlocked, every docker test would wait out its time limit.
if ! timeout 60 docker network ls >/dev/null; then
    echo "The Docker Engine does not list its networks: start or restart it." >&2
    return 1
fi

# Debian's docker-compose is version 1.
if [ ! -x .tools/compose/bin/docker-compose ]; then
    micromamba create --yes --quiet --prefix "$PWD/.tools/compose" --channel conda-forge 'docker-compose=2.40'
fi
export PATH="$PWD/.tools/compose/bin:$PATH"

# The in-memory JetStream models nats-server 2.10, which Debian 13 packages. apt gets its own sources, lists and cache
# for that, so the machine's stay as they are. The tests look for the server in .tools/, so it is not put on PATH.
fetch_nats_server() (
    set -e
    target=$PWD/.tools/nats-server-2.10
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    mkdir -p lists/partial cache/archives/partial none
    . /etc/os-release
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $VERSION_CODENAME" | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    apart=(
        -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
        -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work/cache"
        -o Acquire::Languages=none -o APT::Sandbox::User=root
    )
    apt-get "${apart[@]}" update -qq
    apt-get "${apart[@]}" download -qq nats-server
    dpkg --extract nats-server_2.10.*.deb unpacked
    install -D unpacked/usr/sbin/nats-server "$target/nats-server"
)
[ -x .tools/nats-server-2.10/nats-server ] || fetch_nats_server

base_images=$(scripts/build-base-images.sh) && eval "$base_images"
