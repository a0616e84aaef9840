package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// pane is a tmux window, on a server of its own, that runs one shell command and then prints its status.
type pane struct {
	*testenv.Sandbox
	t      *testing.T
	socket string
}

// newPane runs a command in which "perfx" is the binary under test. The file "pid" gets the command's pid.
func newPane(t *testing.T, s *testenv.Sandbox, command string) *pane {
	t.Helper()
	socket, err := os.CreateTemp(s.Dir, "tmux")
	if err != nil || socket.Close() != nil || os.Remove(socket.Name()) != nil {
		t.Fatal("cannot choose a socket:", err)
	}
	p := &pane{s, t, socket.Name()}
	command = strings.ReplaceAll(command, "perfx ", testenv.Binary(t)+" ")
	const script = `before=$(stty -g); sh -c "echo \$\$ >pid; $1"; status=$?; [ "$before" = "$(stty -g)" ] && echo "restored, status $status"; exec cat`
	p.tmux("set", "-g", "status", "off", ";", "set", "-g", "default-terminal", "screen-256color", ";",
		"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script, "sh", command)
	stop := s.Command("tmux", "-S", p.socket, "kill-server")
	t.Cleanup(func() { _ = stop.Run() })
	return p
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	return p.Run("tmux", append([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args...)...).Stdout
}

func (p *pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }

// mouse sends a press and a release of a button, at a place counted from zero.
func (p *pane) mouse(button, x, y int) {
	p.press("-l", fmt.Sprintf("\x1b[<%d;%d;%dM\x1b[<%[1]d;%[2]d;%[3]dm", button, x+1, y+1))
}

func (p *pane) resize(width, height int) {
	p.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// await returns the screen once it has every pattern, and lacks each that starts with "!".
func (p *pane) await(patterns ...string) (screen string) {
	p.t.Helper()
	eventually(p.t, func() string {
		screen = p.tmux("capture-pane", "-p")
		return mismatch(screen, append(patterns, "!working…"))
	})
	return screen
}

// expectRestored waits for the command to end with a status, and to leave the terminal as it found it.
func (p *pane) expectRestored(status int) string {
	p.t.Helper()
	screen := p.await(fmt.Sprintf("restored, status %d$", status))
	if modes := p.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}"); modes != "0 0 1 1\n" {
		p.t.Errorf("the other screen, the mouse, the cursor and wrapping are %q", modes)
	}
	return screen
}
