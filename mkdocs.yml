site_name: cvxclust
site_description: Low-rank convex models in CVXPY, solved fast, certified and proved
use_directory_urls: false  # So the built site also opens from a folder, with no server.
exclude_docs: /tools/
hooks: [docs/tools/hooks.py]
watch: [cvxclust, problems, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site loads nothing from elsewhere.
  navigation_depth: 2
extra_css: [style.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:  # The same anchors as on a code host.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/tools/docstrings.py]
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

# docs/tools/hooks.py fills the empty lists, and adds the changelog.
nav:
  - Getting started:
      - Overview: index.md
      - tutorial.md
      - examples/new-formulation.md
      - examples/finding-a-bug.md
      - examples/proving.md
  - Guides:
      - Models:
          - constraints.md
          - solving.md
          - troubleshooting.md
          - choosing.md
          - own-solver.md
          - sweeps.md
          - gallery.md
      - Studies:
          - studies.md
          - ranking.md
          - report.md
          - planning.md
          - estimators.md
  - How it works:
      - certificates.md
      - proofs.md
      - lowering.md
      - engines.md
      - formulations.md
      - one-bit.md
      - theory.md
      - code-map.md
      - Benchmarks: []
  - Reference:
      - api.md
      - formats.md
      - limits.md
      - glossary.md
      - changelog.md
      - Public names: []
      - Other results: []
      - The gallery's code: []
