name: ringprint

on: [push, pull_request]

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install QEMU and ringprint
        env:
          SOURCE: ${{ vars.RINGPRINT_SOURCE }}
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends qemu-system-x86
          pip install "${SOURCE:?set the repository variable RINGPRINT_SOURCE}"

      - name: Record and replay
        run: ringprint run scenarios/ --junit out/results.xml -o out/recordings

      - name: Keep the results, recordings and reports of a failure
        if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: ringprint
          path: out/
