site_name: ensprune
site_description: Shrink a fitted ensemble, and measure what you give up.
site_dir: build/site
theme: readthedocs

nav:
  - Start: index.md
  - Guides:
      - choosing.md
      - guide-engineer.md
      - guide-predictions.md
      - guide-researcher.md
  - Making a model smaller:
      - compress.md
      - models.md
      - budgets.md
      - report.md
  - Shipping it:
      - c.md
      - onnx.md
      - model-files.md
  - Research:
      - methods.md
      - dynamic.md
      - diversity.md
      - studies.md
      - study-results.md
      - benchmarks.md
      - bibliography.md
  - Reference:
      - commands.md
      - api.md
      - reference.md
      - files.md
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
            show_root_heading: true
            show_source: false
