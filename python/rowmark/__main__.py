"""The `rowmark` command."""

import signal
import sys

from rowmark import _native


def main() -> None:
    # The command handles Ctrl-C itself, and Python would raise for it once more afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["rowmark", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
