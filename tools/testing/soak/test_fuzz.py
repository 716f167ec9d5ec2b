# SPDX-License-Identifier: GPL-2.0
"""The fuzz targets, side by side. An input that fails is left in the case's folder."""

import re
from functools import partial

from ..harness.guest import in_background
from ..harness.host import CHECKOUT, Host
from ..harness.settings import setting, some_of
from ..harness.subcases import Subcase

TARGETS = sorted(path.stem for path in CHECKOUT.glob("tools/testing/fuzz/targets/*.rs"))
CHOSEN = some_of("FUZZ_TARGETS", TARGETS)
# To libFuzzer, 0 means for ever.
SECONDS = max(1, int(float(setting("FUZZ_MINUTES", "20")) * 60))


def fuzz(host: Host, target: str) -> Subcase:
    """A target passes if it has run until its time was up."""
    options = f"-max_total_time={SECONDS}", f"-artifact_prefix={target}-"
    result = host.attempt("tools/fuzz.sh", target, *options)
    (host.folder / f"{target}.log").write_text(result.text)
    coverage = re.search(r"\sDONE +cov: ([1-9]\d*) ft: (\d+)", result.text)
    runs = re.search(r"^Done ([1-9]\d*) runs in (\d+)", result.text, re.M)
    if result.status or not coverage or not runs:
        print(*[line[:200] for line in result.text.splitlines()[-30:]], sep="\n")
        return Subcase(target, "not ok")
    print(f"{target}: {runs[1]} executions in {runs[2]} s,", end=" ")
    print(f"{coverage[1]} edges, {coverage[2]} features")
    return Subcase(target, "ok")


def test_targets(host, subcases):
    host.run("tools/fuzz.sh --build")
    runs = [in_background(partial(fuzz, host, each)) for each in CHOSEN if subcases.includes(each)]
    subcases.add(run.result() for run in runs)
