"""`python -m tracersep`."""

import sys

from tracersep.cli import main

if __name__ == "__main__":
    sys.exit(main())
