name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.15"}
      - uses: actions/setup-node@v6
        with: {node-version: 26}
      - run: bash .ci/run

  verify:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [x86_64, aarch64, armv7, riscv64, wasm32]
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.15"}
      - run: bash .ci/install
      - run: pip install --editable '.[wasm]'
      - run: ukgen verify --target ${{ matrix.target }} --shard ${{ matrix.shard }}/2 --require-run --exempt avxvnni --junit report.xml
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: junit-${{ matrix.target }}-${{ matrix.shard }}
          path: report.xml
