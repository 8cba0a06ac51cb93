schema: 1
relbot-source: .github/relbot-0.1.0-py3-none-any.whl
targets:
  - arch: [gfx900, MI50]
    python: [3.11, cp312]
    rocm: 6.4.4
    os: linux
    toolchain: container
    rocm-path: /opt/rocm-6.4.4
    image: rocm/dev-ubuntu-24.04:{rocm}-complete
    runs-on: [self-hosted, big]
    test-runs-on: mi50
    gpu-test: true
    timeout-hours: 40
    env: {USE_DISTRIBUTED: 0}
    drop-rules: mkl
    extras: bitsandbytes
    kernels:
      url: https://example.org/kernels.tar.gz
      sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
upstream:
  torch: /srv/git/pytorch
  torchvision: /srv/git/vision
  torchaudio: /srv/git/audio
  rocm: /srv/git/ROCm
  extras: {bitsandbytes: /srv/git/bitsandbytes}
  fork: false
  index: none
  rocm-index: https://example.org/rocm/
watch: {releases: true, candidates: true, branches: false, series: 2, per-runner: 1, retries: 5, schedule: "7 3 * * *"}
build: {work-dir: /srv/work, jobs: 4, disk-limit-gb: 50, cache: ccache, remote-cache: /srv/cache}
publish: {pages: false, site-url: "https://example.org/wheels/", private-index: "https://example.org/pypi/"}
