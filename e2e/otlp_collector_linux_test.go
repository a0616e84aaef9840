package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// collector is tools/collector, on a port of loopback.
type collector struct {
	recordBox
	program, port string
	stop          func()
}

func (c *collector) url() string { return "http://127.0.0.1:" + c.port }

func newCollector(box recordBox, program string) *collector {
	// A socket that is bound and does not listen keeps the port from other tests, and leaves it to the collector.
	holder, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	box.must(err)
	box.t.Cleanup(func() { _ = syscall.Close(holder) })
	box.must(syscall.SetsockoptInt(holder, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	box.must(syscall.Bind(holder, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(holder)
	box.must(err)
	c := &collector{recordBox: box, program: program, port: strconv.Itoa(address.(*syscall.SockaddrInet4).Port)}
	box.Write("received", nil)
	return c
}

func (c *collector) start() {
	c.t.Helper()
	cmd := c.Command(c.program, c.port)
	received, err := os.OpenFile(c.Path("received"), os.O_WRONLY|os.O_APPEND, 0)
	c.must(err)
	defer received.Close()
	cmd.Stdout = received
	input, _ := cmd.StdinPipe()
	messages, _ := cmd.StderrPipe()
	c.must(cmd.Start())
	if line, _ := bufio.NewReader(messages).ReadString('\n'); line != "ready\n" {
		c.t.Fatalf("the collector said %q", line)
	}
	c.stop = func() {
		_ = input.Close()
		_ = cmd.Wait()
	}
	c.t.Cleanup(c.stop)
}

type otlpValue struct{ StringValue, IntValue string }

// otlpRequest is the part of the Collector's JSON that the tests read.
type otlpRequest struct {
	ResourceProfiles []struct {
		Resource struct {
			Attributes []struct {
				KeyStrindex int // the Collector moves these strings into the dictionary
				Value       struct{ StringValueStrindex int }
			}
		}
		ScopeProfiles []struct {
			Profiles []struct {
				SampleType       struct{ TypeStrindex, UnitStrindex int }
				TimeUnixNano     json.Number
				ProfileID        string
				AttributeIndices []int
				Samples          []struct {
					StackIndex       int
					AttributeIndices []int
					Values           []json.Number
				}
			}
		}
	}
	Dictionary struct {
		StringTable    []string
		StackTable     []struct{ LocationIndices []int }
		FunctionTable  []struct{ NameStrindex, FilenameStrindex int }
		MappingTable   []struct{ AttributeIndices []int }
		AttributeTable []struct {
			KeyStrindex int
			Value       otlpValue
		}
		LocationTable []struct {
			MappingIndex int
			Lines        []struct {
				FunctionIndex int
				Line          json.Number
			}
		}
	}
}

// collected sums what a collector has taken in.
type collected struct {
	requests, samples int
	byType, byThread  map[string]float64
	byLeaf            map[string]float64
	facts             map[string]bool // stacks, sources, and attributes as KEY=VALUE
}

func (c *collector) collected() collected {
	c.t.Helper()
	all := collected{byType: map[string]float64{}, byThread: map[string]float64{}, byLeaf: map[string]float64{}, facts: map[string]bool{}}
	text := readFile(c.t, c.Path("received"))
	for line := range bytes.Lines(text) {
		var request otlpRequest
		c.must(json.Unmarshal(line, &request))
		all.add(c.t, &request)
	}
	return all
}

func (all *collected) add(t *testing.T, request *otlpRequest) {
	d := &request.Dictionary
	attributes := func(indices []int) map[string]string {
		values := map[string]string{}
		for _, i := range indices {
			key, value := d.StringTable[d.AttributeTable[i].KeyStrindex], d.AttributeTable[i].Value
			values[key], all.facts[key+"="+value.StringValue+value.IntValue] = value.StringValue+value.IntValue, true
		}
		return values
	}
	if all.requests++; d.StringTable[0] != "" || d.StackTable[0].LocationIndices != nil || d.LocationTable[0].Lines != nil {
		t.Error("a table does not start with its zero value")
	}
	for _, mapping := range d.MappingTable {
		attributes(mapping.AttributeIndices)
	}
	for _, resource := range request.ResourceProfiles {
		for _, a := range resource.Resource.Attributes {
			all.facts[d.StringTable[a.KeyStrindex]+"="+d.StringTable[a.Value.StringValueStrindex]] = true
		}
		for _, p := range resource.ScopeProfiles[0].Profiles {
			if start, _ := p.TimeUnixNano.Int64(); all.facts[p.ProfileID] || start < 1e18 {
				t.Errorf("profile %s came twice, or has the time %d", p.ProfileID, start)
			}
			samples, _ := strconv.Atoi(attributes(p.AttributeIndices)["perfx.samples"])
			all.samples, all.facts[p.ProfileID] = all.samples+samples, true
			for _, sample := range p.Samples {
				var names []string
				for _, location := range d.StackTable[sample.StackIndex].LocationIndices {
					for _, line := range d.LocationTable[location].Lines {
						f := d.FunctionTable[line.FunctionIndex]
						names = append(names, d.StringTable[f.NameStrindex])
						all.facts[filepath.Base(d.StringTable[f.FilenameStrindex])+":"+line.Line.String()] = true
					}
				}
				value, _ := sample.Values[0].Float64()
				all.byType[d.StringTable[p.SampleType.TypeStrindex]+" "+d.StringTable[p.SampleType.UnitStrindex]] += value
				all.byThread[attributes(sample.AttributeIndices)["thread.name"]] += value
				// report charges the function that the leaf's inlined calls are in, which is its location's last line.
				leaf := d.LocationTable[d.StackTable[sample.StackIndex].LocationIndices[0]]
				all.byLeaf[names[len(leaf.Lines)-1]] += value
				all.facts[strings.Join(names[:min(2, len(names))], "<")] = true
			}
		}
	}
}

func TestOTLPCollector(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "collector")
	build := exec.Command(testenv.Tool(t, "go"), "build", "-C", "../tools/collector", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if text, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	t.Run("totals equal report's", func(t *testing.T) { collectorTotals(t, program) })
	t.Run("an outage loses nothing", func(t *testing.T) { collectorOutage(t, program) })
	t.Run("a large profile is cut", func(t *testing.T) { collectorLargeProfile(t, program) })
}

func collectorTotals(t *testing.T, program string) {
	box := recordBox{testenv.New(t), t}
	box.Compile("waiter", "gcc", "testdata/offcpu/waiter.c", "-O2", "-g", "-pthread", "-Wl,--build-id=0x0123456789abcdef")
	box.Run("perfx", "record", "--off-cpu", "./waiter", "mix")
	c := newCollector(box, program)
	c.start()
	box.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url(), "OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=zone=a%2Cb, service.name=other"}
	box.Run("perfx", "export", "-f", "otlp")
	if text, _ := os.ReadFile(box.Path("received")); regexp.MustCompile(`"(address|memoryLimit)":"\d{19}`).Match(text) {
		t.Error("a kernel address was sent")
	}
	got, leaves := c.collected(), box.periods("perfx", "sym")
	if want := box.periods("perfx", "comm"); !maps.Equal(got.byThread, want) || got.samples != box.contents("perf.data").samples {
		t.Errorf("the collector has %d samples and %v, and report %v", got.samples, got.byThread, want)
	}
	if waited := leaves["[blocked]"] + leaves["[preempted]"]; got.byType["off_cpu nanoseconds"] != waited || got.byLeaf["compute"] != leaves["compute"] ||
		len(got.byType) != 2 || got.byType["cpu nanoseconds"] < leaves["compute"] {
		t.Errorf("the collector has %v and %v, and report %v", got.byType, got.byLeaf, leaves)
	}
	source := readFile(box.t, "testdata/offcpu/waiter.c")
	loop := 1 + slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.Contains(line, "i < 1000000") })
	host, _ := os.Hostname()
	for _, fact := range []string{
		"service.name=shop", "zone=a,b", "host.name=" + host, "process.executable.name=waiter", "compute<timed", "waiter.c:" + strconv.Itoa(loop),
		"process.executable.build_id.gnu=0123456789abcdef",
	} {
		if !got.facts[fact] {
			t.Errorf("the collector lacks %s", fact)
		}
	}

	box.Write("received", nil)
	box.Env = []string{"OTEL_EXPORTER_OTLP_COMPRESSION=none"}
	box.Run("perfx", "export", "-f", "otlp", "--endpoint", c.url(), "--wall", "-c", "timed")
	if got, want := c.collected().byType, box.periods("perfx", "comm", "--wall")["timed"]; len(got) != 1 || got["wall nanoseconds"] != want {
		t.Errorf("filtered, the collector has %v, and report %.0f", got, want)
	}
}

func collectorOutage(t *testing.T, program string) {
	box := newWaiterBox(t, testenv.New)
	c := newCollector(box, program)
	c.start()
	recorder := box.startRecorder("--off-cpu", "--switch-output=200ms", "--otlp", c.url(), "--retry-for=1m",
		"sh", "-c", "while :; do ./waiter crowded; done")
	hasMoreThan := func(size int64) func() bool {
		return func() bool {
			info, _ := os.Stat(box.Path("received"))
			return info.Size() > size
		}
	}
	await(box.t, "a first request", hasMoreThan(0))
	c.stop()
	await(box.t, "requests in the spool", func() bool { return len(box.spooled()) >= 4 })
	before, _ := os.Stat(box.Path("received"))
	c.start()
	await(box.t, "a request after the restart", hasMoreThan(before.Size()))
	box.must(syscall.Kill(-recorder.Process.Pid, syscall.SIGTERM))
	counts := box.expect(recorder.finish(), 128+int(syscall.SIGTERM), `(?s)cannot send to.*wrote (\d+) samples.*sent (\d+) samples`)
	got := c.collected()
	if t.Logf("recorded %s samples; the collector has %d, in %d requests", counts[1], got.samples, got.requests); counts[1] != counts[2] ||
		counts[1] != strconv.Itoa(got.samples) || len(box.spooled()) > 0 {
		t.Errorf("sent %s; the spool has %v", counts[2], box.spooled())
	}
}

func collectorLargeProfile(t *testing.T, program string) {
	box := recordBox{testenv.New(t), t}
	box.Compile("maze", "gcc", "testdata/offcpu/maze.c", "-O0")
	box.Run("perfx", "record", "-e", "page-faults:u", "-c", "1", "-m", "32M", "--call-graph", "fp", "./maze")
	c := newCollector(box, program)
	c.start()
	box.Run("perfx", "export", "-f", "otlp", "--endpoint", c.url())
	if got, want := c.collected(), box.contents("perf.data").samples; got.requests < 2 || got.samples != want || got.byType["page-faults:u count"] != float64(want) {
		t.Errorf("%d requests have %d samples of %d, and %v", got.requests, got.samples, want, got.byType)
	}
}
