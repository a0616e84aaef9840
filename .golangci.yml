version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, copyloopvar, nolintlint]
  settings:
    misspell:
      ignore-rules: [rela] # an ELF relocation with an addend
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
