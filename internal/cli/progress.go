package cli

import (
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

const eraseLine = "\r\x1b[K"

// downloadBar is one line of a terminal, which shows whichever download moved last.
type downloadBar struct {
	mutex sync.Mutex
	out   io.Writer
}

func (b *downloadBar) show(object string, done, total int64) {
	const width = 20
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if done == total {
		fmt.Fprint(b.out, eraseLine)
		return
	}
	bar := ""
	if total > done {
		bar = fmt.Sprintf("[%-*s] ", width, strings.Repeat("#", int(done*width/total)))
	}
	fmt.Fprintf(b.out, "%sdebuginfod: %s%.1f MB of %.30s", eraseLine, bar, float64(done)/1e6, safetext.Clean(path.Base(object)))
}

// load is session.Profile, with a line on a terminal that shows how far a long pass has come.
func load(cmd *cobra.Command, session *analyze.Session, grain analyze.Grain) (*profile.Profile, error) {
	if header := session.Header; !header.Pipe && isCapableTerminal(os.Stderr) {
		var (
			showing sync.WaitGroup
			done    = make(chan struct{})
		)
		showing.Go(func() { showProgress(cmd, session, done) })
		defer showing.Wait()
		defer close(done)
	}
	return session.Profile(grain)
}

func showProgress(cmd *cobra.Command, session *analyze.Session, done <-chan struct{}) {
	const patience, interval = 500 * time.Millisecond, 100 * time.Millisecond
	end := int64(session.Header.DataOffset + session.Header.DataSize)
	for wait := patience; ; wait = interval {
		select {
		case <-done:
			if wait != patience {
				fmt.Fprint(cmd.ErrOrStderr(), eraseLine)
			}
			return
		case <-time.After(wait):
		}
		state := "naming functions"
		if position := session.Position.Load(); position < end*99/100 {
			state = fmt.Sprintf("reading samples, %d%%", 100*position/end)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s%s: %s", eraseLine, cmd.CommandPath(), state)
	}
}
