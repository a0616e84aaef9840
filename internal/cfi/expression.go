package cfi

import "github.com/perfx/perfx/internal/cursor"

// Frame is what an expression may read. Each method reports whether the value is known.
type Frame interface {
	Register(number uint8) (uint64, bool)
	Load(address uint64, size int) (uint64, bool)
}

// The DW_OP operations that call frame information may use.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst8s    = 0x0f
	opConstU     = 0x10
	opConstS     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRotate     = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusConst  = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBranch     = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregX      = 0x92
	opDerefSize  = 0x94
	opNoOperator = 0x96
)

// calculator is DWARF's stack machine. Any fault fails its code.
type calculator struct {
	table *Table
	code  cursor.Cursor
	stack [MaxExpressionDepth]uint64
	depth int
}

// Evaluate runs the expression of one of this table's rules. A register's rule starts with the CFA on the stack.
func (t *Table) Evaluate(rule Rule, frame Frame, initial ...uint64) (uint64, bool) {
	block := t.data.At(uint64(rule.Offset))
	m := calculator{table: t, code: cursor.New(block.Bytes(block.ULEB()), t.order)}
	for _, value := range initial {
		m.push(value)
	}
	for steps := 0; m.code.Len() > 0; steps++ {
		if steps == MaxExpressionSteps {
			return 0, false
		}
		m.step(frame)
	}
	value := m.pop()
	return value, !m.code.Failed() && !block.Failed()
}

func (m *calculator) push(value uint64) {
	if m.depth == len(m.stack) {
		m.code.Fail()
		return
	}
	m.stack[m.depth] = m.table.wrap(value)
	m.depth++
}

func (m *calculator) pick(down int) uint64 {
	if down >= m.depth {
		m.code.Fail()
		return 0
	}
	return m.stack[m.depth-1-down]
}

func (m *calculator) pop() uint64 {
	value := m.pick(0)
	m.depth = max(m.depth-1, 0)
	return value
}

func (m *calculator) known(value uint64, ok bool) uint64 {
	if !ok {
		m.code.Fail()
	}
	return value
}

func (m *calculator) signed(value uint64) int64 {
	unused := 64 - 8*m.table.addressSize
	return int64(value<<unused) >> unused
}

func (m *calculator) step(frame Frame) {
	c := &m.code
	switch op := c.U8(); {
	case op >= opLit0 && op <= opLit31:
		m.push(uint64(op - opLit0))
	case op >= opBreg0 && op <= opBreg31:
		m.push(m.known(frame.Register(op-opBreg0)) + uint64(c.SLEB()))
	case op == opBregX:
		m.push(m.known(frame.Register(register(c.ULEB()))) + uint64(c.SLEB()))
	case op >= opConst1u && op <= opConst8s:
		if size := 1 << ((op - opConst1u) / 2); op%2 == 0 {
			m.push(c.Uint(size))
		} else {
			m.push(uint64(c.Int(size)))
		}
	case op == opConstU:
		m.push(c.ULEB())
	case op == opConstS:
		m.push(uint64(c.SLEB()))
	case op == opDeref:
		m.push(m.known(frame.Load(m.pop(), m.table.addressSize)))
	case op == opDerefSize:
		m.push(m.known(frame.Load(m.pop(), int(c.U8()))))
	case op == opDup:
		m.push(m.pick(0))
	case op == opOver:
		m.push(m.pick(1))
	case op == opPick:
		m.push(m.pick(int(c.U8())))
	case op == opDrop:
		m.pop()
	case op == opSwap:
		top, second := m.pop(), m.pop()
		m.push(top)
		m.push(second)
	case op == opRotate:
		top, second, third := m.pop(), m.pop(), m.pop()
		m.push(top)
		m.push(third)
		m.push(second)
	case op == opAbs:
		value := m.signed(m.pop())
		m.push(uint64(max(value, -value)))
	case op == opNeg:
		m.push(-m.pop())
	case op == opNot:
		m.push(^m.pop())
	case op == opPlusConst:
		m.push(m.pop() + c.ULEB())
	case op == opSkip || op == opBranch:
		if distance := c.Int(2); op == opSkip || m.pop() != 0 {
			c.MoveTo(c.Offset() + uint64(distance))
		}
	case op == opNoOperator:
	default:
		right := m.pop()
		m.push(m.known(m.combine(op, m.pop(), right)))
	}
}

func (m *calculator) combine(op uint8, left, right uint64) (uint64, bool) {
	a, b := m.signed(left), m.signed(right)
	var truth bool
	switch op {
	case opAnd:
		return left & right, true
	case opOr:
		return left | right, true
	case opXor:
		return left ^ right, true
	case opPlus:
		return left + right, true
	case opMinus:
		return left - right, true
	case opMul:
		return left * right, true
	case opDiv, opMod:
		if right == 0 {
			return 0, false
		}
		if op == opDiv {
			return uint64(a / b), true
		}
		return left % right, true
	case opShl:
		return left << right, true
	case opShr:
		return left >> right, true
	case opShra:
		return uint64(a >> right), true
	case opEq:
		truth = a == b
	case opNe:
		truth = a != b
	case opGe:
		truth = a >= b
	case opGt:
		truth = a > b
	case opLe:
		truth = a <= b
	case opLt:
		truth = a < b
	default:
		return 0, false
	}
	if truth {
		return 1, true
	}
	return 0, true
}
