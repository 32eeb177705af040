"""The outcomes of checks as JUnit XML, with a suite for each audit."""

from __future__ import annotations

from xml.etree import ElementTree

from fairsql.export.overview import CheckedSpec
from fairsql.values import visible

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(checked: list[CheckedSpec]) -> str:
    root = ElementTree.Element("testsuites")
    root.extend(map(_suite, checked))
    for each in (root, *root):
        each.attrib |= {name: str(len(list(each.iter(tag)))) for name, tag in _COUNTED.items()}
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _suite(checked: CheckedSpec) -> ElementTree.Element:
    """A test case for each check. One that neither passes nor blocks is skipped, not passed."""
    name = visible(checked.name or "fairsql")
    suite = ElementTree.Element("testsuite", name=name)
    for outcome in checked.outcomes:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=visible(outcome.name))
        if not outcome.is_settled:
            message = visible(f"{outcome.status}: {outcome.rule}")
            mark = ElementTree.SubElement(
                case, "failure" if outcome.blocking else "skipped", message=message
            )
            mark.text = "\n".join(map(visible, outcome.abridged(len(outcome.details))))
    if checked.error:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name="run")
        ElementTree.SubElement(case, "error", message=visible(checked.error, keep="\n"))
    return suite
