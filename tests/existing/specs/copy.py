def reference(case):
    return case.input
