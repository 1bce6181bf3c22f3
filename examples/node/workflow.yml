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
      # Node is on the runner. For a real agent, add setup-node and npm ci here.
      - uses: OWNER/ci-eval@main
        with:
          path: examples/node
