name: ringprint
description: Search threaded tests for a schedule that fails, and keep its recording and its page.

inputs:
  tests:
    description: Executables, scripts, C or C++ files or scenarios, one on each line. * is allowed.
    required: true
  for:
    description: How long to search each of them.
    default: 1m
  options:
    description: More options for `ringprint explore`, quoted as in a shell.
    default: ""
  packages:
    description: Debian's packages with the libraries or interpreters that the tests need.
    default: ""
  image:
    description: An image made from ringprint's Dockerfile, which saves building one.
    default: ""
  artifact:
    description: The name of the artifact that keeps the failures.
    default: ringprint

runs:
  using: composite
  steps:
    - name: Build ringprint's image
      if: inputs.image == ''
      shell: bash
      env:
        PACKAGES: ${{ inputs.packages }}
      run: docker build --tag ringprint --build-arg "PACKAGES=$PACKAGES" "$GITHUB_ACTION_PATH"

    - name: Search
      id: search
      shell: bash
      env:
        TESTS: ${{ inputs.tests }}
        FOR: ${{ inputs.for }}
        OPTIONS: ${{ inputs.options }}
        IMAGE: ${{ inputs.image }}
      run: |
        found=$(mktemp -d "$RUNNER_TEMP/ringprint.XXXXXX")
        echo "found=$found" >>"$GITHUB_OUTPUT"
        words=$(printf '%s' "$OPTIONS" | xargs -r printf '%s\n')
        options=()
        [ -z "$words" ] || mapfile -t options <<<"$words"
        # So that nothing that a test prints is taken for a command to the runner.
        token=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT
        docker run --rm --network none --user "$(id -u):$(id -g)" --workdir "$PWD" \
          --volume "$PWD:$PWD" --volume "$found:$found" "${IMAGE:-ringprint}" \
          search-tests "$found" "$TESTS" --for "$FOR" --jobs "$(nproc)" "${options[@]}" 2>&1

    - name: Keep the recordings and pages of the failures
      if: failure() && steps.search.outputs.found != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.search.outputs.found }}
