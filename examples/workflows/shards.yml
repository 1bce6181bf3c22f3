# Splits the cases over three jobs, then posts one comment for them all.
# On a push, the last job also joins the shards' baselines into one, which saves later runs many API calls.
name: Evals

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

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
        # Without reports, the next step says so in place of an earlier green comment.
        continue-on-error: true
        with:
          pattern: ci-eval-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/ci-eval@main
        with:
          reports: ${{ runner.temp }}/reports
