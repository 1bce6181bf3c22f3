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
      # The manifest's wait_for waits until it is up. The trap lets it outlive a step that has a terminal.
      - run: trap '' HUP; python3 examples/http/server.py > server.log 2>&1 &
      - uses: OWNER/ci-eval@main
        with:
          path: examples/http
