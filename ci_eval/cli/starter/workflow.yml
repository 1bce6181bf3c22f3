name: Evals

on:
  pull_request:
  # A push to the default branch records the baseline.
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write # for the comment
  actions: read # for the baseline

concurrency:
  group: evals-${{ github.event.pull_request.number || github.sha }}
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
        # env:
        #   OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
