# shellcheck shell=bash
# Shared by the scripts beside this file.

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}

# listed_packages LIST...   Prints the names in scripts/packages/LIST.txt.
listed_packages() {
    local list
    for list in "$@"; do sed '/^#/d; /^$/d' "$scripts/packages/$list.txt"; done | sort -u
}

# lock DIR   Waits until no other script is filling DIR, and holds it until descriptor 9 is closed.
lock() {
    mkdir -p "$1"
    exec 9>"$1/lock"
    flock 9
}

# private_apt DIR ARCHITECTURE SUITE...
# Sets `apt_options` so that apt sees those suites of this machine's Debian mirror with nothing installed, and keeps
# all its state in DIR. It needs no privileges and changes nothing in the system.
private_apt() {
    local dir=$1 architecture=$2 mirror suite
    shift 2
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk '$1 ~ /^(bookworm|trixie|stable|oldstable)$/ && !found++ { print $2 }')
    if [[ -z $mirror ]]; then
        echo "${0##*/}: apt's sources list no Debian mirror" >&2
        return 1
    fi
    mkdir -p "$dir"/{lists,cache/archives}/partial
    : >"$dir/status"
    for suite in "$@"; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$dir/sources.list"
    apt_options=(-qq -oAPT::Architecture="$architecture" -oAPT::Architectures="$architecture"
        -oAPT::Sandbox::User="$(id -un)" -oAcquire::Languages=none -oAcquire::Retries=3
        -oDir::Etc::SourceList="$dir/sources.list" -oDir::Etc::SourceParts=/dev/null -oDir::State::Lists="$dir/lists"
        -oDir::Cache="$dir/cache" -oDir::State::status="$dir/status")
    apt_dir=$dir
    apt-get "${apt_options[@]}" --error-on=any update
}

# unpack_packages ROOT APT_ARGUMENT...   Unpacks packages from private_apt, with all that they need, into ROOT.
unpack_packages() {
    local root=$1
    shift
    apt-get "${apt_options[@]}" install --download-only --no-install-recommends "$@"
    mkdir -p "$root"
    find "$apt_dir/cache/archives" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} "$root"
}
