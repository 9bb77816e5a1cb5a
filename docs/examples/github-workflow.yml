# Copy to .github/workflows/perf-compare.yml, and replace OWNER with the account that holds your copy of perf-compare.
name: Performance

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

# A run for an older commit must not overwrite the comment of a newer one. Each pull request, and each entry of a
# merge queue, has a ref of its own.
concurrency:
  group: perf-compare-${{ github.ref }}
  cancel-in-progress: true

jobs:
  perf-compare:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: OWNER/perf-compare@main
        with:
          args: --iterations auto
          fail-on: worse,output,missing
          skip-unchanged: true
