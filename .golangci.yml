version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*github.com/ortgo/ortgo/session.Session).Close
        - (*github.com/ortgo/ortgo/session.Runner).Close
        - (*github.com/ortgo/ortgo/pipeline.model).Close
        - (*github.com/ortgo/ortgo/generate.Model).Close
    misspell:
      ignore-rules: [optimise, quantise]
    revive:
      rules:
        - name: exported
          arguments: [disable-checks-on-methods]
        - name: package-comments
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: indent-error-flow
        - name: error-strings
    staticcheck:
      dot-import-whitelist:
        - github.com/mmcloughlin/avo/build
        - github.com/mmcloughlin/avo/operand
        - github.com/mmcloughlin/avo/reg
        - github.com/ortgo/ortgo/internal/gen/asm/arm64
        - github.com/ortgo/ortgo/internal/testing/onnxtest
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
