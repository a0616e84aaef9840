package control

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"unicode"
)

type subject struct{ turns, stops int }

func (s *subject) Turn(bool, string) error { s.turns++; return nil }
func (s *subject) Stop()                   { s.stops++ }

func TestUnreadAnswersDoNotBlock(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	c, s := &Channel{ack: writer}, new(subject)
	const orders = 1 << 20 / 4 // their answers overfill the largest pipe
	for range orders {
		c.Obey("stop", s)
	}
	if s.stops != orders {
		t.Errorf("obeyed %d orders", s.stops)
	}
}

func FuzzOrder(f *testing.F) {
	for _, order := range []string{"enable", " disable  cycles:u ", "stop", "\x1b[2J", "enable \x1b[2J"} {
		f.Add(order)
	}
	f.Fuzz(func(t *testing.T, order string) {
		var (
			log bytes.Buffer
			s   subject
		)
		(&Channel{log: &log}).Obey(order, &s)
		if s.turns > 0 && !strings.Contains(order, "able") || strings.ContainsFunc(strings.TrimSuffix(log.String(), "\n"), unicode.IsControl) {
			t.Errorf("%q gave %+v and %q", order, s, log.String())
		}
	})
}
