package tracefmt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// number is one of C's integer types. Its values are held in 64 bits, extended as their sign says.
type number struct {
	size   int
	signed bool
}

func cInt() number { return number{4, true} }

func isIntegerSize(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

func (t number) fit(n uint64) uint64 {
	unused := uint(64-8*t.size) & 63
	if t.signed {
		return uint64(int64(n<<unused) >> unused)
	}
	return n << unused >> unused
}

func (t number) promoted() number {
	if t.size < 4 {
		return cInt()
	}
	return t
}

// common is the type that C converts the two operands of an operator to.
func (t number) common(other number) number {
	t, other = t.promoted(), other.promoted()
	switch {
	case t.size > other.size:
		return t
	case t.size < other.size:
		return other
	}
	return number{t.size, t.signed && other.signed}
}

// typeNamed returns the integer type that some words name. A typedef's is not known, unless its name gives it.
func (s *Section) typeNamed(words []string) (t number, known bool) {
	if slices.Contains(words, "*") {
		return number{s.longSize, false}, true
	}
	t, longs := cInt(), 0
	for _, word := range words {
		switch word {
		case "int", "signed":
		case "unsigned":
			t.signed = false
		case "char", "bool":
			t.size = 1
		case "short":
			t.size = 2
		case "long":
			if t.size, longs = s.longSize, longs+1; longs > 1 {
				t.size = 8
			}
		case "size_t", "ssize_t":
			t = number{s.longSize, word == "ssize_t"}
		default:
			name := strings.TrimSuffix(strings.TrimPrefix(word, "__"), "_t")
			kind := strings.TrimRight(name, "0123456789")
			bits, _ := strconv.Atoi(name[len(kind):])
			if bits%8 != 0 || !isIntegerSize(bits/8) || !slices.Contains([]string{"u", "s", "uint", "int", "le", "be"}, kind) {
				continue
			}
			t = number{bits / 8, kind == "s" || kind == "int"}
		}
		known = true
	}
	return t, known
}

// value is a compiled expression: an integer, an array's bytes, or text.
type value struct {
	number  // of the integer, or of the array's elements
	integer func(*Printer) uint64
	bytes   func(*Printer) []byte
	text    Text

	isConstant bool
	// isGuess marks an integer that rests on one of the kernel's variables or enums, which counts as zero.
	isGuess bool
	literal *string
	field   *Field // that it is, casts aside
	names   *Field // whose values it looks up with __print_symbolic
	source  *Field // the first that it is computed from
}

func constant(t number, n uint64) *value {
	n = t.fit(n)
	return &value{number: t, isConstant: true, integer: func(*Printer) uint64 { return n }}
}

// computed returns an integer made from operands. If those are all constant, it is worked out now.
func computed(t number, integer func(*Printer) uint64, operands ...*value) *value {
	v := &value{number: t, integer: integer}
	if !slices.ContainsFunc(operands, func(o *value) bool { return !o.isConstant }) {
		v = constant(t, integer(&Printer{}))
	}
	for _, o := range operands {
		v.isGuess, v.source = v.isGuess || o.isGuess, cmp.Or(v.source, o.field, o.source)
	}
	return v
}

func converted(t number, v *value) *value {
	if v.number == t {
		return v
	}
	integer := v.integer
	result := computed(t, func(p *Printer) uint64 { return t.fit(integer(p)) }, v)
	result.field = v.field
	return result
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func unary(operator string, v *value) *value {
	t, x := v.promoted(), v.integer
	switch operator {
	case "!":
		return computed(cInt(), func(p *Printer) uint64 { return truth(x(p) == 0) }, v)
	case "~":
		return computed(t, func(p *Printer) uint64 { return t.fit(^x(p)) }, v)
	case "-":
		return computed(t, func(p *Printer) uint64 { return t.fit(-x(p)) }, v)
	}
	return v
}

// precedence is how tightly a binary operator binds, or zero for any other token.
func precedence(token string) int {
	for level, operators := range [][]string{
		{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
	} {
		if slices.Contains(operators, token) {
			return level + 1
		}
	}
	return 0
}

func infix(operator string, left, right *value) *value {
	x, y := left.integer, right.integer
	switch operator {
	case "&&":
		return computed(cInt(), func(p *Printer) uint64 { return truth(x(p) != 0 && y(p) != 0) }, left, right)
	case "||":
		return computed(cInt(), func(p *Printer) uint64 { return truth(x(p) != 0 || y(p) != 0) }, left, right)
	}
	t := left.common(right.number)
	if operator == "<<" || operator == ">>" {
		t = left.promoted()
	}
	apply, result := arithmetic[uint64](operator), t
	if t.signed {
		apply = arithmetic[int64](operator)
	}
	if level := precedence(operator); level == precedence("==") || level == precedence("<") {
		result = cInt()
	}
	return computed(result, func(p *Printer) uint64 { return result.fit(apply(t.fit(x(p)), t.fit(y(p)))) }, left, right)
}

// arithmetic returns an operator on signed or unsigned values. Division by zero gives zero.
func arithmetic[T int64 | uint64](operator string) func(a, b uint64) uint64 {
	switch operator {
	case "|":
		return func(a, b uint64) uint64 { return a | b }
	case "^":
		return func(a, b uint64) uint64 { return a ^ b }
	case "&":
		return func(a, b uint64) uint64 { return a & b }
	case "==":
		return func(a, b uint64) uint64 { return truth(a == b) }
	case "!=":
		return func(a, b uint64) uint64 { return truth(a != b) }
	case "<":
		return func(a, b uint64) uint64 { return truth(T(a) < T(b)) }
	case "<=":
		return func(a, b uint64) uint64 { return truth(T(a) <= T(b)) }
	case ">":
		return func(a, b uint64) uint64 { return truth(T(a) > T(b)) }
	case ">=":
		return func(a, b uint64) uint64 { return truth(T(a) >= T(b)) }
	case "<<":
		return func(a, b uint64) uint64 { return a << b }
	case ">>":
		return func(a, b uint64) uint64 { return uint64(T(a) >> b) }
	case "+":
		return func(a, b uint64) uint64 { return a + b }
	case "-":
		return func(a, b uint64) uint64 { return a - b }
	case "*":
		return func(a, b uint64) uint64 { return a * b }
	}
	isQuotient := operator == "/"
	return func(a, b uint64) uint64 {
		switch {
		case b == 0:
			return 0
		case isQuotient:
			return uint64(T(a) / T(b))
		}
		return uint64(T(a) % T(b))
	}
}

// choice is CONDITION ? YES : NO.
func (s *Section) choice(condition, yes, no *value) *value {
	holds := condition.integer
	if yes.integer != nil && no.integer != nil {
		t := yes.common(no.number)
		x, y := converted(t, yes).integer, converted(t, no).integer
		return computed(t, func(p *Printer) uint64 {
			if holds(p) != 0 {
				return x(p)
			}
			return y(p)
		}, condition, yes, no)
	}
	x, y := s.asText(yes), s.asText(no)
	return &value{names: cmp.Or(yes.names, no.names), text: func(dst []byte, p *Printer) []byte {
		if holds(p) != 0 {
			return x(dst, p)
		}
		return y(dst, p)
	}}
}

// element is ARRAY[INDEX]. Past the array's end it is zero.
func (s *Section) element(array, index *value) *value {
	return computed(array.number, func(p *Printer) uint64 {
		data, at := array.bytes(p), index.integer(p)
		if at >= uint64(len(data)/array.size) {
			return 0
		}
		return array.fit(s.load(data[int(at)*array.size:], array.size))
	}, array, index)
}
