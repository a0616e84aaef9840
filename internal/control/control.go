// Package control reads the orders of --control, by which a script or the workload itself turns events on and off.
package control

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxRead is more than a pipe writes at once, so no order is cut in two.
const maxRead = 64 << 10

// Subject is what obeys the orders.
type Subject interface {
	Turn(on bool, event string) error // no name means every event
	Stop()
}

// Channel is a source of orders, and a place to acknowledge them. A nil one has no orders.
type Channel struct {
	orders chan string
	ack    *os.File
	log    io.Writer
}

// Open takes fd:ORDERS[,ACKS] or fifo:ORDERS[,ACKS]. What is done for each order is written to log.
func Open(spec string, log io.Writer) (*Channel, error) {
	kind, places, _ := strings.Cut(spec, ":")
	first, second, acks := strings.Cut(places, ",")
	open := map[string]func(string, int) (*os.File, error){"fd": openDescriptor, "fifo": openFIFO}[kind]
	if open == nil {
		return nil, errors.New("give fifo:ORDERS[,ACKS] with the paths of named pipes, or fd:ORDERS[,ACKS] with open descriptors")
	}
	orders, err := open(first, unix.O_WRONLY)
	if err != nil {
		return nil, err
	}
	c := &Channel{orders: make(chan string), log: log}
	if acks {
		if c.ack, err = open(second, unix.O_RDONLY); err != nil {
			return nil, err
		}
		read, _ := orders.Stat()
		if written, _ := c.ack.Stat(); os.SameFile(read, written) && read.Mode()&fs.ModeNamedPipe != 0 {
			return nil, errors.New("orders and acknowledgements need a pipe each")
		}
	}
	go c.read(orders)
	return c, nil
}

// openDescriptor uses a copy, since the workload inherits the descriptor too.
func openDescriptor(number string, wrongMode int) (*os.File, error) {
	fd, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%q is not a descriptor's number", number)
	}
	// One that closes at exec was not inherited: it is the Go runtime's own.
	private, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	mode, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || private&unix.FD_CLOEXEC != 0 || mode&unix.O_ACCMODE == wrongMode {
		return nil, fmt.Errorf("descriptor %d is not open, or only in the other direction; open it, as in %[1]d<>FIFO", fd)
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(own), "descriptor "+number), err
}

// openFIFO opens both ends, so that it does not wait for the other side, and that side may come and go.
func openFIFO(path string, _ int) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil, fmt.Errorf("%q is not a named pipe; make it with mkfifo", path)
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// read takes an order to end at a newline, at a NUL, or with its write. Programs do all three.
func (c *Channel) read(orders *os.File) {
	for buffer := make([]byte, maxRead); ; {
		n, err := orders.Read(buffer)
		if err != nil {
			return // the events stay as they are
		}
		for order := range bytes.FieldsFuncSeq(buffer[:n], func(r rune) bool { return r == 0 || r == '\n' || r == '\r' }) {
			c.orders <- string(order)
		}
	}
}

// Orders delivers each order, for Obey.
func (c *Channel) Orders() <-chan string {
	if c == nil {
		return nil
	}
	return c.orders
}

// Obey carries out an order, and then acknowledges it. One that fails is logged, and ends nothing.
func (c *Channel) Obey(order string, subject Subject) {
	verb, event, _ := strings.Cut(strings.TrimSpace(order), " ")
	switch event = strings.TrimSpace(event); verb {
	case "":
		return
	case "enable", "disable":
		// Scripts look for these words of perf's.
		what := "Events"
		if event != "" {
			what = "Event " + strconv.Quote(event)
		}
		if err := subject.Turn(verb == "enable", event); err != nil {
			fmt.Fprintf(c.log, "--control: %v\n", err)
		} else {
			fmt.Fprintf(c.log, "%s %sd\n", what, verb)
		}
	case "stop":
		subject.Stop()
	case "ping":
	default:
		fmt.Fprintf(c.log, "--control: there is no order %.40q; write enable, disable, ping or stop\n", verb)
		return
	}
	c.acknowledge()
}

// Announce says that the events start disabled.
func (c *Channel) Announce() {
	if c != nil {
		fmt.Fprintln(c.log, "Events disabled")
	}
}

// acknowledge writes perf's five bytes, unless nobody has been reading them and the pipe is full.
func (c *Channel) acknowledge() {
	if c.ack == nil {
		return
	}
	room := []unix.PollFd{{Fd: int32(c.ack.Fd()), Events: unix.POLLOUT}}
	for _, err := unix.Poll(room, 0); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(room, 0)
	}
	if room[0].Revents&unix.POLLOUT != 0 {
		_, _ = c.ack.WriteString("ack\n\x00") // the other side may have gone
	}
}
