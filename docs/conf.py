"""Settings for `make book`, which builds the committed notebooks without running them."""

import json

from sphinx.util import logging

project = html_title = "hcnlib"
author = "The hcnlib contributors"
copyright = "2027"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx-mathjax-offline"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*.md", "notebooks/*.ipynb"]
html_theme = "sphinx_book_theme"
html_use_index = False
html_extra_path = ["index.html"]
# The theme's persistent search bar brings a second, hidden menu button, which gets the click.
html_theme_options = {"navbar_persistent": []}
html_static_path = ["book.css", "book.js"]
html_css_files = ["book.css"]
html_js_files = [("book.js", {"defer": "defer"})]
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True  # as written: a value may hold the builder's home folder
autodoc_typehints = "none"
autodoc_default_options = {"exclude-members": "model_config, model_post_init, learnt"}


def add_default(app, what, name, obj, options, lines):
    """Give a policy's setting its default, which pydantic hides from autodoc."""
    from hcnlib.policies import POLICIES

    owner, _, key = name.rpartition(".")
    for kind in POLICIES.values():
        if owner.endswith(f".{kind.__name__}") and key in kind.model_fields:
            field = kind.model_fields[key]
            lines += [] if field.is_required() else ["", f"Default: ``{field.default!r}``."]


def refuse_errors(app, name, source):
    """Fail the build if a notebook was saved with an error among its outputs."""
    if not name.startswith("notebooks/"):
        return
    for cell in json.loads(source[0])["cells"]:
        for output in cell.get("outputs", []):
            if output["output_type"] == "error":
                problem = f"cell In [{cell['execution_count']}] ends in {output['ename']}"
                logging.getLogger(__name__).error(f"{problem}; run make figures", location=name)


def setup(app):
    app.connect("source-read", refuse_errors)
    app.connect("autodoc-process-docstring", add_default)
