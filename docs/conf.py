"""Sphinx settings for tools/site.py."""

project = html_title = "mmmlab"
author = "The mmmlab contributors"
extensions = ["myst_nb"]
exclude_patterns = ["downloads"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
mathjax_path = "tex-svg-full.js"
html_theme = "sphinx_book_theme"
html_theme_options = {"use_download_button": False, "navbar_persistent": []}
html_context = {"default_mode": "light"}
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False
