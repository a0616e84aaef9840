package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/VictoriaMetrics/easyproto"
)

const (
	maxResponse   = 64 << 10 // bytes that are read of an answer
	maxMessage    = 300      // bytes that are shown of a server's message
	maxRetryAfter = time.Hour
	maxRedirects  = 5

	protobufType = "application/x-protobuf"
)

// outcome is what became of one attempt.
type outcome int

const (
	accepted outcome = iota // perhaps in part; it must not be sent again
	deferred                // worth another try
	refused                 // the specification forbids another try
)

type answer struct {
	outcome    outcome
	message    string
	rejected   int64 // profiles, of an accepted request
	retryAfter time.Duration
}

func newClient(s *Settings) *http.Client {
	return &http.Client{
		Timeout:   s.Timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.TLS, ForceAttemptHTTP2: true},
		// Another host must see neither the profile nor our headers, and a redirect to a GET would pass for success.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.Method != http.MethodPost || next.URL.Host != s.URL.Host || next.URL.Scheme != s.URL.Scheme || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// post makes one attempt. The body is compressed if the settings say so.
func post(ctx context.Context, client *http.Client, s *Settings, body []byte) answer {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL.String(), bytes.NewReader(body))
	if err != nil {
		return answer{outcome: refused, message: "its URL cannot be used"}
	}
	request.Header = s.Headers.Clone()
	request.Header.Set("Content-Type", protobufType)
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", "perfx")
	}
	if s.Gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return answer{outcome: deferred, message: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxResponse)) // the status stands without it
	return judge(response.StatusCode, response.Header, text)
}

// judge follows the section "OTLP/HTTP Response" of the OTLP specification.
func judge(status int, header http.Header, body []byte) answer {
	kind := header.Get("Content-Type")
	if !strings.HasPrefix(kind, protobufType) {
		body = nil
	}
	if status/100 == 2 {
		if strings.HasPrefix(kind, "text/html") {
			return answer{outcome: refused, message: "it answered with a web page, so it is no OTLP endpoint"}
		}
		// ExportProfilesServiceResponse.partial_success has rejected_profiles and error_message.
		partial, _, _ := easyproto.GetMessageData(body, 1)
		rejected, _, _ := easyproto.GetInt64(partial, 1)
		return answer{outcome: accepted, rejected: rejected, message: messageOf(partial)}
	}
	a := answer{outcome: refused, message: strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))}
	if detail := messageOf(body); detail != "" { // of a google.rpc.Status
		a.message += ": " + detail
	}
	if status == http.StatusNotFound {
		a.message += "; a Collector takes profiles only with a profiles pipeline, and --feature-gates=service.profilesSupport"
	}
	if slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status) {
		a.outcome, a.retryAfter = deferred, retryAfter(header.Get("Retry-After"))
	}
	return a
}

// messageOf returns field 2, which is the message in both kinds of answer.
func messageOf(message []byte) string {
	text, _, _ := easyproto.GetString(message, 2)
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(0, min(time.Until(date), maxRetryAfter))
	}
	return 0
}
