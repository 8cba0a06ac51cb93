name: CI

# Hosted runners only: a pull request must never reach a GPU machine.
on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Linux
    runs-on: ubuntu-24.04
    # The distribution whose hipcc the tests use.
    container:
      image: python:3.11-bookworm # zizmor: ignore[unpinned-images]
      options: --init # reaps the processes that tests kill
      volumes:
        - /usr/share/miniconda:/usr/share/miniconda
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Trust the checkout, and borrow the runner's conda
        run: |
          git config --system --add safe.directory '*'
          ln -s /usr/share/miniconda/bin/conda /usr/local/bin/conda
      - name: Lint and test
        run: bash .ci/run

  # tools/wine/run.sh runs these steps too, so each must be one plain command.
  windows:
    name: Windows
    runs-on: windows-2025
    timeout-minutes: 30
    permissions:
      contents: read
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - name: Keep the line ends of patches and test data
        run: git config --global core.autocrlf false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install
        run: python -m pip install --editable '.[test]'
      - name: Import every module, and run every command's help
        run: python -m pytest tests/workflows/test_portability.py
      - name: Unit tests
        run: >-
          python -m pytest tests/config tests/client/explain tests/inspection tests/machine
          tests/test_cli.py tests/test_processes.py tests/test_text.py
          tests/building/test_toolchains.py tests/stores/test_folder.py tests/upstream/test_git.py
          tests/recipes/test_apply.py tests/recipes/test_cards.py tests/recipes/test_command.py
          tests/workflows/test_generate.py tests/workflows/test_init.py
      - name: Build the miniature with MinGW's GCC, and install it as a user would
        run: python -m pytest tests/test_as_a_user.py
