"""Starts the REPL. Its argument is the number of the descriptor that leads to the host."""

import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("the REPL needs Python 3.10 or later")

# A file of the session that is named like a module must not take that module's place.
sys.path.sort(key=lambda folder: folder == os.getcwd())

from adk_repl.main import main

main()
