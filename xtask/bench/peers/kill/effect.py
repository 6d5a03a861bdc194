"""What the peers share in the kill test: `SCRIPT start|resume FOLDER`."""

import os
import signal
import sys
from pathlib import Path

STARTS = sys.argv[1] == "start"
FOLDER = Path(sys.argv[2])


def pay() -> str:
    """Pays the bill."""
    with (FOLDER / "effects").open("a") as effects:
        effects.write("paid\n")
    if STARTS:
        os.kill(os.getpid(), signal.SIGKILL)
    return "paid"
