"""`python -m gemmlab.roofs cpu gpu` prints the roofs of those devices."""

import sys
from pathlib import Path

from gemmlab.errors import exit_on_mistake
from gemmlab.measure.host import survey
from gemmlab.measure.roofs import measure_roofs
from gemmlab.system.lifetime import scratch_folder

with exit_on_mistake(), scratch_folder() as scratch:
    host = survey()
    for device in sys.argv[1:] or ["cpu"]:
        roofs = measure_roofs(device, host, None, "", Path(scratch, f"{device}.log"))
        print(f"{(roofs.machine.gpu or roofs.machine.cpu).model}\n  copy: {roofs.gbytes_per_s:,.1f} GB/s")
        for cores, rates in (("", roofs.gflops), (" on tensor cores", roofs.tensor_gflops)):
            for dtype, rate in rates.items():
                print(f"  {dtype}{cores}: {rate:,.1f} GFLOP/s")
