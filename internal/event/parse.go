package event

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safetext"
)

// MaxEvents is the most events that one -e option may expand to.
const MaxEvents = 16384

// accessLetters are in the order of HW_BREAKPOINT_R, _W and _X.
const accessLetters = "rwx"

const breakpointRead, breakpointWrite, breakpointExecute = 1, 2, 4

// Parse returns the events of some -e options, in order, with each group's leader before its members.
// A mistake in the text is an *Error.
func (m *Machine) Parse(specs ...Spec) ([]Event, error) {
	var all []Event
	for _, spec := range specs {
		p := parser{scanner{text: spec.Text}, m}
		events, last, err := p.list()
		if mistake := (*Error)(nil); errors.As(err, &mistake) {
			mistake.Text = spec.Text
		}
		if err == nil && spec.Filter != "" {
			err = m.filter(events[last:], spec.Filter)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, events...)
	}
	return all, nil
}

func (m *Machine) filter(events []Event, expression string) error {
	for i := range events {
		e := &events[i]
		if e.Attr.Type != abi.TypeTracepoint && len(m.pmusWhere(func(p *pmu) bool { return p.name == e.PMU && p.read("nr_addr_filters") != "" })) == 0 {
			return fmt.Errorf("--filter applies to the event before it, and %s is not a tracepoint", e.Name)
		}
		e.Filter = expression
	}
	return nil
}

type parser struct {
	scanner
	machine *Machine
}

// list reads the whole text. The events of its last item start at index last.
func (p *parser) list() (events []Event, last int, err error) {
	for more := true; more; more = p.accept(",") {
		start := p.at
		item, err := p.item()
		if err != nil {
			return nil, 0, err
		}
		if last, events = len(events), append(events, item...); len(events) > MaxEvents {
			return nil, 0, tooMany(p.since(start))
		}
	}
	if !p.atEnd() {
		return nil, 0, p.expected("a comma before the next event")
	}
	return events, last, nil
}

func tooMany(at token) error { return at.errorf("more than %d events", MaxEvents) }

// item reads an event, or [NAME]{EVENT,...}[:MODIFIERS].
func (p *parser) item() ([]Event, error) {
	p.skipSpace()
	defer p.skipSpace()
	name := p.word()
	if !p.accept("{") {
		p.at = name.at
		return p.event()
	}
	var members []Event
	for more := true; more; more = p.accept(",") {
		p.skipSpace()
		events, err := p.event()
		if err != nil {
			return nil, err
		}
		if members = append(members, events...); len(members) > MaxEvents {
			return nil, tooMany(p.since(name.at))
		}
		p.skipSpace()
	}
	if !p.accept("}") {
		return nil, p.expected("a comma, or the } that ends the group")
	}
	letters, err := p.modifiers(false)
	members = p.machine.regroup(members)
	pinned := strings.Contains(letters.text, "X") || slices.ContainsFunc(members, func(e Event) bool { return e.Modifiers.Has("X") })
	if err == nil && pinned && slices.ContainsFunc(members[1:], func(e Event) bool { return !e.Member && e.Tool == 0 }) {
		return nil, p.since(name.at).errorf("modifier X keeps this group whole, but the kernel takes no group that spans PMUs; leave out X, or give each PMU its own group")
	}
	for i := range members {
		members[i].GroupName = name.text
		members[i].modify(letters.text)
	}
	return members, err
}

// regroup makes one group for each hardware PMU, as the kernel demands. Other events join the first.
func (m *Machine) regroup(events []Event) []Event {
	var order []string
	groups := map[string][]Event{}
	home := func(e Event) string {
		switch {
		case e.Tool != 0:
			return "/" + e.Name
		case e.CPUs != "":
			return e.PMU
		}
		return ""
	}
	first := ""
	if i := slices.IndexFunc(events, func(e Event) bool { return e.CPUs != "" && !e.SystemWide }); i >= 0 {
		first = events[i].PMU
	}
	for _, e := range events {
		key := home(e)
		if key == "" {
			key = first
		}
		if e.Member = len(groups[key]) > 0; !e.Member {
			order = append(order, key)
		}
		groups[key] = append(groups[key], e)
	}
	events = events[:0]
	for _, key := range order {
		events = append(events, groups[key]...)
	}
	return events
}

// event reads one event with its terms and modifiers. It may stand for several.
func (p *parser) event() ([]Event, error) {
	start := p.at
	head, err := p.head()
	if err != nil {
		return nil, err
	}
	terms, hasTerms, err := p.slashedTerms()
	if err != nil {
		return nil, err
	}
	letters, err := p.modifiers(hasTerms)
	if err != nil {
		return nil, err
	}
	events := head.events
	for i := range events {
		if err := events[i].applyTerms(terms); err != nil {
			return nil, err
		}
	}
	if events == nil {
		if events, err = p.machine.fromPMUs(head.name, terms, hasTerms); err != nil {
			return nil, err
		}
	}
	for i := range events {
		e := &events[i]
		e.modify(letters.text)
		e.Written = cmp.Or(e.Name, p.since(start).text)
		if e.tracepoint == "" {
			e.Instance = i
		}
		narrowed := p.machine.preferred != nil && len(p.machine.cores()) > 1 && head.name.text != e.PMU
		if e.Name == "" && (len(events) > 1 || narrowed) && e.CPUs != "" && !e.SystemWide {
			e.Name = qualifiedName(e.PMU, head.name.text, terms, letters.text)
		}
		if e.Name = cmp.Or(e.Name, e.Written); e.IsClock() && e.Unit == "" {
			e.Unit, e.Scale = "msec", 1e-6
		}
	}
	return events, nil
}

// qualifiedName tells apart the kinds of core that one name stands for: cycles:u gives cpu_core/cycles/u.
func qualifiedName(pmuName, name string, terms []term, letters string) string {
	var parts []string
	if !standsFor(name, pmuName) {
		parts = append(parts, name)
	}
	for _, t := range terms {
		if parts = append(parts, t.key.text); t.hasValue {
			parts[len(parts)-1] += "=" + t.value.text
		}
	}
	return pmuName + "/" + strings.Join(parts, ",") + "/" + letters
}

// head is what comes before an event's terms and modifiers.
type head struct {
	name   token
	events []Event // nil if name is for sysfs to explain
}

func (p *parser) head() (head, error) {
	h := head{name: p.word()}
	if h.name.text == "" {
		return h, p.expected("an event's name; 'perfx list' shows them")
	}
	if e, known := builtinOrRaw(h.name.text); known {
		// The kernel itself finds the only core PMU for a raw event.
		if !e.onCore() || !p.machine.HasCorePMU() || e.Attr.Type == abi.TypeRaw && len(p.machine.cores()) == 1 && !strings.HasPrefix(p.text[p.at:], "/") {
			h.events = []Event{e}
		}
		return h, nil
	}
	end := p.at
	if !p.accept(":") {
		return h, nil
	}
	second := p.word()
	var err error
	switch kind, notNumber := h.name.number(); {
	case h.name.text == "mem":
		h.events, err = p.breakpoint(second)
	case notNumber == nil:
		var config uint64
		if config, err = second.number(); kind > math.MaxUint32 {
			err = h.name.errorf("an event's type has 32 bits")
		}
		h.events = []Event{newEvent(abi.EventType(kind), config)}
	case strings.Trim(second.text, modifierLetters) == "":
		// No tracepoint's name is all modifiers, save one that the user made.
		if h.events, err = p.machine.tracepoints(h.name, second); err != nil {
			p.at, err = end, nil
		}
	default:
		h.events, err = p.machine.tracepoints(h.name, second)
	}
	return h, err
}

// breakpoint reads what follows mem:ADDRESS, which is [/LENGTH][:ACCESS].
func (p *parser) breakpoint(address token) (events []Event, err error) {
	attr := abi.Attr{Type: abi.TypeBreakpoint}
	if attr.Config1, err = address.number(); err != nil {
		return nil, err
	}
	if beforeLength := p.at; p.accept("/") {
		length := p.word()
		if attr.Config2, err = length.number(); err != nil {
			p.at = beforeLength // terms, not a length
		} else if attr.Config2 < 1 || attr.Config2 > 8 {
			return nil, length.errorf("a breakpoint covers 1 to 8 bytes")
		}
	}
	if beforeAccess := p.at; p.accept(":") {
		access := p.word()
		if strings.Trim(access.text, accessLetters) != "" {
			p.at, access = beforeAccess, token{} // modifiers
		}
		if !slices.Contains([]string{"", "r", "w", "rw", "wr", "x"}, access.text) {
			return nil, access.errorf("a breakpoint's access is r, w, rw or x")
		}
		for _, letter := range access.text {
			attr.BreakpointType |= 1 << strings.IndexRune(accessLetters, letter)
		}
	}
	if attr.BreakpointType == 0 {
		attr.BreakpointType = breakpointRead | breakpointWrite
	}
	if attr.Config2 == 0 {
		attr.Config2 = defaultBreakpointLength(attr.BreakpointType)
	}
	return []Event{{Attr: attr, Scale: 1}}, nil
}

// fromPMUs resolves PMU/TERMS/, or the name of an event that some PMUs have.
func (m *Machine) fromPMUs(name token, terms []term, hasTerms bool) (events []Event, err error) {
	var pmus []*pmu
	_, generic := builtinOrRaw(name.text)
	if hasTerms && !generic {
		pmus = m.pmusNamed(name.text)
	}
	if len(pmus) == 0 {
		terms = append([]term{{key: name}}, terms...)
		if pmus = m.cores(); !generic {
			pmus = m.pmusWhere(func(p *pmu) bool { return p.alias(name.text) != "" })
		}
		pmus = m.narrow(pmus)
	}
	for _, p := range pmus {
		e, failure := m.pmuEvent(p, terms)
		if err = failure; err == nil {
			events = append(events, e)
		}
	}
	switch {
	case len(events) > 0:
		return events, nil
	case err != nil:
		return nil, err
	}
	tracepoints, _ := m.ListTracepoints()
	what, known := "event", Names(append(m.List(), tracepoints...))
	if hasTerms {
		what = "PMU or event"
		for _, p := range m.allPMUs() {
			known = append(known, p.name)
		}
	}
	return nil, name.errorf("this machine has no %s %q%s", what, name.text, safetext.Suggest(name.text, known))
}

// defaultBreakpointLength is 4, but x86 wants the size of a long for code.
func defaultBreakpointLength(access uint32) uint64 {
	if access == breakpointExecute && runtime.GOARCH == "amd64" {
		return 8
	}
	return 4
}
