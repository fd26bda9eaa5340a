name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"

jobs:
  test:
    runs-on: ubuntu-24.04
    # The CUDA half needs nvcc to compile, but no GPU.
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          # torch 2.10 has no build for the Python in .python-version.
          - { name: oldest, torch: "torch==2.10.*", index: cpu, python: "3.14" }
          - { name: newest, torch: torch, index: cpu }
          - { name: nightly, torch: "torch>=2.10.0.dev0", index: nightly/cpu }
    name: torch ${{ matrix.name }}
    continue-on-error: ${{ matrix.name == 'nightly' }}
    env:
      TORCH: ${{ matrix.torch }}
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/${{ matrix.index }}
    steps:
      - run: apt-get update && apt-get install --yes bzip2 git
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # one test updates a repo from the first release
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}  # if blank, that of .python-version
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
