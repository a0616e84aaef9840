package locate

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
)

const (
	defaultStall    = 10 * time.Second
	defaultDownload = 16 << 30
	// missMemory is how long an empty file in the cache means that no server has the file, as for elfutils' client.
	missMemory = 10 * time.Minute
)

// Debuginfod fetches files by build id. It shares its cache and its environment variables with elfutils' client.
type Debuginfod struct {
	// Progress, if set, is told how much of a file has come. Total is negative if unknown, and equals done at the end.
	Progress func(object string, done, total int64)

	servers  []*url.URL
	cacheDir string
	stall    time.Duration
	maxSize  int64
	failed   sync.Map // the servers that are not asked again
	fetched  parallel.Memo[string, error]
}

// DebuginfodFromEnvironment returns a client for the servers in DEBUGINFOD_URLS, or nil if there are none.
func DebuginfodFromEnvironment() (*Debuginfod, error) {
	d := &Debuginfod{stall: defaultStall, maxSize: defaultDownload}
	signed := false
	for word := range strings.FieldsSeq(os.Getenv("DEBUGINFOD_URLS")) {
		if policy, ok := strings.CutPrefix(word, "ima:"); ok {
			signed = policy == "enforcing" // perfx cannot check signatures, so it leaves those servers alone
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word
		}
		server, err := url.Parse(word)
		if err != nil {
			return nil, fmt.Errorf("DEBUGINFOD_URLS must hold URLs with spaces between them: %w", errors.Unwrap(err))
		}
		if !signed {
			d.servers = append(d.servers, server)
		}
	}
	if len(d.servers) == 0 {
		return nil, nil
	}
	if seconds, _ := strconv.ParseInt(os.Getenv("DEBUGINFOD_TIMEOUT"), 10, 32); seconds > 0 {
		d.stall = time.Duration(seconds) * time.Second
	}
	if size, _ := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 62); size > 0 {
		d.maxSize = size
	}
	if d.cacheDir = os.Getenv("DEBUGINFOD_CACHE_PATH"); d.cacheDir == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("debuginfod needs a cache: set DEBUGINFOD_CACHE_PATH, or unset DEBUGINFOD_URLS: %w", err)
		}
		d.cacheDir = filepath.Join(dir, "debuginfod_client")
	}
	return d, nil
}

// download returns a verified "executable" or "debuginfo" file from debuginfod, or nothing.
func (f *Found) download(id, kind string) Source {
	d := f.finder.options.Debuginfod
	if d == nil || id == "" {
		return Source{}
	}
	path := filepath.Join(d.cacheDir, hex.EncodeToString([]byte(id)), kind)
	if err := d.fetched.Get(path, func() error { return d.fetch(f, id, kind, path) }); err != nil {
		f.Reject("debuginfod", err)
		return Source{}
	}
	source, _ := f.try(candidate{place: InCacheDebug, path: path}, hasID(id))
	source.Unverified = f.code.Unverified
	return source
}

var errNoServerHasIt = errors.New("no server has it")

func (d *Debuginfod) fetch(f *Found, id, kind, path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return nil
	} else if err == nil && time.Since(info.ModTime()) < missMemory {
		return errNoServerHasIt
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		f.finder.Warn("debuginfod's cache cannot be written; set DEBUGINFOD_CACHE_PATH: %v", err)
		return err
	}
	var failure error
	for _, server := range d.servers {
		if cause, failed := d.failed.Load(server); failed {
			failure = cause.(error)
			continue
		}
		err := safefile.WriteWhole(path, draftPrefix, func(file *os.File) error { return d.ask(server, f.Path, id, kind, file) })
		if err == nil {
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("%s: %w", server.Redacted(), err)
			f.finder.Warn("debuginfod server %v", failure)
			if errors.Is(err, errUnreachable) {
				d.failed.Store(server, failure)
			}
		}
	}
	if failure == nil {
		_ = os.WriteFile(path, nil, 0o600)
	}
	return cmp.Or(failure, errNoServerHasIt)
}

var errUnreachable = errors.New("it does not answer; unset DEBUGINFOD_URLS to work without it, or raise DEBUGINFOD_TIMEOUT")

// ask writes one server's copy to a file. It gives up when too little arrives for too long.
func (d *Debuginfod) ask(server *url.URL, object, id, kind string, file *os.File) error {
	const step = 100 << 10
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watchdog := time.AfterFunc(d.stall, cancel)
	defer watchdog.Stop()
	address := server.JoinPath("buildid", hex.EncodeToString([]byte(id)), kind).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "perfx")
	response, err := http.DefaultClient.Do(request)
	if ctx.Err() != nil {
		return errUnreachable
	} else if err != nil {
		return fmt.Errorf("%w (%w)", errUnreachable, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return fs.ErrNotExist
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	var done int64
	progress := func(total int64) {
		if d.Progress != nil {
			d.Progress(object, done, total)
		}
	}
	defer func() { progress(done) }()
	for max(done, response.ContentLength) <= d.maxSize {
		progress(response.ContentLength)
		n, err := io.CopyN(file, response.Body, step)
		switch done += n; {
		case ctx.Err() != nil:
			return errUnreachable
		case errors.Is(err, io.EOF) && done <= d.maxSize:
			return verifyDownload(file.Name(), id)
		case err != nil && !errors.Is(err, io.EOF):
			return err
		}
		watchdog.Reset(d.stall)
	}
	return fmt.Errorf("its file for %s is larger than %d bytes; raise DEBUGINFOD_MAXSIZE", object, d.maxSize)
}

func verifyDownload(path, id string) error {
	if verifyCopy(path, id) != nil {
		return fmt.Errorf("what it sent is not the ELF file with build id %x", id)
	}
	return nil
}
