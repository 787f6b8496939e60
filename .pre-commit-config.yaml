# The hooks run the tools of the active environment, so they download nothing. See CONTRIBUTING.md.
exclude: ^(data|tests/trainers|tests/fixtures)/
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: &source ^((flows|report|runlake|sql|transforms|warehouse)/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: import-order
        name: import order
        entry: lint-imports
        language: system
        files: *source
        pass_filenames: false
