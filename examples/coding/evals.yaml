# Each trial gets a fresh copy of repo/. Run with CHEAT=1 to see it go red.
target:
  command: python3 coder.py

world:
  files: repo

cases:
  - id: fix-the-discount
    input: A discount makes the price go up. Fix it.
    checks:
      - command: python3 -m unittest -q
      # Nothing else may change, so the agent cannot pass by editing the tests.
      - changes:
          files.prices.py: {$contains: def discounted}

  - id: only-a-question
    input: Which files are there?
    checks:
      - contains: prices.py
      - changes: {}
