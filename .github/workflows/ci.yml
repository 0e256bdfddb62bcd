name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      # For PostgreSQL with pgvector.
      - uses: mamba-org/setup-micromamba@v2
      # The real clients run in a network namespace, which Ubuntu denies to ordinary users.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  # The parts that need no real client, PostgreSQL or browser, and the main path as real processes.
  other-platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --constraint constraints.txt --editable '.[dev]'
      - run: python -m mypy
      - run: >-
          python -m pytest -k "not postgres"
          tests/model tests/recall/test_search.py tests/test_memory.py
          tests/clients/test_launcher.py tests/clients/test_transcript_lines.py
          tests/faults/test_day.py tests/faults/test_fuzz.py
