"""Results as text, JSON and JUnit XML."""

import dataclasses
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from ukgen.render.ctext import sanitize_line
from ukgen.run.platforms import HOST
from ukgen.verify.schedule import Result
from ukgen.verify.verifier import Failure


def format_replay_command(
    kernel: str, target: str, failure: Failure, seed: int, options: str = ""
) -> str:
    target_option = "" if target == HOST else f" --target {target}"
    case_options = (
        "--exhaustive" if failure.case is None else f"--seed {seed} --case {failure.case}"
    )
    return f"ukgen verify {kernel}{target_option}{options} {case_options}"


def describe_failure(
    kernel: str, target: str, failure: Failure, seed: int, options: str = ""
) -> str:
    machine = "" if failure.machine == "native" else f"  on {failure.machine}"
    problem = failure.problem.replace("\n", "\n    ")
    return (
        f"FAILED {kernel}  {failure.sweep}{machine}\n  {failure.arguments}: {problem}\n"
        f"  replay: {format_replay_command(kernel, target, failure, seed, options)}"
    )


def describe_untested_regions(result: Result) -> str:
    return "\n".join(
        sanitize_line(f"UNTESTED dispatch region of {result.kernel.name}: {region}.")
        for region in result.untested_regions
    )


def format_json(
    results: Sequence[Result], seed: int, options: str = "", *, errors: Sequence[str] = ()
) -> dict[str, Any]:
    kernels = []
    for result in results:
        kernel = result.kernel
        entry: dict[str, Any] = {
            **kernel.summary,
            "target": result.target,
            "status": result.status,
            "cases": result.cases,
            "machines": result.machines,
            "emulated": result.emulated,
        }
        if result.reason:
            entry["reason"] = result.reason
        if result.omitted_cases:
            entry["omitted_cases"] = result.omitted_cases
        if result.untested_regions:
            entry["untested_regions"] = result.untested_regions
        if result.untested_boundaries:
            entry["untested_boundaries"] = result.untested_boundaries
        if result.exhausted:
            entry["exhaustive"] = True
        if worst := result.worst:
            entry["worst"] = {"ulp": worst.ulps, "input_bits": f"0x{worst.bits:08X}"}
        if result.unreached is not None:
            entry["unreached"] = [dataclasses.asdict(line) for line in result.unreached]
        if result.failure:
            replay = format_replay_command(
                kernel.name, result.target, result.failure, seed, options
            )
            entry["failure"] = dataclasses.asdict(result.failure) | {"replay": replay}
        kernels.append(entry)
    return {"seed": seed, "kernels": kernels} | ({"errors": list(errors)} if errors else {})


def format_junit(
    results: Sequence[Result], seed: int, options: str = "", *, errors: Sequence[str] = ()
) -> bytes:
    root = ElementTree.Element("testsuites", name="ukgen")
    for target in dict.fromkeys(result.target for result in results):
        members = [result for result in results if result.target == target]
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=target,
            tests=str(len(members)),
            failures=str(sum(result.status == "failed" for result in members)),
            skipped=str(sum(result.status in ("compiled", "skipped") for result in members)),
            errors="0",
        )
        for result in members:
            name, classname = result.kernel.name, f"{target}.{result.kernel.family}"
            test = ElementTree.SubElement(
                suite, "testcase", name=name, classname=classname, time=f"{result.seconds:.3f}"
            )
            if failure := result.failure:
                text = describe_failure(name, target, failure, seed, options)
                element = ElementTree.SubElement(
                    test, "failure", message=sanitize_line(failure.problem)
                )
                element.text = "\n".join(map(sanitize_line, text.splitlines()))
            elif result.status != "passed":
                ElementTree.SubElement(test, "skipped", message=f"{result.status}: {result.reason}")
            elif result.untested_regions:
                ElementTree.SubElement(test, "system-out").text = describe_untested_regions(result)
    if errors:
        count = str(len(errors))
        suite = ElementTree.SubElement(
            root, "testsuite", name="errors", tests=count, failures="0", skipped="0", errors=count
        )
        for index, error in enumerate(errors, 1):
            lines = list(map(sanitize_line, error.splitlines())) or [""]
            test = ElementTree.SubElement(
                suite, "testcase", name=f"error {index}", classname="errors"
            )
            ElementTree.SubElement(test, "error", message=lines[0]).text = "\n".join(lines)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
