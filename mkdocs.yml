site_name: ensprune
site_description: Shrink a fitted ensemble, and measure what you give up.
site_dir: build/site
# Links name their files, so that the site can be read from disk, without a server.
use_directory_urls: false
# Code is coloured at build time, because the theme's highlighter would be fetched from a CDN.
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

nav:
  - Start: index.md
  - Guides:
      - choosing.md
      - guide-engineer.md
      - guide-predictions.md
  - Making a model smaller:
      - compress.md
      - budgets.md
      - report.md
  - Shipping it:
      - shipping.md
      - c.md
      - onnx.md
  - Research:
      - guide-researcher.md
      - methods.md
      - dynamic.md
      - diversity.md
      - studies.md
      - bibliography.md
  - Measurements:
      - benchmarks.md
      - study-results.md
  - Reference:
      - commands.md
      - api.md
      - reference.md
      - models.md
      - files.md
      - model-files.md
      - limits.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
