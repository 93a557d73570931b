# Shared by the scripts here: moves to the checkout, and installs what is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Arguments are Debian packages, or programs (PROGRAM=PACKAGE) that may have come from anywhere.
install_missing() {
    local wanted missing=() as_root=()
    for wanted in "$@"; do
        if [[ $wanted == *=* ]]; then
            command -v "${wanted%=*}" >/dev/null || missing+=("${wanted#*=}")
        elif [[ $(dpkg-query -W -f '${db:Status-Status}' "$wanted" 2>/dev/null) != installed* ]]; then
            missing+=("$wanted")
        fi
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. If a step fails, install your system's equivalent of: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    "${apt[@]}" update
    apt+=(install -y --no-install-recommends)
    "${apt[@]}" "${missing[@]}" >/dev/null && return 0
    # Another release or distribution lacks some of these names. What needs them is then skipped, or fails under CI.
    for wanted in "${missing[@]}"; do
        "${apt[@]}" "$wanted" >/dev/null || echo "Going on without $wanted" >&2
    done
}

# Builds the checkout in place and installs it, with these extras, into .venv, which then leads the PATH.
install_pyunwind() {
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    export PATH="$PWD/.venv/bin:$PATH"
    local extras=${1:-} stamp=.venv/installed-extras
    if grep -qs "$extras" $stamp && compgen -G 'pyunwind/_core/*.so' >/dev/null &&
        [[ -z $(find csrc setup.py pyproject.toml pyunwind/_core/build.py -newer $stamp) ]]; then
        return 0
    fi
    echo "Building pyunwind in .venv" >&2
    pip install -q --disable-pip-version-check -e ".${extras:+[$extras]}"
    echo "$extras" >$stamp
}

install_test_packages() {
    install_missing $(grep -v '^#' .ci/packages)
}
