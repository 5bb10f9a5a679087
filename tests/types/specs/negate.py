from ukgen.reference import exactly


def reference(case):
    return {"scale": exactly(-case.input["scale"], nan="sign"), "values": case.input["values"]}
