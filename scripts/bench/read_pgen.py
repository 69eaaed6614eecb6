"""Print the seconds that pgenlib takes to read every phased call, on one thread."""

import sys
import time

import numpy as np
import pgenlib

reader = pgenlib.PgenReader(sys.argv[1].encode())
variants, buffer = reader.get_variant_ct(), np.empty((64, 2 * reader.get_raw_sample_ct()), np.int32)
began = time.perf_counter()
for start in range(0, variants, len(buffer)):
    reader.read_alleles_range(start, min(start + len(buffer), variants), buffer)
print(time.perf_counter() - began)
