name: ci-eval in a container
description: ci-eval for agents that are reached over the network. It cannot see the job's packages or localhost.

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
  # A container action sees these contexts only through the default of an input.
  matrix:
    description: Part of the default key. Leave it as it is.
    default: ${{ toJSON(matrix) }}
  job:
    description: Part of the default key. Leave it as it is.
    default: ${{ toJSON(job) }}

outputs:
  passed:
    description: true if no gate failed.
  report:
    description: The path of the JSON report, from the workspace.
  artifact:
    description: The name under which to upload `folder`, so that later runs find the baseline.
  folder:
    description: The folder with the JSON and HTML reports, from the workspace.

runs:
  using: docker
  # Relative to this file, which makes the repository the build context.
  image: ../Dockerfile
  # In the workspace, since later steps know no path inside the container.
  args: [action, --into, ci-eval-report]
