# Publishes a signed release for each tag. docs/releasing.md names the key and the variables.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        include:
          # The container's C library is older than the runner's, so more machines can run the result.
          - { runner: ubuntu-24.04, container: "rust:1-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1-bookworm" }
          - { runner: macos-15 }
          - { runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    env:
      CONFAB_COMMIT: ${{ github.sha }}
      CONFAB_RELEASE_KEY: ${{ vars.CONFAB_RELEASE_KEY }}
      CONFAB_RELEASE_URL: ${{ vars.CONFAB_RELEASE_URL || format('{0}/{1}/releases/latest/download', github.server_url, github.repository) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: rustup update stable && rustup default stable
      - name: Build and package
        run: |
          : "${CONFAB_RELEASE_KEY:?set this repository variable to the public key}"
          CONFAB_BUILT=$(date -u +%Y-%m-%dT%H:%M:%SZ) cargo build --release --locked
          test "$(target/release/confabd --version)" = "confabd ${GITHUB_REF_NAME#v}"
          packaging/package.sh target/release release
          sed "s|^default_url=''|default_url='$CONFAB_RELEASE_URL'|" packaging/install.sh > release/install.sh
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: release

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: artifacts
      - name: Sign with the key that the programs trust
        env:
          PRIVATE_KEY: ${{ secrets.CONFAB_SIGNING_KEY }}
          PUBLIC_KEY: ${{ vars.CONFAB_RELEASE_KEY }}
        run: |
          mkdir release
          cp artifacts/*/*.tar.gz artifacts/ubuntu-24.04/install.sh release
          printenv PRIVATE_KEY > "$RUNNER_TEMP/key.pem"
          test "$(openssl pkey -in "$RUNNER_TEMP/key.pem" -pubout | sed -n 2p)" = "$PUBLIC_KEY"
          packaging/sign.sh release "$RUNNER_TEMP/key.pem"
          rm "$RUNNER_TEMP/key.pem"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*
