# Splits the cases over three jobs, then posts one comment for them all.
name: Evals

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write
  actions: read

jobs:
  evals:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/ci-eval@main
        with:
          path: examples/support
          args: --shard ${{ matrix.shard }}/3
          comment: false

  comment:
    needs: evals
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: ci-eval-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/ci-eval@main
        with:
          reports: ${{ runner.temp }}/reports
