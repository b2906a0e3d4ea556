"""The `fml` command. Heavy imports wait inside each command, so that help and refusals are quick."""

import gc
import sys

from fml.cli.commands import app
from fml.cli.options import say


def main() -> None:
    # Importing PyTorch makes millions of objects, and no garbage. Searching them costs a fifth of a short command.
    gc.set_threshold(100_000)
    try:
        app()
    except (ValueError, OSError, FloatingPointError) as error:
        say(f"error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()
