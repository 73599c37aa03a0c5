#!/usr/bin/env python3
"""What a scheduler calls: `dal nightly`, with the same arguments and exit codes."""

import sys

from dal.cli import main

if __name__ == "__main__":
    sys.exit(main(["nightly", *sys.argv[1:]]))
