// Package e2e runs the real perfx binary on programs whose true profile is known.
//
// A test in which perf 6.1 records must not be parallel. While perfx or perf 7.3 records the whole machine, the kernel
// marks every other recorder's mappings as holding build ids, and perf 6.1 aborts on them.
package e2e

import (
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
