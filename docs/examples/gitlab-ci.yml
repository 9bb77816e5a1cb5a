# Set PERF_COMPARE_URL, in the project's CI/CD variables, to the address of your copy of perf-compare.
perf-compare:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    UV_CACHE_DIR: $CI_PROJECT_DIR/.uv-cache
  cache:
    key: perf-compare
    paths: [.uv-cache]
    when: always
  script:
    - tool=$(mktemp -d)
    - git clone --quiet --depth 1 "$PERF_COMPARE_URL" "$tool"
    # Set for merged results and merge trains: the commit that this merge builds on, with the entries ahead of it.
    - base=$CI_MERGE_REQUEST_TARGET_BRANCH_SHA
    - if [ -n "$base" ] && ! git cat-file -e "$base"; then git fetch --quiet --depth 1 origin "$base"; fi
    - >-
      python3 "$tool/run_perf_compare.py" --base-branch "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      ${base:+--baseline-ref "$base"}
      --iterations auto --skip-unchanged --fail-on worse,output,missing --artifact-dir perf-results
  artifacts:
    when: always
    expose_as: perf-compare
    paths: [perf-results/]
    reports:
      junit: perf-results/junit.xml
