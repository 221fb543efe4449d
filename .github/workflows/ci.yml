name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that the sandbox uses
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run
      - name: Look for known vulnerabilities
        run: go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./...

  race:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Allow the user namespaces that the sandbox uses
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: go test -race -timeout 30m ./...
        env:
          CI: "false" # this job installs no programs, so the tests that need one skip

  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test -timeout 20m ./...
        env:
          CI: "false" # this job installs no programs, so the tests that need one skip

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build -t toolgate . && docker run --rm toolgate --version
