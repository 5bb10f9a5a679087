def reference(case):
    return case.T.lowest + case.T.highest - case.input
