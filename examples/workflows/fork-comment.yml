# A fork's pull request has a read-only token, so this workflow posts its comment.
# It must be on the default branch. It checks out nothing, and runs none of the fork's code:
# the uploaded report is validated and rendered afresh, and the pull request comes from the event.
# The comment is green only if the run itself succeeded.
name: Comment on forks

on:
  workflow_run:
    workflows: [Evals]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'skipped' &&
      github.event.workflow_run.conclusion != 'action_required' &&
      github.event.workflow_run.head_repository.id != github.event.repository.id
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        # Without reports, the next step says so in place of an earlier green comment.
        continue-on-error: true
        with:
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
          pattern: ci-eval-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/ci-eval@main
        with:
          reports: ${{ runner.temp }}/reports
