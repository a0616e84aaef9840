package e2e

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/testenv"
)

func (b recordBox) spooled() []string {
	paths, _ := filepath.Glob(b.Path(".local/state/perfx/otlp/*/*.v1.*"))
	return paths
}

// scriptedEndpoint is a server on loopback that gives its answers in turn, and then always success.
type scriptedEndpoint struct {
	*httptest.Server
	mutex   sync.Mutex
	answers []http.HandlerFunc
	calls   []endpointCall
}

type endpointCall struct {
	path, body string
	header     http.Header
	at         time.Time
}

func newEndpoint(t *testing.T, serve func(http.Handler) *httptest.Server, answers ...http.HandlerFunc) *scriptedEndpoint {
	e := &scriptedEndpoint{answers: answers}
	e.Server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mutex.Lock()
		e.calls = append(e.calls, endpointCall{r.URL.Path, string(body), r.Header, time.Now()})
		answer := answerWith(http.StatusOK, "")
		if len(e.answers) > 0 {
			answer, e.answers = e.answers[0], e.answers[1:]
		}
		e.mutex.Unlock()
		answer(w, r)
	}))
	t.Cleanup(e.Close)
	return e
}

func (e *scriptedEndpoint) seen() []endpointCall {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.calls)
}

func (e *scriptedEndpoint) script(answers ...http.HandlerFunc) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.answers, e.calls = answers, nil
}

func answerWith(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-protobuf")
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func unavailable(times int) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{answerWith(http.StatusServiceUnavailable, "")}, times)
}

// newSendingBox has a small perf.data.
func newSendingBox(t *testing.T) recordBox {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	box.Run("perfx", "record", "-e", "page-faults:u", "-c", "1", "true")
	return box
}

func (b recordBox) send(e *scriptedEndpoint, args ...string) testenv.Result {
	return b.Try("perfx", append([]string{"export", "-f", "otlp", "--endpoint", e.URL}, args...)...)
}

func TestOTLPRetries(t *testing.T) {
	box := newSendingBox(t)
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	e := newEndpoint(t, httptest.NewServer, answerWith(429, "", "Retry-After", "1"), answerWith(502, ""), hangUp)
	box.expect(box.send(e, "--retry-for=1m"), 0, `(?s)429 Too Many Requests.*sent [1-9]`)
	calls := e.seen()
	if len(calls) != 4 || calls[3].body != calls[0].body || calls[0].path != "/v1development/profiles" || len(box.spooled()) > 0 {
		t.Fatalf("%d calls to %s; spooled: %v", len(calls), calls[0].path, box.spooled())
	}
	for i, least := range []time.Duration{time.Second, 250 * time.Millisecond, 500 * time.Millisecond} {
		if pause := calls[i+1].at.Sub(calls[i].at); pause < least {
			t.Errorf("pause %d lasted %v, want %v at least", i, pause, least)
		}
	}
}

func TestOTLPAnswersThatEndARequest(t *testing.T) {
	box := newSendingBox(t)
	elsewhere, e := newEndpoint(t, httptest.NewServer), newEndpoint(t, httptest.NewServer)
	for _, c := range []struct {
		answer       http.HandlerFunc
		status, kept int
		message      string
	}{
		{answerWith(200, "\x0a\x0b\x08\x01\x12\x07too old"), 1, 0, `rejected 1 of the profiles.*too old`},
		{answerWith(200, "\x0a\x08\x12\x06\x1b[2Jhi"), 0, 0, `warns: [^\x1b]+hi`},
		{answerWith(200, "\x0a\xff\xff"), 0, 0, `sent [1-9]`},
		{answerWith(400, "\x12\x08bad data"), 1, 1, `400 Bad Request: bad data`},
		{answerWith(401, ""), 1, 1, `were refused and are kept`},
		{answerWith(404, ""), 1, 1, `profiles pipeline`},
		{answerWith(413, ""), 1, 1, `413`},
		{answerWith(500, ""), 1, 1, `500`},
		{answerWith(200, "<p>Log in", "Content-Type", "text/html"), 1, 1, `web page`},
		{answerWith(302, "", "Location", "/login"), 1, 1, `302`},
		{answerWith(307, "", "Location", elsewhere.URL), 1, 1, `307`},
	} {
		e.script(c.answer)
		if box.expect(box.send(e), c.status, c.message); len(e.seen()) != 1 || len(box.spooled()) != c.kept || len(elsewhere.seen()) > 0 {
			t.Errorf("%s: %d calls; spooled: %v", c.message, len(e.seen()), box.spooled())
		}
	}
	e.script()
	if box.expect(box.send(e, "-c", "nobody"), 0, `sent 0 samples`); len(e.seen()) > 0 {
		t.Error("a refused request, or an empty one, was sent unasked")
	}
	if box.expect(box.send(e, "--unsent"), 0, `sent [1-9]`); len(e.seen()) != 1 || len(box.spooled()) > 0 {
		t.Errorf("%d calls; spooled: %v", len(e.seen()), box.spooled())
	}
}

func TestOTLPSpool(t *testing.T) {
	box := newSendingBox(t)
	e, other := newEndpoint(t, httptest.NewServer, unavailable(100)...), newEndpoint(t, httptest.NewServer)
	for _, workers := range []string{"1", "4"} {
		box.Env = []string{"GOMAXPROCS=" + workers}
		box.expect(box.send(e, "--retry-for=0"), 1, `samples wait in`)
	}
	waiting := box.spooled()
	if info, err := os.Stat(waiting[0]); len(waiting) != 1 || err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("exporting twice left %v", waiting)
	}
	box.expect(box.send(other, "--unsent"), 0, `sent 0 samples`)
	box.Env = []string{"OTEL_EXPORTER_OTLP_HEADERS=X-Scope-OrgID=another"}
	box.expect(box.send(e, "--unsent"), 0, `sent 0 samples`)
	box.Env = nil

	first := box.contents("perf.data").samples
	bystander := filepath.Join(filepath.Dir(waiting[0]), "notes.txt")
	box.must(os.WriteFile(bystander, make([]byte, 1e5), 0o600))
	info, _ := os.Stat(waiting[0])
	box.Run("perfx", "record", "-e", "page-faults:u", "-c", "1", "true")
	box.expect(box.send(e, "--retry-for=0", "--spool-size", strconv.Itoa(int(info.Size()*3/2))+"B"), 1, `dropped `+strconv.Itoa(first)+` unsent samples`)
	if _, err := os.Stat(bystander); err != nil || len(box.spooled()) != 1 || box.spooled()[0] == waiting[0] {
		t.Errorf("a full spool has %v (%v)", box.spooled(), err)
	}

	second := box.contents("perf.data").samples
	e.script()
	sent := box.expect(box.Try("perfx", "record", "--otlp", e.URL, "-e", "page-faults:u", "-c", "1", "sh", "-c", "exit 7"), 7, `sent (\d+) samples`)[1]
	if want := second + box.contents("perf.data").samples; sent != strconv.Itoa(want) || len(box.spooled()) > 0 {
		t.Errorf("the next run sent %s samples of %d", sent, want)
	}

	e.script(unavailable(1)...)
	box.send(e, "--retry-for=0")
	box.must(os.Truncate(box.spooled()[0], 40))
	box.expect(box.send(e, "--unsent"), 1, `is damaged`)
	box.expect(box.send(e, "--spool", "perf.data"), 0, `sent [1-9]`) // a spool that cannot be written keeps nothing from being sent
}

func TestOTLPRotationReportsWhatItDrops(t *testing.T) {
	t.Parallel()
	box := recordBox{testenv.New(t), t}
	release := make(chan struct{})
	e := newEndpoint(t, httptest.NewServer, func(http.ResponseWriter, *http.Request) { <-release })
	box.Env = []string{"OTEL_EXPORTER_OTLP_TIMEOUT=0"}
	// With no room in the spool, the first file waits for the endpoint, and rotation overtakes the next ones.
	recorder := box.startRecorder("--switch-output=100ms", "--switch-max-files=1", "--otlp", e.URL, "--spool-size=1B", "sh", "-c", "while :; do :; done")
	await(box.t, "a request", func() bool { return len(e.seen()) > 0 })
	names := map[string]bool{}
	await(box.t, "more files", func() bool {
		for _, name := range box.rotated() {
			names[name] = true
		}
		return len(names) >= 5
	})
	close(release)
	box.must(recorder.Process.Signal(syscall.SIGTERM))
	counts := box.expect(recorder.finish(), 128+int(syscall.SIGTERM), `(?s)dropped \d+ unsent samples.*wrote (\d+) samples.*sent (\d+) samples.*: (\d+) samples were dropped`)
	written, _ := strconv.Atoi(counts[1])
	sent, _ := strconv.Atoi(counts[2])
	if dropped, _ := strconv.Atoi(counts[3]); sent+dropped != written {
		t.Errorf("wrote %d, sent %d and dropped %d", written, sent, dropped)
	}
}

func TestOTLPEnvironment(t *testing.T) {
	box := newSendingBox(t)
	e := newEndpoint(t, httptest.NewTLSServer)
	trust := "OTEL_EXPORTER_OTLP_CERTIFICATE=" + box.Write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e.Certificate().Raw}))
	box.Env = []string{trust, "OTEL_EXPORTER_OTLP_ENDPOINT=" + e.URL + "/base/", "OTEL_PROFILES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_HEADERS=a=1"}
	box.Run("perfx", "record", "--switch-output=1s", "-o", "rotated", "true")
	box.Run("perfx", "profile", "-o", "profiled", "true")
	box.Run("perfx", "export", "-f", "folded")
	if len(e.seen()) > 0 || box.exists(".local") {
		t.Fatal("the environment alone sent or spooled something")
	}

	box.Run("perfx", "record", "--otlp", "env", "-e", "page-faults:u", "-c", "1", "true")
	box.Env = append(box.Env, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT="+e.URL+"/own", "OTEL_EXPORTER_OTLP_PROFILES_HEADERS= Authorization = Basic%20a+b= ,",
		"OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION=none")
	box.Run("perfx", "export", "-f", "otlp")
	var got []string
	for _, call := range e.seen() {
		got = append(got, strings.Join([]string{call.path, call.header.Get("A"), call.header.Get("Authorization"), call.header.Get("Content-Encoding")}, "|"))
	}
	if want := []string{"/base/v1development/profiles|1||gzip", "/own||Basic a+b=|"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	box.Env = nil
	box.expect(box.send(e, "--retry-for=0"), 1, `certificate`)
	box.expect(box.Try("perfx", "export", "-f", "otlp"), 2, `no default endpoint`)
	box.expect(box.Try("perfx", "record", "--otlp", "", "true"), 2, `--otlp takes a URL`)
	box.expect(box.Try("perfx", "record", "--otlp", e.URL, "-o", "-", "true"), 2, `must name a file`)
	box.expect(box.Try("perfx", "record", "--spool", "x", "true"), 2, `goes with --otlp`)
	box.expect(box.Try("perfx", "export", "-f", "folded", "--endpoint", e.URL), 2, `goes with -f otlp`)
	for variable, message := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc": `only http/protobuf`, "OTEL_EXPORTER_OTLP_TIMEOUT=5s": `milliseconds`, "OTEL_SDK_DISABLED=TRUE": `nothing may be sent`,
		"OTEL_EXPORTER_OTLP_HEADERS=hunter2": `entry 1 of`, "OTEL_EXPORTER_OTLP_HEADERS=a=hunter2%0D%0Ab:c": `no HTTP header`,
		"OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT=me:hunter2@127.0.0.1": `not an http or https URL`, "OTEL_EXPORTER_OTLP_CLIENT_KEY=ca.pem": `a certificate and its key`,
	} {
		box.Env = []string{trust, "OTEL_EXPORTER_OTLP_ENDPOINT=" + e.URL, variable}
		result := box.Try("perfx", "export", "-f", "otlp")
		if box.expect(result, 2, message); strings.Contains(result.Stderr, "hunter2") || len(e.seen()) != 2 {
			t.Errorf("%s: a secret was shown, or something sent: %s", variable, result.Stderr)
		}
	}
}
