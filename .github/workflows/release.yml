name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest images on offer, for the oldest glibc.
          - { os: ubuntu-22.04, platform: linux-x64 }
          - { os: ubuntu-22.04-arm, platform: linux-arm64 }
          - { os: macos-15-intel, platform: darwin-x64 }
          - { os: macos-15, platform: darwin-arm64 }
          - { os: windows-latest, platform: win32-x64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal
      - run: rustup override set 1.95
      - run: cargo build --release --locked
      - run: target/release/holdfast replay --sweep fixtures/hello.sse
      - run: cargo xtask pack
      - name: Gather the command and the npm packages
        env:
          PLATFORM: ${{ matrix.platform }}
          SUFFIX: ${{ matrix.suffix }}
        run: |
          mkdir dist
          cp "target/release/holdfast$SUFFIX" .
          tar -czf "dist/holdfast-$PLATFORM.tar.gz" "holdfast$SUFFIX" README.md LICENSE-* docs
          cp target/npm/publish/holdfast-addon-*.tgz dist
          if [ "$PLATFORM" = linux-x64 ]; then cp target/npm/publish/*.tgz dist; fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- * > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
