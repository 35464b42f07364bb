import pytest

from hcnlib.claims import Ledger, Range

YES, NO, UNSURE = [2.0, 2.1, 1.9], [0.0, 0.1, -0.1], [4.0, 0.0, 2.0]


@pytest.mark.parametrize(
    ("evidence", "verdict"),
    [
        ({"printed": YES}, "holds"),
        ({"printed": UNSURE}, "not reproduced"),
        ({"printed": YES, "repaired": YES}, "holds"),
        ({"printed": NO, "repaired": YES}, "holds after a repair"),
        ({"printed": NO, "repaired": NO}, "not reproduced"),
        ({"printed": YES, "layouts": [2] * 9 + [0]}, "holds"),
        ({"printed": YES, "layouts": [2] * 8 + [0] * 2}, "depends on the layout"),
        ({"printed": NO, "layouts": [2] * 2 + [0] * 8}, "depends on the layout"),
        ({"printed": NO, "layouts": [0] * 10}, "not reproduced"),
    ],
)
def test_the_verdict_follows_from_the_evidence(evidence, verdict):
    ledger = Ledger()
    ledger.judge("claim", "effect", Range(above=1), **evidence)
    assert ledger.rows[0]["verdict"] == verdict


def test_a_theorem_needs_its_condition():
    ledger = Ledger()
    for margins in (YES, NO, None):
        ledger.theorem("theorem", "margin", margins)
    assert list(ledger.latest(3).verdict) == ["holds", "condition not met", "not testable"]
