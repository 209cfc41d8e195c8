"""`python -m upsweep` is the command `upsweep`."""

import sys

from ._command import main

sys.exit(main())
