"""The `bothways` command, before its line is parsed."""

import atexit
import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage. Searching them for some would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["run"] and "--" not in sys.argv:  # the first fit waits for the workers' libraries
        from bothways.pipeline import workers

        workers.start()
    from bothways.cli import app

    app(prog_name="bothways")


if __name__ == "__main__":
    main()
