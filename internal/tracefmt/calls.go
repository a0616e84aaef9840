package tracefmt

import (
	"cmp"
	"strings"
)

// call compiles the arguments of one of the helpers in the kernel's include/trace/stages/stage3_trace_output.h.
func (p *parser) call(name string) *value {
	switch name = strings.Replace(name, "__get_rel_", "__get_", 1); name {
	case "__get_str", "__get_dynamic_array", "__get_sockaddr":
		return p.asArray(p.namedField())
	case "__get_dynamic_array_len":
		array := p.asArray(p.namedField())
		return computed(number{size: 4}, func(p *Printer) uint64 { return uint64(len(array.bytes(p))) }, array)
	case "__get_bitmask", "__get_cpumask":
		return &value{text: p.section.bitmap(p.asArray(p.namedField()).bytes, name == "__get_cpumask")}
	case "__print_symbolic", "__print_symbolic_u64":
		v := p.asInteger(p.expression())
		return &value{text: symbolic(v, p.labels(v)), names: cmp.Or(v.field, v.source)}
	case "__print_flags", "__print_flags_u64":
		v := p.asInteger(p.expression())
		p.expect(",")
		separator := cleanLiteral(p.quoted())
		return &value{text: flags(v, separator, p.labels(v))}
	case "__print_hex":
		return &value{text: hexBytes(p.asArray(p.expression()).bytes, p.argument().integer, " ")}
	case "__print_hex_str":
		return &value{text: hexBytes(p.asArray(p.expression()).bytes, p.argument().integer, "")}
	case "__print_array":
		array, count, size := p.asArray(p.expression()), p.argument(), p.argument()
		if !size.isConstant || !isIntegerSize(int(size.integer(nil))) {
			return p.fail("an array's elements have no usual size")
		}
		return &value{text: p.section.elements(array.bytes, count.integer, int(size.integer(nil)))}
	case "__builtin_expect":
		v := p.expression()
		p.argument()
		return v
	}
	return p.fail("it calls the kernel's function %.40s", name)
}

func (p *parser) argument() *value {
	p.expect(",")
	return p.asInteger(p.expression())
}

// label is the name of a value or of some bits.
type label struct {
	value uint64
	name  string
}

// unsigned is the type in which a value is looked up, and shown if it has no name.
func (v *value) unsigned() number { return number{size: v.promoted().size} }

// labels reads ", {VALUE, "NAME"}, ..." and keeps those that an integer can have.
func (p *parser) labels(of *value) (labels []label) {
	t := of.unsigned()
	for p.accept(",") && p.accept("{") {
		if p.accept("}") {
			continue
		}
		key := p.asInteger(p.expression())
		p.expect(",")
		name := p.expression()
		if p.expect("}"); !key.isConstant || key.isGuess || name.literal == nil {
			continue
		}
		if n := key.integer(nil); t.fit(n) == n || (number{t.size, true}).fit(n) == n {
			labels = append(labels, label{t.fit(n), cleanLiteral(*name.literal)})
		}
	}
	return labels
}

func symbolic(v *value, labels []label) Text {
	integer := converted(v.unsigned(), v).integer
	return func(dst []byte, p *Printer) []byte {
		n := integer(p)
		for i := range labels {
			if labels[i].value == n {
				return append(dst, labels[i].name...)
			}
		}
		return appendHex(dst, n)
	}
}

func flags(v *value, separator string, labels []label) Text {
	integer := converted(v.unsigned(), v).integer
	return func(dst []byte, p *Printer) []byte {
		n, before := integer(p), ""
		for i := 0; n != 0 && i < len(labels); i++ {
			if mask := labels[i].value; n&mask == mask && mask != 0 {
				dst, before, n = append(append(dst, before...), labels[i].name...), separator, n&^mask
			}
		}
		if n != 0 {
			dst = appendHex(append(dst, before...), n)
		}
		return dst
	}
}
