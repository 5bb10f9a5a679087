from ukgen.reference import within


def reference(case):
    # within() accepts a zero of either sign, and the tolerance allows flushed subnormals.
    tolerance = 2.0**-126 if "flushes_subnormals" in case.traits else 0
    return {
        "minimum": within(case.input.min(axis=1), tolerance),
        "maximum": within(case.input.max(axis=1), tolerance),
    }
