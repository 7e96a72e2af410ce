site_name: isoline
use_directory_urls: false  # so that site/ can be opened without a server
hooks: [docs/tools/hooks.py]
exclude_docs: /tools/
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another site
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorial: tutorial.md
  - Recipes:
      - recipes/camera.md
      - recipes/archive.md
      - recipes/traffic.md
      - recipes/animals.md
      - recipes/detector.md
      - recipes/redact.md
  - Running it: [command.md, setup.md, pages.md, tuning.md]
  - Cameras: [cameras.md, episodes.md, unattended.md]
  - Results: [measuring.md, ids.md, detectors.md, redaction.md, formats.md]
  - Python: [python.md, stages.md, examples/README.md]
  - Reference:
      - reference/command.md
      - reference/isoline.md
      - reference/stages.md
      - reference/sinks.md
      - reference/parts.md
  - The project: [architecture.md, methods.md, benchmarks.md, CHANGELOG.md]
