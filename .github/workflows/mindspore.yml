# Written by `envbuild ci init`.
# Set the repository variable ENVBUILD_GPU_RUNNER to the label of a runner with GPUs, and GPU checks must
# pass there. Without it they are reported as skipped. For linux/arm64, set ENVBUILD_GPU_RUNNER_ARM64.
# Images are signed with the secrets COSIGN_PRIVATE_KEY and COSIGN_PASSWORD. Without them, those of a public
# repository are signed keyless, and so are a private one's if the variable ENVBUILD_KEYLESS is true.
# Set the variable ENVBUILD_SCAN to a severity, such as high, to fail on vulnerabilities that have a fix.
name: "mindspore images"

on:
  pull_request:
  push:
    branches: ["main"]
  schedule:
    - cron: "23 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  MATRIX: "matrices/mindspore.yaml"
  INSTALL: "."
  # Whoever can change the matrix can change this file too. A pull request from a fork gets no secrets.
  ENVBUILD_TRUST: "1"
  ENVBUILD_REGISTRY: ghcr.io/${{ github.repository }}

jobs:
  plan:
    permissions:
      contents: read
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      matrix: ${{ steps.jobs.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install envbuild
        run: python -m pip install --quiet "$INSTALL"
      - name: Check that the lock is up to date
        run: envbuild lock --check -m "$MATRIX"
      - name: List the jobs
        id: jobs
        env:
          SINCE: ${{ github.event.pull_request.base.sha }}
        run: |
          matrix=$(envbuild ci matrix -m "$MATRIX" ${SINCE:+--since "$SINCE"})
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  # What a pull request changes. One from a fork is not sent to a runner of ours.
  check:
    name: check ${{ matrix.name }}
    needs: plan
    if: github.event_name == 'pull_request' && fromJSON(needs.plan.outputs.matrix).include[0] != null
    permissions:
      contents: read
      packages: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.gpu && !github.event.pull_request.head.repo.fork && vars[matrix.gpu_runner_variable] || matrix.runner }}
    timeout-minutes: 120
    env:
      # Several names, if the matrix has more environments than GitHub allows jobs.
      ENVIRONMENT: ${{ matrix.environment }}
      PLATFORM: ${{ matrix.platform }}
      REQUIRE: ${{ matrix.gpu && !github.event.pull_request.head.repo.fork && vars[matrix.gpu_runner_variable] && 'gpu' || '' }}
    steps:
      - name: Free disk space
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install envbuild
        run: python -m pip install --quiet "$INSTALL"
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          export DOCKER_CONFIG="$RUNNER_TEMP/docker"
          echo "DOCKER_CONFIG=$DOCKER_CONFIG" >>"$GITHUB_ENV"
          printenv TOKEN | docker login "${ENVBUILD_REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin
      - name: Restore the store
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/envbuild/sha256
          key: envbuild-store-${{ matrix.cache }}
      - name: Build and check
        run: |
          # shellcheck disable=SC2086
          envbuild build $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --locked ${REQUIRE:+--require "$REQUIRE"} \
            --junit "$RUNNER_TEMP/results/junit.xml" --report "$RUNNER_TEMP/results/report.html" \
            --summary "$GITHUB_STEP_SUMMARY"
      - name: Scan the SBOM
        if: vars.ENVBUILD_SCAN != ''
        env:
          ENVBUILD_SCAN: ${{ vars.ENVBUILD_SCAN }}
        run: |
          results=$RUNNER_TEMP/results
          if ! grype=$(command -v grype); then
            grype=$(mktemp -d)/grype
            curl -fsSL --retry 3 -o "$grype.tar.gz" \
              "https://github.com/anchore/grype/releases/download/v0.110.0/grype_0.110.0_linux_${PLATFORM#*/}.tar.gz"
            case "$PLATFORM" in
              linux/amd64) sum=aaa98d27d2d7efd9317c6a1ad6d9b15f3e65bab320e7d03bde41e251387bb71c ;;
              linux/arm64) sum=804041ee69f119022e3e866741a558eae6f2df372a5dc1a5376d456d16f8c931 ;;
            esac
            echo "$sum  $grype.tar.gz" | sha256sum --check
            tar -xzf "$grype.tar.gz" -C "${grype%/*}" grype
          fi
          for name in $ENVIRONMENT; do
            envbuild sbom "$name" --platform "$PLATFORM" -m "$MATRIX" --locked >"$results/$name.cdx.json"
            "$grype" "sbom:$results/$name.cdx.json" --only-fixed --fail-on "$ENVBUILD_SCAN"
          done
      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.name }}
          path: ${{ runner.temp }}/results
          overwrite: true

  # Every environment, so that one which failed earlier is made up for. What is published is only pulled.
  # Each platform's job pushes its own image, and the last to finish completes the environment's index.
  publish:
    name: publish ${{ matrix.name }}
    needs: plan
    if: github.event_name == 'push' && fromJSON(needs.plan.outputs.matrix).include[0] != null
    permissions:
      contents: read
      packages: write
      id-token: write
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.gpu && vars[matrix.gpu_runner_variable] || matrix.runner }}
    timeout-minutes: 120
    env:
      # Several names, if the matrix has more environments than GitHub allows jobs.
      ENVIRONMENT: ${{ matrix.environment }}
      PLATFORM: ${{ matrix.platform }}
      REQUIRE: ${{ matrix.gpu && vars[matrix.gpu_runner_variable] && 'gpu' || '' }}
      # Keyless signing names the repository in a public log for good, so a private one must ask for it.
      SIGNS: ${{ secrets.COSIGN_PRIVATE_KEY != '' || github.event.repository.visibility == 'public' || vars.ENVBUILD_KEYLESS == 'true' }}
    steps:
      - name: Free disk space
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install envbuild
        run: python -m pip install --quiet "$INSTALL"
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          export DOCKER_CONFIG="$RUNNER_TEMP/docker"
          echo "DOCKER_CONFIG=$DOCKER_CONFIG" >>"$GITHUB_ENV"
          printenv TOKEN | docker login "${ENVBUILD_REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin
      - name: Cache the store
        if: matrix.save_cache
        uses: actions/cache@v5
        with:
          path: ~/.cache/envbuild/sha256
          key: envbuild-store-${{ matrix.cache }}
      - name: Build and check
        run: |
          # shellcheck disable=SC2086
          envbuild build $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --locked ${REQUIRE:+--require "$REQUIRE"} \
            --junit "$RUNNER_TEMP/results/junit.xml" --report "$RUNNER_TEMP/results/report.html" \
            --summary "$GITHUB_STEP_SUMMARY"
      - name: Scan the SBOM
        if: vars.ENVBUILD_SCAN != ''
        env:
          ENVBUILD_SCAN: ${{ vars.ENVBUILD_SCAN }}
        run: |
          results=$RUNNER_TEMP/results
          if ! grype=$(command -v grype); then
            grype=$(mktemp -d)/grype
            curl -fsSL --retry 3 -o "$grype.tar.gz" \
              "https://github.com/anchore/grype/releases/download/v0.110.0/grype_0.110.0_linux_${PLATFORM#*/}.tar.gz"
            case "$PLATFORM" in
              linux/amd64) sum=aaa98d27d2d7efd9317c6a1ad6d9b15f3e65bab320e7d03bde41e251387bb71c ;;
              linux/arm64) sum=804041ee69f119022e3e866741a558eae6f2df372a5dc1a5376d456d16f8c931 ;;
            esac
            echo "$sum  $grype.tar.gz" | sha256sum --check
            tar -xzf "$grype.tar.gz" -C "${grype%/*}" grype
          fi
          for name in $ENVIRONMENT; do
            envbuild sbom "$name" --platform "$PLATFORM" -m "$MATRIX" --locked >"$results/$name.cdx.json"
            "$grype" "sbom:$results/$name.cdx.json" --only-fixed --fail-on "$ENVBUILD_SCAN"
          done
      - name: Publish
        if: matrix.publish
        run: |
          # shellcheck disable=SC2086
          envbuild push $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" ${REQUIRE:+--require "$REQUIRE"} \
            --json >"$RUNNER_TEMP/results/pushed.json"
      - name: Install cosign
        if: matrix.publish && env.SIGNS == 'true'
        uses: sigstore/cosign-installer@v4.1.2
      - name: Sign
        if: matrix.publish && env.SIGNS == 'true'
        env:
          PUSHED: ${{ runner.temp }}/results/pushed.json
          SIGNER: ${{ github.server_url }}/${{ github.workflow_ref }}
          ISSUER: https://token.actions.githubusercontent.com
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          # Signs each image in the file $PUSHED, with its attachments and its index, all by their digests.
          if [ -n "$COSIGN_PRIVATE_KEY" ]; then
            export COSIGN_PASSWORD=${COSIGN_PASSWORD:-}
            cosign public-key --key env://COSIGN_PRIVATE_KEY >"$PUSHED.pub"
            # With a key, nothing goes to Sigstore's public log.
            signing=(--key env://COSIGN_PRIVATE_KEY --use-signing-config=false --tlog-upload=false)
            verifying=(--key "$PUSHED.pub" --insecure-ignore-tlog)
          else
            signing=()
            verifying=(--certificate-identity "$SIGNER" --certificate-oidc-issuer "$ISSUER")
          fi
          is_signed() { cosign verify "${verifying[@]}" "$1" >/dev/null 2>&1; }
          list_digests() {
            python - "$PUSHED" >"$PUSHED.txt" <<'END'
          import json, sys
          for one in filter(lambda one: "digest" in one, json.load(open(sys.argv[1], "rb"))):
              at, index = one["tags"][0].rpartition(":")[0] + "@", one.get("index", {})
              print(one["name"], "built" if "provenance.json" in one["attachments"] else "pulled", at + one["digest"])
              for digest in one["attachments"].values():
                  print(one["name"], "attachment", at + digest)
              if index.get("digest"):
                  print(one["name"], "index", at + index["digest"], *(at + digest for digest in index["images"]))
          END
          }
          # Whoever may write to the registry could have put an image there. So one that was pulled must equal a
          # rebuild, and an index must hold only signed images.
          list_digests
          while read -r -u 3 name kind reference _; do
            if [ "$kind" = pulled ] && ! is_signed "$reference"; then
              # This replaces an image of another release of envbuild, which this one could not verify.
              envbuild build "$name" --platform "$PLATFORM" -m "$MATRIX" --locked --no-pull ${REQUIRE:+--require "$REQUIRE"}
              envbuild verify "$name" --platform "$PLATFORM" -m "$MATRIX" --locked
              # shellcheck disable=SC2086
              envbuild push $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --json >"$PUSHED"
            fi
          done 3<"$PUSHED.txt"
          list_digests
          while read -r -u 3 _ _ reference images; do
            for image in $images; do
              is_signed "$image" || { echo "warning: $reference is not signed, since $image is not yet"; continue 2; }
            done
            is_signed "$reference" || cosign sign --yes "${signing[@]}" "$reference"
          done 3<"$PUSHED.txt"
      - name: Say that nothing is signed
        if: matrix.publish && env.SIGNS != 'true'
        run: echo "::warning::The images are not signed. Set COSIGN_PRIVATE_KEY, or ENVBUILD_KEYLESS to true."
      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.name }}
          path: ${{ runner.temp }}/results
          overwrite: true

  # With no cache, so that it also shows that every input can still be downloaded.
  verify:
    name: verify ${{ matrix.name }}
    needs: plan
    if: (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && fromJSON(needs.plan.outputs.matrix).include[0] != null
    permissions:
      contents: read
      packages: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.gpu && vars[matrix.gpu_runner_variable] || matrix.runner }}
    timeout-minutes: 120
    env:
      # Several names, if the matrix has more environments than GitHub allows jobs.
      ENVIRONMENT: ${{ matrix.environment }}
      PLATFORM: ${{ matrix.platform }}
      REQUIRE: ${{ matrix.gpu && vars[matrix.gpu_runner_variable] && 'gpu' || '' }}
    steps:
      - name: Free disk space
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install envbuild
        run: python -m pip install --quiet "$INSTALL"
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          export DOCKER_CONFIG="$RUNNER_TEMP/docker"
          echo "DOCKER_CONFIG=$DOCKER_CONFIG" >>"$GITHUB_ENV"
          printenv TOKEN | docker login "${ENVBUILD_REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin
      - name: Build from nothing and check
        run: |
          # shellcheck disable=SC2086
          envbuild build $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --locked --no-pull --no-cache ${REQUIRE:+--require "$REQUIRE"} \
            --junit "$RUNNER_TEMP/results/junit.xml" --report "$RUNNER_TEMP/results/report.html" \
            --summary "$GITHUB_STEP_SUMMARY"
      - name: Compare a rebuild with the published image
        if: matrix.publish
        run: |
          # shellcheck disable=SC2086
          envbuild verify $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --locked --registry "$ENVBUILD_REGISTRY"
      - name: Compare a rebuild with the first build
        if: ${{ !matrix.publish }}
        run: |
          # shellcheck disable=SC2086
          envbuild verify $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --locked
      - name: Scan the SBOM
        if: vars.ENVBUILD_SCAN != ''
        env:
          ENVBUILD_SCAN: ${{ vars.ENVBUILD_SCAN }}
        run: |
          results=$RUNNER_TEMP/results
          if ! grype=$(command -v grype); then
            grype=$(mktemp -d)/grype
            curl -fsSL --retry 3 -o "$grype.tar.gz" \
              "https://github.com/anchore/grype/releases/download/v0.110.0/grype_0.110.0_linux_${PLATFORM#*/}.tar.gz"
            case "$PLATFORM" in
              linux/amd64) sum=aaa98d27d2d7efd9317c6a1ad6d9b15f3e65bab320e7d03bde41e251387bb71c ;;
              linux/arm64) sum=804041ee69f119022e3e866741a558eae6f2df372a5dc1a5376d456d16f8c931 ;;
            esac
            echo "$sum  $grype.tar.gz" | sha256sum --check
            tar -xzf "$grype.tar.gz" -C "${grype%/*}" grype
          fi
          for name in $ENVIRONMENT; do
            envbuild sbom "$name" --platform "$PLATFORM" -m "$MATRIX" --locked >"$results/$name.cdx.json"
            "$grype" "sbom:$results/$name.cdx.json" --only-fixed --fail-on "$ENVBUILD_SCAN"
          done
      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.name }}
          path: ${{ runner.temp }}/results
          overwrite: true
