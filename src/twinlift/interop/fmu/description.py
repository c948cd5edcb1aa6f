"""modelDescription.xml, as FMI 2.0 defines it."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from twinlift.interop.fmu.model import Model, Variable
from twinlift.sim.records.record import versions
from twinlift.units import base_powers, factor, in_base_units

_AXES = "World axes are north, east, down. Body axes (x, y, z) are forward, right, down."


def description(model: Model, identifier: str, guid: str) -> bytes:
    scenario, timing = model.plan.scenario, model.plan.timing
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=_text(scenario.name),
        guid=guid,
        description=f"A vehicle without its controller. {_AXES}",
        generationTool=f"Twinlift {versions()['twinlift']}",
        variableNamingConvention="flat",
    )
    unit = SubElement(
        root,
        "CoSimulation",
        modelIdentifier=identifier,
        canHandleVariableCommunicationStepSize="true",
        canNotUseMemoryManagementFunctions="true",
        canGetAndSetFMUstate="true",
    )
    SubElement(SubElement(unit, "SourceFiles"), "File", name="fmu.c")

    units = SubElement(root, "UnitDefinitions")
    for name in sorted({variable.unit for variable in model.variables} - {""}):
        _define(units, name)
    SubElement(SubElement(root, "LogCategories"), "Category", name="logAll")
    times = {"stopTime": scenario.run.duration, "stepSize": timing.control_period}
    SubElement(root, "DefaultExperiment", {n: f"{t:.15g}" for n, t in times.items()}, startTime="0")

    variables = SubElement(root, "ModelVariables")
    for reference, variable in enumerate(model.variables):
        _declare(variables, reference, variable)
    seed = {"name": "run.seed", "causality": "parameter", "variability": "fixed"}
    scalar = SubElement(variables, "ScalarVariable", seed, valueReference="0")
    SubElement(scalar, "Integer", start=str(scenario.run.seed))

    structure = SubElement(root, "ModelStructure")
    # After the start, an output depends on no input at the same instant: there is no loop to solve.
    for tag, attributes in {"Outputs": {"dependencies": ""}, "InitialUnknowns": {}}.items():
        unknowns = SubElement(structure, tag)
        for index, variable in enumerate(model.variables, 1):
            if variable.causality == "output":
                SubElement(unknowns, "Unknown", attributes, index=str(index))
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _declare(parent: Element, reference: int, variable: Variable) -> None:
    attributes = {
        "name": _text(variable.name),
        "valueReference": str(reference),
        "description": variable.description,
        "causality": variable.causality,
        "variability": "fixed" if variable.causality == "parameter" else "continuous",
    }
    start = "" if variable.start is None else repr(float(variable.start))
    scalar = SubElement(parent, "ScalarVariable", _given(attributes))
    SubElement(scalar, "Real", _given({"unit": _unit_name(variable.unit), "start": start}))


def _define(parent: Element, unit: str) -> None:
    powers, size = base_powers(unit), factor(unit, in_base_units(unit))
    if "Hz" in unit:  # To FMI a hertz is one a second, with no turn in it.
        size /= math.tau ** powers.pop("rad", 0)
    attributes = {base: f"{power:g}" for base, power in powers.items()}
    element = SubElement(parent, "Unit", name=_unit_name(unit))
    SubElement(element, "BaseUnit", attributes, factor=f"{size:.12g}")


def _unit_name(unit: str) -> str:
    """As Modelica spells it, which is what importing tools expect: `N.m`, `m/s2`."""
    return unit.replace("*", ".").replace("^", "")


def _given(attributes: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value}


def _text(text: str) -> str:
    """XML has no way to write some characters, even escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
