# Runs the suite once for each model, then posts one table. It gates nothing.
# The manifest takes the model from ${MODEL}, as in `target: {chat: "${MODEL}"}`.
name: Compare models

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

jobs:
  evals:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        model: [today, cheaper, newest]
    env:
      MODEL: ${{ matrix.model }}
    steps:
      - uses: actions/checkout@v7
      - run: pipx install git+https://github.com/OWNER/ci-eval
      # Exit code 1 is a failed gate, which here is only a result.
      - run: ci-eval check --repeat 4 --all-trials --json "reports/$MODEL.json" || [ $? -eq 1 ]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: compare-${{ matrix.model }}
          path: reports
          overwrite: true

  compare:
    needs: evals
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - run: pipx install git+https://github.com/OWNER/ci-eval
      - uses: actions/download-artifact@v8
        with:
          pattern: compare-*
          merge-multiple: true
          path: reports
      # The others are compared with the first.
      - run: |
          ci-eval compare reports/{today,cheaper,newest}.json --markdown table.md
          cat table.md >> "$GITHUB_STEP_SUMMARY"
      - name: Post the table, or update it
        if: ${{ github.event.pull_request.head.repo.id == github.event.repository.id }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          MARKER: <!-- ci-eval compare -->
        run: |
          { echo "$MARKER"; cat table.md; } > comment.md
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
