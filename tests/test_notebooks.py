"""What nbval does not check: that notebooks were run, and that the figures are theirs."""

from pathlib import Path

import nbformat
import pytest

from hcnlib.commands.cli import main
from hcnlib.notebook import figure_index

ROOT = Path(__file__).parent.parent
DRAWINGS = {"chen_fig1_tiers"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_committed_as_run_from_top_to_bottom(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        assert all(output.get("name") != "stderr" for output in cell.outputs)
        if "show(" in cell.source:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs)


def test_every_figure_comes_from_a_notebook_and_has_its_numbers():
    drawn = ", ".join(figure_index().figures).replace("`", "").split(", ")
    assert sorted(drawn) == sorted(path.stem for path in ROOT.glob("figures/*.png"))
    assert {name for name in drawn if not (ROOT / "figures" / f"{name}.csv").exists()} == DRAWINGS


def test_figures_names_the_notebook_and_cell_that_failed(tmp_path, capsys):
    cells = [nbformat.v4.new_code_cell(source) for source in ("x = 1", "x / 0")]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    arguments = ["figures", str(tmp_path / "broken.ipynb"), "--out", str(tmp_path), "--jobs", "2"]
    assert main(arguments) == 1
    assert "broken.ipynb, cell In [2]: ZeroDivisionError" in capsys.readouterr().err


def test_executed_notebooks_do_not_depend_on_when_text_was_flushed(tmp_path):
    source = "import time\nfor word in 'abc':\n    print(word, flush=True)\n    time.sleep(0.05)"
    cells, path = [nbformat.v4.new_code_cell(source)], tmp_path / "slow.ipynb"
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, path)
    folders = ["--out", str(tmp_path), "--executed", str(tmp_path), "--overwrite"]
    assert main(["figures", str(path), *folders, "--jobs", "2"]) == 0
    assert [output.text for output in nbformat.read(path, 4).cells[0].outputs] == ["a\nb\nc\n"]


def test_figures_replaces_only_what_it_wrote(tmp_path, capsys):
    source = 'import pandas\nfrom hcnlib.notebook import keep\nkeep("t", pandas.DataFrame([1]))'
    cells, mine, out = (
        [nbformat.v4.new_code_cell(source)],
        tmp_path / "mine.ipynb",
        tmp_path / "out",
    )
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, mine)
    before, command = mine.read_bytes(), ["figures", str(mine), "--out", str(out)]
    assert main([*command, "--executed", str(tmp_path)]) == 1
    assert mine.read_bytes() == before and "--overwrite" in capsys.readouterr().err
    assert main(command) == main(command) == 0
    (out / "t.csv").write_text("my own")
    assert main(command) == 1 and (out / "t.csv").read_text() == "my own"
