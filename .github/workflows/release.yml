# Builds the release files for each system. A tag such as v0.2.0 also puts them in a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, native: true }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, native: true }
          - { target: aarch64-apple-darwin, runner: macos-15, native: true }
          - { target: x86_64-apple-darwin, runner: macos-15, native: false }
          - { target: x86_64-pc-windows-gnu, runner: ubuntu-24.04, native: false }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag names this version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo xtask release "$TARGET"
      - if: matrix.native
        run: .ci/installs
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist-files/${{ matrix.target }}
          if-no-files-found: error

  start-on-windows:
    needs: build
    runs-on: windows-2025
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: x86_64-pc-windows-gnu
      - run: mv pleat-*.exe pleat.exe && ./pleat.exe adapter list
        shell: bash

  draft:
    if: github.ref_type == 'tag'
    needs: start-on-windows
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: files
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." files/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
