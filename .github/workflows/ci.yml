name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    # The tests are written for Debian 12's Mesa and PoCL. The compiler is fixed so that a new lint fails no one's change.
    container: rust:1.95-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  # The runner has no GL driver, so this job builds with MSVC and runs only what needs no context. The job above runs
  # the Windows tests, under Wine.
  msvc:
    runs-on: windows-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Run the unit tests and doctor
        run: |
          cargo test --locked --package glshare --lib
          cargo run --locked --package glshare --features cli -- doctor
      - name: Build and install the C library
        run: |
          cmake -S . -B build/library -DGLSHARE_CARGO_PROFILE=dev -DGLSHARE_CARGO_TARGET_DIR="$PWD/target"
          cmake --build build/library --config Release
          cmake --install build/library --config Release --prefix "$PWD/build/prefix"
      - name: Build C and C++ programs, with the installed library and with FetchContent
        run: |
          for way in find_package FetchContent; do
            cmake -S bindings/c/tests/consumer -B "build/$way" -DWAY="$way" -DCMAKE_PREFIX_PATH="$PWD/build/prefix" \
              -DGLSHARE_CARGO_PROFILE=dev -DGLSHARE_CARGO_TARGET_DIR="$PWD/target"
            cmake --build "build/$way" --config Release
          done
      - name: Build and import the Python package
        run: |
          python -m pip install .
          python -c "import glshare; print(glshare.__version__)"
