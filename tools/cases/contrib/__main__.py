"""Write small cases of ONNX Runtime's own operators, and check that they cover every option in its schemas.

    python -m tools.cases.contrib DIR --ortgo ORTGO && ortgo check DIR

It fails if an option has no case, or if ortgo runs one that it should refuse.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tools.cases.contrib import attention, audit, experts, grouped, layers, quantized


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ortgo", required=True)
    arguments = parser.parse_args()
    cases = [case for family in (attention, grouped, layers, quantized, experts) for case in family.cases()]
    schemas = audit.accepted_schemas()
    cases += audit.with_defaults(schemas, cases)
    faults = audit.uncovered(schemas, cases)
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            folder = case.write(Path(scratch) if case.refuses else arguments.folder)
            if case.refuses:
                faults += audit.not_refused(case, folder, arguments.ortgo)
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(schemas)} operators, {len(cases)} cases, of which {sum(bool(c.refuses) for c in cases)} are refused")


if __name__ == "__main__":
    main()
