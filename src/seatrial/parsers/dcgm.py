"""The JSON of `dcgmi diag -j`, in the shapes of DCGM 2, 3 and 4."""

import json
from dataclasses import dataclass
from typing import Any

STATUSES = ("pass", "fail", "warn", "skip", "not run")


@dataclass(frozen=True)
class DcgmResult:
    test: str
    status: str  # one of STATUSES
    gpu: str | None
    warnings: str
    on_hardware: bool  # the category Deployment only looks at the software


def parse_dcgm(text: str) -> list[DcgmResult]:
    """Raises ValueError unless the text is a whole report of a diagnostic that ran."""
    try:
        report, _ = json.JSONDecoder().raw_decode(text[text.index("{") :])
        body = report.get("DCGM Diagnostic") or report.get("DCGM GPU Diagnostic") or report
        if error := body.get("runtime_error") or report.get("runtime_error"):
            raise ValueError(error)
        return [
            _result(test["name"], result, category.get("category") != "Deployment")
            for category in body["test_categories"]
            for test in category["tests"]
            for result in [*(test.get("results") or []), *filter(None, [test.get("test_summary")])]
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def _result(test: str, result: dict[str, Any], on_hardware: bool) -> DcgmResult:
    if (status := result["status"].lower()) not in STATUSES:
        raise ValueError(f"{test} has the status {result['status']}")
    gpu = next((str(result[key]) for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), None)
    warnings = result.get("warnings") or []
    texts = (
        [one["warning"] if isinstance(one, dict) else one for one in warnings]
        if isinstance(warnings, list)
        else [warnings]
    )
    return DcgmResult(test, status, gpu, " ".join(texts), on_hardware)
