#!/bin/sh
# Makes this machine's release archive from three built programs, and prints its path.
set -eu
usage='usage: package.sh PROGRAMS_DIR RELEASE_DIR'
built=${1:?$usage} release=${2:?$usage}
checkout=$(dirname "$0")/..

# The platform is named as Rust names it, which is how the service finds its archive.
version=$("$built/confabd" --version | cut -d ' ' -f 2)
platform=$(printf '%s-%s' "$(uname -m)" "$(uname -s)" | sed 's/arm64/aarch64/; s/Linux/linux/; s/Darwin/macos/')
name=confab-$version-$platform

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/$name share=$work/$name/share
umask 022
mkdir -p "$release" "$share/man/man1" "$share/bash-completion/completions" \
    "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
cp "$built/confabd" "$built/confab-hook" "$built/confabctl" "$checkout/LICENSE" "$top"
"$built/confabctl" reference --man "$share/man/man1"
"$built/confabctl" completion bash >"$share/bash-completion/completions/confabctl"
"$built/confabctl" completion zsh >"$share/zsh/site-functions/_confabctl"
"$built/confabctl" completion fish >"$share/fish/vendor_completions.d/confabctl.fish"

# Without the variable, macOS adds a `._` file beside each of ours.
COPYFILE_DISABLE=1 tar -czf "$release/$name.tar.gz" -C "$work" "$name"
echo "$release/$name.tar.gz"
