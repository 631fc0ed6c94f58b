site_name: fastgd
theme: readthedocs
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions: [md_in_html]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false  # it would import the kernels of CPUs other than this one
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            inherited_members: true
            filters: ["!^_"]
nav:
  - Fit and predict:
      - Getting started: index.md
      - Choosing a model: models.md
      - Examples: examples.md
      - Additive models: additive.md
      - From scikit-learn and statsmodels: migrating.md
  - Data and shipping:
      - Tables: tables.md
      - Large data: large-data.md
      - Tensors: tensors.md
      - Shipping a model: storing.md
  - Statistics:
      - From a table to a finding: formulas.md
      - Inference: inference.md
      - Fixed effects: fixed-effects.md
  - For students:
      - Logistic regression from the ground up: tutorial.md
      - Gradient descent: gradient-descent.md
      - Any function: functions.md
  - Look it up:
      - Warnings: warnings.md
      - Limits: limits.md
      - Glossary: glossary.md
      - API reference: api.md
  - Inside:
      - The certificate: certificate.md
      - How it works: how-it-works.md
      - Benchmarks: benchmarks.md
