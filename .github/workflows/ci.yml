name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component rustfmt,clippy
      - run: rustup override set 1.95
      - run: cargo xtask acceptance --quick
      - name: Check out real recordings from rust-genai (MIT or Apache-2.0)
        uses: actions/checkout@v4
        with:
          repository: jeremychone/rust-genai
          ref: bd84fbb10321536d2543e790d912befb835901b6
          sparse-checkout: tests/data/yakbak/openai_resp
          path: target/rust-genai
      - run: cargo xtask replay target/rust-genai/tests/data/yakbak/openai_resp

  full:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component rustfmt,clippy
      - run: rustup override set 1.95
      - run: .ci/run
