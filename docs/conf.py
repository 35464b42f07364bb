"""Settings for `make book`, which builds the committed notebooks without running them."""

project = html_title = "hcnlib"
author = "The hcnlib contributors"
copyright = "2027"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx-mathjax-offline"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/*.md", "notebooks/*.ipynb"]
html_theme = "sphinx_book_theme"
html_extra_path = ["index.html"]
html_static_path = ["book.css"]
html_css_files = ["book.css"]
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
default_role = "literal"
autodoc_member_order = "bysource"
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


def setup(app):
    app.connect("autodoc-process-docstring", add_default)
