# For a tag such as v0.1.0: builds the binaries and wheels, tries each, and drafts a release of them.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable install --locked --path crates/cli --root binary
      - name: Try both
        run: |
          pip install dist/*.whl
          for command in rowmark binary/bin/rowmark; do
            test "$("$command" --version)" = "rowmark ${GITHUB_REF_NAME#v}"
            ROWMARK=$command scripts/example
          done
      - run: tar -czf "dist/rowmark-$(uname -s)-$(uname -m).tar.gz" LICENSE -C binary/bin rowmark
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  release:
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
