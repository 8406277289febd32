# Written by `envbuild ci init`.
# Set the repository variable ENVBUILD_GPU_RUNNER to the label of a runner with GPUs, and GPU checks must
# pass there. Without it they are reported as skipped. For linux/arm64, set ENVBUILD_GPU_RUNNER_ARM64.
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
      - name: Publish
        if: matrix.publish
        run: |
          # shellcheck disable=SC2086
          envbuild push $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" ${REQUIRE:+--require "$REQUIRE"}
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
      - name: Keep the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.name }}
          path: ${{ runner.temp }}/results
          overwrite: true
