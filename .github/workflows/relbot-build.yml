# Written by `relbot generate`. Edits are lost: change .github/relbot.yml and run it again.
name: relbot build

# A run's title is all that the watch can see of its inputs.
run-name: >-
  ${{ inputs.tag || format('{0} for {1}, Python {2} (torch {3}, ROCm {4}, OS {5})',
  inputs.rehearse && 'Rehearsal' || (inputs.trial || inputs.again
  || github.ref_name != github.event.repository.default_branch) && 'Trial' || 'Build', inputs.arch, inputs.python,
  inputs.torch || 'default', inputs.rocm || 'default', inputs.os || 'default') }}

on:
  workflow_dispatch:
    inputs:
      arch:
        description: GPU, such as gfx906 or RX 5700 XT
        type: string
        required: true
      python:
        description: Python version
        type: string
        required: true
      torch:
        description: torch version or branch; empty for the newest release
        type: string
      rocm:
        description: ROCm version; empty for the config's
        type: string
      os:
        description: linux or windows; empty for the config's
        type: string
      tag:
        description: The run's title. relbot fills this in; leave it empty
        type: string
      rebuild:
        description: Make a new revision of a published build
        type: boolean
        default: false
      rehearse:
        description: Try the runner and the token on a miniature, and publish nothing
        type: boolean
        default: false
      trial:
        description: Build and verify with the chosen branch's recipes and patches, and publish nothing
        type: boolean
        default: false
      runs-on:
        description: Labels of another runner to build on, with commas; empty for the config's
        type: string
      untested:
        description: Skip the GPU test, for a card that the runner lacks. The release then says so
        type: boolean
        default: false
      again:
        description: The tag of a release to test again, in place of a build
        type: string

# A second run for the same build waits, and then finds it published.
concurrency:
  group: relbot-build-${{ inputs.tag || github.run_id }}

permissions: {}

env:
  RELBOT_SOURCE: "."

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read # earlier runs
      contents: read # what is published
      issues: read # what is failing
    outputs:
      build: ${{ steps.plan.outputs.build }}
      unlisted: ${{ steps.plan.outputs.unlisted }}
      tag: ${{ steps.plan.outputs.tag }}
      os: ${{ steps.plan.outputs.os }}
      image: ${{ steps.plan.outputs.image }}
      runs-on: ${{ steps.plan.outputs.runs-on }}
      test-runs-on: ${{ steps.plan.outputs.test-runs-on }}
      separate-test: ${{ steps.plan.outputs.separate-test }}
      gpu-test: ${{ steps.plan.outputs.gpu-test }}
      timeout-minutes: ${{ steps.plan.outputs.timeout-minutes }}
      job-timeout-minutes: ${{ steps.plan.outputs.job-timeout-minutes }}
      sha256: ${{ steps.seal.outputs.sha256 }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Plan
        id: plan
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ARCH: ${{ inputs.arch }}
          PYTHON: ${{ inputs.python }}
          TORCH: ${{ inputs.torch }}
          ROCM: ${{ inputs.rocm }}
          SYSTEM: ${{ inputs.os }}
          LABELS: ${{ inputs.runs-on }}
          AGAIN: ${{ inputs.again }}
          REBUILD: ${{ inputs.rebuild && 'true' || '' }}
          TRIAL: ${{ (inputs.rehearse || inputs.trial) && 'true' || '' }}
          UNTESTED: ${{ inputs.untested && 'true' || '' }}
        run: >-
          relbot plan --out relbot-plan/plan.json --arch="$ARCH" --python="$PYTHON"
          --torch="$TORCH" --rocm="$ROCM" --os="$SYSTEM" --runs-on="$LABELS" --again="$AGAIN"
          ${REBUILD:+--rebuild} ${TRIAL:+--trial} ${UNTESTED:+--untested}
      # Any job of a run can replace an artifact, but none can change this job's outputs.
      - name: Seal the plan
        id: seal
        if: steps.plan.outputs.build == 'true'
        run: echo "sha256=$(sha256sum relbot-plan/plan.json | cut -d ' ' -f 1)" >> "$GITHUB_OUTPUT"
      - name: Hand over the plan
        if: steps.plan.outputs.build == 'true'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: relbot-plan
          overwrite: true
          if-no-files-found: error
          retention-days: 10

  # Runs upstream's code on your machine, so it has no secret and cannot write.
  build:
    name: build
    needs: plan
    if: needs.plan.outputs.build == 'true' || inputs.rehearse
    runs-on: ${{ fromJSON(needs.plan.outputs.runs-on) }}
    timeout-minutes: ${{ fromJSON(needs.plan.outputs.job-timeout-minutes) }}
    permissions:
      contents: read
    outputs:
      preflight: ${{ steps.preflight.outcome }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Fetch the plan
        if: needs.plan.outputs.build == 'true'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: relbot-plan
      # A finding fails the run only at its end, since the labels and the token can be proven without ROCm.
      - name: Preflight for the real build
        id: preflight
        if: inputs.rehearse && needs.plan.outputs.build == 'true'
        continue-on-error: true
        timeout-minutes: 180 # it may download AMD's SDK, which the real build then finds in place
        env:
          GITHUB_TOKEN: ${{ github.token }} # fetches a private repository's runtime
        run: exec relbot build --plan relbot-plan/plan.json --try-rocm
      - name: Rehearse
        if: inputs.rehearse
        timeout-minutes: 20
        env:
          ARCH: ${{ inputs.arch }}
        run: exec relbot rehearse --arch="$ARCH" --out relbot-dist
      # The step ends before its job does, which leaves time to hand over the log.
      # `exec` lets relbot hear a cancellation and stop the compilers.
      - name: Build
        if: ${{ !inputs.rehearse }}
        timeout-minutes: ${{ fromJSON(needs.plan.outputs.timeout-minutes) }}
        env:
          GITHUB_TOKEN: ${{ github.token }} # for relbot's own fetches; the build never sees it
        run: exec relbot build --plan relbot-plan/plan.json --out relbot-dist
      - name: Verify
        if: ${{ !inputs.rehearse && needs.plan.outputs.separate-test != 'true' }}
        timeout-minutes: 90
        env:
          GITHUB_TOKEN: ${{ github.token }} # fetches a private repository's runtime; the checks never see it
        run: exec relbot verify relbot-dist
      - name: Hand over the wheels
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels
          path: relbot-dist
          overwrite: true
          if-no-files-found: error
          compression-level: 0
          retention-days: 3
      - name: Hand over the log
        if: failure() || cancelled()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: log-${{ github.run_attempt }}
          path: |
            relbot-dist/build.log
            relbot-dist/failure.json
          overwrite: true
          if-no-files-found: ignore
          retention-days: 30

  # Only for a target with test-runs-on.
  test:
    name: test
    needs: [plan, build]
    if: needs.plan.outputs.separate-test == 'true'
    runs-on: ${{ fromJSON(needs.plan.outputs.test-runs-on) }}
    timeout-minutes: 150
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Fetch the wheels
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels
          path: relbot-dist
      - name: Verify
        timeout-minutes: 90
        env:
          GITHUB_TOKEN: ${{ github.token }} # fetches a private repository's runtime; the checks never see it
        run: exec relbot verify relbot-dist
      - name: Hand over the wheels
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels
          path: relbot-dist
          overwrite: true
          if-no-files-found: error
          compression-level: 0
          retention-days: 3
      - name: Hand over the log
        if: failure() || cancelled()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: log-${{ github.run_attempt }}
          path: |
            relbot-dist/build.log
            relbot-dist/failure.json
          overwrite: true
          if-no-files-found: ignore
          retention-days: 30

  # Takes what the build sent as data: it is checked against the plan, and never run.
  publish:
    name: publish
    needs: [plan, build, test]
    if: >-
      !cancelled() && !inputs.trial && needs.build.result == 'success'
      && (needs.test.result == 'success' || needs.plan.outputs.separate-test != 'true')
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      attestations: write # the wheels' provenance
      contents: write # the release and its tag
      id-token: write # signs the provenance
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Fetch the wheels
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: wheels
          path: relbot-dist
      - name: Check that the token could publish
        if: inputs.rehearse
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: relbot publish relbot-dist --dry-run
      - name: Fetch the plan
        if: ${{ !inputs.rehearse }}
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: relbot-plan
      - name: Check the plan's seal
        if: ${{ !inputs.rehearse }}
        env:
          SHA256: ${{ needs.plan.outputs.sha256 }}
        run: sha256sum --check --strict <<< "$SHA256  relbot-plan/plan.json"
      - name: Publish
        if: ${{ !inputs.rehearse }}
        timeout-minutes: 90
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec relbot publish relbot-dist --plan relbot-plan/plan.json --save-links relbot-links
      # Private repositories can attest only on Enterprise Cloud. The release stands either way.
      - name: Attest the wheels' provenance
        if: ${{ !inputs.rehearse }}
        continue-on-error: true
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: |
            relbot-dist/*.whl
            relbot-links/*.whl
      # A few builds would fill a private repository's storage. Replacing an artifact needs no permission.
      - name: Drop the wheels from the run's artifacts
        continue-on-error: true
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels
          path: relbot-dist/manifest.json
          overwrite: true
          retention-days: 3
      - name: Fail a rehearsal whose runner cannot do the real build
        if: needs.build.outputs.preflight == 'failure'
        run: |
          echo "::error::The miniature was built, but the real build would stop in preflight. See the build job."
          exit 1
      - name: Hand over the log
        if: failure() || cancelled()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: log-${{ github.run_attempt }}
          path: |
            relbot-dist/build.log
            relbot-dist/failure.json
          overwrite: true
          if-no-files-found: ignore
          retention-days: 30

  # Hosted, so that it also runs after a timeout, a cancellation or the loss of your runner.
  report:
    name: report
    needs: [plan, build, test, publish]
    if: >-
      always() && !inputs.rehearse && !inputs.trial && !inputs.again
      && needs.plan.outputs.build != 'false' && needs.plan.outputs.unlisted != 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: write # reads the jobs' logs, and starts the watch
      contents: read # the config
      issues: write # the build's issue
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Fetch the plan
        if: needs.plan.result == 'success'
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: relbot-plan
      - name: Fetch the log
        if: needs.plan.result == 'success' && needs.publish.result != 'success'
        continue-on-error: true # a lost runner leaves none
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: log-${{ github.run_attempt }}
          path: relbot-dist
      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          TAG: ${{ needs.plan.outputs.tag || inputs.tag }}
          SHA256: ${{ needs.plan.outputs.sha256 }}
          PLAN: ${{ needs.plan.result }}
          BUILD: ${{ needs.build.result }}
          TEST: ${{ needs.test.result }}
          PUBLISH: ${{ needs.publish.result }}
        run: |
          sha256sum --check --strict <<< "$SHA256  relbot-plan/plan.json" || rm -rf relbot-plan
          relbot report relbot-dist --plan relbot-plan/plan.json --tag="$TAG" \
            --job plan="$PLAN" --job build="$BUILD" --job test="$TEST" --job publish="$PUBLISH"
      # The release is on the site in minutes, and the runner gets its next build.
      - name: Start the watch
        if: ${{ !cancelled() && needs.publish.result == 'success' }}
        continue-on-error: true # the schedule does the same later
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: relbot watch --on-github

  # Tests a published release with today's checks. It compiles nothing.
  retest:
    name: retest
    needs: plan
    if: inputs.again
    runs-on: ${{ fromJSON(needs.plan.outputs.test-runs-on) }}
    timeout-minutes: 150
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Verify
        timeout-minutes: 90
        env:
          GITHUB_TOKEN: ${{ github.token }} # fetches the release; the checks never see it
          AGAIN: ${{ inputs.again }}
        run: exec relbot verify "$AGAIN" --out relbot-dist
      - name: Hand over the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: results
          path: |
            relbot-dist/manifest.json
            relbot-dist/build.log
          overwrite: true
          if-no-files-found: ignore
          retention-days: 30

  # Takes those results as data, and marks the release as having passed, or withdraws it.
  record:
    name: record
    needs: retest
    if: ${{ !cancelled() && needs.retest.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: write # starts the watch
      contents: write # the release's marks and notes
      issues: write # tells of a withdrawal
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install relbot
        uses: ./.github/actions/install-relbot # zizmor: ignore[self-repository] act cannot read the newer form
      - name: Fetch the results
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: results
          path: relbot-dist
      - name: Record
        env:
          GITHUB_TOKEN: ${{ github.token }}
          AGAIN: ${{ inputs.again }}
        run: relbot publish relbot-dist --again="$AGAIN"
      - name: Start the watch
        continue-on-error: true # the schedule does the same later
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: relbot watch --on-github
