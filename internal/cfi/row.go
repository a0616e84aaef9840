package cfi

import (
	"math"

	"github.com/perfx/perfx/internal/cursor"
)

// Columns is the number of registers that a Row describes. Those with higher DWARF numbers never lead to a caller.
const Columns = 32

// Kind says how a Rule gives a value. The CFA, or canonical frame address, is the stack pointer before the call.
type Kind uint8

// The kinds of rule.
const (
	Same         Kind = iota // value = the same register
	Undefined                // there is no value
	AtOffset                 // value = *(CFA + Offset)
	IsOffset                 // value = CFA + Offset
	InRegister               // value = Register + Offset
	AtExpression             // value = *expression
	IsExpression             // value = expression
)

// Rule gives one value of the caller from the registers and stack of the function that it called.
type Rule struct {
	Kind     Kind
	Register uint8 // Columns stands for any higher one
	Offset   int32 // for an expression, where Table.Evaluate finds it
}

// Row holds the rules at one address.
type Row struct {
	CFA       Rule // InRegister or IsExpression
	Registers [Columns]Rule
	Return    Rule // the return address; never Same

	ReturnColumn uint8  // the register that Return is also the rule of, or Columns
	Signal       bool   // the caller was interrupted, so Return gives its next instruction
	Function     uint64 // where the function starts
}

// Interpreter runs the programs of tables. It is scratch memory for one goroutine.
type Interpreter struct {
	table    *Table
	function function
	location uint64

	state, initial state
	remembered     [MaxRememberedStates]state
	depth          int
	row            Row
}

type state struct {
	cfa Rule
	// Hand-written code goes back from an expression to a register, and expects the old offset to hold.
	cfaOffset int32
	columns   [Columns + 2]Rule // then a return column with a higher number, then one for the rest
}

// Row returns the rules at pc, or nil if the table has none that can be read. It is valid until the next call.
func (in *Interpreter) Row(t *Table, pc uint64) *Row {
	f := &in.function
	if in.table != t {
		in.table, f.valid = t, false
	}
	if !t.find(pc, f) {
		return nil
	}
	in.location, in.depth, in.state, in.initial = f.start, 0, state{}, state{}
	if !in.run(f.instructions, pc) {
		return nil
	}
	in.initial = in.state
	if !in.run(f.program, pc) || in.state.cfa.Kind == Same {
		return nil
	}
	row := &in.row
	row.CFA, row.Registers, row.Signal, row.Function = in.state.cfa, [Columns]Rule(in.state.columns[:]), f.signal, f.start
	row.ReturnColumn = register(f.returnColumn)
	if row.Return = in.state.columns[row.ReturnColumn]; row.Return.Kind == Same {
		row.Return = Rule{Kind: InRegister, Register: row.ReturnColumn}
	}
	return row
}

func register(number uint64) uint8 { return uint8(min(number, Columns)) }

func (in *Interpreter) column(number uint64) int {
	if number >= Columns && number != in.function.returnColumn {
		return Columns + 1
	}
	return int(register(number))
}

// The DW_CFA instructions. The last three carry an operand in their low six bits.
const (
	opNop               = 0x00
	opSetLocation       = 0x01
	opAdvance1          = 0x02
	opAdvance2          = 0x03
	opAdvance4          = 0x04
	opOffsetExtended    = 0x05
	opRestoreExtended   = 0x06
	opUndefined         = 0x07
	opSameValue         = 0x08
	opRegister          = 0x09
	opRememberState     = 0x0a
	opRestoreState      = 0x0b
	opCFA               = 0x0c
	opCFARegister       = 0x0d
	opCFAOffset         = 0x0e
	opCFAExpression     = 0x0f
	opExpression        = 0x10
	opOffsetSigned      = 0x11
	opCFASigned         = 0x12
	opCFAOffsetSigned   = 0x13
	opValueOffset       = 0x14
	opValueOffsetSigned = 0x15
	opValueExpression   = 0x16
	opSignReturnWithPC  = 0x2c
	opSignReturn        = 0x2d
	opArgumentsSize     = 0x2e
	opOffsetNegative    = 0x2f
	opAdvance           = 0x40
	opOffset            = 0x80
	opRestore           = 0xc0

	operandBits = 0x3f
)

// run follows instructions until they describe an address past pc.
func (in *Interpreter) run(c cursor.Cursor, pc uint64) bool {
	s, f := &in.state, &in.function
	narrow := func(offset int64) int32 {
		if offset < math.MinInt32 || offset > math.MaxInt32 {
			c.Fail()
		}
		return int32(offset)
	}
	set := func(number uint64, kind Kind, factored int64) {
		s.columns[in.column(number)] = Rule{Kind: kind, Offset: narrow(factored * f.dataFactor)}
	}
	expression := func(kind Kind) Rule {
		rule := Rule{Kind: kind, Offset: int32(c.Offset())}
		c.Skip(c.ULEB())
		return rule
	}
	for c.Len() > 0 && in.location <= pc {
		op, operand := c.U8(), uint64(0)
		if op > operandBits {
			op, operand = op&^operandBits, uint64(op&operandBits)
		}
		switch op {
		case opNop, opSignReturn, opSignReturnWithPC: // an unwinder can strip a signature without being told of it
		case opArgumentsSize:
			c.ULEB()
		case opAdvance:
			in.location += operand * f.codeFactor
		case opAdvance1, opAdvance2, opAdvance4:
			in.location += c.Uint(1<<(op-opAdvance1)) * f.codeFactor
		case opSetLocation:
			in.location = in.table.pointer(&c, f.encoding, in.table.address)

		case opOffset:
			set(operand, AtOffset, int64(c.ULEB()))
		case opOffsetExtended:
			set(c.ULEB(), AtOffset, int64(c.ULEB()))
		case opOffsetSigned:
			set(c.ULEB(), AtOffset, c.SLEB())
		case opOffsetNegative:
			set(c.ULEB(), AtOffset, -int64(c.ULEB()))
		case opValueOffset:
			set(c.ULEB(), IsOffset, int64(c.ULEB()))
		case opValueOffsetSigned:
			set(c.ULEB(), IsOffset, c.SLEB())
		case opUndefined:
			set(c.ULEB(), Undefined, 0)
		case opSameValue:
			set(c.ULEB(), Same, 0)
		case opRegister:
			column := in.column(c.ULEB())
			s.columns[column] = Rule{Kind: InRegister, Register: register(c.ULEB())}
		case opExpression:
			column := in.column(c.ULEB())
			s.columns[column] = expression(AtExpression)
		case opValueExpression:
			column := in.column(c.ULEB())
			s.columns[column] = expression(IsExpression)
		case opRestoreExtended:
			operand = c.ULEB()
			fallthrough
		case opRestore:
			column := in.column(operand)
			s.columns[column] = in.initial.columns[column]

		case opRememberState:
			if in.depth == len(in.remembered) {
				return false
			}
			in.remembered[in.depth] = *s
			in.depth++
		case opRestoreState:
			if in.depth == 0 {
				return false
			}
			in.depth--
			*s = in.remembered[in.depth]

		case opCFA:
			s.cfa = Rule{InRegister, register(c.ULEB()), narrow(int64(c.ULEB()))}
		case opCFASigned:
			s.cfa = Rule{InRegister, register(c.ULEB()), narrow(c.SLEB() * f.dataFactor)}
		case opCFARegister:
			s.cfa = Rule{InRegister, register(c.ULEB()), s.cfaOffset}
		case opCFAOffset:
			s.setCFAOffset(narrow(int64(c.ULEB())))
		case opCFAOffsetSigned:
			s.setCFAOffset(narrow(c.SLEB() * f.dataFactor))
		case opCFAExpression:
			s.cfa = expression(IsExpression)
		default:
			return false
		}
		if s.cfa.Kind == InRegister {
			s.cfaOffset = s.cfa.Offset
		}
	}
	return !c.Failed()
}

func (s *state) setCFAOffset(offset int32) {
	if s.cfaOffset = offset; s.cfa.Kind == InRegister {
		s.cfa.Offset = offset
	}
}
