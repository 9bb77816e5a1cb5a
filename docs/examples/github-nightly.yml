# Copy to .github/workflows/perf-history.yml, and replace OWNER with the account that holds your copy of perf-compare.
name: Performance history

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night goes on from the one before.
concurrency: perf-history

jobs:
  history:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: pipx install git+https://github.com/OWNER/perf-compare

      # GitHub drops a cache that was not used for a week. The history is then measured again.
      - uses: actions/cache/restore@v5
        with:
          path: plots-history
          key: perf-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: perf-history-

      # This limit is below the job's, so that what was measured is still saved.
      - run: perf-compare history --fail-on worse
        timeout-minutes: 300

      - if: always()
        uses: actions/cache/save@v5
        with:
          path: plots-history
          key: perf-history-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: perf-history
          path: plots-history
