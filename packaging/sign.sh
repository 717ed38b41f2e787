#!/bin/sh
# Lists the checksums of a release's archives, and signs the list. Needs OpenSSL 3.
set -eu
usage='usage: sign.sh RELEASE_DIR ED25519_PRIVATE_KEY_FILE'
dir=${1:?$usage} key=${2:?$usage}

sums=$(cd "$dir" && openssl dgst -sha256 -r confab-*.tar.gz)
printf '%s\n' "$sums" | sed 's/ \*/  /' >"$dir/checksums.txt"
openssl pkeyutl -sign -rawin -inkey "$key" -in "$dir/checksums.txt" -out "$dir/checksums.txt.sig"
