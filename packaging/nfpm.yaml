# The variables come from 'go run ./packaging'.
name: perfx
version: ${PERFX_VERSION}
version_schema: none
arch: ${PERFX_ARCH}
section: devel
priority: optional
maintainer: The perfx authors
license: MIT
description: |
  profiler and event counter that reads and writes perf.data
  perfx records, counts and explains where a program's time goes. It has the
  subcommands, options and file format of Linux perf, in one static binary.
contents:
  - src: ${PERFX_TREE}
    dst: /usr
    type: tree
    expand: true
