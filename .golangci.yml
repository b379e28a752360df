version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gosec, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
        - name: context-as-argument
    staticcheck:
      # A text.Error is a sentence for the report, so it has a capital and a full stop.
      checks: [all, -ST1005, -QF1008, -QF1001, -ST1000]
  exclusions:
    rules:
      # errcheck already finds unhandled errors, and knows that a strings.Builder has none.
      - text: "G104:"
        linters: [gosec]
      # Tests run programs, read their own files and use seeded randomness.
      - path: _test\.go
        linters: [gosec]
formatters:
  enable: [gofmt]
