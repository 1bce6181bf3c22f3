name: Evals

on:
  pull_request:
  merge_group:
  # These record the baseline. Add every branch that pull requests go into.
  push:
    branches: [main]
  # These add fresh trials to it, and keep it from expiring.
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write # for the comment
  actions: read # for the baseline

# A new commit cancels its pull request's last run. Nothing cancels a run that records.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Install your agent's dependencies here.
      - uses: OWNER/ci-eval@main
        with:
          args: --blame
        # env:
        #   OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
