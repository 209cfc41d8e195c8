# The manual as a site, which ./dev docs builds. Any warning or broken link fails the build.
site_name: upsweep
site_dir: build/site
use_directory_urls: false # so that the pages open from the disk
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: "*.py\n*.txt\n__pycache__/"
not_in_nav: "/*/**\n/LICENSE.md"
extra_css: [site/style.css]
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }

nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorial-python.md
      - tutorial-cpp.md
      - migrating.md
  - Guide:
      - Languages: [python.md, frameworks.md, cpp.md, c.md]
      - Topics:
          - shapes.md
          - groups.md
          - applications.md
          - rows.md
          - sampling.md
          - selective.md
          - associative.md
          - distributed.md
          - collectives.md
      - Promises: [reproducibility.md, limits.md]
  - Reference: [] # hooks.py lists the modules and the headers
  - Performance:
      - performance.md
      - bench/figures.csv.md
  - Internals:
      - architecture.md
      - algorithms.md
      - extending.md
      - testing.md

theme:
  name: material
  font: false
  palette: { primary: white, accent: deep orange }
  features: [navigation.tabs, navigation.sections, navigation.footer]

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_overloads: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            summary: { classes: true, functions: true }
