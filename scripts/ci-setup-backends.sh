# Installs what the process and docker backends need on a Debian machine that runs a Docker Engine, and exports the
# variables that lead to it. Source it as root, from the repository's root, in bash. Needs micromamba.
if ! dpkg --status nats-server debootstrap >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends nats-server debootstrap
fi

# Debian's docker-compose is version 1.
if [ ! -x .tools/compose/bin/docker-compose ]; then
    micromamba create --yes --quiet --prefix "$PWD/.tools/compose" --channel conda-forge 'docker-compose=2.40'
fi
export PATH="$PWD/.tools/compose/bin:$PATH"

base_images=$(scripts/build-base-images.sh) && eval "$base_images"
