package e2e

import (
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

func TestLatencyIsTimeOnTheClock(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll|abi.AttrContextSwitch)
	// One thread runs alone for two seconds, and then three share three seconds.
	s.exec(during(1, 10), "serial")
	s.sample(during(2, 10), 0x1000)
	s.sample(during(3, 10), 0x1000)
	s.change(during(4, 10), abi.MiscSwitchOut)
	for pid := int32(20); pid < 23; pid++ {
		s.exec(during(5, pid), "parallel")
		s.change(during(5, pid), 0)
		for second := range uint64(3) {
			s.sample(during(6+second, pid), 0x1000)
		}
	}
	s.expect("report -q --no-children --latency -s comm", "60.00% 81.82% parallel", "40.00% 18.18% serial")
	s.expect("report -q --latency -s comm --percent-limit 30", "60.00% 81.82% 60.00% 81.82% parallel", "40.00% 18.18% 40.00% 18.18% serial")
	s.expect("report -q -F sample,parallelism,comm", "9 3 parallel", "2 1 serial")
	s.expect("report -q -F overhead,comm --parallelism 1-2", "18.18% serial")
}

func TestLatencyReportMatchesPerf(t *testing.T) {
	s := recordPool(t, "-e cpu-clock -c 1000000 --latency")
	// With every sample at one parallelism, latency and overhead agree whatever the machine's load.
	expectPerfsLines(t, s, strings.TrimSpace, "report --stdio --latency --parallelism 1 --percentage relative -s comm")
}
