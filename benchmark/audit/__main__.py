"""Run the audits and store their records: `make audit`, or `make audit ARGS=real`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from joblib import Parallel, delayed

from covshift.benchmark.audit import generated, real
from covshift.benchmark.records.audits import write_audit
from covshift.common.messages import choose

AUDITS = {"generated": generated, "real": real}


def main(
    names: Annotated[list[str] | None, typer.Argument(help="generated or real.")] = None,
    results: Annotated[Path, typer.Option(help="The published results.")] = Path("results"),
    jobs: Annotated[int, typer.Option(help="Workers; -1 is one for each core.")] = -1,
) -> None:
    """Audit `compare`. `make leaderboard` then renders the records in the docs."""
    try:
        chosen = {name: AUDITS[choose("audit", name, AUDITS)] for name in names or AUDITS}
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    for name, module in chosen.items():
        parts = Parallel(jobs, verbose=5)(map(delayed(module.audit), module.cases()))
        print(f"Wrote {write_audit(results, name, pd.concat(parts))}")


if __name__ == "__main__":
    typer.run(main)
