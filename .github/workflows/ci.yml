name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable

      - if: runner.os == 'macOS'
        name: Install the tools that macOS lacks
        run: |
          brew install actionlint openssl@3 shellcheck
          echo "$(brew --prefix openssl@3)/bin" >> "$GITHUB_PATH"

      - name: Lint and test
        run: .ci/run

      - name: Install with cargo, and update to a real archive
        run: cargo test --test e2e packages -- --ignored --skip real_

      - if: runner.os == 'Linux'
        name: Run under systemd
        run: |
          sudo loginctl enable-linger "$USER"
          sudo systemctl start "user@$UID"
          XDG_RUNTIME_DIR=/run/user/$UID .ci/service-manager systemd target/debug

      - if: runner.os == 'macOS'
        name: Run under launchd
        run: .ci/service-manager launchd target/debug
