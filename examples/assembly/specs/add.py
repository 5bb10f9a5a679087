from ukgen.reference import Array, Case


def reference(case: Case) -> Array:
    return case.a + case.b
