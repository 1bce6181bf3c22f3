name: ci-eval
description: Gate pull requests on evals of your AI agent, and explain the result in one comment.
branding:
  icon: check-circle
  color: green

inputs:
  path:
    description: Manifests or folders. By default evals.yaml, else evals/.
    default: ""
  args:
    description: More flags for `ci-eval check`.
    default: ""
  working-directory:
    description: Where to run.
    default: "."
  github-token:
    description: For the comment and the baseline. The agent never gets it.
    default: ${{ github.token }}
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  key:
    description: Keeps comments and baselines apart. By default from the workflow, job, path and matrix.
    default: ""
  baseline:
    description: auto, none or a file. With auto, runs on a branch record it and pull requests find it.
    default: auto
  reports:
    description: A folder of artifacts from other jobs. They are merged and published, and nothing is run.
    default: ""

outputs:
  passed:
    description: true if no gate failed.
    value: ${{ steps.run.outputs.passed }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - id: run
      shell: bash
      env:
        CI_EVAL_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_MATRIX: ${{ toJSON(matrix) }}
        INPUT_JOB: ${{ toJSON(job) }}
      # exec, so that a cancellation reaches it. -I, so that the project's modules cannot shadow ours.
      run: exec "$CI_EVAL_PYTHON" -I -X utf8 -m ci_eval action

    - if: ${{ always() && steps.run.outputs.artifact != '' }}
      # Only gates decide the result, and this upload does not work on GitHub Enterprise Server.
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.folder }}
        overwrite: true
