package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/tracefmt"
	"github.com/perfx/perfx/internal/view/text"
)

// The keys that only a recording of tracepoints has, besides the names of their fields.
const (
	keyTrace       = "trace"
	keyTraceFields = "trace_fields"
)

// anyTraceKey stands for the key trace where a list of keys is checked before a recording is open.
func anyTraceKey() *profile.Key { return profile.TraceKey(keyTrace, "", 0) }

// traceKeys makes the sort keys that show what one recording's tracepoints said.
type traceKeys struct {
	events  []*perfdata.Event
	formats analyze.Formats
	raw     bool

	keys    []*profile.Key
	recipes [][]textRecipe // by key and event
}

// textRecipe makes a key's text for one event, from the format that a recording has for it. Kernels differ in those.
type textRecipe func(*tracefmt.Format) tracefmt.Text

// texts returns a Grain's Traced for a recording whose events have these numbers among the keys' own, or with nil the same.
func (t *traceKeys) texts(events []*perfdata.Event, formats analyze.Formats, numbers []int32) (texts [][]tracefmt.Text) {
	for _, recipes := range t.recipes {
		byEvent := make([]tracefmt.Text, len(events))
		for i, event := range events {
			number := i
			if numbers != nil {
				number = int(numbers[i])
			}
			if format := formats.Of(event); format != nil && recipes[number] != nil {
				byEvent[i] = recipes[number](format)
			}
		}
		texts = append(texts, byEvent)
	}
	return texts
}

func newTraceKeys(header *perfdata.Header, raw bool) *traceKeys {
	return &traceKeys{events: header.Events, formats: analyze.ReadFormats(header), raw: raw}
}

// usualSort returns the keys for a recording of nothing but tracepoints, and otherwise those that it is given.
func (t *traceKeys) usualSort(otherwise string) string {
	isOther := func(e *perfdata.Event) bool { return t.formats.Of(e) == nil && !e.Attr.IsSoftware(abi.SoftwareDummy) }
	switch {
	case otherwise != defaultSort || !t.hasAny() || slices.ContainsFunc(t.events, isOther):
		return otherwise
	case t.raw:
		return keyTraceFields
	}
	return keyTrace
}

func (t *traceKeys) hasAny() bool {
	return slices.ContainsFunc(t.events, func(e *perfdata.Event) bool { return t.formats.Of(e) != nil })
}

// resolve makes a key for each word of a list that is about tracepoints, and returns the list with those keys' names.
func (t *traceKeys) resolve(list string) (string, error) {
	var resolved []string
	for _, word := range text.SplitKeys(list) {
		var names []string
		switch lower := strings.ToLower(word); {
		case slices.Contains(text.ColumnNames(), lower):
		case (lower == keyTrace || lower == keyTraceFields) && !t.hasAny():
			return "", usagef("this recording has nothing for the key %s; record a tracepoint, as in -e sched:sched_switch", lower)
		case lower == keyTrace:
			names = t.addWhole()
		case lower == keyTraceFields:
			names = t.addFields("*")
		default:
			names = t.addFields(word)
		}
		if names == nil && strings.ContainsAny(word, "./*") {
			return "", usagef("no tracepoint in this recording has the field %q; 'perfx evlist --trace-fields' lists them", word)
		} else if names == nil && word != keyTraceFields {
			names = []string{word}
		}
		resolved = append(resolved, names...)
	}
	return strings.Join(resolved, ","), nil
}

// key returns the place of the key with a name, which it makes if there is none.
func (t *traceKeys) key(name, title string) int {
	at := slices.IndexFunc(t.keys, func(k *profile.Key) bool { return k.Name == name })
	if at < 0 {
		at = len(t.keys)
		t.keys, t.recipes = append(t.keys, profile.TraceKey(name, title, at)), append(t.recipes, make([]textRecipe, len(t.events)))
	}
	return at
}

func (t *traceKeys) addWhole() []string {
	at := t.key(keyTrace, "Trace output")
	for i := range t.events {
		t.recipes[at][i] = func(format *tracefmt.Format) tracefmt.Text { return format.Text(t.raw) }
	}
	return []string{keyTrace}
}

// addFields makes the keys of [EVENT.]FIELD[/raw], and returns their names. If the field is *, the first key
// shows each event's first field, and so on.
func (t *traceKeys) addFields(word string) (names []string) {
	name, raw := strings.CutSuffix(word, "/raw")
	eventName, name, hasEvent := strings.Cut(name, ".")
	if !hasEvent {
		name = eventName
	}
	var places []int
	for i, event := range t.events {
		format := t.formats.Of(event)
		if format == nil || hasEvent && !slices.Contains([]string{event.Name, format.Name, "%" + strconv.Itoa(i+1)}, eventName) {
			continue
		}
		var fields []*tracefmt.Field
		if name == "*" {
			fields = format.Fields
		} else if field := format.Field(name); field != nil {
			fields = append(fields, field)
		}
		for n, field := range fields {
			if n == len(names) {
				names = append(names, word+"#"+strconv.Itoa(n))
				places = append(places, t.key(names[n], safetext.Clean(field.Name)))
				t.keys[places[n]].Titles = make([]string, len(t.events))
			}
			t.keys[places[n]].Titles[i] = safetext.Clean(field.Name)
			t.recipes[places[n]][i] = func(format *tracefmt.Format) tracefmt.Text {
				if own := format.Field(field.Name); own != nil {
					return own.Text(raw || t.raw)
				}
				return nil
			}
		}
	}
	return names
}

// explainFormats says which tracepoints' fields could not be shown. If damage is why, it returns that exit status.
func explainFormats(cmd *cobra.Command, session *analyze.Session) error {
	for _, text := range session.Formats.Notices(session.Header.Events) {
		notice(cmd, "%s", text)
	}
	if session.Formats.Damage != nil {
		return exitStatus(statusPartial)
	}
	return nil
}
