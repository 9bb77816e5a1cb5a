name: perf-compare
description: Measure a pull request, a merge queue's entry or a push against its base, upload the report, and keep one comment up to date.

inputs:
  args:
    description: Options of perf-compare, quoted as in a shell. Nothing in them is expanded.
    default: ""
  working-directory:
    description: The project's folder in the checkout.
    default: "."
  name:
    description: Of the artifact and the comment. Give each job of a matrix its own.
    default: perf-compare
  fail-on-regression:
    description: Fail the job on any 'worse' verdict (true or false), in addition to what fail-on names.
    default: "true"
  fail-on:
    description: Fail the job on any of worse, undecided, output, missing, untested and kernels, separated by commas.
    default: ""
  skip-unchanged:
    description: Run nothing for a pull request that does not touch the project (true or false).
    default: "false"
  comment:
    description: Keep a comment on the pull request up to date (true or false).
    default: "true"
  token:
    description: For the comment, which needs write access to pull requests.
    default: ${{ github.token }}

outputs:
  status:
    description: The exit status of perf-compare.
    value: ${{ steps.measure.outputs.status }}
  folder:
    description: The folder that holds the outputs.
    value: ${{ steps.measure.outputs.folder }}

# The cache, the upload and the comment depend on other services. Their failure must not cost the verdict.
runs:
  using: composite
  steps:
    - name: Find what to cache
      id: locate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" locate

    - name: Restore the environments
      id: restore
      continue-on-error: true
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.locate.outputs.key }}
        path: ${{ steps.locate.outputs.paths }}

    # This step succeeds whatever the verdict, so that the next ones run; the last one gives the result.
    - name: Measure
      id: measure
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SKIP_UNCHANGED: ${{ inputs.skip-unchanged }}
        INPUT_COMMENT: ${{ inputs.comment }}
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" measure

    - name: Save the environments
      if: steps.restore.outputs.cache-hit != 'true' && steps.measure.outputs.reported == 'true'
      continue-on-error: true
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.locate.outputs.key }}
        path: ${{ steps.locate.outputs.paths }}

    - name: Upload the report
      id: upload
      if: steps.measure.outputs.reported == 'true'
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.measure.outputs.folder }}
        overwrite: true

    - name: Comment
      if: steps.measure.outputs.comment == 'true' && github.event.pull_request.number
      continue-on-error: true
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        INPUT_NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        FOLDER: ${{ steps.measure.outputs.folder }}
        STATUS: ${{ steps.measure.outputs.status }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        UPLOAD: ${{ steps.upload.outcome }}
      run: python3 "$GITHUB_ACTION_PATH/action/comment.py"

    - name: Give the result
      shell: bash
      env:
        STATUS: ${{ steps.measure.outputs.status }}
        UPLOAD: ${{ steps.upload.outcome }}
      run: |
        if [ "$UPLOAD" = failure ]; then
          echo "::warning title=perf-compare::The report could not be uploaded; the log says why. The result is unchanged."
        fi
        case "$STATUS" in
          0) ;;
          1) echo "::error title=perf-compare::The gate tripped. See the summary." ;;
          3) echo "::error title=perf-compare::A test failed or timed out. See the summary." ;;
          *) echo "::error title=perf-compare::It could not measure. See the log above." ;;
        esac
        exit "$STATUS"
