def reference(case):
    return case.input + case.offset
