#!/bin/sh
# Downloads a Confab release, checks its checksum and runs `confabctl install` with any arguments.
#
#   CONFAB_RELEASE_URL  the folder that holds the release, such as a mirror's
#   CONFAB_VERSION      a GitHub release to take in place of the latest
set -eu

# The release workflow fills this in.
default_url=''

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

download() {
    curl --fail --silent --show-error --location --proto "=$protocols" --proto-redir "=$protocols" \
        --connect-timeout 30 --output "$work/$1" "$url/$1" ||
        fail "cannot download $1; check the network, CONFAB_RELEASE_URL and CONFAB_VERSION"
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# A function, so that a download of this script that breaks off runs none of it.
main() {
    url=${CONFAB_RELEASE_URL:-$default_url}
    url=${url%/}
    [ -n "$url" ] || fail "this copy names no release; set CONFAB_RELEASE_URL"
    [ -z "${CONFAB_VERSION:-}" ] || url=${url%/latest/download}/download/v${CONFAB_VERSION#v}
    case $url in
    https://*) protocols=https ;;
    http://127.0.0.1:[0-9]* | file://*) protocols=https,${url%%:*} ;;
    *) fail "CONFAB_RELEASE_URL must start with https:// or file://" ;;
    esac
    platform=$(printf '%s-%s' "$(uname -m)" "$(uname -s)" | sed 's/arm64/aarch64/; s/Linux/linux/; s/Darwin/macos/')

    # Not in /tmp, where programs may not be allowed to run.
    work=$(mktemp -d "$HOME/.confab-download.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM

    download checksums.txt
    line=$(grep -E -m 1 "^[0-9a-f]{64}  confab-[0-9A-Za-z.+-]+-$platform\.tar\.gz\$" "$work/checksums.txt") ||
        fail "the release has no archive for $platform; build Confab with cargo"
    archive=${line#*  }
    download "$archive"
    [ "$(sha256 <"$work/$archive")" = "${line%% *}" ] ||
        fail "$archive does not match its checksum, so nothing was installed; try again"

    tar -xzf "$work/$archive" -C "$work"
    "$work/${archive%.tar.gz}/confabctl" install "$@"
    echo "Next, run \`confabctl setup\` to connect your agents."
}

main "$@"
