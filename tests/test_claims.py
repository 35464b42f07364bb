"""The rule that judges claims, the stored runs that it reads, and the pages that quote them."""

import itertools
import json
import re
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import hcnlib
from benchmarks import gaming, results, search, tables
from benchmarks.pages import DOCS, with_table
from hcnlib.claims import Claim, Effect, Runs, chen, saved, stored, tact, verdicts
from hcnlib.policies.actor_critic import EXOTIC, OVERALL

ROOT = Path(__file__).parent.parent
YES, NO, UNSURE = [2.0, 2.1, 1.9], [0.0, 0.1, -0.1], [4.0, 0.0, 2.0]
WITHOUT_LEARNING = "holds without learning too"


def gains(case="ours", **by_policy):
    rows = [(p, seed, gain) for p, values in by_policy.items() for seed, gain in enumerate(values)]
    table = pd.DataFrame(rows, columns=["policy", "seed", "gain"])
    return Runs(table.assign(case=case, start=0), start=0)


GAIN = Effect("gain", lambda runs, policy: runs.of(policy).gain, above=1)
CLAIM = Claim("It gains", [GAIN], {"printed": "holds", "repaired": "only if"}, rivals=["coin"])


@pytest.mark.parametrize(
    ("printed", "repaired", "coin", "verdict"),
    [
        (YES, YES, NO, "holds"),
        (NO, YES, NO, "only if"),
        (UNSURE, NO, NO, "not reproduced"),
        (NO, NO, YES, "not reproduced"),
        (YES, YES, YES, WITHOUT_LEARNING),
        (NO, YES, YES, WITHOUT_LEARNING),
    ],
)
def test_the_verdict_follows_from_the_evidence(printed, repaired, coin, verdict):
    assert CLAIM.verdict(gains(printed=printed, repaired=repaired, coin=coin)) == verdict


def test_every_effect_of_a_claim_must_show():
    both = CLAIM._replace(effects=[GAIN, GAIN._replace(below=3)], on_layouts=True)
    assert both.passes(gains(repaired=YES), "repaired")
    assert not both.passes(gains(repaired=[4, 4, 4]), "repaired")
    assert both.layouts_passed(gains("random layouts", repaired=[0, 2, 2, 4])) == "2 of 4"
    assert both.layouts_passed(gains("random layouts", repaired=[0, 2, 4, 4])) == "only 1 of 4"
    assert CLAIM.layouts_passed(gains(repaired=YES)) == "not tried"


def behaving(runs, policies, like):
    """The runs, had some policies done just what another did, wherever that one was run."""
    table = runs.table
    copies = [table[table.policy == like].assign(policy=policy) for policy in policies]
    merged = pd.concat([*copies, table]).drop_duplicates(["case", "start", "policy", "seed"])
    return runs._replace(table=merged)


MEASURED = [(work, claim) for work in (chen, tact) for claim in work.CLAIMS if claim.effects]
LEARNERS = {
    chen: ["qc-printed", "qc", "printed team", "team", "a = 5", "F = 100"],
    tact: ["actor-critic", "tact", "tact from zero", "hot tact", "θ = 0.2", "θ = 0.9"],
}
NON_LEARNERS = [
    *itertools.product([chen, tact], ["random", "all-on", "all-off"]),
    (tact, "small cells only"),
]


@pytest.mark.parametrize(("work", "policy"), NON_LEARNERS)
def test_a_policy_that_learns_nothing_earns_no_credit_for_learning(work, policy):
    everywhere = behaving(work.runs(), LEARNERS[work], like=policy)
    for claim in work.CLAIMS:
        if claim.effects and claim is not chen.ALL_ON:  # that one is about no learner
            assert claim.verdict(everywhere) in ("not reproduced", WITHOUT_LEARNING), claim.words


@pytest.mark.parametrize(("work", "claim"), MEASURED, ids=[claim.words for _, claim in MEASURED])
def test_no_measured_verdict_is_a_foregone_conclusion(work, claim):
    """Each effect passes for some value of the judged policy's runs, and fails for another."""
    runs, policy = work.runs(), list(claim.earns)[-1]
    own = runs.table.policy == policy
    late = runs.table.start == work.LATER[0]
    changed = runs.table.case.isin(["4x traffic", "ς = 1000"])
    edits = itertools.product([own, own & late, own & changed], [1, 0.1, 0.5, 1.08, 10])
    outcomes = {effect.words: set() for effect in claim.effects}
    for rows, factor in edits:
        table = runs.table.copy()
        table.loc[rows, table.select_dtypes(float).columns] *= factor
        for effect in claim.effects:
            alone = claim._replace(effects=[effect])
            outcomes[effect.words].add(alone.passes(runs._replace(table=table), policy))
    assert outcomes == {effect.words: {True, False} for effect in claim.effects}


def test_the_team_must_match_in_load_as_well_as_power():
    runs = chen.runs()
    runs.table.loc[runs.table.policy == "team", "total_load"] *= 1.11
    assert chen.TEAM_MATCHES.verdict(runs) == "not reproduced"


def test_tact_from_zero_starts_with_no_preference_and_keeps_its_source():
    started = {}
    for start in ("exotic", "zero"):
        policy = hcnlib.policy("tact", overall_start=start, source_stages=300)
        (ended,) = hcnlib.compare("sleeping", [policy], epochs=1, seeds=1).policies.values()
        started[start] = ended.knowledge()["actor"]
    assert np.count_nonzero(started["zero"][:, OVERALL]) <= 1  # the one pattern that was tried
    assert np.count_nonzero(started["exotic"][:, OVERALL]) > 100
    assert np.array_equal(started["zero"][:, EXOTIC], started["exotic"][:, EXOTIC])


def test_the_saved_verdicts_follow_from_the_stored_runs():
    kept = pd.read_csv(ROOT / "figures" / "verdicts.csv").fillna("")
    assert kept.to_numpy().tolist() == verdicts().to_numpy().tolist()


def test_the_docs_tables_are_those_of_the_stored_runs():
    for (page, block), table in results.blocks().items():
        text = (DOCS / page).read_text()
        assert with_table(text, block, table) == text, f"run `make results PARTS=pages`: {block}"


def test_the_readmes_figures_are_those_of_their_tables():
    readme = " ".join((ROOT / "README.md").read_text().split())
    of = chen.runs().of
    per_cent = {p: saved(of(p), of("all-off")).mean() for p in ("qc", "random", "all-on")}
    blocking = saved(of("all-off", "admission"), of("all-off")).mean()
    watts = (
        tact.runs().table.query("case == 'ours' and start == 0").groupby("policy").power_w.mean()
    )
    quoted = [
        f"it saves {per_cent['qc']:.1f}% of all off's power",
        f"a coin toss saves {per_cent['random']:.1f}% and all on {per_cent['all-on']:.1f}%",
        f"cuts all off's own power by {blocking:.1f}%",
        f"it draws {watts['tact']:.0f} W over its first 500 minutes",
        f"against {watts['actor-critic']:.0f} W without",
        f"from zero it draws {watts['tact from zero']:.0f} W",
        f"all on ({watts['all-on']:,.0f} W)",
        f"large cells off draws {watts['small cells only']:.0f} W",
    ]
    layouts = verdicts().set_index("claim").iloc[:, -1]
    quoted.append(f"for {layouts['Our check: it draws less power than all on']} others")
    assert [words for words in quoted if words not in readme] == []

    coverage = stored("league").query("measure == 'sleeping' and policy == 'tact'").coverage.item()
    assert "a quarter of the area" in readme and coverage == pytest.approx(0.75, abs=0.03)
    guesses = verdicts().query("claim.str.startswith('Our guess')")
    (failed,) = guesses.claim[guesses.verdict == "not reproduced"]
    assert "trusting the earlier task for longer" in failed and "One guess failed" in readme

    speed = (DOCS / "speed.md").read_text()
    over_twin = re.search(r"\| `compare`, `qc` \| [\d,]+ \| ([\d.]+)x", speed)[1]
    about = re.search(r"about (\d+) times as fast", readme)[1]
    assert float(about) == pytest.approx(float(over_twin), rel=0.1)


# For each stored table, the numbers of some pieces that are quick to measure.
SAMPLES = {
    "tuning": [15],
    "chen_runs": [12, 24],
    "tact_runs": [1],
    "league": [5],
    "layouts": [0],
    "grid": [0],
}
DRIFT = 1e-3
"""Another processor rounds differently, and in four weeks a few choices may then differ."""


def test_every_stored_table_has_a_sample():
    sampled = [*SAMPLES, "searches", "entries", "gaming"]  # entries: see test_benchmark.py
    names = {results.PARTS[part].args[0] for part in sampled}
    assert names == {path.stem for path in tables.RESULTS.glob("*.csv")}


@pytest.mark.parametrize(("part", "number"), [(k, n) for k, ns in SAMPLES.items() for n in ns])
def test_a_stored_table_is_what_the_library_gives(part, number):
    name, pieces = results.PARTS[part].args
    fresh = next(itertools.islice(pieces(), number, None))()
    keys = list(fresh.select_dtypes(exclude=float))
    kept = fresh[keys].merge(stored(name), how="left")[fresh.columns]
    pd.testing.assert_frame_equal(kept, fresh, check_dtype=False, rtol=1e-5, atol=1e-6)


def test_a_stored_trial_of_the_benchmarks_searches_is_what_the_library_gives(monkeypatch):
    kept = stored(results.RUNS).query("split == 'validation'")
    kwh = kept.set_index(["policy", "task", "network"]).kwh_per_day
    monkeypatch.setattr(search, "reference_kwh", lambda *run: kwh[run])  # `planner` is slow
    row = stored(results.SEARCHES).query("policy == 'threshold' and tasks == 'milan'").iloc[-1]
    fresh = search.trial("threshold", json.loads(row.settings), ["milan"])
    assert fresh == pytest.approx(dict(row[list(fresh)]), abs=DRIFT)


def test_a_stored_attempt_to_cheat_is_what_the_library_gives():
    row = stored("benchmark_v2_gaming").query("honest == 'forecast'").iloc[0]
    fresh = gaming.attempt(row.task, row.honest, row.cheat, json.loads(row.settings))
    assert dict(fresh.iloc[0]) == pytest.approx(dict(row), abs=DRIFT)


def test_a_stopped_rebuild_goes_on_and_writes_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "RESULTS", tmp_path)
    monkeypatch.setattr(tables, "FINISHED", tmp_path / "finished")
    ran = []

    def piece(number):
        ran.append(number)
        if ran == [0, 1]:
            raise RuntimeError("stopped")
        return pd.DataFrame({"number": [number], "x": 1 / 3 + 1e-13 * len(ran), "y": -1e-15})

    def rebuild():
        with joblib.parallel_config("sequential"):
            tables.rebuild("table", lambda: (partial(piece, number) for number in range(3)))
        return (tmp_path / "table.csv").read_text()

    with pytest.raises(RuntimeError, match="stopped"):
        rebuild()
    assert not (tmp_path / "table.csv").exists()
    assert rebuild() == "number,x,y\n0,0.333333,0\n1,0.333333,0\n2,0.333333,0\n"
    assert ran == [0, 1, 1, 2]

    monkeypatch.setitem(tables.VERSIONS, "code", "edited")  # old pieces must not be used
    assert rebuild() == "number,x,y\n0,0.333333,0\n1,0.333333,0\n2,0.333333,0\n"
    assert ran[4:] == [0, 1, 2]


def test_an_unknown_part_is_refused_before_anything_runs(capsys):
    with pytest.raises(SystemExit):
        results.main(["grid", "leage"])
    assert "no part is called 'leage'" in capsys.readouterr().err
