name: build

on:
  push:
    branches: [main]
  pull_request:

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  # These runners have no GPU. Run `make test ARGS=--require-cuda` on one that has.
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: make lint test

  wheel:
    runs-on: ubuntu-24.04
    container: quay.io/pypa/manylinux_2_28_x86_64
    env:
      CUDA_HOME: /usr/local/cuda-12.8
      TORCH_CUDA_ARCH_LIST: 7.5 8.0 9.0 10.0 12.0+PTX
      PYTHON: /opt/python/cp315-cp315/bin/python
    steps:
      - uses: actions/checkout@v7
      - name: Install nvcc
        run: |
          dnf config-manager --add-repo https://developer.download.nvidia.com/compute/cuda/repos/rhel8/x86_64/cuda-rhel8.repo
          dnf install --assumeyes cuda-nvcc-12-8 cuda-cudart-devel-12-8 cuda-cccl-12-8
      - name: Build
        run: |
          "$PYTHON" -m pip install build
          "$PYTHON" -m build
          auditwheel repair --exclude 'libtorch*' --exclude 'libc10*' --wheel-dir wheelhouse dist/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: wheel
          path: wheelhouse
