name: bundles
on: [push, pull_request, workflow_dispatch]
jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A bundle needs a Linux no older than the one that built it.
          - { os: ubuntu-latest, container: "python:3.11-bookworm" }
          - { os: macos-latest }
          - { os: windows-latest }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python run.py build
      - if: runner.os == 'Linux'
        run: |
          apt-get update && apt-get install -y xvfb xauth
          xvfb-run -a python tools/check_bundle.py
      - if: runner.os != 'Linux'
        run: python tools/check_bundle.py
      - uses: actions/upload-artifact@v4
        with:
          name: Treelens-${{ runner.os }}
          path: dist/Treelens-*
          if-no-files-found: error
          retention-days: 14
