# Sourced by the other scripts: moves to the project's root, and installs what a Debian system lacks.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

install_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
}

# What the library and the command need.
libraries=(libc6-dev libcjson-dev libjemalloc-dev libmsgpack-dev libxxhash-dev)
build_packages=(gcc meson ninja-build pkg-config "${libraries[@]}")

# Also makes .venv, with the pinned tools of tests/requirements.txt, and puts it on the PATH.
install_test_tools() {
    install_packages "${build_packages[@]}" g++ git libbenchmark-dev libcriterion-dev \
        python3-dev python3-venv "$@"
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check -r tests/requirements.txt
    export PATH=$PWD/.venv/bin:$PATH ORT_DISABLE_TELEMETRY=1
}

# configure FOLDER [OPTION...]: sets up a build folder, or brings its options up to date.
configure() {
    local again=()
    [[ ! -f $1/build.ninja ]] || again=(--reconfigure)
    meson setup "${again[@]}" "$@"
}
