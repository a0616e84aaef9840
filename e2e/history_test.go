package e2e

import (
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

func TestMappingsFollowForkExecRemappingAndPidReuse(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	// One CPU's ring is drained a round before the other's, so samples come before what explains them.
	s.sample(during(3, 20), 0x1800)
	s.sample(during(5, 10), 0x1800)
	s.sample(during(5, 10), 0x2800)
	s.sample(during(6, 20), 0x2800)
	s.sample(during(8, 20), 0x1800)
	s.sample(during(11, 20), 0x2800)
	s.endRound()
	s.exec(during(1, 10), "parent")
	s.mmap(during(1, 10), 0x1000, 0x3000, "/none/whole")
	s.fork(during(2, 10), 20)
	s.mmap(during(4, 10), 0x2000, 0x1000, "/none/middle")
	s.exec(during(7, 20), "other")
	s.fork(during(10, 10), 20)
	s.endRound()
	s.sample(during(12, 10), 0x3800)
	s.expect("script -G -F comm,pid,ip,dso,dsoff",
		"parent 20 1800 (/none/whole+0x800)", // inherited
		"parent 10 1800 (/none/whole+0x800)",
		"parent 10 2800 (/none/middle+0x800)",
		"parent 20 2800 (/none/whole+0x1800)", // the parent's later mapping is not the child's
		"other 20 1800 ([unknown])",           // exec dropped it
		"parent 20 2800 (/none/middle+0x800)", // a new process with the old pid
		"parent 10 3800 (/none/whole+0x2800)")
	s.expect("report -q -F sample,dso --no-children", "4 whole", "2 middle", "1 [unknown]")
}

func TestRecordsWithoutTimesAreTakenInFileOrder(t *testing.T) {
	s := newStory(t, 0)
	s.mmap(during(0, 10), 0x1000, 0x1000, "/none/old")
	s.sample(during(9, 10), 0x1800)
	s.mmap(during(0, 10), 0x1000, 0x1000, "/none/new")
	s.sample(during(8, 10), 0x1800)
	s.expect("script -G -F comm,ip,dso", ":10 1800 (/none/old)", ":10 1800 (/none/new)")
}

func TestDeferredCallchainsAreJoined(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll|abi.AttrDeferCallchain)
	late := func(at abi.Origin, cookie uint64, chain ...uint64) {
		words := append(append([]uint64{cookie, uint64(len(chain))}, chain...), uint64(at.Pid)<<32|uint64(at.Tid), at.Time)
		header := abi.Header{Type: abi.RecordCallchainDeferred, Size: uint16(8 + 8*len(words))}
		s.add(append(header.Append(nil, abi.Native), abi.EncodeWords(abi.Native, nil, words).Bytes...))
	}
	s.sample(during(1, 10), 0xa1, abi.ContextKernel, 0xa1, abi.ContextUserDeferred, 7)
	s.sample(during(2, 10), 0xa2, abi.ContextKernel, 0xa2, abi.ContextUserDeferred, 7)
	s.sample(during(3, 20), 0xa3, abi.ContextKernel, 0xa3, abi.ContextUserDeferred, 7) // its thread never returns
	for second := range uint64(4) {
		s.endRound()
		s.exec(during(4+second, 30), "idle")
	}
	late(during(9, 10), 7, 0xb1, 0xb2)
	s.expect("script -F pid,ip", "10", "a1", "b1", "b2", "10", "a2", "b1", "b2", "20", "a3")
	s.expect("report -q --no-children -F sample,pid -g folded,count", "2 10::10", "1 0xa1;0xb1;0xb2", "1 0xa2;0xb1;0xb2", "1 20::20", "1 0xa3")
}

func TestChainEndsAtAFalseMarker(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1, abi.ContextUser, 0xa1, 0xa2, 1<<64-1, 0xa3)
	s.sample(during(2, 10), 0xb1, abi.ContextUser, 0xb1, abi.ContextKernel, 0xb2)
	s.expect("script -F ip", "a1", "a2", "b1")
}

func TestLossIsShown(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0xa1)
	s.add(s.layout.AppendLost(nil, abi.RecordLost, abi.Lost{ID: 1, Count: 3}, during(2, 10)))
	s.add(s.layout.AppendLost(nil, abi.RecordLostSamples, abi.Lost{Count: 3}, during(3, 10)))
	s.add(append(abi.Header{Type: abi.RecordThrottle, Size: 48}.Append(nil, abi.Native), make([]byte, 40)...))
	wantText(t, s.expect("script -G -F ip", "a1"), `3 samples \(75.0%\) were lost.*-m`, `throttled sampling 1 times.*-F`)
	wantText(t, s.Run("perfx", "report").Stdout, `# Total Lost Samples: 3`)
}

func TestNamesStayText(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "a,b;\x1b[2J\n")
	s.mmap(during(1, 10), 0x1000, 0x1000, "/none/=c,d\x07\u202e")
	s.sample(during(2, 10), 0x1800)
	s.expect("script -G -F comm,ip,dso", `a,b;\x1b[2J\n 1800 (/none/=c,d\a\u202e)`)
	s.expect("report -q --no-children -F comm,dso", `a,b;\x1b[2J\n =c,d\a\u202e`)
	s.expect("report -q --no-children -F comm,dso -t ,", `a.b;\x1b[2J\n,'=c.d\a\u202e`)
}

func TestTimeAndThreadFilters(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	for second := range uint64(6) {
		s.sample(during(1+second, 10+int32(second%2)), 0xa1+second)
	}
	s.Write("pids", []byte("\ufeff11\r\n\r\n 99"))
	s.expect("script -G -F ip --time 2,3.000000000", "a2", "a3")
	s.expect("script -G -F ip --time ,1.999999999", "a1")
	s.expect("script -G -F ip --pid file://pids --time 3,", "a4", "a6")
	s.expect("report -q --no-children -s tid --tid 11", "50.00% 11::11")
	s.expect("script -G -F ip --time 50%/2", "a4", "a5", "a6") // the header of a pipe has no times
	s.expect("script -G -F ip --time 0%-20%,90%-100%", "a1", "a6")
	for _, bad := range []string{"--time=3,2", "--time=1h", "--time=101%", "--pid=x", "--cpu=0"} {
		if result := s.Try("perfx", "report", bad); result.Status == 0 || result.Stdout != "" || result.Stderr == "" {
			t.Errorf("report %s: %+v", bad, result)
		}
	}
}

func TestTasksKeepReusedIDsApart(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.exec(during(1, 10), "shell")
	s.fork(during(2, 10), 20)
	s.exec(during(3, 20), "first\x1b")
	s.fork(during(4, 20), 30)
	s.fork(during(5, 30), 20)
	s.exec(during(6, 20), "second")
	s.mmap(during(6, 20), 0x1000, 0x1000, "/none/second")
	s.expect("report --mmaps", "# pid tid ppid comm", "0 0 -1 |swapper", "10 10 -1 | shell", `20 20 10 | first\x1b`, `30 30 20 | first\x1b`,
		"20 20 30 | second", "1000-2000 --xp 00000000 0 /none/second")
}
