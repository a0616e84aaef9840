package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAgreement(t *testing.T) {
	for name, c := range map[string]struct {
		digest digest
		a, b   string
		want   float64
	}{
		"white space and callers": {selfShares, "# x\n 90.00%  75.00% sh libc [.] f\n  |--9.00%--g\n", "80.00% 75.00%  sh  libc  [.] f\n", 1},
		"another name":            {selfShares, "75.00% [.] f\n25.00% [.] g\n", "75.00% [.] f\n25.00% [.] h\n", 0.75},
		"a difference":            {selfShares, "50.00% +1.00% [.] f\n", "25.00% +1.00% [.] f\n", 0.5},
		"parameters":              {selfShares, "5.00% [.] f(int, char)\n", "5.00% [.] f\n", 1},
		"no output":               {selfShares, "", "", 0},
		"inlined rows":            {objectShares, "10.00% sh libc [.] f\n", "5.00% sh libc [.] f\n5.00% sh libc [.] g\n", 1},
		"a missing line":          {allLines, "a\nb\n", "a\n", 0.5},
		"a deeper stack":          {sampleLeaves, "sh 1.0:\n\t10 f\n\nsh 2.0:\n\t20 g\n", "sh 1.0:\n\t10 f\n\t30 main\n\nsh 2.0:\n\t21 g\n", 0.5},
		"another syntax":          {instructionShares, " 2.00 : 4f0: mov a,b\n : source\n", " 2.00 : 4f0: movq a, b\n", 1},
		"a thread in two parts": {
			threadSamples, `{"threads":[{"tid":7,"samples":{"length":4}}]}`,
			`{"threads":[{"tid":"7","samples":{"length":1}},{"tid":"7.1","samples":{"length":3}}]}`, 1,
		},
	} {
		answer := func(output string) map[string]float64 {
			path := filepath.Join(t.TempDir(), "output")
			if err := os.WriteFile(path, []byte(output), 0o600); err != nil {
				t.Fatal(err)
			}
			facts, err := c.digest.of(path)
			if err != nil {
				t.Fatal(err)
			}
			return facts
		}
		if got := agreement(answer(c.a), answer(c.b)); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
