"""Calls divmod, then os.access on a path and with a mode that follow from a counter, until it is killed."""

import itertools
import os
import time

print("ready", flush=True)
for count in itertools.count():
    divmod(count, 7)
    os.access(f"/no/such/file/{count}", count % 8)
    time.sleep(0.0005)
