// Package otlp delivers requests to an OpenTelemetry endpoint by OTLP/HTTP, through a spool on disk.
// It knows nothing of what is in them.
package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	profilesPath   = "/v1development/profiles"
	defaultTimeout = 10 * time.Second

	generalPrefix  = "OTEL_EXPORTER_OTLP_"
	profilesPrefix = generalPrefix + "PROFILES_"
)

// Settings say where requests go, and how.
type Settings struct {
	URL      *url.URL
	Headers  http.Header
	Timeout  time.Duration // of one attempt; zero is none
	Gzip     bool
	TLS      *tls.Config
	Resource map[string]string // attributes for every profile
}

// ErrNoEndpoint means that neither the user nor the environment named one. There is no default.
var ErrNoEndpoint = errors.New("no endpoint")

// variable returns the name and value of an exporter's setting. The one for profiles overrides the general one.
func variable(suffix string) (name, value string) {
	if value = strings.TrimSpace(os.Getenv(profilesPrefix + suffix)); value != "" {
		return profilesPrefix + suffix, value
	}
	return generalPrefix + suffix, strings.TrimSpace(os.Getenv(generalPrefix + suffix))
}

// ReadSettings reads the OTEL_* variables. An endpoint that is not empty overrides theirs.
func ReadSettings(endpoint string) (*Settings, error) {
	if strings.EqualFold(strings.TrimSpace(os.Getenv("OTEL_SDK_DISABLED")), "true") {
		return nil, errors.New("OTEL_SDK_DISABLED is true, so nothing may be sent; unset it")
	}
	s := &Settings{Headers: http.Header{}, Timeout: defaultTimeout, Gzip: true}
	if err := s.readEndpoint(endpoint); err != nil {
		return nil, err
	}
	if name, value := variable("TIMEOUT"); value != "" {
		milliseconds, err := strconv.ParseUint(value, 10, 31)
		if s.Timeout = time.Duration(milliseconds) * time.Millisecond; err != nil {
			return nil, fmt.Errorf("%s is %q; give a whole number of milliseconds", name, value)
		}
	}
	if name, value := variable("COMPRESSION"); value != "" {
		if s.Gzip = strings.EqualFold(value, "gzip"); !s.Gzip && !strings.EqualFold(value, "none") {
			return nil, fmt.Errorf("%s is %q; give gzip or none", name, value)
		}
	}
	return s, cmp.Or(s.readHeaders(), s.readResource(), s.readTLS())
}

func (s *Settings) readEndpoint(text string) (err error) {
	source := "the endpoint"
	if text == "" {
		if source, text = variable("ENDPOINT"); text == "" {
			return ErrNoEndpoint
		}
		if name, protocol := variable("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
			return fmt.Errorf("%s is %q, but perfx speaks only http/protobuf; name the collector's HTTP endpoint (usually port 4318) on the command line", name, protocol)
		}
	}
	// The text is not quoted, since it may hold a password.
	if s.URL, err = url.Parse(text); err != nil || s.URL.Scheme != "http" && s.URL.Scheme != "https" || s.URL.Hostname() == "" {
		return fmt.Errorf("%s is not an http or https URL; write it as in http://HOST:4318", source)
	}
	if source == generalPrefix+"ENDPOINT" || source != profilesPrefix+"ENDPOINT" && !strings.HasSuffix(s.URL.Path, profilesPath) {
		s.URL = s.URL.JoinPath(profilesPath)
	}
	return nil
}

// parsePairs reads "key=value,key=value", with percent escapes. Its errors do not quote values, which may be secret.
func parsePairs(name, text string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, pair := range strings.Split(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, found := strings.Cut(pair, "=")
		key, keyErr := url.PathUnescape(strings.TrimSpace(key))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		if !found || key == "" || keyErr != nil || valueErr != nil {
			return nil, fmt.Errorf("entry %d of %s is not KEY=VALUE; write a comma as %%2C and a percent sign as %%25", i+1, name)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func (s *Settings) readHeaders() error {
	name, text := variable("HEADERS")
	pairs, err := parsePairs(name, text)
	for key, value := range pairs {
		isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
		outsideToken := func(r rune) bool { return r <= ' ' || r >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
		if strings.ContainsFunc(key, outsideToken) || strings.ContainsFunc(value, isControl) {
			return fmt.Errorf("%s has a name or a value that no HTTP header can have; write it as in api-key=VALUE", name)
		}
		s.Headers.Set(key, value)
	}
	return err
}

func (s *Settings) readResource() (err error) {
	const name = "OTEL_RESOURCE_ATTRIBUTES"
	if s.Resource, err = parsePairs(name, os.Getenv(name)); err != nil {
		return err
	}
	if service := os.Getenv("OTEL_SERVICE_NAME"); service != "" {
		s.Resource["service.name"] = service
	}
	return nil
}

func (s *Settings) readTLS() error {
	s.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if name, path := variable("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if s.TLS.RootCAs = x509.NewCertPool(); !s.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no certificate in the PEM format", name, path)
		}
	}
	certificateName, certificate := variable("CLIENT_CERTIFICATE")
	keyName, key := variable("CLIENT_KEY")
	if certificate+key == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		return fmt.Errorf("%s and %s must name a certificate and its key, in the PEM format: %w", certificateName, keyName, err)
	}
	s.TLS.Certificates = []tls.Certificate{pair}
	return nil
}

// Place names the endpoint without any password or token that its URL has.
func (s *Settings) Place() string {
	return (&url.URL{Scheme: s.URL.Scheme, Host: s.URL.Host, Path: s.URL.Path}).String()
}
