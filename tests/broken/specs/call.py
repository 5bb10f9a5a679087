import numpy as np

NAMES = """int32 int64 uint32 int8 half float0 double1 float2 double3 double4 double5 double6 double7
float8 double9 float10 uint8 int16 offset uint64 stack_uint32 stack_uint16"""


def reference(case):
    values = vars(case) | {"half": np.float16(case.half).view(np.uint16)}
    return np.array([values[name] for name in NAMES.split()], np.float64)
