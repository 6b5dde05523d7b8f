site_name: simmatrix-bdd
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
nav:
  - index.md
  - Start: [start/first-defect.md, start/matrix.md]
  - Concepts: [concepts/words.md, concepts/claims.md, concepts/flow.md, concepts/backends.md, concepts/other-tools.md]
  - How to:
      - how-to/debug.md
      - how-to/agents.md
      - how-to/stores.md
      - how-to/promises.md
      - how-to/errors.md
      - how-to/explore.md
      - how-to/upgrades.md
      - how-to/flows.md
      - how-to/real-brokers.md
      - how-to/scenarios.md
      - how-to/model.md
      - how-to/ci.md
  - Reference:
      - reference/keys.md
      - reference/steps.md
      - reference/commands.md
      - reference/contract.md
      - reference/claims.md
      - reference/backends.md
      - reference/files.md
      - reference/figures.md
