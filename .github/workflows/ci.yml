# Each job runs the scripts that a contributor runs. None publishes anything.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: "0"

jobs:
  debian:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: test
            run: scripts/test.sh
          - name: features
            run: scripts/install.sh jq && scripts/test.sh features
          - name: release
            run: scripts/release.sh && scripts/test-release.sh
    container:
      # The scripts install Debian 12's packages.
      image: rust:1.95-bookworm
      # Docker's default filter forbids io_uring, which would leave that driver untested.
      options: --init --shm-size 1g --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # Go fetches the client from this clone, which it cannot do from a shallow one.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Prepare the container
        run: |
          git config --global --add safe.directory '*'
          rustup component add clippy rustfmt
      - run: ${{ matrix.run }}
      - if: matrix.name == 'release'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  cross:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/cross.sh
