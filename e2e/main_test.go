// Package e2e runs the real perfx binary on programs whose true profile is known.
package e2e

import (
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
