# An acceptance gate for an EKS cluster. Copy it to .github/workflows/, and call it after the job that builds the cluster.
# The role needs `seatrial manifests iam`, eks:DescribeCluster, and an access entry in the group given to
# `seatrial manifests rbac --group`. The variable SEATRIAL_SOURCE is what pip installs, such as git+URL@COMMIT.
name: Accept the cluster

on:
  workflow_call:
    inputs:
      cluster: {type: string, required: true}
      region: {type: string, required: true}
  workflow_dispatch:
    inputs:
      cluster: {type: string, required: true}
      region: {type: string, required: true}

permissions:
  contents: read
  id-token: write

# Two gates would find each other's GPUs in use.
concurrency:
  group: seatrial-${{ inputs.region }}-${{ inputs.cluster }}
  cancel-in-progress: false

jobs:
  accept:
    runs-on: ubuntu-latest
    # The role's credentials last an hour. Set `timeouts.run` below this, so that a slow run still writes its report.
    timeout-minutes: 60
    env:
      CLUSTER: ${{ inputs.cluster }}
      SEATRIAL_SOURCE: ${{ vars.SEATRIAL_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SEATRIAL_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.SEATRIAL_ROLE_ARN }}
          aws-region: ${{ inputs.region }}
      - run: aws eks update-kubeconfig --name "$CLUSTER"
      - name: List what would stop the run
        run: seatrial plan --target eks --config seatrial.yaml
      # With exec, a cancelled job's signal reaches seatrial, which gives the GPUs back.
      - name: Run the checks
        run: exec seatrial run --target eks --config seatrial.yaml
      - name: Show the summary
        if: always()
        run: if [ -f reports/latest/summary.md ]; then cat reports/latest/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: seatrial-report
          path: reports/2*
