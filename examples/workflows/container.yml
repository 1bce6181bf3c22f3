# For an agent that is deployed somewhere. The container cannot see this job's packages or localhost.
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
    steps:
      - uses: actions/checkout@v7
      - id: evals
        uses: OWNER/ci-eval/container@main
        with:
          path: examples/http
        env:
          AGENT_URL: ${{ vars.AGENT_URL }}
      # A container action cannot nest this step. It stores the baseline and the HTML report.
      - if: ${{ !cancelled() && steps.evals.outputs.artifact }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ steps.evals.outputs.artifact }}
          path: ${{ steps.evals.outputs.folder }}
          overwrite: true
