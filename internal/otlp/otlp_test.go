package otlp

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestPairsSurviveEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringN(1, 9, -1), rapid.String()).Draw(t, "pairs")
		var parts []string
		for key, value := range want {
			parts = append(parts, " "+strings.ReplaceAll(url.PathEscape(key), "=", "%3D")+" = "+url.PathEscape(value))
		}
		if got, err := parsePairs("X", strings.Join(parts, ",")+"\r\n"); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7": 7 * time.Second, "99999999999999999999": maxRetryAfter, "-1": 0, "soon": 0,
		"Sun, 06 Nov 1994 08:49:37 GMT": 0, "Fri, 31 Dec 2100 23:59:59 GMT": maxRetryAfter,
	} {
		if got := retryAfter(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func FuzzAnswerAndPairs(f *testing.F) {
	f.Add(200, "1", []byte("\x0a\x0b\x08\x01\x12\x07too old"))
	f.Add(503, "Fri, 31 Dec 2100 23:59:59 GMT", []byte("\x12\x04busy"))
	f.Add(400, "a=b%2C, c = d", []byte{})
	f.Fuzz(func(t *testing.T, status int, text string, body []byte) {
		a := judge(status, http.Header{"Content-Type": {protobufType}, "Retry-After": {text}}, body)
		if a.outcome == accepted != (status >= 200 && status < 300) || a.retryAfter < 0 || a.retryAfter > maxRetryAfter ||
			len(a.message) > 2*maxMessage || !utf8.ValidString(a.message) {
			t.Errorf("%+v", a)
		}
		if pairs, _ := parsePairs("X", text); len(pairs) > strings.Count(text, "=") {
			t.Errorf("%q gave %q", text, pairs)
		}
	})
}
