# `make docs` builds this. docs/hooks.py adds the README, the API reference and the linked files.
site_name: Chinese Ten
use_directory_urls: false
exclude_docs: hooks.py
hooks: [docs/hooks.py]

theme:
  name: material
  font: false # It would be fetched from another site.
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 2
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_attribute_values: false
            show_bases: false
            show_root_toc_entry: false
            show_source: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Home: index.md
      - Tutorial: tutorial.md
      - rules.md
  - Build:
      - environment.md
      - arrays.md
      - frameworks.md
      - agents.md
      - search-api.md
  - Train:
      - training.md
      - learners.md
      - models.md
  - Measure:
      - evaluation.md
      - analyse.md
      - arena.md
      - exploitability.md
      - strength.md
      - speed.md
  - Play and watch:
      - play.md
      - advise.md
      - records.md
      - rendering.md
  - Project:
      - architecture.md
      - CHANGELOG.md
