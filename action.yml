name: tokequiv
description: Check that a converted or ported tokenizer is the same as its reference
branding:
  icon: check-square
  color: green

inputs:
  sources:
    description: One source a line, unquoted, the reference first
    required: true
  accept:
    description: The file of accepted differences
    default: ""
  profile:
    description: quick, default or full
    default: default
  args:
    description: Further options of `tokequiv check`, split as a shell would, without expansion
    default: ""
  extras:
    description: Optional engines to install, such as llamacpp,transformers
    default: ""
  packages:
    description: Further pip requirements, one a line, such as an engine's version or your own package
    default: ""
  python-version:
    description: The Python that tokequiv runs on; the job's own is left as it is
    default: "3.12"
  report-dir:
    description: Where the reports go
    default: tokequiv-report
  artifact-name:
    description: The name of the uploaded reports, unique within a run; empty uploads nothing
    default: tokequiv-report

outputs:
  verdict:
    description: agree, differ or incomplete
    value: ${{ steps.audit.outputs.verdict }}

# Inputs reach the script through `env` only: within `run` they would be shell code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: cache-key
      shell: bash
      run: 'bash "$GITHUB_ACTION_PATH/action/step.sh" cache-key'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_SOURCES: ${{ inputs.sources }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_PACKAGES: ${{ inputs.packages }}

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/tokequiv-cache
        key: ${{ steps.cache-key.outputs.key }}

    - id: install
      shell: bash
      run: 'bash "$GITHUB_ACTION_PATH/action/step.sh" install'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_PACKAGES: ${{ inputs.packages }}

    - id: audit
      shell: bash
      run: 'bash "$GITHUB_ACTION_PATH/action/step.sh" audit'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_SOURCES: ${{ inputs.sources }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORT_DIR: ${{ inputs.report-dir }}

    - if: ${{ !cancelled() && steps.audit.outputs.verdict != '' && inputs.artifact-name != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ inputs.report-dir }}

    # A red audit fills the cache too; an incomplete one may have filled only part of it.
    - if: >-
        ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true'
        && (steps.audit.outputs.verdict == 'agree' || steps.audit.outputs.verdict == 'differ') }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/tokequiv-cache
        key: ${{ steps.cache-key.outputs.key }}
