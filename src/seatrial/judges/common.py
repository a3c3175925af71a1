"""Small things that several judges need."""

from collections.abc import Iterable

from ..results import Fabric, Finding


def merge_alike(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for one fault, however many nodes have it."""
    alike: dict[tuple[str, str, str], list[Finding]] = {}
    for found in findings:
        alike.setdefault((found.cause, found.severity, found.message), []).append(found)
    return [
        same[0].model_copy(
            update={
                field: list(dict.fromkeys(item for found in same for item in getattr(found, field)))
                for field in ("nodes", "involved", "evidence")
            }
        )
        for same in alike.values()
    ]


def shortage_cause(fabric: Fabric, found: int) -> str:
    """The cause for a node with too few fabric devices."""
    if fabric == "ib":
        return "ib-device-missing"
    return "efa-nic-count-mismatch" if found else "efa-device-missing"
