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
autodoc_default_options = {"exclude-members": "model_config, model_post_init"}
