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
          - { os: ubuntu-22.04, platform: linux-x64, addon: libholdfast_node.so }
          - { os: ubuntu-22.04-arm, platform: linux-arm64, addon: libholdfast_node.so }
          - { os: macos-15-intel, platform: darwin-x64, addon: libholdfast_node.dylib }
          - { os: macos-15, platform: darwin-arm64, addon: libholdfast_node.dylib }
          - { os: windows-latest, platform: win32-x64, addon: holdfast_node.dll, suffix: .exe }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: rustup override set 1.95
      - run: cargo build --release --locked
      - run: target/release/holdfast replay --sweep fixtures/hello.sse
      - run: cargo build --release --locked -p holdfast-node
      - name: Gather the command and the addon
        env:
          PLATFORM: ${{ matrix.platform }}
          ADDON: ${{ matrix.addon }}
          SUFFIX: ${{ matrix.suffix }}
        run: |
          mkdir dist
          cp "target/release/holdfast$SUFFIX" .
          tar -czf "dist/holdfast-$PLATFORM.tar.gz" "holdfast$SUFFIX" README.md LICENSE-* docs
          cp "target/release/$ADDON" "dist/$PLATFORM.node"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: rustup toolchain install 1.95 --profile minimal
      - run: rustup override set 1.95
      - run: cargo xtask pack --addons dist
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          rm -- *.node
          cp ../target/npm/publish/*.tgz .
          sha256sum -- *gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *
