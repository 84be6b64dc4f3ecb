name: kubeplan
description: Plan Kubernetes changes on a pull request, and execute exactly the approved plan after the merge
branding:
  icon: check-circle
  color: blue

inputs:
  url:
    description: The address of the kubeplan service
    required: true
  command:
    description: plan, wait (for a decision), comment (refresh the comment and status) or execute (after the merge)
    default: plan
  rollout:
    description: A kubeplan.yaml, to roll its apps out in stages. It takes the place of the inputs for manifests and targets
  since:
    description: With rollout, only the apps that have changed since this commit. auto is where the pull request or push starts
  files:
    description: Files and folders of manifests, one a line. Folders are read recursively
  kustomize:
    description: Folders to build with kustomize, one a line
  chart:
    description: A Helm chart to render with the runner's helm, as a folder, an archive, REPO/NAME, a URL or oci://HOST/PATH
  release:
    description: The chart's release name, which is also the default of set
  values:
    description: The chart's values files, one a line
  value:
    description: Single values for the chart, one KEY=VALUE a line, as Helm's --set takes them
  chart-repo:
    description: The address of the repository that has the chart
  chart-version:
    description: The version to take from a repository or registry
  create-namespace:
    description: true adds the chart's Namespace if it is missing
    default: "false"
  cluster:
    description: The cluster, if not the service's default one
  set:
    description: The name of the group of objects that these manifests own
  namespace:
    description: The namespace of objects that name none. Give the same cluster, namespace and set to every command
  prune:
    description: true deletes members of the set that the manifests no longer list
    default: "false"
  not-before:
    description: For execute, a time, a delay such as 2h, or now. It then only schedules the execution, which waits out a freeze
  pull-request:
    description: The pull request's number, if not the event's or the one that merged this commit
  args:
    description: More arguments for the command, one a line, such as --timeout=30m
  token:
    description: A kubeplan API token. Without it the job signs in by OIDC, which needs the permission id-token write
  github-token:
    description: The token that writes the comment and the commit status
    default: ${{ github.token }}
  download-url:
    description: The address of a release's .tar.gz. Without it kubeplan is taken from the PATH, or else built
  sha256:
    description: The checksum that the download must have

outputs:
  id:
    description: The id of the plan or rollout
    value: ${{ steps.run.outputs.id }}
  state:
    description: The plan's state, such as pending, empty, invalid or succeeded
    value: ${{ steps.run.outputs.state }}
  digest:
    description: The plan's digest
    value: ${{ steps.run.outputs.digest }}
  url:
    description: The plan's page
    value: ${{ steps.run.outputs.url }}
  changes:
    description: How many objects the plan writes or deletes
    value: ${{ steps.run.outputs.changes }}
  errors:
    description: How many objects have errors
    value: ${{ steps.run.outputs.errors }}

runs:
  using: composite
  # Inputs reach the script through the environment, never through its text.
  steps:
    - name: Install kubeplan
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh" install
      env:
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_SHA256: ${{ inputs.sha256 }}
    - name: Run kubeplan
      id: run
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh" run
      env:
        KUBEPLAN_URL: ${{ inputs.url }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ROLLOUT: ${{ inputs.rollout }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_KUSTOMIZE: ${{ inputs.kustomize }}
        INPUT_CHART: ${{ inputs.chart }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_VALUES: ${{ inputs.values }}
        INPUT_VALUE: ${{ inputs.value }}
        INPUT_CHART_REPO: ${{ inputs.chart-repo }}
        INPUT_CHART_VERSION: ${{ inputs.chart-version }}
        INPUT_CREATE_NAMESPACE: ${{ inputs.create-namespace }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_PRUNE: ${{ inputs.prune }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_NOT_BEFORE: ${{ inputs.not-before }}
        INPUT_ARGS: ${{ inputs.args }}
