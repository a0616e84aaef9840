package event

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safetext"
)

const commonTerms = "config config1 config2 config3 config4 name period freq call-graph stack-size max-stack inherit no-inherit time"

// perfOnlyTerms are refused by name.
const perfOnlyTerms = "overwrite no-overwrite percore branch_type nr aux-output aux-action aux-sample-size metric-id cpu ratio-to-prev"

func configField(attr *abi.Attr, name string) *uint64 {
	return map[string]*uint64{
		"config": &attr.Config, "config1": &attr.Config1, "config2": &attr.Config2,
		"config3": &attr.Config3, "config4": &attr.Config4,
	}[name]
}

// applyCommon applies a term that any event may have, and reports whether it was one.
func (e *Event) applyCommon(t term) (known bool, err error) {
	var on uint64
	switch s := &e.Sampling; t.key.text {
	case "name":
		if e.Name = t.value.text; e.Name == "" {
			err = t.key.errorf("name needs a value")
		}
	case "period":
		s.Period, err = t.number()
		s.Frequency = 0
	case "freq":
		s.Frequency, err = t.number()
		s.Period = 0
	case "stack-size":
		s.StackSize, err = t.number()
	case "max-stack":
		s.MaxStack, err = t.number()
	case "call-graph":
		if s.CallGraph = t.value.text; !slices.Contains([]string{"fp", "dwarf", "lbr", "no"}, s.CallGraph) {
			err = t.key.errorf("call-graph must be fp, dwarf, lbr or no")
		}
	case "inherit", "no-inherit":
		on, err = t.number()
		s.Inherit = new((on != 0) == (t.key.text == "inherit"))
	case "time":
		on, err = t.number()
		s.Time = new(on != 0)
	default:
		field := configField(&e.Attr, t.key.text)
		if field == nil {
			return false, nil
		}
		*field, err = t.number()
	}
	return true, err
}

// applyTerms applies the terms of an event that has no PMU's formats to draw on.
func (e *Event) applyTerms(terms []term) error {
	for _, t := range terms {
		if known, err := e.applyCommon(t); err != nil {
			return err
		} else if !known {
			return unknownTerm(t, "this event", nil)
		}
	}
	return nil
}

func unknownTerm(t term, owner string, own []string) error {
	if slices.Contains(strings.Fields(perfOnlyTerms), t.key.text) {
		return t.key.errorf("term %s is not supported", t.key.text)
	}
	return t.key.errorf("%s has no term %q%s", owner, t.key.text,
		safetext.Suggest(t.key.text, append(own, strings.Fields(commonTerms)...)))
}

// setFormat stores a value in the bits that a format such as "config:0-7,32-35" names, the low bits first.
func setFormat(attr *abi.Attr, format string, t term) error {
	value, err := t.number()
	if err != nil {
		return err
	}
	fieldName, ranges, _ := strings.Cut(format, ":")
	field, width := configField(attr, fieldName), uint64(0)
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 6)
		high, highErr := strconv.ParseUint(last, 10, 6)
		if field == nil || lowErr != nil || highErr != nil || low > high {
			return t.key.errorf("the kernel gives this term a format that we cannot read: %q", format)
		}
		bits := high - low + 1
		mask := (uint64(1)<<bits - 1) << low
		*field = *field&^mask | value<<low&mask
		value >>= bits
		width += bits
	}
	if value != 0 {
		return t.value.errorf("%s is at most %#x", t.key.text, uint64(1)<<width-1)
	}
	return nil
}

// pmuEvent builds PMU/TERMS/. The user's terms override those of a named event, wherever they stand.
func (m *Machine) pmuEvent(p *pmu, terms []term) (Event, error) {
	e := Event{Attr: abi.Attr{Type: p.kind}, Scale: 1}
	var rest []term
	for _, t := range terms {
		name := t.key
		if _, err := t.number(); t.key.text == "event" && err != nil {
			name = t.value
		} else if t.hasValue || p.read("format/"+name.text) != "" {
			rest = append(rest, t)
			continue
		}
		if found, err := m.applyNamed(&e, p, name, terms); err != nil {
			return e, err
		} else if !found {
			rest = append(rest, t)
		}
	}
	e = p.claim(e)
	return e, e.applyPMUTerms(p, rest)
}

func (e *Event) applyPMUTerms(p *pmu, terms []term) error {
	for _, t := range terms {
		known, err := e.applyCommon(t)
		if !known {
			format := p.read("format/" + t.key.text)
			if format == "" {
				return unknownTerm(t, "PMU "+p.name, append(p.formats(), p.aliases()...))
			}
			err = setFormat(&e.Attr, format, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applyNamed makes e the PMU's event of that name, if it has one.
func (m *Machine) applyNamed(e *Event, p *pmu, name token, given []term) (found bool, err error) {
	generic, isGeneric := builtin(name.text)
	if alias := p.alias(name.text); alias != "" {
		if isGeneric && p.core {
			e.Generic = generic.Generic
		}
		return true, e.applyAlias(p, alias, name, given)
	}
	if isGeneric && (generic.Attr.Type == p.kind || p.core && generic.onCore()) {
		*e = generic
		if len(m.cores()) > 1 && generic.onCore() {
			e.Attr.Config |= uint64(p.kind) << pmuTypeShift
		}
		return true, nil
	}
	config, raw := rawConfig(name.text)
	if raw {
		e.Attr.Config = config
	}
	return raw, nil
}

func (e *Event) applyAlias(p *pmu, alias string, name token, given []term) error {
	file := "events/" + alias
	terms, err := (&scanner{text: p.read(file)}).terms()
	var fixed []term
	for _, t := range terms {
		if t.value.text != "?" {
			fixed = append(fixed, t)
		} else if !slices.ContainsFunc(given, func(g term) bool { return g.key.text == t.key.text }) {
			return name.errorf("this event needs a value: write %s/%s,%s=N/", p.name, alias, t.key.text)
		}
	}
	if err != nil || e.applyPMUTerms(p, fixed) != nil {
		return name.errorf("the kernel defines this event in a way that we cannot read: %q", p.read(file))
	}
	if scale, err := strconv.ParseFloat(p.read(file+".scale"), 64); err == nil && scale > 0 && !math.IsInf(scale, 0) {
		e.Scale = scale
	}
	e.Unit, e.Snapshot = p.read(file+".unit"), p.read(file+".snapshot") != ""
	return nil
}

// onCore reports whether the kernel leaves the event to the CPU's own PMU.
func (e *Event) onCore() bool {
	return e.Attr.Type == abi.TypeHardware || e.Attr.Type == abi.TypeHardwareCache || e.Attr.Type == abi.TypeRaw
}
