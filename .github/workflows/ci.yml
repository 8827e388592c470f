name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.14"]  # the oldest, and the newest that the dependencies have wheels for
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install --prefer-binary -e ".[test,lint,trax]" uv
      - run: .ci/lint
        if: matrix.python == '3.11'
      - name: Choose the data root
        run: echo "PARTTRACK_DATA=$HOME/parttrack-data" >> "$GITHUB_ENV"
      - uses: actions/cache@v5
        with:
          path: ~/parttrack-data
          key: miltrack-${{ hashFiles('configs/suites/*.toml') }}
      - name: Download the MILTrack sequences
        run: parttrack data fetch faceocc1 faceocc2 dollar david sylvester girl tiger1 tiger2
      - name: Download NanoTrack
        run: python -c "import parttrack_cli; parttrack_cli.create('net')"
      - run: pytest -n auto
      - run: parttrack check --offline --require miltrack
      - run: .ci/sanitize 3000
        if: matrix.python == '3.11'
      - run: .ci/install-check lowest opencv platforms
        if: matrix.python == '3.11'
      - run: .ci/install-check newest
        if: matrix.python == '3.14'
