"""The entry point of `evalframe` and of `python -m evalframe`."""

import gc


def start() -> None:
    """Run the command line. Searching its modules for garbage would take a quarter of a short run."""
    gc.disable()
    from evalframe.cli import main

    gc.freeze()
    gc.enable()
    try:
        main()
    finally:
        # Python would search once more as it exits.
        gc.freeze()


if __name__ == "__main__":
    start()
