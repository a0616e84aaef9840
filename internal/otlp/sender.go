package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"
)

// maxRequest is the most bytes in a request before compression. The specification recommends it to both sides.
const maxRequest = 20 << 20

// The pause after a failed attempt doubles from the first to the longest, and is then drawn from its upper half.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// Options says where a sender keeps what it has not sent, and whom it tells of trouble.
type Options struct {
	SpoolDir     string
	SpoolSize    int64
	RetryRefused bool                 // also send what the endpoint refused in earlier runs
	Tell         func(string, ...any) // called from any goroutine
}

// Totals counts samples by what became of them.
type Totals struct {
	Sent     uint64
	Rejected uint64 // in requests of which the endpoint rejected some part
	Refused  uint64 // in this run; they stay in the spool
	Dropped  uint64
	Waiting  uint64 // in the spool, for a later run
	Spool    string
}

// Sender writes each request to the spool, and sends the spool in the background, the oldest request first.
type Sender struct {
	Options
	settings *Settings
	client   *http.Client
	spool    spool

	wake    chan struct{}
	closing chan time.Time // the time after which no attempt begins
	done    chan struct{}
	dropped atomic.Uint64

	mutex     sync.Mutex // one attempt at a time
	pause     time.Duration
	notBefore time.Time
	totals    Totals
}

// NewSender takes over what earlier runs left for the endpoint.
func NewSender(settings *Settings, options Options) *Sender {
	s := &Sender{
		Options: options, settings: settings, client: newClient(settings), spool: newSpool(options.SpoolDir, options.SpoolSize, settings),
		wake: make(chan struct{}, 1), closing: make(chan time.Time, 1), done: make(chan struct{}),
	}
	entries, _ := s.spool.entries()
	for _, e := range entries {
		if e.refused && s.RetryRefused {
			_ = os.Rename(e.path, e.path[:len(e.path)-len(refusedSuffix)])
		}
	}
	return s
}

// Start sends in the background, and must come before Close. Until then, only a full spool is sent.
func (s *Sender) Start() { go s.run() }

// Add takes a serialized ExportProfilesServiceRequest. It waits for the endpoint only if the spool is full or cannot be written.
func (s *Sender) Add(request []byte, samples uint64) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(request) // to memory
	_ = writer.Close()
	if err := s.spool.add(compressed.Bytes(), samples); err != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if time.Now().Before(s.notBefore) || s.attempt(compressed.Bytes(), samples) != accepted {
			s.Drop(samples, fmt.Sprintf("they could not be kept for later (%v); name another folder with --spool", err))
		}
		return
	}
	if _, size := s.spool.entries(); size > s.spool.limit {
		s.drain()
		s.Drop(s.spool.trim(), s.spool.dir+" is full and they were the oldest; raise --spool-size")
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Drop accounts for samples that will never be sent.
func (s *Sender) Drop(samples uint64, why string) {
	if samples > 0 {
		s.dropped.Add(samples)
		s.Tell("dropped %d unsent samples, because %s", samples, why)
	}
}

func (s *Sender) run() {
	defer close(s.done)
	var deadline time.Time
	for {
		var retry <-chan time.Time
		next, stuck := s.drain()
		if !deadline.IsZero() && (!stuck || next.After(deadline)) {
			return
		}
		if stuck {
			retry = time.After(time.Until(next))
		}
		select {
		case <-retry:
		case <-s.wake:
		case deadline = <-s.closing:
		}
	}
}

// Close sends what is left, retrying for as long as the patience lasts.
func (s *Sender) Close(patience time.Duration) Totals {
	s.closing <- time.Now().Add(patience)
	<-s.done
	s.client.CloseIdleConnections()
	s.totals.Dropped, s.totals.Spool = s.dropped.Load(), s.spool.dir
	entries, _ := s.spool.entries()
	for _, e := range entries {
		if !e.refused {
			s.totals.Waiting += e.samples
		}
	}
	return s.totals
}

// drain sends the spool, unless it must wait. It then says until when.
func (s *Sender) drain() (next time.Time, stuck bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	entries, _ := s.spool.entries()
	for _, e := range entries {
		if !e.refused && (time.Now().Before(s.notBefore) || !s.deliver(e)) {
			return s.notBefore, true
		}
	}
	return time.Time{}, false
}

// deliver reports whether to go on to the next request.
func (s *Sender) deliver(e entry) bool {
	file, err := os.Open(e.path)
	if err != nil {
		return true // sent or dropped meanwhile
	}
	defer file.Close()
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		s.notBefore = time.Now().Add(firstPause) // another process is sending it
		return false
	}
	if _, err := os.Lstat(e.path); err != nil {
		return true
	}
	compressed, _ := io.ReadAll(io.LimitReader(file, 2*maxRequest)) // a short one fails its checksum
	switch s.attempt(compressed, e.samples) {
	case deferred:
		return false
	case refused:
		s.totals.Refused += e.samples
		err = os.Rename(e.path, e.path+refusedSuffix)
	case accepted:
		err = os.Remove(e.path)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.notBefore = time.Now().Add(maxRetryAfter) // it would be sent over and over
		s.Tell("stopped sending: %v", err)
		return false
	}
	return true
}

func inflate(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, maxRequest+1))
	if len(plain) > maxRequest {
		return nil, fmt.Errorf("it has over %d bytes", maxRequest)
	}
	return plain, err
}

// attempt posts a request once, and sets the time of the next attempt.
func (s *Sender) attempt(body []byte, samples uint64) outcome {
	plain, err := inflate(body)
	if err != nil {
		s.Tell("a request of %d samples in %s is damaged (%v); export its recording again", samples, s.spool.dir, err)
		return refused
	}
	if !s.settings.Gzip {
		body = plain
	}
	place, a := s.settings.Place(), post(context.Background(), s.client, s.settings, body)
	if a.outcome == deferred {
		if s.pause == 0 {
			s.Tell("cannot send to %s (%s); will try again", place, a.message)
		}
		s.pause = min(max(2*s.pause, firstPause), longestPause)
		s.notBefore = time.Now().Add(max(a.retryAfter, s.pause/2+rand.N(s.pause/2)))
		return deferred
	}
	switch s.pause = 0; {
	case a.outcome == refused:
		s.Tell("%s refused %d samples (%s)", place, samples, a.message)
	case a.rejected > 0:
		s.totals.Rejected += samples
		s.Tell("%s rejected %d of the profiles in a request of %d samples, which is not sent again: %s", place, a.rejected, samples, a.message)
	default:
		if s.totals.Sent += samples; a.message != "" {
			s.Tell("%s warns: %s", place, a.message)
		}
	}
	return a.outcome
}
