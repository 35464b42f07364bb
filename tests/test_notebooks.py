"""What nbval does not check: links, guards, exercises, and that the figures are the notebooks'."""

import ast
import asyncio
import base64
import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from PIL import Image
from traitlets.config import PyFileConfigLoader

import hcnlib.notebook
from hcnlib import load_scenario, maps, plots
from hcnlib.commands.cli import main
from hcnlib.models.contract import Model
from hcnlib.notebook import FOLDER_VARIABLE, STRICT_VARIABLE, check, drawn_by, expect, same, yours

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
CHAPTERS = [path for path in NOTEBOOKS if path.name[0].isdigit()]
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
FOLDED = {"jupyter": {"source_hidden": True}, "tags": ["hide-input"]}
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def prose(path):
    cells = nbformat.read(path, 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def is_folded(cell):
    return "hide-input" in cell.metadata.get("tags", [])


def write_notebook(path, *sources, **fields):
    cells = [nbformat.v4.new_code_cell(source, **fields) for source in sources]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, path)
    return path


@pytest.fixture
def reader(monkeypatch):
    for name in (FOLDER_VARIABLE, STRICT_VARIABLE):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def lab():
    """The settings that `make lab` gives JupyterLab."""
    (name,) = re.findall(r"jupyterlab --config=(\S+)$", (ROOT / "Makefile").read_text(), re.M)
    return PyFileConfigLoader(str(ROOT / name)).load_config()


@each_notebook
def test_a_notebook_is_committed_as_run_from_top_to_bottom(path):
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        assert all(output.get("name") != "stderr" for output in cell.outputs)
        if "show(" in cell.source:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs)
        if "animate(" in cell.source:
            assert any("image/gif" in output.get("data", {}) for output in cell.outputs)


def test_every_animation_comes_from_a_notebook_and_is_light():
    drawn = [f"{name}.gif" for path in NOTEBOOKS for name in drawn_by(path, "animate")]
    sizes = {path.name: path.stat().st_size for path in ROOT.glob("figures/*.gif")}
    assert sorted(drawn) == sorted(sizes)
    assert [name for name, size in sizes.items() if size > 1e6] == []


def test_every_figure_comes_from_a_notebook_and_has_its_numbers():
    drawn = [name for path in NOTEBOOKS for name in drawn_by(path)]
    assert sorted(drawn) == sorted(path.stem for path in ROOT.glob("figures/*.png"))
    code = [cell.source for path in NOTEBOOKS for cell in code_cells(path)]
    schematics = "".join(source for source in code if "drawings." in source)
    for name in drawn:
        assert (ROOT / "figures" / f"{name}.csv").exists() or f'show("{name}")' in schematics, name


def links(path):
    """The targets of a notebook's links and images, in its text and in its outputs."""
    for cell in nbformat.read(path, 4).cells:
        shown = [out.get("data", {}).get("text/markdown", "") for out in cell.get("outputs", [])]
        for text in [cell.source] if cell.cell_type == "markdown" else shown:
            yield from re.findall(r'(?:href|src)="(.*?)"', MarkdownIt().render(text))


@each_notebook
def test_relative_links_resolve_under_the_root_of_the_lab(path, lab):
    for link in map(urlsplit, links(path)):
        if not link.scheme and link.path:
            target = (path.parent / unquote(link.path)).resolve()
            assert target.exists() and target.is_relative_to(lab.ServerApp.root_dir), link.path


def test_the_lab_starts_at_a_notebook_that_links_to_all_the_others(lab):
    first = Path(lab.ServerApp.root_dir, lab.LabApp.default_url.removeprefix("/lab/tree/"))
    assert {path.name for path in NOTEBOOKS if path != first} <= set(links(first))


def test_the_lab_saves_an_untouched_notebook_as_it_was(lab, tmp_path):
    content = json.loads(NOTEBOOKS[0].read_text())
    content["metadata"]["kernelspec"]["display_name"] = "Python 3 (ipykernel)"
    content["metadata"]["language_info"] |= {"version": "3.99.0", "file_extension": ".py"}
    assert any(cell["metadata"] == FOLDED for cell in content["cells"])
    files = lab.ServerApp.contents_manager_class(root_dir=str(tmp_path))
    files.notary.data_dir, files.notary.db_file = str(tmp_path), ":memory:"
    asyncio.run(files.save({"type": "notebook", "content": content}, "saved.ipynb"))
    assert (tmp_path / "saved.ipynb").read_text() == NOTEBOOKS[0].read_text()


@each_notebook
def test_only_the_test_of_an_exercise_asserts(path):
    source = "\n".join(cell.source for cell in code_cells(path))
    tests = re.findall(r"\bcheck\(\s*\w+,\s*(\w+)", source)
    others = [node for node in ast.parse(source).body if getattr(node, "name", None) not in tests]
    found = [inner for node in others for inner in ast.walk(node) if isinstance(inner, ast.Assert)]
    assert [ast.unparse(node) for node in found] == []


@each_notebook
def test_no_guard_is_in_view(path):
    in_view = [cell for cell in code_cells(path) if not is_folded(cell)]
    assert [cell.execution_count for cell in in_view if "expect(" in cell.source] == []


@each_notebook
def test_a_cell_folds_in_both_the_book_and_the_lab_and_says_what_it_does(path):
    for cell in code_cells(path):
        folded_in_lab = cell.metadata.get("jupyter", {}).get("source_hidden", False)
        assert is_folded(cell) == folded_in_lab, cell.source
        assert cell.source.startswith("# ") or not is_folded(cell), cell.source


@each_notebook
def test_every_check_lists_three_mistakes(path):
    lists, counts = {}, {}
    for statement in ast.parse("\n".join(cell.source for cell in code_cells(path))).body:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                lists[name] = value
            case ast.Expr(ast.Call(ast.Name("check"), [answer, _, *rest], keywords)):
                given = [*rest, *(keyword.value for keyword in keywords), ast.List([])][0]
                mistakes = lists[given.id] if isinstance(given, ast.Name) else given
                counts[answer.id] = len({ast.unparse(mistake) for mistake in mistakes.elts})
    code = "\n".join(cell.source for cell in code_cells(path))
    assert len(counts) == len(re.findall(r"(?m)^\s*check\(", code))
    assert {name: count for name, count in counts.items() if count < 3} == {}


@each_chapter
def test_a_chapter_opens_with_its_aims_and_a_time_and_has_a_recap(path):
    opening, *sections = prose(path).split("\n## ")
    headings = [section.partition("\n")[0] for section in sections]
    assert re.search(r"By the end\b[^.]*\byou\s+can", opening)
    assert re.search(r"[Aa]bout\s+\d+\s+minutes", opening)
    assert "Recap" in headings
    assert "Exercises" not in headings[: headings.index("Recap")]


def test_the_course_is_short_enough_to_finish():
    words = {path.stem: len(prose(path).split()) for path in CHAPTERS}
    assert sum(words.values()) < 34_000, words


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("number", "scale"),
    [("02", 0), ("02", 0.5), ("02", 1.25), ("04", 1.25), ("15", 0.5), ("15", 2)],
)
def test_a_reader_may_change_the_traffic(number, scale, reader, tmp_path, monkeypatch):
    """The cells run in this process, which spares a kernel's start and its imports."""
    (path,) = ROOT.glob(f"notebooks/{number}_*.ipynb")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    plt.switch_backend("agg")
    names, defaults = {"__name__": "__main__"}, []
    for cell in code_cells(path):
        exec(cell.source, names)
        if "parameters" in cell.metadata.get("tags", []):
            defaults.append(names["scale"])
            names["scale"] = scale
    assert len(defaults) == 1 and defaults != [scale] and names["scale"] == scale


def test_a_false_claim_tells_a_reader_and_stops_a_strict_run(reader, monkeypatch, capsys):
    expect(True, "all is well")
    expect(False, "all on is cheapest")
    (said,) = capsys.readouterr().out.splitlines()
    assert "original values" in said and "all on is cheapest" in said
    monkeypatch.setenv(STRICT_VARIABLE, "1")
    with pytest.raises(AssertionError, match="all on is cheapest"):
        expect(False, "all on is cheapest")


def double(x):
    raise NotImplementedError


def doubles(f):
    if f(3) != 6:  # pytest would add its own lines to an assert's message
        raise AssertionError("three should give six")


def test_an_exercise_tells_a_reader_how_they_did(reader, capsys):
    for answer in (double, lambda x: x * x, lambda x: 2 * x):
        check(answer, doubles)
    unwritten, wrong, right = capsys.readouterr().out.splitlines()
    assert unwritten.startswith("Write double")
    assert (wrong, right) == ("Not yet: three should give six", "Correct.")


@pytest.fixture
def fold(tmp_path, monkeypatch):
    """Ship one notebook that has these folded answers, and be strict."""
    monkeypatch.setattr(hcnlib.notebook, "shipped", lambda folder: tmp_path)
    monkeypatch.setenv(STRICT_VARIABLE, "1")

    def write(*answers):
        text = "<details><summary>Answer</summary>\n\n```python\n{}\n```\n\n</details>"
        cells = [nbformat.v4.new_markdown_cell(text.format(answer)) for answer in answers]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "lesson.ipynb")

    return write


def test_a_right_folded_answer_leaves_no_trace(fold, capsys):
    fold("print(ROOT)\ndef double(x):\n    return 2 * x", "def double_again(x):\n    return x")
    check(double, doubles)
    (said,) = capsys.readouterr().out.splitlines()
    assert said.startswith("Write double")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda x: None, "return missing"),
        (lambda x: [x, x], "shape is (2,), not ()"),
        (lambda x: "6", "Expected: 6"),
        (lambda x: x * x, "Got:      9"),
        (lambda x: x.twice, "AttributeError"),
        (lambda: 6, "TypeError"),
    ],
)
def test_a_wrong_answer_gets_a_hint_and_no_traceback(answer, words, reader, capsys):
    check(answer, lambda f: same(f(3), 6, "three should give six."))
    said = capsys.readouterr().out
    assert said.startswith("Not yet") and words in said and len(said.splitlines()) <= 3


def test_a_check_that_passes_a_listed_mistake_fails_a_strict_run(fold):
    fold("def double(x):\n    return 2 * x")
    check(double, doubles, [("2 * x", "x * x")])
    with pytest.raises(AssertionError, match="no hint for mistake 2"):
        check(double, doubles, [("2 * x", "x * x"), ("2 * x", "x + 3")])


def test_a_readers_answer_is_used_once_it_has_passed(fold):
    fold("def double(x):\n    return 2 * x")
    assert yours(double)(4) == 8

    def mine(x):
        return x + x

    mine.__name__ = "double"
    assert yours(mine) is not mine
    check(mine, doubles)
    assert yours(mine) is mine


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [
        (["def double(x):\n    return x * x"], "three should give six"),
        ([], "0 folded answers define double"),
        (["def double(x):\n    return 2 * x"] * 2, "2 folded answers define double"),
    ],
)
def test_a_folded_answer_that_is_wrong_missing_or_repeated_fails(fold, answers, complaint):
    fold(*answers)
    with pytest.raises(AssertionError, match=complaint):
        check(double, doubles)


def test_a_wrong_guard_fails_figures_which_names_the_notebook_and_cell(reader, tmp_path, capsys):
    sources = "from hcnlib.notebook import expect", 'expect(1 > 2, "one is more")'
    path = write_notebook(tmp_path / "broken.ipynb", *sources)
    assert main(["figures", str(path), "--out", str(tmp_path), "--jobs", "2"]) == 1
    where = "broken.ipynb, cell In [2]"
    assert f"{where}: AssertionError: the text no longer holds: one" in capsys.readouterr().err


def test_executed_notebooks_do_not_depend_on_when_text_was_flushed(tmp_path):
    source = "import time\nfor word in 'abc':\n    print(word, flush=True)\n    time.sleep(0.05)"
    path = write_notebook(tmp_path / "slow.ipynb", source)
    folders = ["--out", str(tmp_path), "--executed", str(tmp_path), "--overwrite"]
    assert main(["figures", str(path), *folders, "--jobs", "2"]) == 0
    assert [output.text for output in nbformat.read(path, 4).cells[0].outputs] == ["a\nb\nc\n"]


ANIMATION = """import matplotlib.pyplot as plt
from hcnlib.notebook import animate
figure, ax = plt.subplots(figsize=(2, 2), layout="constrained")
animate("count", figure, lambda frame: ax.set_title(frame), 3)"""


def test_an_animation_loops_is_the_same_each_time_and_stays_folded(tmp_path, capsys, monkeypatch):
    path = write_notebook(tmp_path / "moving.ipynb", ANIMATION, metadata=FOLDED)
    gif = tmp_path / "count.gif"
    command = ["figures", str(path), "--out", str(tmp_path), "--jobs", "2"]
    assert main([*command, "--executed", str(tmp_path), "--overwrite"]) == 0
    with Image.open(gif) as image:
        assert (image.n_frames, image.info["loop"]) == (3, 0)
    (cell,) = code_cells(path)
    (shown,) = cell.outputs
    assert cell.metadata == FOLDED
    first = gif.read_bytes()
    assert base64.b64decode(shown.data["image/gif"]) == first
    assert main(command) == 0 and gif.read_bytes() == first

    gif.write_text("my own")
    capsys.readouterr()
    assert main(command) == 1 and gif.read_text() == "my own"
    assert "Running" not in capsys.readouterr().out  # refused before the work

    monkeypatch.setattr(hcnlib.notebook, "shipped", lambda folder: tmp_path)
    assert hcnlib.notebook.figure_index().figures.tolist() == ["[`count`](../figures/count.gif)"]


def test_sliders_draw_at_once_and_give_a_label_the_room_it_needs(reader, monkeypatch):
    shown, drawn = [], []
    monkeypatch.setattr(hcnlib.notebook, "display", shown.append)
    monkeypatch.setattr(plt, "show", lambda: None)
    hcnlib.notebook.sliders(lambda a_long_label=2: drawn.append(a_long_label), a_long_label=(1, 5))
    (slider,) = shown[0].kwargs_widgets
    slider.value = 4
    assert drawn == [2, 4] and slider.style.description_width == "initial"


def test_figures_replaces_only_what_it_wrote(tmp_path, capsys):
    source = 'import pandas\nfrom hcnlib.notebook import keep\nkeep("t", pandas.DataFrame([1]))'
    mine, out = write_notebook(tmp_path / "mine.ipynb", source), tmp_path / "out"
    before, command = mine.read_bytes(), ["figures", str(mine), "--out", str(out)]
    assert main([*command, "--executed", str(tmp_path)]) == 1
    assert mine.read_bytes() == before and "--overwrite" in capsys.readouterr().err
    assert main(command) == main(command) == 0
    (out / "t.csv").write_text("my own")
    assert main(command) == 1 and (out / "t.csv").read_text() == "my own"


@pytest.mark.parametrize("name", ["offloading", "sleeping"])
@pytest.mark.parametrize("has_links", [True, False])
def test_a_coverage_map_is_coloured_by_the_load_of_each_server(name, has_links, monkeypatch):
    scenario, ax = load_scenario(name), Figure().subplots()
    if not has_links:
        monkeypatch.setattr(type(scenario.model), "links", Model.links)
    on = np.arange(scenario.info.cells) != 5
    load = scenario.evaluate(scenario.mean_demand_bps(), on).load
    server = maps.coverage(scenario, on, ax).server.map(scenario.info.names.index)
    assert on[server].all() if has_links else (server == scenario.home).all()
    assert (ax.images[0].get_array().ravel() == load[server]).all()


def test_a_front_has_bars_both_ways_and_keeps_a_baseline_without_a_setting():
    rows = [("qc", 1.0, 10, 1), ("qc", 1.0, 12, 5), ("all-on", np.nan, 20, 0)]
    table, ax = pd.DataFrame(rows, columns=["policy", "weight", "x", "y"]), Figure().subplots()
    numbers = plots.front(table, "x", "y", "policy", "weight", ax)
    assert numbers[["x", "y"]].to_numpy().tolist() == [[11, 3], [20, 0]]
    across, up = (bars.get_segments()[0] for bars in ax.collections[:2])
    t = 12.706  # Student's 97.5% point for two samples
    assert np.allclose(
        [across, up], [[(11 - t, 3), (11 + t, 3)], [(11, 3 - 2 * t), (11, 3 + 2 * t)]], atol=1e-3
    )
    assert [text.get_text() for text in ax.texts] == ["1"]
