"""Takes turns at a lock until SIGTERM, and writes each turn to a file, for tests/polyglot."""

import signal
import sys
import time
from pathlib import Path

import tenure


def main(addresses, name, path):
    signals = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    with tenure.Client(addresses) as client, Path(path).open("ab", buffering=0) as turns:
        while not signals:
            with client.lock(name, ttl=10) as lease:
                turns.write(b"enter python %d\n" % lease.fence)
                time.sleep(0.002)
                turns.write(b"leave python %d\n" % lease.fence)


if __name__ == "__main__":
    main(*sys.argv[1:])
