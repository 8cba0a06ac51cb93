schema: 1
amends: gfx906
drop: no-cpp-tests
rules:
  - id: mine
    project: torch
    when: {torch: ">=2.6", rocm: "6.4", python: ">=3.11", os: linux, toolchain: container}
    evidence: reported
    env: {USE_MINE: 1}
    append: {CXXFLAGS: -O1}
    requires: cmake<4
    steps: "{python} prepare.py"
    note: Mind the fan.
    runtime-env: {MINE: 1}
    known-failures: {rnn: It hangs.}
    warning: Only an example.
