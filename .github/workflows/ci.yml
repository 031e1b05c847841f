# Runs each of the checks of .ci/run as a job of its own.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  list:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      checks: ${{ steps.list.outputs.checks }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - id: list
        shell: bash
        run: |
          checks=$(.ci/run list | jq --raw-input --null-input --compact-output '[inputs]')
          echo "checks=$checks" >>"$GITHUB_OUTPUT"

  check:
    name: ${{ matrix.check }}
    needs: list
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        check: ${{ fromJSON(needs.list.outputs.checks) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the user namespace in which static programs are run alone
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run "$CHECK"
        env:
          CHECK: ${{ matrix.check }}
