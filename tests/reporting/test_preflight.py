import pytest

from cvlnm.reporting.preflight import Projection, page
from cvlnm.runtime.usage import Usage

LAPS = [("steps", 4, 9.0), ("validation", 50, 2.0), ("steps", 4, 4.0), ("validation", 50, 1.0)]
JOB = Usage("train_xe", 26.0, 600.0, 1000, 60, LAPS)


def test_a_projection_scales_the_loops_and_not_the_start_or_the_warm_up():
    assert JOB.seconds_for({"steps": 8, "validation": 100}) == pytest.approx(26)
    assert JOB.seconds_for({"steps": 1008, "validation": 5100}) == pytest.approx(1126)


@pytest.mark.parametrize(
    ("changes", "resource"),
    [
        ({}, None),
        ({"seconds": 3700}, "runtime"),
        ({"seconds": 3700, "resumes": True}, None),
        ({"seconds": 3700, "is_bound": True}, None),
        ({"job": JOB._replace(peak_mb=1100)}, "mem_mb"),
        ({"job": JOB._replace(peak_mb=900)}, None),
        ({"job": JOB._replace(peak_mb=900), "seconds": 3700, "resumes": True}, "mem_mb"),
    ],
)
def test_a_job_that_would_be_killed_is_a_fault(changes, resource):
    row = Projection(JOB, ["a|b"], 1, 3500, False, False, 0)._replace(**changes)
    faults = list(row.faults_on_a_cluster())
    assert [f"train_xe:{resource}=" in fault for fault in faults] == [True] * bool(resource)
    text = page(faults, [], [row])
    assert text.startswith(f"# The preflight {'failed' if resource else 'passed'}")
    assert r"a\|b" in text
    assert ("or 2 attempts" in text) == row.resumes
